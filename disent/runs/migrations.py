"""Older formats brought up to date as they are read. The files themselves change only when a run goes on."""

from collections.abc import Mapping
from typing import Any

# What every run of format 1 trained with.
ADAM = {"name": "adam", "_target_": "torch.optim.Adam", "betas": [0.9, 0.999], "eps": 1e-8, "weight_decay": 0}
_STORED = ("file", "folder")
_STORED_DEFAULTS = {"group_column": None, "test_share": None}  # or old and new runs would differ in their settings


def migrate_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had no choice of these."""
    added: dict[str, Any] = {"optimizer": dict(ADAM), "logger": {}, "callbacks": {}, "chdir": False}
    if isinstance(scoring := config.get("scoring"), Mapping):
        added["scoring"] = {**scoring, "batch_size": 128}
    if isinstance(data := config.get("data"), Mapping) and data.get("name") in _STORED:
        added["data"] = {**data, **_STORED_DEFAULTS}
    return {**config, **added}


def migrate_checkpoint(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had the weights and the optimiser's state, but not the rest of what Lightning restores."""
    return {
        **checkpoint,
        "config": migrate_config(checkpoint["config"]),
        "step": checkpoint["global_step"],
        "pytorch-lightning_version": "2.6.0",
        "lr_schedulers": [],
        **({"MixedPrecision": checkpoint["scaler"]} if checkpoint.get("scaler") else {}),
    }
