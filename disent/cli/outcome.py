"""What `disent train` prints at its end, and its exit status."""

import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from disent.auditing.checks import COLLAPSED_KL
from disent.auditing.findings import COLLAPSED
from disent.cli.display import number, print_list, text
from disent.errors import DisentError
from disent.runs.folder import Run
from disent.utils.files import plain
from disent.utils.terminal import command, make_console, pasteable, say

_MOST_FINDINGS = 3  # they come in order of importance


def report_run(run: Run) -> int:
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
    if results.get("stopped_early"):
        out.print(f"A callback or trainer.max_time stopped it before its {run.config()['steps']:,} steps.")
    out.print(describe(results["step"], results["diagnostics"]))
    kl = plain(results["diagnostics"]["kl"])
    if not results["audit"] and kl is not None and kl < COLLAPSED_KL:  # an audit says so itself
        out.print(f"With so little KL the posterior has collapsed; {COLLAPSED.advice}.")
    findings = (results["audit"] or {}).get("findings", [])
    print_list(make_console(), "The audit warns", map(_in_short, findings[:_MOST_FINDINGS]))
    out.print(f"\nRun:     {folder}\nView:    {command()} board {folder}")
    if findings:
        more = f"  # with {len(findings) - _MOST_FINDINGS} more" if len(findings) > _MOST_FINDINGS else ""
        out.print(f"Details: {command()} evaluate {folder}{more}")
    return 0


def _in_short(finding: Mapping[str, Any]) -> str:
    """The evidence, which is a message's first sentence. A collapse also needs its advice."""
    message = finding["message"]
    return message if finding["kind"] == "collapsed" else f"{message.partition('. ')[0].rstrip('.')}."


def describe(step: int, diagnostics: Mapping[str, Any]) -> str:
    rate = "" if plain(diagnostics["kl"]) is None else f"KL {diagnostics['kl']:.1f} nats, "
    seen = diagnostics.get("reconstruction_seen")
    gap = "" if seen is None else f" on held-out images, and {seen:.1f} on seen ones"
    return (
        f"Step {step:,}: {diagnostics['active']} of {len(diagnostics['kl_per_latent'])} latents active, "
        f"{rate}reconstruction {diagnostics['reconstruction']:.1f}{gap}."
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
