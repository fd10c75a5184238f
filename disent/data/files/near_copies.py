"""Which of a user's images are so alike that one in training would give away another that is held out."""

import hashlib
import math
import re
import zipfile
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
_CLIP = 51  # so many images in a row, if most are close to the next, are a video among other images
_THUMBNAIL, _SKETCH = 16, 64  # its side, and how many random projections stand for it
_SEARCHED, _NEIGHBOURS = 10, 5  # principal components in which neighbours are looked for, and how many for each image
_VALUES_AT_ONCE = 2**21


class Likeness(NamedTuple):
    digests: np.ndarray  # (images,) the same for exact copies
    sets: np.ndarray  # (images,) the same for images that belong on one side of a split
    steps: np.ndarray  # (2, steps) frames of a video, or slices of a volume, and the next of each


def digest(content: bytes) -> np.uint64:
    return np.frombuffer(hashlib.sha256(content).digest(), "<u8")[0]


def likeness(images: CachedImages, names: Sequence[str] | None) -> Likeness:
    """It takes a pass over all the images, so it is kept beside them in the cache."""
    path = images.entry.with_suffix(".likeness-v2")  # raise it when the sets would change
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as saved:
        return Likeness(**saved)
    order = range(len(images)) if names is None else sorted(range(len(names)), key=lambda row: _natural(names[row]))
    found = _compare(*_sketch(images), np.array(order))
    with suppress(OSError), atomic(path) as partial, partial.open("wb") as file:  # the cache may be read-only
        np.savez(file, **found._asdict())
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


def _compare(digests: np.ndarray, sketches: np.ndarray, order: np.ndarray) -> Likeness:
    """`order` has the rows as a video would. Exact copies count as one point."""
    from scipy.ndimage import median_filter

    _, firsts, distinct = np.unique(digests, return_index=True, return_inverse=True)
    points, steps = sketches[firsts], np.stack([order[:-1], order[1:]])
    if len(points) < 3:
        return Likeness(digests, distinct, steps[:, :0])
    some = np.random.default_rng(0).integers(len(points), size=(2, 10_000))
    decile, quartile = np.percentile(_distances(points, some[:, some[0] != some[1]]), [10, 25])
    steps = steps[:, distinct[steps[0]] != distinct[steps[1]]]
    strides = _distances(sketches, steps)
    if np.median(strides) >= quartile:  # they are not all one video, but there may be clips among them
        steps = steps[:, median_filter(strides, _CLIP, mode="constant", cval=decile) < decile]
    return Likeness(digests, _sets(points, distinct[steps], _NEAR * decile)[distinct], steps)


def _sets(points: np.ndarray, steps: np.ndarray, near: float) -> np.ndarray:
    """Join near copies, and frames that follow each other, the closest first.

    That would chain a whole video into one set, so a set stops growing at √n images. Copies of its first may still
    join it, up to a limit: beyond that they are more likely a kind of image, such as those on one background.
    """
    from scipy.cluster.hierarchy import DisjointSet

    pairs = _neighbours(points)
    pairs = np.hstack([pairs[:, _distances(points, pairs) < near], steps])
    sets, longest = DisjointSet(range(len(points))), math.sqrt(len(points))
    for first, second in pairs.T[_distances(points, pairs).argsort(kind="stable")].tolist():
        if (a := sets[first]) != (b := sets[second]):
            size = sets.subset_size(a) + sets.subset_size(b)
            if size <= longest or (size <= _MOST_COPIES and math.dist(points[a], points[b]) < near):
                sets.merge(a, b)
    return np.array([sets[point] for point in range(len(points))])


def _distances(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.concatenate([np.linalg.norm(points[a] - points[b], axis=1) for a, b in np.array_split(pairs, 64, 1)])


def _neighbours(points: np.ndarray) -> np.ndarray:
    """(2, pairs): each point, with each of its nearest few."""
    from scipy.spatial import KDTree

    reduced = points @ np.linalg.eigh(np.cov(points.T)).eigenvectors[:, -_SEARCHED:]
    nearest = KDTree(reduced).query(reduced, min(_NEIGHBOURS + 1, len(points)), eps=1)[1]
    return np.stack([np.arange(len(points)).repeat(nearest.shape[1]), nearest.ravel()])
