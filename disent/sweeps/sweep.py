"""A sweep from its configs to its end. All runs are checked and given folders first, so each is then only a resume."""

import sys
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

from joblib import cpu_count
from omegaconf import DictConfig

from disent.errors import DisentError, check_integer
from disent.runs.claiming import locked, new_folder
from disent.runs.config import Config
from disent.runs.folder import Run
from disent.sweeps import launchers, processes
from disent.sweeps.checking import Needs, check
from disent.sweeps.local import train_here
from disent.sweeps.monitor import monitor
from disent.sweeps.planning import name_runs, place_runs, refuse_repeats
from disent.training.composing import Job
from disent.training.resolving import chosen_subdir, save_hydra_files
from disent.utils.files import make_folder
from disent.utils.signals import StopSignal
from disent.utils.terminal import pasteable, say


def sweep(jobs: Sequence[Job], configs: Sequence[Config]) -> tuple[Path, list[Run], int]:
    """Returns the sweep's folder, its runs, and the signal that interrupted it or 0."""
    master = jobs[0].composed
    launcher = _launcher(master)
    for config in configs:
        _fit_launcher(config, master.hydra.launcher, launcher)
    context = processes.local_context()
    names = name_runs([job.overrides for job in jobs], [config.seed for config in configs])
    names = [chosen_subdir(job) or name for job, name in zip(jobs, names, strict=True)]
    refuse_repeats(names, configs)
    configs, needs = zip(*check(context, configs, names, here=launcher != "SlurmLauncher"), strict=True)

    given = configs[0].sweep_dir
    folder = make_folder(Path(given).expanduser()) if given else new_folder("sweep")
    with locked(folder / ".lock", folder):
        runs = place_runs(folder, names, configs)
        for run, config, job in zip(runs, configs, jobs, strict=True):
            config.run_dir, config.sweep_dir = str(run.folder), str(folder)
            _prepare(run, config)
            save_hydra_files(job, run.folder)
        # Seed by seed, so that the settings can be compared long before the end.
        in_order = sorted(zip(runs, needs, configs, strict=True), key=lambda planned: planned[2].seed)
        left = {run: own for run, own, _ in in_order if run.read_results().status != "finished"}
        say(f"Sweep of {len(runs)} runs in {pasteable(folder)}: {len(runs) - len(left)} already finished")
        if not left:
            return folder, runs, 0

        stop_file = folder.absolute() / ".stop"
        stop_file.unlink(missing_ok=True)

        def interrupt() -> None:
            stop_file.touch()
            print("\nStopping: the runs save their checkpoints first.", file=sys.stderr)

        for reason in dict.fromkeys(own.why_alone for own in left.values() if own.why_alone and not launcher):
            say(f"Some runs take turns on the GPU, which is far slower than side by side: {reason}.")
        with StopSignal(interrupt) as stop, monitor(list(left)):
            if launcher:
                gpus = _hidden_gpus(master, launcher, left, configs)
                launchers.launch(master, launchers.Task(stop_file, gpus, launcher == "BasicLauncher"), [*left], folder)
            else:
                cores = max(1, cpu_count() // max(config.trainer.threads for config in configs))
                train_here(context, left, cores, master.hydra.launcher.n_jobs, lambda: bool(stop.number))
        stop_file.unlink(missing_ok=True)
    return folder, runs, stop.number


def _launcher(master: DictConfig) -> str:
    """The name of its class, or nothing for disent's own."""
    name = str(master.hydra.launcher.get("_target_", "")).rpartition(".")[2]
    if not name and master.hydra.callbacks:
        raise DisentError("hydra.callbacks are called only by Hydra's own launchers: add hydra/launcher=basic")
    return name


def _prepare(run: Run, config: Config) -> None:
    """An unfinished run takes how this command logs and saves. It keeps its thread count, which its sums depend on."""
    make_folder(run.folder)
    with locked(run.lock_file, run.folder):
        run.set_aside_damaged_records()
        if run.config_file.exists():
            config.trainer.threads = run.config()["trainer"]["threads"]
        if (status := run.read_results().status) != "finished":
            run.write_config(config.to_dict())
        if status not in ("finished", "pending"):
            run.update_results(status="pending", error=None)


def _fit_launcher(config: Config, options: DictConfig, launcher: str) -> None:
    """Refuse what the launcher cannot run, and give each run one thread unless the launcher sets aside more."""
    if config.run_dir:
        raise DisentError("a sweep names its runs itself: give sweep_dir=, not run_dir=")
    trainer = config.trainer
    layout = trainer.num_nodes, trainer.devices
    tasks = options.get("nodes", 1), options.get("tasks_per_node", 1)
    if not launcher and layout != (1, 1):
        raise DisentError(
            "a parallel sweep gives each run one device, so trainer.devices and num_nodes must be 1; "
            "add hydra/launcher=basic to run them in turn"
        )
    if launcher != "SlurmLauncher" and (tasks != (1, 1) or layout[0] != 1):
        raise DisentError("several nodes or tasks for each run need hydra/launcher=submitit_slurm")
    if tasks != layout and (tasks != (1, 1) or layout[0] != 1):
        raise DisentError("hydra.launcher.nodes and tasks_per_node must equal trainer.num_nodes and trainer.devices")
    if not launcher and options.n_jobs != -1:
        check_integer("hydra.launcher.n_jobs", options.n_jobs)
    if trainer.threads == "auto":
        trainer.threads = options.get("cpus_per_task") or 1


def _hidden_gpus(
    master: DictConfig, launcher: str, runs: Mapping[Run, Needs], configs: Sequence[Config]
) -> dict[Run, str]:
    """Unless it is given gpus_per_node, submitit's local launcher hides every GPU from its jobs."""
    if launcher != "LocalLauncher" or master.hydra.launcher.get("gpus_per_node"):
        return {}
    gpus = max((needs.gpus for needs in runs.values()), key=len)
    several = any(config.trainer.devices != 1 for config in configs)
    return dict(zip(runs, cycle([",".join(gpus)] if several and gpus else gpus), strict=False))
