"""How far the drawn datasets are from files of the published ones, image by image."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from disent.data.base import GridDataset
from disent.data.files.array_file import ArrayFile
from disent.data.files.cache import as_path
from disent.data.files.pixels import Conversion
from disent.data.files.public import DSpritesFile, PublicFile, Shapes3D
from disent.data.scenes.dataset import VALUES, Scenes
from disent.data.sprites.dataset import Sprites
from disent.errors import DisentError
from disent.utils.terminal import progress_bar

_BATCH = 256


def compare_with_drawn(path: str | Path, cache_dir: str | Path | None = None) -> dict[str, Any]:
    """The file's arrays say whether it is dSprites or 3D Shapes."""
    file = ArrayFile(as_path("path", path))
    if {"latents_classes", "latents/classes"} & set(file.shapes):
        return _sprites(DSpritesFile(file.path, cache_dir=cache_dir))
    if {"images", "labels"} <= set(file.shapes):
        return _scenes(file, cache_dir)
    raise DisentError(
        f"{file.path} is laid out neither as dSprites (imgs, latents_classes) nor as 3D Shapes (images, labels): "
        f"it has {', '.join(file.shapes)}"
    )


def _sprites(file: DSpritesFile) -> dict[str, Any]:
    """Count the pixels that are lit in one and dark in the other. "Lit" totals are the file's."""
    space, size = file.space, file.shape[-1]
    if file.shape != (1, size, size):
        raise DisentError(f"dSprites images are grey and square, but those of {file.path} have shape {file.shape}")
    drawn = Sprites(size, dict(zip(space.names, space.sizes, strict=True)))
    classes = space.classes(np.arange(space.count))
    lit, differing = np.zeros((2, space.count), dtype=np.int64)
    for rows in _batches(space.count):
        theirs = file.render(torch.from_numpy(classes[rows])).flatten(1).round_()
        lit[rows] = theirs.sum(1).numpy()
        differing[rows] = theirs.sub_(drawn.render(torch.from_numpy(classes[rows])).flatten(1)).abs_().sum(1).numpy()

    def totals(rows: np.ndarray) -> dict[str, float]:
        return {
            "lit_pixels": int(lit[rows].sum()),
            "differing_pixels": int(differing[rows].sum()),
            "differing_share": float(differing[rows].sum() / max(lit[rows].sum(), 1)),
            "most_in_one_image": int(differing[rows].max()),
        }

    return _result("dsprites", file.path, file.files, drawn, classes, differing, totals)


def _scenes(file: ArrayFile, cache_dir: str | Path | None) -> dict[str, Any]:
    """Any of the official rows, in any order."""
    drawn, shapes = Scenes(), (file.shapes["images"], file.shapes["labels"])
    if shapes != ((shapes[0][0], 64, 64, 3), (shapes[0][0], len(VALUES))):
        raise DisentError(f"3D Shapes has images (n, 64, 64, 3) and labels (n, 6), but {file.path} has {shapes}")
    columns = zip(drawn.space.names, file.read("labels").T, VALUES, strict=True)
    classes = np.column_stack([_classes(*column) for column in columns])
    images, errors = file.cache("images", Conversion(), cache_dir), np.zeros(len(classes))
    for rows in _batches(len(classes)):
        difference = images.images(rows, torch.device("cpu")).sub_(drawn.render(torch.from_numpy(classes[rows])))
        errors[rows] = difference.square_().mean((1, 2, 3)).numpy()

    def totals(rows: np.ndarray) -> dict[str, float]:
        return {"psnr": _decibels(errors[rows].mean()), "lowest_psnr": _decibels(errors[rows].max())}

    return _result("scenes", file.path, Shapes3D.files, drawn, classes, errors, totals)


def _classes(name: str, labels: np.ndarray, values: Sequence[float]) -> np.ndarray:
    matches = np.isclose(labels[:, None], values, atol=1e-3) if labels.dtype.kind in "iuf" else np.zeros((1, 1), bool)
    if not (known := matches.any(axis=1)).all():
        raise DisentError(
            f"in 3D Shapes {name} has {len(values)} evenly spaced values from {values[0]:g} to {values[-1]:g}, "
            f"but row {known.argmin()} of labels has {labels[known.argmin()]}"
        )
    return np.asarray(matches.argmax(axis=1))


def _decibels(squared_error: float) -> float:
    return -10 * math.log10(squared_error) if squared_error else math.inf


def _batches(count: int) -> Iterator[np.ndarray]:
    with progress_bar() as progress:
        for rows in np.array_split(np.arange(count), math.ceil(count / _BATCH)):
            yield rows
            progress(f"comparing {count:,} images", (rows[-1] + 1) / count)


def _result(
    name: str,
    path: Path,
    published: Mapping[str, PublicFile],
    drawn: GridDataset,
    classes: np.ndarray,
    errors: np.ndarray,
    totals: Callable[[np.ndarray], dict[str, float]],
) -> dict[str, Any]:
    def summary(rows: np.ndarray) -> dict[str, float]:
        return {"images": int(rows.sum()), "identical_images": int((errors[rows] == 0).sum()), **totals(rows)}

    shapes = classes[:, drawn.space.column("shape")]
    return {
        "path": path,
        "data": name,
        "official": any(file.matches(path) for file in published.values()),
        "scores": summary(np.ones(len(classes), bool)),
        "by_shape": {drawn.class_names["shape"][shape]: summary(shapes == shape) for shape in np.unique(shapes)},
        "furthest": dict(zip(drawn.space.names, classes[errors.argmax()].tolist(), strict=True)),
    }
