"""What a launcher calls for each of a sweep's runs: it starts the run's process, and stops it with the sweep."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from disent.errors import DisentError
from disent.runs.folder import Run
from disent.training.launch import processes
from disent.training.launch.stopping import KeepAlive, is_released
from disent.utils.signals import StopSignal

_SECONDS_TO_REQUEUE = 60  # twice Slurm's default KillWait


@dataclass(frozen=True)
class Worker:
    stop_file: Path  # appears when the sweep is interrupted
    sweep_lock: str | None  # None under a scheduler, whose jobs outlive the command
    gpus: tuple[str, ...] = ()  # a GPU for each run at a time; one that is named twice is shared
    sweep_pid: int = field(default_factory=os.getpid)

    def __call__(self, config: Any) -> None:
        run = Run(Path(config.resume))
        if self.sweep_lock:  # in its own process, the sweep is listening already
            self._train(run, StopSignal() if os.getpid() == self.sweep_pid else _lifelong_signal())
            return
        with StopSignal() as stop:
            self._train(run, stop)
        if stop.number == signal.SIGTERM and run.read_results().status != "finished":
            # Preempted or cancelled, and saved. To return would mark the job done, so await the requeue or the kill.
            time.sleep(_SECONDS_TO_REQUEUE)
            raise SystemExit(128 + stop.number)

    def _train(self, run: Run, stop: StopSignal) -> None:
        def stopping() -> bool:
            orphaned = self.sweep_lock is not None and is_released(self.sweep_lock)
            return bool(stop.number) or orphaned or self.stop_file.exists()

        with self._gpu() as gpu, KeepAlive() as lock:
            if stopping():
                return
            process = processes.start(run, lock.path, gpu, self.sweep_lock)
            try:
                while process.poll() is None and not stopping():
                    time.sleep(0.1)
            finally:  # submitit leaves by an exception, to requeue the job
                lock.release()
                process.wait()
        if process.returncode and not stopping():
            _note_failure(run, process.returncode)

    @contextmanager
    def _gpu(self) -> Iterator[str | None]:
        """The first place in `gpus` which no other run of this sweep holds."""
        if not self.gpus:
            yield None
            return
        for place, gpu in cycle(enumerate(self.gpus)):
            try:
                held = FileLock(self.stop_file.with_name(f".gpu-{place}.lock")).acquire(timeout=0.01)
            except Timeout:
                continue
            with held:
                yield gpu
            return


@cache
def _lifelong_signal() -> StopSignal:
    """If Ctrl-C killed an idle worker, joblib would kill the busy ones."""
    stop = StopSignal()
    stop.listen()
    return stop


def _note_failure(run: Run, status: int) -> None:
    """For a run that died before it could say why."""
    with suppress(DisentError, Timeout), FileLock(run.lock_file, timeout=0):
        if run.read_results().status in ("pending", "running"):
            last = run.log_file.read_text(errors="replace").strip().rpartition("\n")[2].removeprefix("disent: error: ")
            run.update_results(status="failed", error=f"killed by signal {-status}" if status < 0 else last)
