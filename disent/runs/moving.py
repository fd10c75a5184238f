"""Finding a run's data and modules again, after the run has moved or been sent to someone else."""

from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from disent.errors import DisentError
from disent.runs.config import path_keys


def locate(recorded: str, folder: Path | None) -> str:
    """A path that is gone is looked for from the run's `folder` upwards, by as much of its end as can be found."""
    if folder is None or Path(recorded).exists():
        return recorded
    parts, here = PureWindowsPath(recorded).parts, folder.resolve()  # it knows both slashes
    places = (above.joinpath(*parts[first:]) for first in range(1, len(parts)) for above in (here, *here.parents))
    return next((str(place) for place in places if place.exists()), recorded)


def locate_config_dir(config: Mapping[str, Any], folder: Path | None) -> str | None:
    return locate(config["config_dir"], folder) if config.get("config_dir") else None


def locate_data(config: Mapping[str, Any], folder: Path | None, path: Path | None = None) -> dict[str, Any]:
    """The run's data config, with its paths as they are now. The data's fingerprint then shows whether it is the same.

    `path` is where the user says that the images are. A table of factors is looked for in it or beside it.
    """
    data = dict(config["data"])
    if path is not None:
        if not (key := next((key for key in ("path", "root") if key in data), None)):
            raise DisentError(f"the run's data, {data.get('name')}, is read from no path")
        data[key] = str(path := Path(path).expanduser().absolute())
    for key in path_keys(data):
        if data[key] != str(path):
            data[key] = locate(locate(data[key], path), folder)
    if data.get("cache_dir") and not Path(data["cache_dir"]).exists():
        data["cache_dir"] = None
    return data
