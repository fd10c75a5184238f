"""A sweep's progress, read from its runs' folders, so that it works with any launcher."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from rich.progress import TaskID

from disent.errors import DisentError
from disent.runs.folder import Run
from disent.runs.title import brief
from disent.utils.terminal import bars


class _Monitor:
    """A bar for the sweep and for each run in progress, and a line for each that ends."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.bars = bars()
        self.say = partial(self.bars.console.print, soft_wrap=True)
        self.totals = {run: run.config()["steps"] for run in runs}
        self.steps = {run: _step(run) for run in runs}
        self.open, self.tasks, self.shown = list(runs), dict[Run, TaskID](), dict[Run, int]()
        total, done = sum(self.totals.values()), sum(self.steps.values())
        self.overall = self.bars.add_task("all runs", total=total, completed=done, note="")

    def refresh(self) -> None:
        for run in list(self.open):
            with suppress(DisentError):  # the final report names a damaged run
                self._refresh(run)
        ended = f"{len(self.totals) - len(self.open)} of {len(self.totals)} ended"
        self.bars.update(self.overall, completed=sum(self.steps.values()), note=ended)

    def _refresh(self, run: Run) -> None:
        results, name, total = run.read_results(), run.folder.name, self.totals[run]
        note, self.steps[run] = brief(results), _step(run)
        if results.status == "running":
            if run not in self.tasks:
                self.tasks[run] = self.bars.add_task(name, total=total, completed=self.steps[run], note="")
            self.bars.update(self.tasks[run], completed=self.steps[run], note=note)
            if self.bars.disable and self.shown.get(run, 0) < results.step < total:
                self.shown[run] = results.step
                self.say(f"{name}  step {results.step}/{total}  {note}")
            return
        if run in self.tasks:
            self.bars.remove_task(self.tasks.pop(run))
            if results.status == "interrupted":  # it stays open, since a scheduler may requeue it
                self.say(f"{name} interrupted at step {self.steps[run]}")
        if results.status in ("finished", "failed"):
            self.open.remove(run)
            self.steps[run], count = total, f"[{len(self.totals) - len(self.open)}/{len(self.totals)}]"
            self.say(f"{count} {name} {results.status}  {note if results.status == 'finished' else ''}")


@contextmanager
def monitor(runs: Sequence[Run]) -> Iterator[None]:
    state, done = _Monitor(runs), threading.Event()

    def watch() -> None:
        while not done.wait(1):
            state.refresh()

    thread = threading.Thread(target=watch, daemon=True)
    state.bars.start()
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        state.refresh()
        state.bars.stop()


def _step(run: Run) -> int:
    try:
        return int(run.progress_file.read_text())
    except (OSError, ValueError):
        return 0
