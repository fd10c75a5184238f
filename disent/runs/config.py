"""A run's settings, checked once. Models, networks, datasets and the Trainer check their own when they are built."""

import copy
import hashlib
import json
from collections.abc import Mapping
from dataclasses import MISSING, asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from disent.errors import DisentError, check_integer, unknown
from disent.metrics import split_names
from disent.runs.settings import settings

Spec = dict[str, Any]  # a `_target_` and its arguments
COMPONENTS = ("model", "network", "data", "optimizer")
RUN_FOLDER = "<run_dir>"  # what ${hydra:runtime.output_dir} leaves in a config, so that the folder can move
_SLOW_EVERY = 4000  # steps, where the validations are left to disent


@dataclass
class Scoring:
    train_rows: int
    test_rows: int
    seed: int
    distribution: str
    exclude: list[Any]
    audit: bool
    batch_size: int

    def __post_init__(self) -> None:
        _check_flag("scoring.audit", self.audit)
        self.exclude = _as_list(self.exclude)

    def options(self) -> dict[str, Any]:
        """The arguments of an `Evaluator`."""
        return {key: value for key, value in vars(self).items() if key != "audit"}


@dataclass
class TrainerConfig:
    accelerator: str
    devices: Any
    num_nodes: int
    precision: Any
    compile: bool
    threads: Any  # a number once the run has begun, since sums round by it and a resume must keep it
    others: dict[str, Any] = field(default_factory=dict)  # handed to Lightning's Trainer

    def __post_init__(self) -> None:
        _check_flag("trainer.compile", self.compile)
        check_integer("trainer.num_nodes", self.num_nodes)


@dataclass
class Config:
    """The keys of configs/config.yaml."""

    seed: int
    steps: int
    batch_size: int
    lr: Any
    val_every: int
    checkpoint_every: int
    log_every: int
    metrics: list[Any]
    scoring: Scoring
    trainer: TrainerConfig
    run_dir: str | None
    sweep_dir: str | None
    resume: str | None
    data: Spec
    network: Spec
    model: Spec
    optimizer: Spec
    logger: dict[str, Spec]
    callbacks: dict[str, Spec]
    slow_every: int | None = None  # None has the slow scores at every validation
    origin: dict[str, Any] | None = None  # where its first weights came from: see `origin_of`
    chdir: bool = False  # hydra.job.chdir
    config_dir: str | None = None  # so that later commands find the user's modules unaided

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        values = _checked_keys("", copy.deepcopy(dict(values)), cls)
        own = {item.name for item in fields(TrainerConfig)} - {"others"}
        trainer = _section("trainer", values["trainer"])
        known = _checked_keys("trainer.", {key: trainer.pop(key) for key in own & set(trainer)}, TrainerConfig)
        values["trainer"] = TrainerConfig(**known, others=trainer)
        values["scoring"] = Scoring(**_checked_keys("scoring.", _section("scoring", values["scoring"]), Scoring))
        return cls(**values)

    def __post_init__(self) -> None:
        check_integer("steps", self.steps)
        if self.val_every is None:  # every 1,000 steps, if that makes 8 to 30 validations
            self.val_every = max(min(self.steps // 8, 1000), self.steps // 30, 1)
            self.slow_every = _SLOW_EVERY if self.slow_every is None else self.slow_every
        for key in ("batch_size", "val_every", "checkpoint_every", "log_every"):
            check_integer(key, getattr(self, key))
        if self.slow_every is not None:
            check_integer("slow_every", self.slow_every)
        if check_integer("seed", self.seed, 0) >= 2**32:  # torch's CPU generator drops higher bits
            raise DisentError(f"seed must be below 2³², not {self.seed}")
        self.metrics = split_names(self.metrics) if isinstance(self.metrics, str) else _as_list(self.metrics)
        self.logger, self.callbacks = _by_name("logger", self.logger), _by_name("callbacks", self.callbacks)
        for group in COMPONENTS:
            spec = getattr(self, group)
            if not isinstance(spec, dict) or "_target_" not in spec:
                raise DisentError(f"the {group} config needs a _target_ that names a class")
            if RUN_FOLDER in str(spec):
                raise DisentError(f"the {group} is built before the run has a folder, so it cannot refer to that")
            spec.setdefault("name", str(spec["_target_"]).rpartition(".")[2])
        for weight in (self.lr, *self.model.values()):
            if isinstance(weight, dict) and "schedule" in weight:
                weight.setdefault("steps", self.steps)  # extending the run must not stretch its past
        for key, value in self.data.items():
            is_root = key == "root" and str(self.data["_target_"]).startswith("torchvision.")
            if (is_root or key.endswith(("path", "_dir"))) and value is not None:
                self.data[key] = str(Path(str(value)).expanduser().absolute())
        if self.config_dir:
            self.config_dir = str(Path(self.config_dir).absolute())

    def to_dict(self) -> dict[str, Any]:
        values = asdict(self)
        values["trainer"] |= values["trainer"].pop("others")
        return {key: value for key, value in values.items() if value or key not in ("config_dir", "origin")}


def origin_of(parent: Mapping[str, Any], step: int, how: str) -> dict[str, Any]:
    """For a run that starts from weights which were trained for `step` steps under the config `parent`.

    `settings` is a digest of the parent's, seed aside: so children of several seeds are seeds of one setting.
    """
    kept = {key: value for key, value in settings(parent).items() if key not in ("seed", "metrics", "scoring.audit")}
    numbers = {key: float(value) if type(value) is int else value for key, value in kept.items()}  # 4 is 4.0
    digest = hashlib.sha256(json.dumps(numbers, sort_keys=True).encode()).hexdigest()[:8]
    seed = (parent.get("origin") or parent).get("seed")  # of the first weights
    return {"how": how, "run": parent.get("run_dir"), "seed": seed, "step": step, "settings": digest}


def in_folder(value: Any, folder: Path) -> Any:
    """A part of a config, with the run's folder filled in."""
    if isinstance(value, dict):
        return {key: in_folder(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [in_folder(item, folder) for item in value]
    return value.replace(RUN_FOLDER, str(folder)) if isinstance(value, str) else value


def _section(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise DisentError(f"{name} is a group of settings: set {name}.KEY=VALUE")
    return value


def _checked_keys(prefix: str, values: dict[str, Any], kind: type) -> dict[str, Any]:
    valid = {item.name: item.default is MISSING and item.default_factory is MISSING for item in fields(kind)}
    for key in values:
        if key not in valid:
            raise unknown("setting", f"{prefix}{key}", [prefix + name for name, needed in valid.items() if needed])
    if missing := [prefix + key for key, needed in valid.items() if needed and key not in values]:
        raise DisentError(f"the config lacks {', '.join(missing)}")
    return values


def _by_name(group: str, specs: Any) -> dict[str, Spec]:
    """A lone `_target_` counts as one entry, and an entry set to null as none."""
    specs = _section(group, specs or {})
    return {group: specs} if "_target_" in specs else {name: spec for name, spec in specs.items() if spec is not None}


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise DisentError(f"{name} must be true or false, not {value!r}")
