"""From a job to a typed config, with Hydra's resolvers and its settings for folders."""

from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from disent.errors import DisentError
from disent.runs.config import RUN_FOLDER, Config
from disent.training.composing import Job
from disent.utils.files import make_folder, write_text

_UNNAMED = "<sweep_dir>"


def resolve(job: Job, config_dir: Path | None = None, number: int | None = None) -> Config:
    """`number` is the job's place in a sweep. `run_dir` and `sweep_dir` come before Hydra's own keys for them."""
    key, node = ("run_dir", job.hydra.run) if number is None else ("sweep_dir", job.hydra.sweep)
    text = f"{job.values} {node}"
    if "${" in text or "???" in text:
        values = _filled_in(job.composed, key, number)
    else:
        values = job.values | {key: job.values[key] or node.dir or None}
    values |= {"chdir": bool(job.hydra.job.chdir)} | ({"config_dir": str(config_dir)} if config_dir else {})
    return Config.parse(values)


def _filled_in(composed: DictConfig, key: str, number: int | None) -> dict[str, Any]:
    hydra, sweeping = composed.hydra, number is not None
    with open_dict(hydra):
        hydra.runtime.output_dir = RUN_FOLDER
        hydra.mode = RunMode.MULTIRUN if sweeping else RunMode.RUN
        if sweeping:
            hydra.job.num, hydra.job.id = number, str(number)
    HydraConfig.instance().set_config(composed.copy())  # it freezes what it is given
    node = hydra.sweep if sweeping else hydra.run
    try:
        folder = composed[key] or node.dir or None
        node.dir = str(folder or (_UNNAMED if sweeping else RUN_FOLDER))
        HydraConfig.instance().set_config(composed.copy())  # again, for ${hydra:run.dir}
        values: Any = OmegaConf.to_container(_without_hydra(composed), resolve=True, throw_on_missing=True)
        values[key] = folder
    except OmegaConfBaseException as error:
        raise DisentError(f"cannot fill in {error.full_key}: {str(error).splitlines()[0]}") from error
    if _UNNAMED in str(values):
        raise DisentError("${hydra:sweep.dir} is not known until the sweep starts: give sweep_dir=")
    if RUN_FOLDER in str(values[key]):
        raise DisentError(f"{key} cannot refer to hydra:runtime.output_dir, which is made from it")
    return values


def chosen_subdir(job: Job) -> str | None:
    """A resolved job's `hydra.sweep.subdir`, unless that is left to disent."""
    if not OmegaConf.is_interpolation(job.hydra.sweep, "subdir") and job.hydra.sweep.subdir == ".":
        return None
    HydraConfig.instance().set_config(job.composed.copy())
    try:
        return str(job.composed.hydra.sweep.subdir)
    except OmegaConfBaseException as error:
        raise DisentError(f"cannot fill in hydra.sweep.subdir: {str(error).splitlines()[0]}") from error


def save_hydra_files(job: Job, folder: Path) -> None:
    """What Hydra keeps of a job, if `hydra.output_subdir` asks for it."""
    if (subdir := job.hydra.output_subdir) is not None:
        composed = job.composed
        parts = {"config": _without_hydra(composed), "hydra": OmegaConf.masked_copy(composed, "hydra")}
        for name, part in (parts | {"overrides": composed.hydra.overrides.task}).items():
            write_text(make_folder(folder / subdir) / f"{name}.yaml", OmegaConf.to_yaml(part))


def _without_hydra(composed: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
