"""The built-in config files, read without Hydra."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the configs inside the package, and a checkout beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
GROUPS = ("experiment", "model", "network", "data", "optimizer", "logger", "callbacks")


@cache
def presets(group: str) -> dict[str, dict[str, Any]]:
    """By name, each with the keys of the presets that it builds on."""
    files = {file.stem: yaml.safe_load(file.read_bytes()) for file in sorted((CONFIGS / group).glob("*.yaml"))}
    for name, preset in files.items():
        for parent in preset.pop("defaults", []):
            if isinstance(parent, str) and parent in files:
                files[name] = files[parent] | files[name]
    return files


def preset_name(group: str, spec: Mapping[str, Any]) -> str | None:
    """Of the presets of this class, the one that it contradicts least, and then the one that says most."""

    def distance(name: str) -> tuple[int, int]:
        preset = presets(group)[name]
        return sum(spec.get(key, value) != value for key, value in preset.items()), -len(preset)

    same = [name for name, preset in presets(group).items() if preset["_target_"] == spec["_target_"]]
    return min(same, key=distance, default=None)
