"""A sweep on this machine: a run for each core, and on each GPU one process that takes the steps of all its runs."""

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import cycle, islice
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from disent.runs.folder import Run
from disent.sweeps import processes
from disent.sweeps.checking import Needs
from disent.training.launch.stopping import KeepAlive

MOST_ON_A_GPU = 28  # runs: 16 side by side, and others that are starting or being scored


class Gpu:
    """The sweep's handle on a GPU's process, which ends when this is closed and its runs have ended."""

    def __init__(self, context: Any, name: str) -> None:
        self.context, self.name = context, name
        self._start()

    def _start(self) -> None:
        self._pipe, theirs = self.context.Pipe()
        with theirs:
            self._process = processes.start(self.context, _serve, theirs, processes.environment(self.name))
        self._greeting: tuple[str | None, int] | None = None

    def greeting(self) -> tuple[str | None, int]:
        """Its address and free bytes, or None and 0 if it cannot start. One that has died is started again."""
        if self._greeting is not None and self._greeting[0] and not self._process.is_alive():
            self.close()
            self._start()
        if self._greeting is None:
            try:
                self._greeting = self._pipe.recv()
            except (EOFError, OSError):
                self._greeting = None, 0
        return self._greeting

    def close(self) -> None:
        self._pipe.close()
        self._process.join()


def _serve(pipe: Any, variables: Mapping[str, str]) -> None:
    processes.begin(variables)
    from disent.sweeps.card import serve

    serve(pipe)


def places(free: Mapping[str, int], need: int, most: int) -> list[str]:
    """A GPU's name for each run at a time: dealt out in turn, up to `most`, while their memory lasts.

    Every GPU gets one run, since the estimate is generous and a lone run has nothing to make way for.

    >>> places({"0": 5, "1": 1}, need=2, most=4)
    ['0', '1', '0']
    """
    turns = [gpu for turn in range(MOST_ON_A_GPU) for gpu in free if turn == 0 or (turn + 1) * need <= free[gpu]]
    return turns[: max(most, len(free))]


@dataclass
class _Job:
    run: Run
    side_by_side: bool
    process: BaseProcess
    place: Gpu | None


def train_here(context: Any, runs: Mapping[Run, Needs], cores: int, n_jobs: int, stopping: Callable[[], bool]) -> None:
    """`n_jobs` runs at a time; or with -1, as many as `cores` and the GPUs' memory allow."""
    names = max((needs.gpus for needs in runs.values()), key=len)[: len(runs)]
    with ExitStack() as stack:
        gpus = {name: stack.enter_context(closing(Gpu(context, name))) for name in names}
        if n_jobs == -1 and gpus:
            need = max(needs.memory for needs in runs.values())
            if not any(needs.why_alone for needs in runs.values()):
                cores += 3 * cores // 4  # a run that waits for its steps needs no core
            names = tuple(places({name: gpu.greeting()[1] for name, gpu in gpus.items()}, need, cores))
            n_jobs = len(names)
        free = list(islice(cycle([gpus[name] for name in names] or [None]), cores if n_jobs == -1 else n_jobs))
        waiting = deque((run, bool(needs.gpus) and not needs.why_alone) for run, needs in runs.items())
        with KeepAlive() as lock:
            _work_through(context, waiting, free, lock, stopping)


def _work_through(
    context: Any, waiting: deque[tuple[Run, bool]], free: list[Any], lock: KeepAlive, stopping: Callable[[], bool]
) -> None:
    jobs: dict[Any, _Job] = {}
    while jobs or (waiting and not stopping()):
        if stopping():
            lock.release()
        elif waiting and free:
            (run, side_by_side), place = waiting.popleft(), free.pop(0)
            card = place.greeting()[0] if side_by_side else None
            variables = processes.environment(place and place.name)
            process = processes.start(context, processes.train, run, variables, lock.path, card)
            jobs[process.sentinel] = _Job(run, card is not None, process, place)
            continue
        for job in map(jobs.pop, wait(list(jobs), timeout=0.1)):
            job.process.join()
            free.append(job.place)
            if stopping():
                continue
            if job.process.exitcode:
                processes.note_failure(job.run, job.process.exitcode)
            elif job.side_by_side and (results := job.run.read_results()).status == "interrupted":
                # Its card failed it. Alone it goes on from its checkpoint, and if it is at fault, it harms no other.
                waiting.extend([] if results.signal else [(job.run, False)])
