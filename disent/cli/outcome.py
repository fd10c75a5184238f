"""What `disent train` prints at its end, and its exit status."""

import math
import signal
from collections.abc import Sequence
from pathlib import Path

from disent.cli.display import print_list, score_table, text
from disent.errors import DisentError
from disent.metrics import HEADLINES, TRAINING_METRICS, about, in_order
from disent.runs.folder import Run
from disent.runs.results import RecordedAudit, Results
from disent.runs.verdict import reconstruction_summary, reconstruction_warning
from disent.utils.terminal import command, make_console, pasteable, say

_SOLVED = "mig_aligned"
_MOST_FINDINGS = 3  # they come in order of importance


def report_run(run: Run) -> int:
    results, folder, out = run.read_results(), pasteable(run.folder), make_console()
    if results.status != "finished":
        say(f"Stopped and saved. To go on: {command()} train resume={folder}")
        return 128 + (results.signal or signal.SIGINT)
    config, audit, shown = run.config(), results.audit or RecordedAudit(), _shown_scores(results)
    recorded = {key: one.to_dict() for key, one in results.about.items()}
    if shown:
        levels = {"chance": audit.chance, "perfect": audit.perfect} if results.audit else {}
        out.print(score_table({key: results.scores[key] for key in shown}, levels, recorded, explain=True))
        if levels:
            out.print("Chance is what shuffled latents score, and perfect is what the true factors score.")
    for key in set(shown) & set(results.reasons):
        out.print(text(f"{about(key, recorded).title} is not defined: {results.reasons[key]}."))
    if labelled := results.settings.get("labelled_rows"):
        out.print(text(f"Labelled images scored: {', '.join(f'{name} {rows:,}' for name, rows in labelled.items())}."))
    if can_align := not math.isnan(solved := results.scores.get(_SOLVED, math.nan)):
        out.print(f"MIG {results.scores['mig']:.2f}, or {solved:.2f} with its axes solved.")
    if results.stopped_early:
        out.print(f"A callback or trainer.max_time stopped it at step {results.step:,} of {config['steps']:,}.")
    out.print(reconstruction_summary(results.diagnostics))
    poor = reconstruction_warning(results.diagnostics, config)
    findings = [finding.summary for finding in audit.findings if finding.summary]
    print_list(out, "Warnings", [*filter(None, [poor]), *findings[:_MOST_FINDINGS]])

    pictures = [run.traversal, *[run.pictures / "extremes.png"] * (not results.scores)]
    lines = {"Look at": " and ".join(pasteable(picture) for picture in pictures if picture.exists())}
    lines["Explore"] = f"{command()} board {folder}"
    lines |= {"All scores": f"{command()} evaluate {folder}"} if shown else {"Codes": f"{command()} encode {folder}"}
    if can_align:
        beside = run.folder if run.folder.name else run.folder.absolute()
        lines["Solve axes"] = f"{command()} align {folder} --out {pasteable(Path(f'{beside}-aligned'))}"
    say("".join(f"\n{f'{name}:':12}{line}" for name, line in lines.items() if line), stderr=False)
    return 0


def _shown_scores(results: Results) -> list[str]:
    """The headline scores, and those of any metric that the user added."""
    usual = {key for key, one in results.about.items() if one.metric in TRAINING_METRICS} - set(HEADLINES)
    keys = [key for key in in_order(results.scores) if key != _SOLVED]
    return [key for key in keys if key not in usual] if set(HEADLINES) <= set(keys) else keys


def report_sweep(folder: Path, runs: Sequence[Run], stopped_by: int) -> int:
    from disent.cli.compare import end_sweep

    if stopped_by:
        say(f"Stopped and saved. To go on, repeat the command with sweep_dir={pasteable(folder)}")
        return 128 + stopped_by
    failed = [run for run in runs if run.read_results().status != "finished"]
    if len(failed) < len(runs):
        end_sweep(folder)
    for run in failed:
        say(f"{run.folder.name}: {run.read_results().error or 'did not finish'} (see {run.log_file})")
    if failed:
        raise DisentError(f"{len(failed)} of {len(runs)} runs failed")
    return 0
