"""A run in a few words, for its pictures and progress bars."""

import math
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

from disent.metrics import HEADLINES, about
from disent.runs.results import Validation

WEIGHTS = {"model.beta": "β", "model.gamma": "γ", "model.weight": "weight", "model.capacity": "capacity"}


def headline(scores: Mapping[str, float]) -> str:
    """
    >>> headline({"r2": 0.5, "mig": 0.314})
    'MIG 0.31'
    """
    defined = [key for key, value in scores.items() if not math.isnan(value)]
    shown = [key for key in HEADLINES if key in defined] or defined[:2]
    return " · ".join(f"{about(key).title} {scores[key]:.2f}" for key in shown)


def brief(validation: Validation) -> str:
    """For a progress bar: the first score, and how well the model reconstructs."""
    explained = validation.diagnostics.explained
    parts = [
        headline(validation.scores).partition(" · ")[0],
        "" if math.isnan(explained) else f"explains {explained:z.0%}",
    ]
    return " · ".join(filter(None, parts))


def run_title(config: Mapping[str, Any]) -> str:
    """
    >>> model = {"name": "beta_vae", "beta": {"schedule": "linear", "start": 100, "end": 4.0}}
    >>> run_title({"model": model, "data": {"name": "dsprites"}, "seed": 2})
    'beta_vae β=100→4 on dsprites, seed 2'
    """
    model = config["model"]
    weights = [f"{name}={_weight(model[key[6:]])}" for key, name in WEIGHTS.items() if model.get(key[6:]) is not None]
    how = (config.get("origin") or {}).get("how", "")
    if is_aligned(config) and "aligned" not in how:
        how = f"aligned and {how}" if how else "aligned"
    title = f"{' '.join([str(model['name']), *weights])} on {data_title(config)}, seed {config['seed']}"
    pins = config["data"].get("pin")
    return ", ".join(filter(None, [title, pins and f"{' + '.join(pins)} pinned", how]))


def is_aligned(config: Mapping[str, Any]) -> bool:
    """Whether its axes were solved for, in training or by `disent align`."""
    return bool(config.get("model", {}).get("align")) or "aligned" in (config.get("origin") or {}).get("how", "")


def data_title(config: Mapping[str, Any]) -> str:
    """
    >>> data_title({"data": {"name": "folder", "path": "/photos/cells"}})
    'cells'
    """
    name, path = config["data"]["name"], config["data"].get("path")
    return PureWindowsPath(path).name if path and name in ("file", "folder") else str(name)  # it knows both slashes


def _weight(value: Any) -> str:
    if isinstance(value, Mapping) and "schedule" in value:
        return f"{_weight(value['start'])}→{_weight(value['end'])}"
    return f"{value:g}" if isinstance(value, float) else str(value)
