"""Which of a user's images are so alike that one in training would give away another that is held out."""

import hashlib
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

from disent.data.files.cache import CachedImages
from disent.utils.files import atomic

# A compressed, resized or retouched copy is nearer than this share of the distance within which a tenth of all pairs
# of thumbnails lie. Their median would not do: a few backgrounds can make all else look small.
_NEAR = 0.4
_MOST_COPIES = 100
_THUMBNAIL, _SKETCH = 16, 64  # its side, and how many random projections stand for it
_SEARCHED, _NEIGHBOURS = 10, 5  # principal components in which neighbours are looked for, and how many for each image
_VALUES_AT_ONCE = 2**21


class Likeness(NamedTuple):
    digests: np.ndarray  # (images,) the same for exact copies
    sets: np.ndarray  # (images,) the same for images that belong on one side of a split


def digest(content: bytes) -> np.uint64:
    return np.frombuffer(hashlib.sha256(content).digest(), "<u8")[0]


def likeness(images: CachedImages, names: Sequence[str] | None) -> Likeness:
    """It takes a pass over all the images, so it is kept beside them in the cache."""
    path = images.entry.with_suffix(".likeness-v1")  # raise it when the sets would change
    with suppress(OSError, ValueError, EOFError):
        return Likeness(*np.load(path))
    digests, sketches = _sketch(images)
    _, firsts, distinct = np.unique(digests, return_index=True, return_inverse=True)
    order = distinct if names is None else distinct[sorted(range(len(names)), key=lambda row: _natural(names[row]))]
    found = Likeness(digests, _sets(sketches[firsts], order)[distinct].astype(np.uint64))
    with suppress(OSError), atomic(path) as partial, partial.open("wb") as file:  # the cache may be read-only
        np.save(file, np.stack(found))
    return found


def _natural(name: str) -> str:
    """So that frame9 comes before frame10."""
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), name)


def _sketch(images: CachedImages) -> tuple[np.ndarray, np.ndarray]:
    """(images,) digests, and (images, _SKETCH) points that lie as far apart as their thumbnails."""
    size = images.shape[0] * _THUMBNAIL**2
    directions = np.random.RandomState(0).standard_normal((size, _SKETCH)).astype(np.float32)
    digests, sketches = [], []
    step = max(1, _VALUES_AT_ONCE // math.prod(images.shape))
    for rows in np.split(np.arange(len(images)), range(step, len(images), step)):
        pixels = images.images(rows, torch.device("cpu"))
        sketches.append(F.adaptive_avg_pool2d(pixels, _THUMBNAIL).flatten(1).numpy() @ directions)
        digests += [digest(image.tobytes()) for image in pixels.mul_(255).round_().byte().numpy()]
        images.release()
    return np.array(digests), np.concatenate(sketches)


def _sets(points: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Join near copies, and frames that follow each other in `order`, the closest first.

    That would chain a whole video into one set, so a set stops growing at √n images. Copies of its first may still
    join it, up to a limit: beyond that they are more likely a kind of image, such as those on one background.
    """
    from scipy.cluster.hierarchy import DisjointSet

    def distances(pairs: np.ndarray) -> np.ndarray:
        return np.concatenate([np.linalg.norm(points[a] - points[b], axis=1) for a, b in np.array_split(pairs, 64, 1)])

    if len(points) < 3:
        return np.arange(len(points))
    some = np.random.default_rng(0).integers(len(points), size=(2, 10_000))
    decile, quartile = np.percentile(distances(some[:, some[0] != some[1]]), [10, 25])
    pairs = _neighbours(points)
    pairs = pairs[:, distances(pairs) < _NEAR * decile]
    steps = np.stack([order[:-1], order[1:]])[:, order[:-1] != order[1:]]
    if np.median(distances(steps)) < quartile:  # frames of a video, or slices of a volume
        pairs = np.hstack([pairs, steps])
    sets, longest = DisjointSet(range(len(points))), math.sqrt(len(points))
    for first, second in pairs.T[distances(pairs).argsort(kind="stable")].tolist():
        if (a := sets[first]) != (b := sets[second]):
            size = sets.subset_size(a) + sets.subset_size(b)
            if size <= longest or (size <= _MOST_COPIES and math.dist(points[a], points[b]) < _NEAR * decile):
                sets.merge(a, b)
    return np.array([sets[point] for point in range(len(points))])


def _neighbours(points: np.ndarray) -> np.ndarray:
    """(2, pairs): each point, with each of its nearest few."""
    from scipy.spatial import KDTree

    reduced = points @ np.linalg.eigh(np.cov(points.T)).eigenvectors[:, -_SEARCHED:]
    nearest = KDTree(reduced).query(reduced, min(_NEIGHBOURS + 1, len(points)), eps=1)[1]
    return np.stack([np.arange(len(points)).repeat(nearest.shape[1]), nearest.ravel()])
