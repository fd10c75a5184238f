"""The part of a config that decides a run's result, and the one way to compare two configs."""

from collections.abc import Mapping
from typing import Any

# These say where a run goes and how it is watched. Beyond rounding and noise, they do not change its result.
_BOOKKEEPING = (
    *("run_dir", "sweep_dir", "config_dir", "resume", "chdir", "logger", "scoring.batch_size"),
    *("log_every", "checkpoint_every", "val_every", "slow_every", "origin.run", "origin.seed"),
    *("trainer.threads", "trainer.accelerator", "trainer.compile", "trainer.profiler", "trainer.detect_anomaly"),
    *("trainer.enable_progress_bar", "trainer.enable_model_summary", "trainer.num_sanity_val_steps"),
)
# Keys that older runs lack, with the value that does what those runs did.
ADDED: dict[str, Any] = {"model.align": False, "data.fit": "stretch", "data.alpha": True, "data.renderer_version": 1}
ADDED |= {"data.axes": None, "data.folder_factors": None}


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
    flat = flatten({key: value for key, value in config.items() if key not in _BOOKKEEPING})
    targets = [str(value) for key, value in flat.items() if key.startswith("callbacks.") and key.endswith("._target_")]
    if any(target.endswith("EarlyStopping") or not target.startswith(("lightning.", "disent.")) for target in targets):
        flat["val_every"] = config.get("val_every")
    elsewhere = set(_BOOKKEEPING) - {"val_every"}
    return {key: value for key, value in flat.items() if key not in elsewhere and ADDED.get(key, ...) != value}


def same_data(recorded: str | None, found: str | None) -> bool:
    """By their fingerprints. Older runs on a torch dataset recorded only the first part, which is of the labels."""
    return found == recorded or str(found).startswith(f"{recorded}-")


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The settings in which two configs differ, the outermost first. One that a config lacks is None there.

    >>> differences({"lr": 1, "model": {"beta": 4}, "run_dir": "a"}, {"lr": 1.0, "model": {}, "run_dir": "b"})
    {'model.beta': (4, None)}
    """
    first, second = settings(then), settings(now)
    keys = sorted(first | second, key=lambda key: key.count("."))
    return {
        key: (first.get(key, ADDED.get(key)), second.get(key, ADDED.get(key)))
        for key in keys
        if first.get(key) != second.get(key)
    }
