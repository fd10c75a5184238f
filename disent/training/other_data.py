"""A run's data config with Hydra's overrides on top, for scoring it on other images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from disent.data import Dataset
from disent.data.torch_dataset import build_dataset
from disent.errors import DisentError
from disent.evaluation.opening import open_run
from disent.runs.moving import locate_config_dir
from disent.training.composing import compose_job, session
from disent.training.overrides import parse

_DISTRIBUTION = ("correlate", "hold_out", "condition", "pin", "pin_labels")  # kept, so that only the images change


def other_data(run: Path, arguments: Sequence[str], config_dir: Path | None, data_path: Path | None = None) -> Dataset:
    """`data=NAME` starts from that config in place of the run's own, and `data.KEY=VALUE` changes a setting."""
    overrides = parse(arguments)
    for override in overrides:
        if override.key_or_group.partition(".")[0] != "data" or override.is_sweep_override() or override.is_delete():
            raise DisentError(f"{override.input_line} cannot be used here: give one data=NAME, or data.KEY=VALUE")
    opened = open_run(run, config_dir, data_path=data_path)
    own = spec = opened.data_config() if "data" in opened.config else {}
    folder = config_dir or locate_config_dir(opened.config, opened.home)
    try:
        if names := [str(override.input_line) for override in overrides if override.key_or_group == "data"]:
            with session(Path(folder) if folder and Path(folder).is_dir() else None):
                spec = compose_job([names[-1], "experiment=textbook"]).values["data"]  # it adds no test share
            spec |= {key: own[key] for key in _DISTRIBUTION if key in own and key in spec}
        config = OmegaConf.create({key: value for key, value in spec.items() if key != "fingerprint"})
        for override in overrides:
            if key := override.key_or_group.partition(".")[2]:
                OmegaConf.update(config, key, override.value())
    except OmegaConfBaseException as error:
        raise DisentError(f"cannot change the data's {error.full_key}: {str(error).splitlines()[0]}") from error
    return build_dataset(cast("dict[str, Any]", OmegaConf.to_container(config)))
