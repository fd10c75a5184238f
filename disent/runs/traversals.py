"""A run's traversals as data, so that a report can set the tiles and their labels in its own way."""

import io
import zipfile
from dataclasses import dataclass

import numpy as np
from PIL import Image

from disent.errors import DisentError, check_format
from disent.plots.grids import cut_tiles
from disent.runs.folder import RECORDS_FORMAT, Run
from disent.utils.files import write_bytes


@dataclass(frozen=True)
class Traversal:
    """One latent's row."""

    latent: str
    factor: str  # what it follows, as in "~ x"; or "inactive", or nothing
    tiles: np.ndarray  # (frames, channels, height, width) floats in [0, 1]


def write_traversals(run: Run, rows: list[Traversal]) -> None:
    buffer = io.BytesIO()
    np.savez_compressed(
        buffer,
        format=RECORDS_FORMAT,
        latents=[row.latent for row in rows],
        factors=[row.factor for row in rows],
        frames=[len(row.tiles) for row in rows],
        tiles=(255 * np.nan_to_num(np.concatenate([row.tiles for row in rows]))).round().astype(np.uint8),
    )
    write_bytes(run.tiles_file, buffer.getvalue())


def read_traversals(run: Run) -> list[Traversal]:
    """Of the latest validation, under the names that the user gave."""
    try:
        rows = _from_arrays(run) if run.tiles_file.exists() else _from_picture(run)
    except DisentError:
        raise
    except (OSError, ValueError, SyntaxError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise DisentError(f"the traversals of {run.folder} are missing or damaged") from error
    names = run.latent_names()
    return [Traversal(names.get(row.latent, row.latent), row.factor, row.tiles) for row in rows]


def _from_arrays(run: Run) -> list[Traversal]:
    with np.load(run.tiles_file, allow_pickle=False) as arrays:
        check_format(run.tiles_file, int(arrays["format"]), RECORDS_FORMAT)
        tiles = np.split(arrays["tiles"] / np.float32(255), np.cumsum(arrays["frames"])[:-1])
        return list(map(Traversal, arrays["latents"].tolist(), arrays["factors"].tolist(), tiles))


def _from_picture(run: Run) -> list[Traversal]:
    """Runs of formats 1 and 2 kept only the picture. One with no layout becomes a single tile."""
    try:
        with Image.open(io.BytesIO(run.traversal.read_bytes()), formats=["PNG"]) as picture:
            rows, labels = cut_tiles(picture.copy())
    except Image.DecompressionBombError as error:
        raise ValueError from error
    labels = labels or [["", ""]]
    return [Traversal(name.partition("  KL")[0], factor, row) for (name, factor), row in zip(labels, rows, strict=True)]
