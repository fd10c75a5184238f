"""Which of a user's images training never sees: those with certain labels, and a test share."""

import math
from collections.abc import Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from disent.data.files.near_copies import digest
from disent.data.grid import Regions, check_regions, ranked
from disent.errors import DisentError, check_number, unknown

if TYPE_CHECKING:
    from disent.readers.labels import Labels


def as_classes(hold_out: Any, labels: "Labels") -> list[dict[str, Any]]:
    """Regions in which text labels, and values given as {min: a, max: b}, have become classes."""
    regions = []
    for region in check_regions(hold_out):
        spans = [_spans(name, span, labels) for name, span in region.items()]
        regions += [dict(zip(region, chosen, strict=True)) for chosen in product(*spans)]
    return regions


def rows_in(regions: list[dict[str, Any]], labels: "Labels") -> np.ndarray:
    """(images,) mask. An image that lacks a label which a region names is not in it. An empty region is a mistake."""
    space, classes = ranked(labels.values, labels.names, labels.kinds)
    named = np.array([[name in region for region in regions] for name in labels.names])
    inside = Regions(space, regions).holding(classes) & ~(np.isnan(labels.values) @ named)
    if not inside.any():
        raise DisentError("no image has the labels that hold_out names")
    return np.asarray(inside.any(axis=1))


def share_by_identity(share: float, identities: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """(images,) mask of whole `sets`. Each draws its lot from a digest, so other images' coming and going leaves it.

    Where chance would miss the share by more than a third, the nearest lots make up for it.
    """
    by_identity = identities.argsort()
    _, firsts, sizes = np.unique(sets[by_identity], return_index=True, return_counts=True)
    lots = np.array([digest(identity.tobytes()) / 2**64 for identity in identities[by_identity[firsts]]])
    least, most = share * len(sets) * np.array([2, 4]) / 3
    lots += sizes > most  # a set that alone is too large comes last
    order, wanted = lots.argsort(), np.clip(sizes[lots < share].sum(), np.ceil(least), np.floor(most))
    taken = np.abs(np.cumsum(sizes[order]) - wanted).argmin() + 1
    return np.isin(sets, np.unique(sets)[order[:taken]])


def with_strays(groups: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """The groups, after an image that has none has joined the largest one in its set of near copies.

    >>> with_strays(np.array([0, 0, 1, 2, 3, 4]), np.array([0, 1, 1, 2, 2, 3])).tolist()
    [0, 0, 0, 2, 2, 4]
    """
    sizes = np.bincount(groups)[groups]
    by_size = (-sizes).argsort(kind="stable")
    _, firsts, numbers = np.unique(sets[by_size], return_index=True, return_inverse=True)
    largest = groups[by_size[firsts]][numbers][by_size.argsort()]
    return np.where(sizes > 1, groups, largest)


def without_ends(tested: np.ndarray, held: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The `tested` mask, without frames that are one of the `steps` from a training image, unless too few are left."""
    inner = tested.copy()
    inner[steps[~held[steps[::-1]]]] = False
    return inner if inner.sum() > 1 else tested


def share_by_position(share: float, rows: int, groups: np.ndarray | None) -> np.ndarray:
    """(images,) mask of whole groups, or of rows, drawn at random."""
    groups = np.arange(rows) if groups is None else groups
    order = np.random.default_rng(1).permutation(groups.max() + 1)
    taken = np.abs(np.cumsum(np.bincount(groups)[order]) - share * rows).argmin() + 1
    return np.isin(groups, order[:taken])


def describe(regions: list[dict[str, Any]], labels: "Labels") -> str:
    """In the user's own values, since a class is a rank and is easily taken for one."""

    def spell(name: str, span: Any) -> str:
        levels = labels.text.get(name) or [f"{value:g}" for value in _levels(name, labels)]
        return f"{name} {' to '.join(dict.fromkeys(levels[end] for end in np.ravel(span)))}"

    return "; ".join(" with ".join(spell(*pair) for pair in region.items()) for region in regions)


def _levels(name: str, labels: "Labels") -> np.ndarray:
    levels = np.unique(labels.column(name))
    return levels[~np.isnan(levels)]


def _spans(name: str, span: Any, labels: "Labels") -> list[Any]:
    if name not in labels.names:
        raise unknown("factor", name, labels.names)
    if isinstance(span, Mapping):
        if name in labels.text or not span or set(span) - {"min", "max"}:
            raise DisentError(f"a range of values takes min, max or both, and a factor of numbers, not {name}: {span}")
        ends = {key: check_number(f"the {key} of {name}", value, -math.inf) for key, value in span.items()}
        levels = _levels(name, labels)
        # A float32 label may lie a rounding error outside the decimal that it was written from.
        slack = np.where(levels == levels.round(), 0, 1e-7 * np.abs(levels))
        inside = (levels + slack >= ends.get("min", -math.inf)) & (levels - slack <= ends.get("max", math.inf))
        if not inside.any():
            raise DisentError(f"no image has {name} in {span}: it runs from {levels[0]:g} to {levels[-1]:g}")
        return [np.flatnonzero(inside)[[0, -1]].tolist()]
    words = [span] if isinstance(span, str) else span if isinstance(span, list | tuple) else []
    if name not in labels.text or not any(isinstance(word, str) for word in words):
        if any(isinstance(end, float) for end in np.ravel(span).tolist()):
            raise DisentError(f"{span} is no class of {name}: give values as {{{name}: {{min: 0.5, max: 1}}}}")
        return [span]
    for word in words:
        if str(word) not in labels.text[name]:
            raise unknown(f"label of {name}", word, labels.text[name])
    return [labels.text[name].index(str(word)) for word in words]
