"""A run's settings, checked once. Models, networks, datasets and the Trainer check their own when they are built."""

import copy
import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, StrictBool, StrictInt, ValidationError, ValidationInfo
from pydantic.dataclasses import dataclass

from disent.errors import DisentError, unknown
from disent.metrics import split_names
from disent.runs.settings import COMPONENTS, settings

RUN_FOLDER = "<run_dir>"  # what ${hydra:runtime.output_dir} leaves in a config, so that the folder can move
RUN_NAME = "<run_name>"  # for a logger, which may publish it: never an absolute path
_SLOW_EVERY = 4000  # steps, where the validations are left to disent
_CLOSED = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
_ONLY_IF_SET = ("recipe", "origin", "config_dir", "class_defaults")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _by_name(specs: Any, info: ValidationInfo) -> Any:
    """A lone `_target_` counts as one entry, and an entry set to null as none."""
    if not isinstance(specs, dict):
        return specs or {}
    named = {info.field_name: specs} if "_target_" in specs else specs
    return {name: spec for name, spec in named.items() if spec is not None}


Spec = dict[str, Any]  # a `_target_` and its arguments
Specs = Annotated[dict[str, Any], BeforeValidator(_by_name)]
Count = Annotated[StrictInt, Field(ge=1)]


@dataclass(config=_CLOSED)
class Scoring:
    train_rows: Count
    test_rows: Count
    seed: StrictInt
    distribution: str
    exclude: Annotated[list[Any], BeforeValidator(_as_list)]
    audit: StrictBool
    batch_size: Count

    def options(self) -> dict[str, Any]:
        """The arguments of an `Evaluator`."""
        return {key: value for key, value in asdict(self).items() if key != "audit"}


@dataclass
class TrainerConfig:
    accelerator: str
    devices: Any
    num_nodes: Count
    precision: Any
    compile: StrictBool
    threads: Any  # a number once the run has begun, since sums round by it and a resume must keep it
    replay: StrictBool = True
    others: dict[str, Any] = field(default_factory=dict)  # handed to Lightning's Trainer


def _with_others(trainer: Any) -> Any:
    if not isinstance(trainer, dict):
        return trainer
    own = {item.name for item in fields(TrainerConfig)} - {"others"}
    return trainer | {"others": {key: value for key, value in trainer.items() if key not in own}}


@dataclass(config=_CLOSED, kw_only=True)
class Config:
    """The keys of configs/config.yaml, and what a run adds to them."""

    recipe: str | None = None
    seed: Annotated[StrictInt, Field(ge=0, lt=2**32)]  # torch's CPU generator drops higher bits
    steps: Count
    batch_size: Count
    lr: Any
    val_every: Count
    slow_every: Count | None = None  # None has the slow scores at every validation
    checkpoint_every: Count
    log_every: Count
    keep: Literal["all", "model"] = "all"
    metrics: Annotated[list[Any], BeforeValidator(lambda v: split_names(v) if isinstance(v, str) else _as_list(v))]
    scoring: Scoring
    trainer: Annotated[TrainerConfig, BeforeValidator(_with_others)]
    run_dir: str | None
    sweep_dir: str | None
    resume: str | None
    data: Spec
    network: Spec
    model: Spec
    optimizer: Spec
    logger: Specs
    callbacks: Specs
    origin: dict[str, Any] | None = None  # where its first weights came from: see `origin_of`
    chdir: bool = False  # hydra.job.chdir
    config_dir: str | None = None  # so that later commands find the user's modules unaided
    class_defaults: dict[str, Spec] = field(default_factory=dict)  # of the COMPONENTS: see `as_built`

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        values = copy.deepcopy(dict(given))
        if values.get("val_every") is None and isinstance(steps := values.get("steps"), int):
            values["val_every"] = max(min(steps // 8, 1000), steps // 30, 1)  # 1,000, if that makes 8 to 30 of them
            values["slow_every"] = _SLOW_EVERY if values.get("slow_every") is None else values["slow_every"]
        try:
            config = cls(**values)
        except ValidationError as error:
            raise _explain(error) from error
        config._pin()
        return config

    def _pin(self) -> None:
        """Write down what would otherwise depend on when and where the config is read."""
        for group in COMPONENTS:
            spec = getattr(self, group)
            if "_target_" not in spec:
                raise DisentError(f"the {group} config needs a _target_ that names a class")
            if RUN_FOLDER in str(spec):
                raise DisentError(f"the {group} is built before the run has a folder, so it cannot refer to that")
            spec.setdefault("name", str(spec["_target_"]).rpartition(".")[2])
        for schedule in self.schedules().values():
            schedule.setdefault("steps", self.steps)
        for key in path_keys(self.data):
            self.data[key] = str(Path(str(self.data[key])).expanduser().absolute())
        for key in self.data.keys() & {"pin", "condition"}:
            self.data[key] = _as_list(self.data[key])
        if self.config_dir:
            self.config_dir = str(Path(self.config_dir).absolute())

    def schedules(self) -> dict[str, dict[str, Any]]:
        """By the name that the model gives them."""
        weights = self.model | {"lr": self.lr}
        return {name: weight for name, weight in weights.items() if isinstance(weight, dict) and "schedule" in weight}

    def to_dict(self) -> dict[str, Any]:
        values = asdict(self)
        values["trainer"] |= values["trainer"].pop("others")
        return {key: value for key, value in values.items() if value or key not in _ONLY_IF_SET}


def _explain(error: ValidationError) -> DisentError:
    first = error.errors()[0]
    key = ".".join(map(str, first["loc"]))
    if first["type"] == "unexpected_keyword_argument":
        prefix, kind = ("scoring.", Scoring) if len(first["loc"]) > 1 else ("", Config)
        return unknown("setting", key, [prefix + item.name for item in fields(kind) if item.name not in _ONLY_IF_SET])
    if first["type"] == "missing":
        return DisentError(f"the config lacks {key}")
    if first["type"] in ("dict_type", "dataclass_type"):
        return DisentError(f"{key} is a group of settings: set {key}.KEY=VALUE")
    return DisentError(f"{key} {first['msg'].replace('Input should', 'must')}, not {first['input']!r}")


def path_keys(data: Mapping[str, Any]) -> list[str]:
    """Those of a data config that name a file or a folder."""
    root = "root" if str(data.get("_target_")).startswith("torchvision.") else None
    return [key for key, value in data.items() if (key == root or key.endswith(("path", "_dir"))) and value is not None]


def origin_of(parent: Mapping[str, Any], step: int, how: str) -> dict[str, Any]:
    """For a run that starts from weights which were trained for `step` steps under the config `parent`.

    `settings` is a digest of the parent's, seed aside: so children of several seeds are seeds of one setting.
    """
    kept = {key: value for key, value in settings(parent).items() if key not in ("seed", "metrics", "scoring.audit")}
    numbers = {key: float(value) if type(value) is int else value for key, value in kept.items()}  # 4 is 4.0
    digest = hashlib.sha256(json.dumps(numbers, sort_keys=True).encode()).hexdigest()[:8]
    earlier = parent.get("origin") or {}
    if "aligned" in earlier.get("how", "") and "aligned" not in how:  # the model keeps those axes
        how = f"aligned and {how}"
    seed = (earlier or parent).get("seed")  # of the first weights
    return {"how": how, "run": parent.get("run_dir"), "seed": seed, "step": step, "settings": digest}


def in_folder(value: Any, folder: Path) -> Any:
    """A part of a config, with the run's folder and name filled in."""
    if isinstance(value, dict):
        return {key: in_folder(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [in_folder(item, folder) for item in value]
    return value.replace(RUN_FOLDER, str(folder)).replace(RUN_NAME, folder.name) if isinstance(value, str) else value
