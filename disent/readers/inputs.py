"""From one or two files to the arguments of `disent.score`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from disent.errors import DisentError
from disent.metrics.inputs.arrays import is_number
from disent.readers.archives import Archive, open_archive
from disent.readers.formats import file_format
from disent.readers.names import same_names, select

FORMAT = 1  # of the archives that `disent evaluate --export` writes

# What an archive may hold beside each array.
_EXTRAS = {"codes": ("code_names", "kl", "seed", "train_rows"), "factors": ("factor_names", "kinds")}


@dataclass(frozen=True)
class Source:
    """Where the codes or the factors are."""

    path: Path
    key: str | None = None  # the array's name in an archive
    columns: Sequence[str] = ()


@dataclass
class Inputs:
    arguments: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_inputs(codes: Source, factors: Source, *, header: bool | None = None, decimal: str | None = None) -> Inputs:
    inputs, shared = Inputs(), codes.path.resolve() == factors.path.resolve()
    opened = _open(factors.path, header, decimal)
    for role, source in [("factors", factors), ("codes", codes)]:
        if role == "codes" and not shared:
            opened = _open(codes.path, header, decimal)
        if isinstance(opened, dict):
            inputs.arguments.update(_from_archive(opened, role, source, alone=not shared))
        elif source.key:
            raise DisentError(f"{source.path} is a single table: choose from it with --{role[:-1]}-columns")
        else:
            inputs.notes += [note for note in opened.attrs.get("notes", []) if note not in inputs.notes]
            inputs.arguments[role] = _from_table(opened, role, source, shared, inputs)
    _pair_by_position(inputs.arguments)
    return inputs


def _pair_by_position(arguments: dict[str, Any]) -> None:
    """Refuse two tables that identify the same rows in different orders, and drop the identifiers."""
    frames = {role: arguments[role] for role in _EXTRAS if hasattr(arguments[role], "iloc")}
    ids = [frame.index for frame in frames.values() if frame.index.name is not None]
    if len(ids) == 2 and list(ids[0]) != list(ids[1]) and set(ids[0]) == set(ids[1]):
        raise DisentError(f"the two files list their rows in different orders; sort both by {ids[0].name!r}")
    arguments.update({role: frame.reset_index(drop=True) for role, frame in frames.items()})


def _open(path: Path, header: bool | None, decimal: str | None) -> Any:
    """An archive of named arrays, or a frame."""
    kind = file_format(path)
    if kind == "table":
        from disent.readers.tables import read_table

        frame = read_table(path, header=header, decimal=decimal)
        for name in list(frame.columns):
            if (
                frame.shape[1] > 1
                and frame[name].dtype.kind == "O"
                and frame[name].is_unique
                and _all_words(frame[name])
            ):
                frame = frame.set_index(name)  # file names, for example
                frame.attrs["notes"].append(f"{path.name}: column {name!r} identifies rows, and is left out.")
        return frame
    archive = open_archive(path, kind)
    if kind == "npy":
        return _frame(archive[path.stem](), path)
    version = _scalar(archive["format"]()) if "format" in archive else None
    if isinstance(version, int) and version > FORMAT:
        raise DisentError(f"{path} has format {version}, and this disent reads up to {FORMAT}; upgrade disent")
    return archive


def _frame(array: np.ndarray, path: Path) -> Any:
    import pandas as pd

    if array.ndim not in ((1,) if array.dtype.names else (1, 2)):
        raise DisentError(f"{path} must hold an array of (rows, columns), but it has shape {array.shape}")
    return pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False), copy=False)


def _scalar(array: np.ndarray) -> Any:
    value = array.item() if array.size == 1 else array.tolist()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _from_archive(archive: Archive, role: str, source: Source, alone: bool) -> dict[str, Any]:
    found = same_names((source.key or role).lstrip("/"), archive)
    found = found or [name for name in archive if same_names(source.key or role, [name.rpartition("/")[2]])]
    if not found and alone and len(archive) == 1 and not source.key:
        found = list(archive)
    if len(found) != 1:
        raise DisentError(
            f"{source.path} has {'more than one' if found else 'no'} array named {source.key or role!r}; "
            f"choose with --{role}-key from: {', '.join(archive) or '(it holds no arrays)'}"
        )
    data = archive[found[0]]()
    group, slash, name = found[0].rpartition("/")
    arguments: dict[str, Any] = {}
    for extra in _EXTRAS[role]:
        describes_columns = extra not in ("seed", "train_rows")
        if (key := group + slash + extra) not in archive or (describes_columns and source.key and name != role):
            continue
        value = archive[key]()
        if value.dtype.kind == "S":
            value = np.char.decode(value, "utf-8", "replace")
        arguments[extra] = value.ravel().tolist() if describes_columns else _scalar(value)

    if data.dtype.names or source.columns:
        frame = _frame(data, source.path)
        names = list(map(str, arguments.get(f"{role[:-1]}_names", frame.columns)))
        lists = {extra: value for extra, value in arguments.items() if isinstance(value, list)}
        if wrong := [extra for extra, value in lists.items() if len(value) != frame.shape[1]]:
            raise DisentError(f"{wrong[0]!r} in {source.path} must have one entry for each of the {role}")
        places = [names.index(name) for name in select("column", source.columns or names, names)]
        arguments.update({extra: [value[place] for place in places] for extra, value in lists.items()})
        data = frame.iloc[:, places]
    return {role: data, **arguments}


def _from_table(frame: Any, role: str, source: Source, shared: bool, inputs: Inputs) -> Any:
    labels = {str(label): label for label in frame.columns}
    taken = set(inputs.arguments["factors"].columns) if shared and role == "codes" else set()
    if source.columns:
        chosen = [labels[name] for name in select("column", source.columns, list(labels))]
        if both := [label for label in chosen if label in taken]:
            raise DisentError(f"column {both[0]!r} is chosen as both a code and a factor")
        return frame[chosen]
    if role == "factors":
        if shared:
            raise DisentError(f"say which columns of {source.path} are factors with --factor-columns: {_some(labels)}")
        return frame

    rest = [label for label in frame.columns if label not in taken]
    if words := [label for label in rest if frame[label].dtype.kind == "O" and _all_words(frame[label])]:
        inputs.notes.append(f"{source.path.name}: text cannot be a code, so these are left out: {_some(words)}.")
    rest = [label for label in rest if label not in words]
    if not rest:
        raise DisentError(f"{source.path} has no column of numbers left to be a code")
    if shared:  # a factor that was not listed would pass for a perfect code
        inputs.notes.append(f"The codes are the other columns: {_some(rest)}. Choose them with --code-columns.")
    return frame[rest] if taken or words else frame


def _all_words(column: Any) -> bool:
    cells = column.dropna()
    return len(cells) > 0 and not any(map(is_number, cells))


def _some(names: Any, most: int = 30) -> str:
    names = list(map(str, names))
    return ", ".join(names if len(names) <= most else [*names[: most - 10], "...", *names[-9:]])
