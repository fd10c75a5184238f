"""The regions of a factor grid that training never sees."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from disent.errors import DisentError, check_integer
from disent.factors import FactorSpace


class Regions:
    """Each region maps some factors to a class or to [first, last]. They may overlap.

    >>> from disent.factors import Factor
    >>> regions = Regions(FactorSpace(Factor("x", 3), Factor("y", 2)), [{"x": 0}, {"x": [0, 1], "y": 1}])
    >>> sorted(regions.distinct(100, np.random.default_rng(0)).tolist())
    [[0, 0], [0, 1], [1, 1]]
    """

    def __init__(self, space: FactorSpace, hold_out: Sequence[Mapping[str, Any]]) -> None:
        corners = [_corners(space, region) for region in check_regions(hold_out)]
        self.first, self.last = np.array(corners, np.int64).reshape(-1, 2, len(space)).swapaxes(0, 1)

    def __len__(self) -> int:
        return len(self.first)

    def holding(self, classes: np.ndarray) -> np.ndarray:
        """(n, factors) classes -> (n, regions) whether each lies in each."""
        return np.asarray(((classes[:, None] >= self.first) & (classes[:, None] <= self.last)).all(axis=2))

    def distinct(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` different points, each as likely as any other, in random order."""
        sides = self.last - self.first + 1
        starts = np.concatenate([[0], np.cumsum(sides.prod(axis=1))])
        numbers = rng.choice(starts[-1], min(starts[-1], 2 * count * len(self)), replace=False)
        regions = starts.searchsorted(numbers, side="right") - 1
        classes = self.first[regions]
        for region, shape in enumerate(sides):
            own = regions == region
            classes[own] += np.stack(np.unravel_index(numbers[own] - starts[region], shape), axis=1)
        # A point in several regions counts in the first only.
        return classes[self.holding(classes).argmax(axis=1) == regions][:count]


def check_regions(hold_out: Any) -> Sequence[Mapping[str, Any]]:
    if not isinstance(hold_out, list | tuple):
        raise DisentError(f"hold_out must be a list of regions such as [{{x: [0, 7], y: [0, 7]}}], not {hold_out}")
    for region in hold_out:
        if not isinstance(region, Mapping):
            raise DisentError(
                f"a held-out region maps factors to classes, such as {{x: [0, 7], shape: 2}}, not {region}"
            )
    return hold_out


def _corners(space: FactorSpace, region: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last class of the region along every factor."""
    first, last = np.zeros(len(space), dtype=np.int64), np.array(space.sizes) - 1
    for name, span in region.items():
        column = space.column(name)
        ends = [check_integer(f"a held-out class of {name}", end, 0) for end in np.ravel(span).tolist()]
        if len(ends) not in (1, 2) or not ends[0] <= ends[-1] <= last[column]:
            raise DisentError(f"hold out a class of {name} or [first, last], from 0 to {last[column]}, not {span}")
        first[column], last[column] = ends[0], ends[-1]
    return first, last
