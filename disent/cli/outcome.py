"""What `disent train` prints at its end, and its exit status."""

import math
import signal
from collections.abc import Sequence
from pathlib import Path

from disent.auditing.checks import COLLAPSED_KL
from disent.auditing.findings import COLLAPSED
from disent.cli.display import print_list, score_table, text
from disent.errors import DisentError
from disent.runs.folder import Run
from disent.runs.results import RecordedAudit, RecordedFinding, Validation
from disent.utils.terminal import command, make_console, pasteable, say

_MOST_FINDINGS = 3  # they come in order of importance


def report_run(run: Run) -> int:
    results, folder = run.read_results(), pasteable(run.folder)
    if results.status != "finished":
        say(f"Stopped and saved. To go on: {command()} train resume={folder}")
        return 128 + (results.signal or signal.SIGINT)
    audit = results.audit or RecordedAudit()
    if results.scores:
        levels = {"chance": audit.chance, "perfect": audit.perfect}
        make_console().print(score_table(results.scores, {name: level for name, level in levels.items() if level}))
    out = make_console()
    out.soft_wrap = True  # paths stay whole
    for key, reason in results.reasons.items():
        out.print(text(f"{key} is not defined: {reason}."))
    if results.stopped_early:
        out.print(f"A callback or trainer.max_time stopped it before its {run.config()['steps']:,} steps.")
    out.print(describe(results))
    if not results.audit and results.diagnostics.kl < COLLAPSED_KL:  # an audit says so itself
        out.print(f"With so little KL the posterior has collapsed; {COLLAPSED.advice}.")
    findings = audit.findings
    print_list(make_console(), "The audit warns", map(_in_short, findings[:_MOST_FINDINGS]))
    out.print(f"\nRun:     {folder}\nView:    {command()} board {folder}")
    if findings:
        more = f"  # with {len(findings) - _MOST_FINDINGS} more" if len(findings) > _MOST_FINDINGS else ""
        out.print(f"Details: {command()} evaluate {folder}{more}")
    return 0


def _in_short(finding: RecordedFinding) -> str:
    """The evidence, which is a message's first sentence. A collapse also needs its advice."""
    return finding.message if finding.kind == "collapsed" else f"{finding.message.partition('. ')[0].rstrip('.')}."


def describe(validation: Validation) -> str:
    found = validation.diagnostics
    rate = "" if math.isnan(found.kl) else f"KL {found.kl:.1f} nats, "
    seen = found.reconstruction_seen
    gap = "" if math.isnan(seen) else f" on held-out images, and {seen:.1f} on seen ones"
    return (
        f"Step {validation.step:,}: {found.active} of {len(found.kl_per_latent)} latents active, "
        f"{rate}reconstruction {found.reconstruction:.1f}{gap}."
    )


def report_sweep(folder: Path, runs: Sequence[Run], stopped_by: int) -> int:
    from disent.cli.compare import show

    if stopped_by:
        say(f"Stopped and saved. To go on, repeat the command with sweep_dir={pasteable(folder)}")
        return 128 + stopped_by
    failed = [run for run in runs if run.read_results().status != "finished"]
    if len(failed) < len(runs):
        show([folder], None)
        say(f"View: {command()} board {pasteable(folder)}", stderr=False)
    for run in failed:
        say(f"{run.folder.name}: {run.read_results().error or 'did not finish'} (see {run.log_file})")
    if failed:
        raise DisentError(f"{len(failed)} of {len(runs)} runs failed")
    return 0
