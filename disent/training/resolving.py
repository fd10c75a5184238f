"""From a composed Hydra config to a typed one, with Hydra's resolvers and its settings for folders."""

from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from disent.errors import DisentError
from disent.runs.config import RUN_FOLDER, Config
from disent.utils.files import make_folder, write_text

_UNNAMED = "<sweep_dir>"


def resolve(composed: DictConfig, config_dir: Path | None = None, number: int | None = None) -> Config:
    """`number` is the job's place in a sweep. `run_dir` and `sweep_dir` come before Hydra's own keys for them."""
    hydra, sweeping = composed.hydra, number is not None
    with open_dict(hydra):
        hydra.runtime.output_dir = RUN_FOLDER
        hydra.mode = RunMode.MULTIRUN if sweeping else RunMode.RUN
        if sweeping:
            hydra.job.num, hydra.job.id = number, str(number)
    HydraConfig.instance().set_config(composed.copy())  # it freezes what it is given
    key, node = ("sweep_dir", hydra.sweep) if sweeping else ("run_dir", hydra.run)
    try:
        folder = composed[key] or node.dir or None
        node.dir = str(folder or (_UNNAMED if sweeping else RUN_FOLDER))
        HydraConfig.instance().set_config(composed.copy())  # again, for ${hydra:run.dir}
        ours = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        values: Any = OmegaConf.to_container(ours, resolve=True, throw_on_missing=True)
        values[key] = folder
    except OmegaConfBaseException as error:
        raise DisentError(f"cannot fill in {error.full_key}: {str(error).splitlines()[0]}") from error
    if _UNNAMED in str(values):
        raise DisentError("${hydra:sweep.dir} is not known until the sweep starts: give sweep_dir=")
    if RUN_FOLDER in str(values[key]):
        raise DisentError(f"{key} cannot refer to hydra:runtime.output_dir, which is made from it")
    values |= {"chdir": bool(hydra.job.chdir)} | ({"config_dir": str(config_dir)} if config_dir else {})
    return Config.parse(values)


def chosen_subdir(composed: DictConfig) -> str | None:
    """A resolved job's `hydra.sweep.subdir`, unless that is left to disent."""
    HydraConfig.instance().set_config(composed.copy())
    try:
        subdir = str(composed.hydra.sweep.subdir)
    except OmegaConfBaseException as error:
        raise DisentError(f"cannot fill in hydra.sweep.subdir: {str(error).splitlines()[0]}") from error
    return None if subdir == "." else subdir


def save_hydra_files(composed: DictConfig, folder: Path) -> None:
    """What Hydra keeps of a job, if `hydra.output_subdir` asks for it."""
    if (subdir := composed.hydra.output_subdir) is not None:
        job = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        parts = {"config": job, "hydra": OmegaConf.masked_copy(composed, "hydra")}
        for name, part in (parts | {"overrides": composed.hydra.overrides.task}).items():
            write_text(make_folder(folder / subdir) / f"{name}.yaml", OmegaConf.to_yaml(part))
