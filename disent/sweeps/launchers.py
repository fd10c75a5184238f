"""A sweep through one of Hydra's launchers, such as submitit's. Every run has its folder, so a job is only a resume."""

import multiprocessing
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import HydraContext
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from disent.errors import DisentError
from disent.runs.folder import Run
from disent.sweeps import processes
from disent.training.launch.stopping import KeepAlive
from disent.training.overrides import quote
from disent.training.recipes import loader
from disent.utils.signals import StopSignal
from disent.utils.terminal import pasteable

_SECONDS_TO_REQUEUE = 60  # twice Slurm's default KillWait


@dataclass(frozen=True)
class Task:
    """What the launcher calls for each run. It outlives the command if a scheduler has it."""

    stop_file: Path  # appears when the sweep is interrupted
    gpus: dict[Run, str]  # for runs whose launcher would hide the GPUs from them
    in_turn: bool  # whether it is called in the sweep's own process, which is listening for signals already

    def __call__(self, config: Any) -> None:
        run = Run(Path(config.resume))
        if self.in_turn:
            self._train(processes.local_context(), run, StopSignal())
            return
        with StopSignal() as stop:
            self._train(multiprocessing.get_context("spawn"), run, stop)
        if stop.number == signal.SIGTERM and run.read_results().status != "finished":
            # Preempted or cancelled, and saved. To return would mark the job done, so await the requeue or the kill.
            time.sleep(_SECONDS_TO_REQUEUE)
            raise SystemExit(128 + stop.number)

    def _train(self, context: Any, run: Run, stop: StopSignal) -> None:
        def stopping() -> bool:
            return bool(stop.number) or self.stop_file.exists()

        if stopping():
            return
        with KeepAlive() as lock:
            variables = processes.environment(self.gpus.get(run))
            process = processes.start(context, processes.train, run, variables, lock.path)
            try:
                while process.is_alive() and not stopping():
                    process.join(0.1)
            finally:  # submitit leaves by an exception, to requeue the job
                lock.release()
                process.join()
        if process.exitcode and not stopping():
            processes.note_failure(run, process.exitcode)


def launch(master: DictConfig, task: Task, runs: Sequence[Run], folder: Path) -> None:
    # Each job composes anew, and its folder is ready: Hydra is to make no other. Hydra 1.4 refuses a job whose
    # settings differ from the sweep's.
    for key, value in {"hydra.sweep.dir": str(folder.absolute()), "hydra.sweep.subdir": "."}.items():
        OmegaConf.update(master, key, value)
        master.hydra.overrides.hydra.append(f"{key}={quote(value)}")
    master.hydra.overrides.hydra.extend(["hydra.output_subdir=null", "hydra.job.chdir=false"])
    HydraConfig.instance().set_config(master.copy())
    hooks: Any = _JobHooks([instantiate(spec) for spec in master.hydra.callbacks.values()])
    context = HydraContext(config_loader=loader(), callbacks=hooks)
    launcher = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=task, config=master)
    try:
        for ended in launcher.launch([[f"resume={quote(run.folder.absolute())}"] for run in runs], initial_job_idx=0):
            ended.return_value  # noqa: B018 - raises what a job raised
    except (RuntimeError, HydraException) as error:  # a lost job or a missing scheduler
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise DisentError(
            f"the launcher failed: {cause}. To go on, repeat the command with sweep_dir={pasteable(folder)}"
        ) from error


class _JobHooks(list[Any]):
    """What a launcher asks of `hydra.callbacks`. Hydra's own class for them is private."""

    def on_job_start(self, **arguments: Any) -> None:
        for callback in self:
            callback.on_job_start(**arguments)

    def on_job_end(self, **arguments: Any) -> None:
        for callback in reversed(self):
            callback.on_job_end(**arguments)
