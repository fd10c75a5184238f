"""Train a model, or with -m a sweep of them. Settings are Hydra overrides.

  disent train experiment=quickstart
  disent train model=factor_vae model.gamma=20 steps=20000 run_dir=runs/factor
  disent train -m model.beta=1,4,16,64 seed=0,1,2
  disent train resume=runs/factor

`--cfg job` prints every setting.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import yaml
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from disent.cli.options import add_config_dir, find_own_modules
from disent.cli.outcome import report_run, report_sweep
from disent.errors import DisentError
from disent.runs.folder import Run
from disent.training import composing, single
from disent.training.config import amend, settle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination of the listed values")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra"], help="print the config instead of training")
    add_config_dir(parser)
    parser.epilog = "\n".join(
        f"{group}={'|'.join(sorted(file.stem for file in (composing.CONFIGS / group).glob('*.yaml')))}"
        for group in composing.GROUPS
    )


def run(args: argparse.Namespace) -> int:
    overrides = composing.parse(args.overrides)
    if any(override.key_or_group == "resume" and override.value() is not None for override in overrides):
        return _resume(args, overrides)

    with composing.session(args.config_dir):
        composed = composing.compose_all(overrides)
        if args.cfg:
            print("---\n".join(_as_yaml(config, args.cfg) for config in composed), end="")
            return 0
        find_own_modules(args.config_dir)
        configs = [settle(composing.resolve(config), args.config_dir) for config in composed]
        if args.multirun or composed[0].hydra.mode == RunMode.MULTIRUN:
            from disent.training.launch.sweep import sweep

            return report_sweep(*sweep(composed, configs))

    if len(configs) > 1 or configs[0]["sweep_dir"]:
        raise DisentError("several values for a setting, or a sweep_dir=, make a sweep: add -m")
    return report_run(single.train(configs[0]))


def _resume(args: argparse.Namespace, overrides: Sequence[Override]) -> int:
    if args.multirun:
        raise DisentError("resume= continues one run; to continue a sweep, repeat its command and its sweep_dir=")
    value = next(override.value() for override in reversed(overrides) if override.key_or_group == "resume")
    path = Path(str(getattr(value, "text", value))).expanduser()
    if not value or not path.exists():
        raise DisentError(f"there is no run to resume at {str(path) if value else 'an empty path'}")
    resumed = Run.holding(path)
    if resumed is None:
        raise DisentError(f"resume= takes a run's folder and goes on from its last checkpoint, but {path} is a file")
    config = amend(settle(resumed.config(), args.config_dir), overrides)
    find_own_modules(config.get("config_dir"))
    if args.cfg:
        print(yaml.safe_dump(config, sort_keys=False), end="")
        return 0
    return report_run(single.train(config, resumed))


def _as_yaml(config: DictConfig, part: str) -> str:
    if part == "hydra":
        return OmegaConf.to_yaml({"hydra": config.hydra})
    return yaml.safe_dump(settle(composing.resolve(config)), sort_keys=False)
