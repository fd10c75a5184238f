"""Train a model, or with -m a sweep of them. Settings are Hydra overrides.

  disent train
  disent train data=folder data.path=photos
  disent train model=factor_vae model.gamma=20 run_dir=runs/factor
  disent train -m model.beta=1,4,16 seed=0,1,2
  disent train resume=runs/factor

The data chooses the experiment, which brings a network, an optimiser and their schedules.
`--cfg job` prints every setting.
"""

import argparse
from collections.abc import Sequence

import yaml
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import OmegaConf

from disent.cli.options import add_config_dir
from disent.cli.outcome import report_run, report_sweep
from disent.errors import DisentError
from disent.runs.folder import Run
from disent.training import composing
from disent.training.overrides import parse
from disent.training.presets import CONFIGS, GROUPS
from disent.training.resolving import resolve, save_hydra_files
from disent.training.resuming import resumed_config, run_to_resume
from disent.training.start_run import start_run
from disent.utils.components import find_own_modules


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination of the listed values")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra"], help="print the config instead of training")
    add_config_dir(parser)
    parser.epilog = "\n".join(
        f"{group}={'|'.join(sorted(file.stem for file in (CONFIGS / group).glob('*.yaml')))}" for group in GROUPS
    )


def run(args: argparse.Namespace) -> int:
    overrides = parse(args.overrides)
    if any(override.key_or_group == "resume" and override.value() is not None for override in overrides):
        return _resume(args, overrides)

    with composing.session(args.config_dir):
        jobs = composing.compose_all(overrides)
        sweeping = args.multirun or jobs[0].hydra.mode == RunMode.MULTIRUN
        if args.cfg == "hydra":
            print("---\n".join(OmegaConf.to_yaml({"hydra": job.composed.hydra}) for job in jobs), end="")
            return 0
        configs = [resolve(job, args.config_dir, number if sweeping else None) for number, job in enumerate(jobs)]
        if args.cfg:
            print("---\n".join(yaml.safe_dump(config.to_dict(), sort_keys=False) for config in configs), end="")
            return 0
        if sweeping:
            from disent.sweeps.sweep import sweep

            return report_sweep(*sweep(jobs, configs))

    if len(configs) > 1 or configs[0].sweep_dir:
        raise DisentError("several values for a setting, or a sweep_dir=, make a sweep: add -m")
    return _report(start_run(configs[0], on_start=lambda run: save_hydra_files(jobs[0], run.folder)))


def _resume(args: argparse.Namespace, overrides: Sequence[Override]) -> int:
    if args.multirun or any(override.is_sweep_override() for override in overrides):
        raise DisentError("resume= continues one run; to continue a sweep, repeat its command and its sweep_dir=")
    changes = {override.key_or_group: None if override.is_delete() else override.value() for override in overrides}
    resumed = run_to_resume(str(changes.pop("resume")))
    config = resumed_config(resumed, changes | ({"config_dir": str(args.config_dir)} if args.config_dir else {}))
    find_own_modules(config.config_dir)
    if args.cfg:
        print(yaml.safe_dump(config.to_dict(), sort_keys=False), end="")
        return 0
    return _report(start_run(config, resumed))


def _report(run: Run) -> int:
    from disent.training.launch.ranks import rank

    return 0 if rank() else report_run(run)
