"""Many runs through a Hydra launcher. All are checked and given folders first, so each job is only a resume."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import HydraContext
from hydra.utils import instantiate
from joblib import cpu_count
from omegaconf import DictConfig, OmegaConf

from disent.errors import DisentError, check_integer
from disent.runs.claiming import locked, new_folder
from disent.runs.config import Config
from disent.runs.folder import Run
from disent.training.composing import loader, quote
from disent.training.launch.monitor import monitor
from disent.training.launch.planning import name_runs, place_runs, refuse_repeats
from disent.training.launch.stopping import KeepAlive
from disent.training.launch.worker import Worker
from disent.training.resolving import chosen_subdir, save_hydra_files
from disent.utils.files import make_folder
from disent.utils.importing import import_training
from disent.utils.signals import StopSignal
from disent.utils.terminal import pasteable, say


def sweep(composed: Sequence[DictConfig], configs: Sequence[Config]) -> tuple[Path, list[Run], int]:
    """Returns the sweep's folder, its runs, and the signal that interrupted it or 0."""
    master = composed[0]
    launcher = str(master.hydra.launcher._target_).rpartition(".")[2]
    for config in configs:
        _fit_launcher(config, master.hydra.launcher, launcher)
    overrides = [list(config.hydra.overrides.task) for config in composed]
    names = name_runs(overrides, [config.seed for config in configs])
    names = [chosen_subdir(job) or name for job, name in zip(composed, names, strict=True)]
    refuse_repeats(names, configs)
    gpu_memory = _check(configs, names, on_cluster=launcher == "SlurmLauncher")

    given = configs[0].sweep_dir
    folder = make_folder(Path(given).expanduser()) if given else new_folder("sweep")
    with locked(folder / ".lock", folder):
        runs = place_runs(folder, names, configs)
        for run, config, job in zip(runs, configs, composed, strict=True):
            config.run_dir, config.sweep_dir = str(run.folder), str(folder)
            _prepare(run, config)
            save_hydra_files(job, run.folder)
        left = [(run, own) for run, own in zip(runs, overrides, strict=True) if run.read_results().status != "finished"]
        say(f"Sweep of {len(runs)} runs in {pasteable(folder)}: {len(runs) - len(left)} already finished")
        if not left:
            return folder, runs, 0

        stop_file = folder.absolute() / ".stop"
        stop_file.unlink(missing_ok=True)
        places = _share_machine(master, launcher, configs, len(left), gpu_memory)
        for run, _ in left:
            run.update_results(status="pending", error=None)

        def interrupt() -> None:
            stop_file.touch()
            print("\nStopping: the runs save their checkpoints first.", file=sys.stderr)

        with KeepAlive() as lock, StopSignal(interrupt) as stop, monitor([run for run, _ in left]):
            worker = Worker(stop_file, lock.path if launcher in ("JoblibLauncher", "BasicLauncher") else None, places)
            _launch(master, worker, [[*own, f"resume={quote(run.folder.absolute())}"] for run, own in left], folder)
        stop_file.unlink(missing_ok=True)
    return folder, runs, stop.number


def _prepare(run: Run, config: Config) -> None:
    """An unfinished run takes how this command logs and saves. It keeps its thread count, which its sums depend on."""
    make_folder(run.folder)
    with locked(run.lock_file, run.folder):
        run.set_aside_damaged_records()
        if run.config_file.exists():
            config.trainer.threads = run.config()["trainer"]["threads"]
        if run.read_results().status != "finished":
            run.write_config(config.to_dict())


def _fit_launcher(config: Config, options: DictConfig, launcher: str) -> None:
    """Refuse what the launcher cannot run, and give each run one thread unless the launcher sets aside more."""
    if config.run_dir:
        raise DisentError("a sweep names its runs itself: give sweep_dir=, not run_dir=")
    trainer = config.trainer
    layout = trainer.num_nodes, trainer.devices
    tasks = options.get("nodes", 1), options.get("tasks_per_node", 1)
    if launcher == "JoblibLauncher" and layout != (1, 1):
        raise DisentError(
            "a parallel sweep gives each run one device, so trainer.devices and num_nodes must be 1; "
            "add hydra/launcher=basic to run them in turn"
        )
    if launcher != "SlurmLauncher" and (tasks != (1, 1) or layout[0] != 1):
        raise DisentError("several nodes or tasks for each run need hydra/launcher=submitit_slurm")
    if tasks != layout and (tasks != (1, 1) or layout[0] != 1):
        raise DisentError("hydra.launcher.nodes and tasks_per_node must equal trainer.num_nodes and trainer.devices")
    if launcher == "JoblibLauncher" and options.n_jobs != -1:
        check_integer("hydra.launcher.n_jobs", options.n_jobs)
    if trainer.threads == "auto" and launcher != "BasicLauncher":
        trainer.threads = options.get("cpus_per_task") or 1


def _check(configs: Sequence[Config], names: Sequence[str], on_cluster: bool) -> int:
    """Build every run once. Returns the most CUDA memory that one needs, or 0. Apple's GPU needs no sharing out."""
    import_training()
    from disent.training.launch.gpus import memory_needed
    from disent.training.launch.ranks import check_trainer
    from disent.training.run_parts import RunParts

    need = 0
    for name, config in zip(names, configs, strict=True):
        here = replace(config.trainer, accelerator="cpu", devices=1, num_nodes=1, precision="32-true")
        try:
            check_trainer(config.trainer)
            job = RunParts(replace(config, trainer=here) if on_cluster else config)  # a login node has no GPU
        except DisentError as error:
            raise DisentError(f"{name}: {error}") from error
        if job.ranks.accelerator == "cuda":
            need = max(need, memory_needed(job.model, max(config.batch_size, config.scoring.batch_size)))
    return need


def _share_machine(
    master: DictConfig, launcher: str, configs: Sequence[Config], runs: int, gpu_memory: int
) -> tuple[str, ...]:
    """Settle how many runs go at once: as many as the cores and the GPUs' memory allow. Returns each one's GPU."""
    from disent.training.launch import gpus

    options = master.hydra.launcher
    # Unless it is given gpus_per_node, submitit's local launcher hides every GPU from its jobs.
    if launcher != "JoblibLauncher" and (launcher != "LocalLauncher" or options.get("gpus_per_node") or not gpu_memory):
        return ()
    if any(config.trainer.devices != 1 for config in configs):
        return (",".join(gpus.visible_gpus()),)  # in turn, each with them all
    places, at_once = [], options.get("n_jobs", -1)
    if at_once == -1:
        at_once = min(runs, max(1, cpu_count() // max(config.trainer.threads for config in configs)))
        places = gpus.places(gpu_memory, at_once)[:runs] if gpu_memory else []
    elif gpu_memory:
        places = list(islice(cycle(gpus.visible_gpus()), at_once))
    if launcher == "JoblibLauncher":
        _override(master, {"hydra.launcher.n_jobs": len(places) or at_once, "hydra.launcher.batch_size": 1})
    return tuple(places)


def _launch(master: DictConfig, worker: Worker, jobs: list[list[str]], folder: Path) -> None:
    # Each job composes anew, and its folder is ready: Hydra is to make no other.
    _override(master, {"hydra.sweep.dir": str(folder.absolute()), "hydra.sweep.subdir": "."})
    master.hydra.overrides.hydra.extend(["hydra.output_subdir=null", "hydra.job.chdir=false"])
    HydraConfig.instance().set_config(master.copy())
    hooks: Any = _JobHooks([instantiate(spec) for spec in master.hydra.callbacks.values()])
    context = HydraContext(config_loader=loader(), callbacks=hooks)
    launcher = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=worker, config=master)
    try:
        for job in launcher.launch(jobs, initial_job_idx=0):
            job.return_value  # noqa: B018 - raises what a worker raised
    except (RuntimeError, HydraException) as error:  # submitit and joblib: a lost job or a missing scheduler
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise DisentError(
            f"the launcher failed: {cause}. To go on, repeat the command with sweep_dir={pasteable(folder)}"
        ) from error


def _override(master: DictConfig, settings: dict[str, str | int]) -> None:
    """For the sweep and for its jobs alike: Hydra 1.4 refuses a job whose launcher differs from the sweep's."""
    for key, value in settings.items():
        OmegaConf.update(master, key, value)
        master.hydra.overrides.hydra.append(f"{key}={quote(value) if isinstance(value, str) else value}")


class _JobHooks(list[Any]):
    """What a launcher asks of `hydra.callbacks`. Hydra's own class for them is private."""

    def on_job_start(self, **arguments: Any) -> None:
        for callback in self:
            callback.on_job_start(**arguments)

    def on_job_end(self, **arguments: Any) -> None:
        for callback in reversed(self):
            callback.on_job_end(**arguments)
