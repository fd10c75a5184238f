"""A new process for each of a sweep's runs, so that nothing carries over and a crash ends no other.

Imports take several seconds. So on Linux a worker keeps a server that has done them and nothing else, and each run is a
fork of that. multiprocessing's fork server does not work inside joblib's workers, and would get the terminal's Ctrl-C.
"""

import json
import os
import select
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from disent.runs.folder import Run
from disent.training.launch.stopping import is_released
from disent.utils.importing import import_training

_servers: dict[tuple[str, str], subprocess.Popen[str]] = {}  # by the sweep's lock and the thread count


def start(run: Run, lock: str, gpus: str | None, sweep_lock: str | None) -> "subprocess.Popen[str] | _Fork":
    """The run goes on while `lock` is held. `sweep_lock` is None under a scheduler, where a worker has one run."""
    threads, visible = str(run.config()["trainer"]["threads"]), {} if gpus is None else {"CUDA_VISIBLE_DEVICES": gpus}
    variables = os.environ | {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    with run.log_file.open("a") as log:
        if sweep_lock is None or sys.platform != "linux":
            return _child(
                str(run.folder), lock, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=variables | visible
            )
        server = _servers.get((sweep_lock, threads))
        if server is None or server.poll() is not None:
            variables["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # a process that has started CUDA cannot fork
            server = _child(sweep_lock, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=variables)
            _servers[sweep_lock, threads] = server
    with suppress(BrokenPipeError):  # `poll` finds that the server has died
        print(json.dumps([str(run.folder), lock, str(run.log_file), visible]), file=server.stdin, flush=True)
    return _Fork(server)


def _child(*arguments: str, **options: Any) -> subprocess.Popen[str]:
    # Either keeps Ctrl-C from the run, which hears of it only through the lock.
    apart: dict[str, Any] = {
        "start_new_session": True,
        "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    }
    return subprocess.Popen([sys.executable, "-P", "-m", "disent.cli.child", *arguments], text=True, **apart, **options)


class _Fork:
    """A server's run, with the part of `Popen` that a worker uses. The server answers with the run's exit status."""

    def __init__(self, server: subprocess.Popen[str]) -> None:
        assert server.stdout is not None
        self.server, self.answers = server, server.stdout
        self.returncode: int | None = None

    def poll(self) -> int | None:
        return self.wait() if select.select([self.answers], [], [], 0)[0] else self.returncode

    def wait(self) -> int:
        if self.returncode is None:
            self.returncode = int(self.answers.readline() or self.server.wait() or 1)
        return self.returncode


def serve(sweep_lock: str) -> tuple[str, str]:
    """Returns only in a fork, with its run's folder and lock. The server itself exits when the sweep ends."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # so that nothing a library prints is taken for an answer
    import_training()
    while not is_released(sweep_lock):
        if select.select([sys.stdin], [], [], 0.5)[0]:
            if not (request := sys.stdin.readline()):
                break
            sys.stdout.flush()
            if pid := os.fork():
                print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), file=answers, flush=True)
                continue
            folder, lock, log_file, variables = json.loads(request)
            answers.close()
            with Path(os.devnull).open() as nothing, Path(log_file).open("a") as log:
                for number, file in enumerate((nothing, log, log)):
                    os.dup2(file.fileno(), number)
            os.environ.update(variables)
            np.random.seed()  # afresh, as in a new process
            return folder, lock
    os._exit(0)
