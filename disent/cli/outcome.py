"""What `disent train` prints at its end, and its exit status."""

import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from disent.cli.display import number, text
from disent.errors import DisentError
from disent.runs.folder import Run
from disent.utils.terminal import command, make_console, pasteable, say


def report_run(run: Run | None) -> int:
    if run is None:  # rank 0 reports
        return 0
    results, folder = run.results(), pasteable(run.folder)
    if results["status"] != "finished":
        say(f"Stopped and saved. To go on: {command()} train resume={folder}")
        return 128 + (results.get("signal") or signal.SIGINT)
    if results["scores"]:
        make_console().print(_scores(results))
    out = make_console()
    out.soft_wrap = True  # paths stay whole
    for key, reason in results["reasons"].items():
        out.print(text(f"{key} is not defined: {reason}."))
    out.print(describe(results["step"], results["diagnostics"]))
    if kinds := dict.fromkeys(finding["kind"] for finding in (results["audit"] or {}).get("findings", [])):
        out.print(f"The audit warns of {', '.join(kinds)}.")
    out.print(f"\nRun:     {folder}\nView:    {command()} board {folder}")
    if kinds:
        out.print(f"Details: {command()} evaluate {folder}")
    return 0


def describe(step: int, diagnostics: Mapping[str, Any]) -> str:
    return (
        f"Step {step:,}: {diagnostics['active']} of {len(diagnostics['kl_per_latent'])} latents active, "
        f"KL {diagnostics['kl']:.1f} nats, reconstruction {diagnostics['reconstruction']:.1f}."
    )


def report_sweep(folder: Path, runs: Sequence[Run], stopped_by: int) -> int:
    from disent.cli.compare import show

    if stopped_by:
        say(f"Stopped and saved. To go on, repeat the command with sweep_dir={pasteable(folder)}")
        return 128 + stopped_by
    failed = [run for run in runs if run.results()["status"] != "finished"]
    if len(failed) < len(runs):
        show([folder], None)
        say(f"View: {command()} board {pasteable(folder)}", stderr=False)
    for run in failed:
        say(f"{run.folder.name}: {run.results().get('error') or 'did not finish'} (see {run.log_file})")
    if failed:
        raise DisentError(f"{len(failed)} of {len(runs)} runs failed")
    return 0


def _scores(results: Mapping[str, Any]) -> Table:
    audit = results["audit"] or {}
    columns = {"value": results["scores"]} | {key: audit[key] for key in ("chance", "perfect") if audit.get(key)}
    table = Table("score", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in columns:
        table.add_column(heading, justify="right", style="bold" if heading == "value" else "dim")
    for key in results["scores"]:
        table.add_row(
            text(key), *("n/a" if column[key] is None else number(column[key]) for column in columns.values())
        )
    return table
