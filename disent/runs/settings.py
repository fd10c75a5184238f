"""The part of a config that decides a run's result, and the one way to compare two configs."""

from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

COMPONENTS = ("model", "network", "data", "optimizer")
# These say where a run goes and how it is watched. Beyond rounding and noise, they do not change its result.
_BOOKKEEPING = (
    *("run_dir", "sweep_dir", "config_dir", "resume", "chdir", "logger", "scoring.batch_size"),
    *("recipe", "class_defaults", "keep", "trainer.replay"),
    *("log_every", "checkpoint_every", "val_every", "slow_every", "origin.run", "origin.seed"),
    *("trainer.threads", "trainer.accelerator", "trainer.compile", "trainer.profiler", "trainer.detect_anomaly"),
    *("trainer.enable_progress_bar", "trainer.enable_model_summary", "trainer.num_sanity_val_steps"),
    "data.inferred_range",  # what a run learnt of its data
)
_PREFIXES = tuple(f"{key}." for key in _BOOKKEEPING)


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """
    >>> flatten({"model": {"beta": 4}, "seed": 0})
    {'model.beta': 4, 'seed': 0}
    """
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """By dotted key. `val_every` is among them where a callback may stop or steer the run by its validations."""
    flat = {key: value for key, value in flatten(config).items() if not f"{key}.".startswith(_PREFIXES)}
    targets = [str(value) for key, value in flat.items() if key.startswith("callbacks.") and key.endswith("._target_")]
    if any(target.endswith("EarlyStopping") or not target.startswith(("lightning.", "disent.")) for target in targets):
        flat["val_every"] = config.get("val_every")
    return flat


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The settings in which two configs differ, the outermost first. One that a config lacks is None there.

    >>> differences({"lr": 1, "model": {"beta": 4}, "run_dir": "a"}, {"lr": 1.0, "model": {}, "run_dir": "b"})
    {'model.beta': (4, None)}
    """
    first, second = settings(then), settings(now)
    keys = sorted(first | second, key=lambda key: key.count("."))
    return {key: (first.get(key), second.get(key)) for key in keys if first.get(key) != second.get(key)}


def as_built(configs: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """With the arguments that were left to their classes' defaults. A run that recorded none takes another's.

    >>> new = {"model": {"_target_": "A", "beta": 1}, "class_defaults": {"model": {"beta": 4, "warmup": 1}}}
    >>> [config["model"] for config in as_built([new, {"model": {"_target_": "A"}}])]
    [{'_target_': 'A', 'beta': 1, 'warmup': 1}, {'_target_': 'A', 'beta': 4, 'warmup': 1}]
    """
    built = [dict(config) for config in configs]
    for group in COMPONENTS:
        having = [config for config in built if isinstance(config.get(group), Mapping)]
        recorded = [config.get("class_defaults", {}).get(group) for config in having]
        by_class = {config[group].get("_target_"): own for config, own in zip(having, recorded, strict=True) if own}
        for config, own in zip(having, recorded, strict=True):
            usual = by_class.get(config[group].get("_target_"), {}) | (own or {})
            config[group] = {**config[group], **{key: usual[key] for key in usual if key not in config[group]}}
    return built


def without_paths(value: Any) -> Any:
    """A config that is fit to send on: of each absolute path, only its last name.

    >>> without_paths({"data": {"path": "/home/someone/cells"}, "run_dir": "runs/a"})
    {'data': {'path': 'cells'}, 'run_dir': 'runs/a'}
    """
    if isinstance(value, Mapping):
        return {key: without_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_paths(item) for item in value]
    if (
        isinstance(value, str)
        and (path := PureWindowsPath(value.removeprefix("sqlite:///").removeprefix("file:"))).root
    ):
        return path.name  # a Windows path knows both slashes
    return value
