"""What a launcher calls for each of a sweep's runs. The run gets a process of its own, so a crash ends no other."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from disent.errors import DisentError
from disent.runs.folder import Run
from disent.utils.signals import StopSignal


@dataclass(frozen=True)
class Worker:
    stop_file: Path  # appears when the sweep is interrupted
    sweep_pid: int | None  # None where workers outlive the command, as on a cluster
    gpus: tuple[str, ...]  # to share out, one for each run

    def __call__(self, config: Any) -> None:
        run = Run(Path(config.resume))
        stop = StopSignal() if os.getpid() == self.sweep_pid else _process_signal()

        def stopping() -> bool:
            orphaned = self.sweep_pid not in (None, os.getpid(), os.getppid())
            return bool(stop.number) or orphaned or self.stop_file.exists()

        if stopping():
            return
        with self._gpu() as gpu, run.log_file.open("a") as log:
            threads = str(run.config()["trainer"]["threads"])
            env = os.environ | gpu | {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
            # In a session of its own the run hears no Ctrl-C, only the one SIGTERM below.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "disent.cli.child", str(run.folder)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=env,
                start_new_session=True,
            )
            with process:
                while process.poll() is None and not stopping():
                    time.sleep(0.1)
                stopped = process.poll() is None
                process.terminate()
                process.wait()
        if process.returncode and not stopped:
            _note_failure(run, process.returncode)

    @contextmanager
    def _gpu(self) -> Iterator[dict[str, str]]:
        """The environment that gives a run a GPU which no other run of this sweep holds."""
        if not self.gpus:
            yield {}
            return
        for number, gpu in cycle(enumerate(self.gpus)):
            try:
                held = FileLock(self.stop_file.with_name(f".gpu-{number}.lock")).acquire(timeout=0.1)
            except Timeout:
                continue
            with held:
                yield {"CUDA_VISIBLE_DEVICES": gpu}
            return


@cache
def _process_signal() -> StopSignal:
    """It listens for the worker's whole life: if Ctrl-C killed an idle worker, joblib would kill the busy ones."""
    stop = StopSignal()
    stop.listen()
    return stop


def _note_failure(run: Run, status: int) -> None:
    """For a run that died before it could say why."""
    with suppress(DisentError, Timeout), FileLock(run.lock_file, timeout=0):
        if run.results().get("status") in ("pending", "running"):
            last = run.log_file.read_text(errors="replace").strip().rpartition("\n")[2].removeprefix("disent: error: ")
            run.update_results(status="failed", error=f"killed by signal {-status}" if status < 0 else last)
