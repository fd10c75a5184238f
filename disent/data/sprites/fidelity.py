"""How far the drawn dSprites are from a file of them."""

from typing import Any

import numpy as np
import torch

from disent.data.files.progress import progress
from disent.data.files.public import DSpritesFile
from disent.data.sprites.dataset import Sprites
from disent.data.sprites.outlines import SHAPES
from disent.errors import DisentError

_BATCH = 256


def compare(file: DSpritesFile) -> dict[str, Any]:
    """Count the pixels that are lit in one and dark in the other, in every image. "Lit" totals are the file's."""
    space, size = file.space, file.shape[-1]
    if file.shape != (1, size, size):
        raise DisentError(f"dSprites images are grey and square, but those of {file.path} have shape {file.shape}")
    drawn = Sprites(size, dict(zip(space.names, space.sizes, strict=True)))
    lit, differing = np.zeros((2, space.count), dtype=np.int64)
    with progress(f"Comparing {space.count:,} images", space.count, "images") as advance:
        for start in range(0, space.count, _BATCH):
            points = np.arange(start, min(start + _BATCH, space.count))
            classes = torch.from_numpy(space.classes(points))
            theirs = file.render(classes).flatten(1).round_()
            lit[points] = theirs.sum(1).numpy()
            differing[points] = theirs.sub_(drawn.render(classes).flatten(1)).abs_().sum(1).numpy()
            advance(len(points))
    by_shape = zip(SHAPES, np.split(lit, space.sizes[0]), np.split(differing, space.sizes[0]), strict=False)
    return {
        "path": file.path,
        "official": any(published.matches(file.path) for published in file.files.values()),
        "scores": _totals(lit, differing),
        "by_shape": {shape: _totals(*counts) for shape, *counts in by_shape},
        "furthest": dict(zip(space.names, space.classes(differing.argmax(0, keepdims=True))[0].tolist(), strict=True)),
    }


def _totals(lit: np.ndarray, differing: np.ndarray) -> dict[str, float]:
    return {
        "images": len(lit),
        "identical_images": int((differing == 0).sum()),
        "lit_pixels": int(lit.sum()),
        "differing_pixels": int(differing.sum()),
        "differing_share": float(differing.sum() / max(lit.sum(), 1)),
        "most_in_one_image": int(differing.max()),
    }
