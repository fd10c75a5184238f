"""Older formats brought up to date as they are read. The files themselves change only when a run goes on."""

from collections.abc import Mapping
from typing import Any

# What every run of format 1 trained with.
ADAM = {"name": "adam", "_target_": "torch.optim.Adam", "betas": [0.9, 0.999], "eps": 1e-8, "weight_decay": 0}
# How a whole config.yaml ends. Since format 3 that is YAML's own end mark, so that any cut shows.
CONFIG_ENDS = {1: r"^model:\n  ", 2: r"^chdir: "}

# Keys that a run before format 4 may lack, with the value that does what it did.
_ANY_DATA: dict[str, Any] = {"pin": [], "pin_labels": None, "condition": []}
_DRAWN = _ANY_DATA | {"renderer_version": 1}
_OWN_IMAGES = _ANY_DATA | {"group_column": None, "test_share": None, "split": "position"}
_OWN_IMAGES |= {"fit": "stretch", "alpha": True, "axes": None, "as_written": True}
_ADDED_TO_DATA = {
    **dict.fromkeys(["disent.data.DSprites", "disent.data.Sprites", "disent.data.Scenes"], _DRAWN),
    **dict.fromkeys(["disent.data.DSpritesFile", "disent.data.Shapes3D", "disent.data.MPI3D"], _ANY_DATA),
    "disent.data.ImageFile": _OWN_IMAGES | {"pair_by": "position"},
    "disent.data.ImageFolder": _OWN_IMAGES | {"folder_factors": None, "listed_only": True},
}


def migrate_config(config: Mapping[str, Any], number: int) -> dict[str, Any]:
    """From the format `number`. A plain Trainer's checkpoint has only the model's parts."""
    new = dict(config)
    if number < 2:  # it had no choice of these
        new |= {"optimizer": dict(ADAM), "logger": {}, "callbacks": {}, "chdir": False}
        if isinstance(scoring := new.get("scoring"), Mapping):
            new["scoring"] = {**scoring, "batch_size": 128}
    if number < 4:
        if isinstance(data := new.get("data"), Mapping):
            new["data"] = _with_defaults(data, _ADDED_TO_DATA.get(str(data.get("_target_")), {}))
        if isinstance(model := new.get("model"), Mapping) and str(model.get("_target_")).startswith("disent.models."):
            pose = {"sharpen": 0} if model["_target_"].endswith(".PoseVAE") else {}
            new["model"] = _with_defaults(model, {"align": False} | pose)
        if isinstance(metrics := new.get("metrics"), list):
            new["metrics"] = [name for name in metrics if name != "purity_coverage"]  # its stored scores stay
    return new


def migrate_checkpoint(checkpoint: Mapping[str, Any], number: int) -> dict[str, Any]:
    """Checkpoints count their own formats: 2 was written beside configs of formats 2 and 3."""
    new = dict(checkpoint)
    if number < 2:  # it had the weights and the optimiser's state, but not the rest of what Lightning restores
        new |= {"step": new["global_step"], "pytorch-lightning_version": "2.6.0", "lr_schedulers": []}
        new |= {"MixedPrecision": new["scaler"]} if new.get("scaler") else {}
    if number < 3:
        new["config"] = migrate_config(new["config"], number)
    return new


def same_data(recorded: str | None, found: str | None) -> bool:
    """By their fingerprints. Older runs on a torch dataset recorded only the first part, which is of the labels."""
    return found == recorded or str(found).startswith(f"{recorded}-")


def _with_defaults(spec: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {**spec, **{key: value for key, value in defaults.items() if key not in spec}}
