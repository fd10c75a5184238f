"""A sweep's progress, read from its runs' folders, so that it works with any launcher."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.progress import TaskID

from disent.errors import DisentError
from disent.runs.folder import Run
from disent.utils.terminal import bars, brief


class _Monitor:
    """A bar for the sweep and for each run in progress, and a line for each that ends."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.bars = bars()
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
        results, name = run.results(), run.folder.name
        status, self.steps[run] = results["status"], _step(run)
        if status == "running":
            if run not in self.tasks:
                self.tasks[run] = self.bars.add_task(name, total=self.totals[run], completed=self.steps[run], note="")
            self.bars.update(self.tasks[run], completed=self.steps[run], note=brief(results))
            if self.bars.disable and self.shown.get(run, 0) < results["step"] < self.totals[run]:
                self.shown[run] = results["step"]
                self.bars.console.print(
                    f"{name}  step {results['step']}/{self.totals[run]}  {brief(results)}", soft_wrap=True
                )
        elif status == "interrupted":  # it stays open, since a scheduler may requeue it
            if run in self.tasks:
                self.bars.remove_task(self.tasks.pop(run))
                self.bars.console.print(f"{name} interrupted at step {self.steps[run]}", soft_wrap=True)
        elif status != "pending":
            self.open.remove(run)
            self.steps[run] = self.totals[run]
            if run in self.tasks:
                self.bars.remove_task(self.tasks[run])
            count = f"[{len(self.totals) - len(self.open)}/{len(self.totals)}]"
            self.bars.console.print(
                f"{count} {name} {status}  {brief(results) if status == 'finished' else ''}", soft_wrap=True
            )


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
