"""A new process for each of a sweep's runs, so that nothing carries over and a crash ends no other."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from disent.errors import DisentError
from disent.runs.folder import Run
from disent.training.launch.stopping import stop_with
from disent.utils.components import find_own_modules

PRELOAD = ["disent.sweeps.preload"]
_FORKABLE = {  # a process that has started CUDA or a pool of threads cannot fork
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


def local_context() -> Any:
    """Imports take seconds. On Linux they begin now, in a server of which each later process is a fork."""
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    before = dict(os.environ)
    os.environ.update(_FORKABLE, DISENT_FORK_SERVER="1")
    os.environ["PYTHONSAFEPATH"] = "1"  # or a user's random.py would stand in for Python's
    try:
        forkserver.set_forkserver_preload(PRELOAD)
        forkserver.ensure_running()
    finally:
        _set_environment(before)
    return multiprocessing.get_context("forkserver")


def environment(gpus: str | None = None) -> dict[str, str]:
    """For a new process, which would otherwise have the fork server's."""
    return os.environ | _FORKABLE | ({} if gpus is None else {"CUDA_VISIBLE_DEVICES": gpus})


def begin(variables: Mapping[str, str], lock: str | None = None) -> None:
    """The first call in a new process. It gets a SIGTERM when `lock` is released."""
    _set_environment(variables)
    np.random.seed()  # a fork has its server's state
    # Slurm may send its warnings to all of a job's processes, but they are for submitit's.
    for name in ("SIGINT", "SIGUSR1", "SIGUSR2"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    if lock is not None:
        stop_with(lock)


def _set_environment(variables: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)


def start(context: Any, target: Callable[..., None], *arguments: Any) -> BaseProcess:
    process = context.Process(target=target, args=arguments)
    process.start()
    return process


def train(run: Run, variables: Mapping[str, str], lock: str, card: str | None = None) -> None:
    """A run's process: `disent train resume=FOLDER`, with its steps taken at the address `card` if there is one."""
    with run.log_file.open("a") as log, Path(os.devnull).open() as nothing:
        for number, file in enumerate((nothing, log, log)):
            os.dup2(file.fileno(), number)
    begin(variables, lock)
    if card and hasattr(os, "nice"):
        os.nice(10)  # every run waits for the card's process
    from disent.training.resuming import resumed_config
    from disent.training.run_parts import Objects
    from disent.training.start_run import start_run

    try:
        config = resumed_config(run, {})
        find_own_modules(config.config_dir)
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(config.trainer.threads)))
        start_run(config, run, Objects(card=card))
    except (DisentError, OSError) as error:
        sys.exit(str(error))


def note_failure(run: Run, status: int) -> None:
    """For a run that died before it could say why."""
    with suppress(DisentError, OSError, Timeout), FileLock(run.lock_file, timeout=0):
        if run.read_results().status in ("pending", "running"):
            last = run.log_file.read_text(errors="replace").strip().rpartition("\n")[2]
            run.update_results(status="failed", error=f"killed by signal {-status}" if status < 0 else last)
