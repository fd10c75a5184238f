"""Factors of variation, and the grid that they span."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from disent.errors import DisentError, check_integer, unknown

Kind = Literal["categorical", "ordered", "continuous", "periodic"]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class Factor:
    """One factor, with classes 0 to size − 1."""

    name: str
    size: int
    kind: Kind = "ordered"

    def __post_init__(self) -> None:
        check_integer(f"the number of classes of {self.name!r}", self.size)
        if self.kind not in KINDS:
            raise unknown("kind of factor", self.kind, KINDS)


class FactorSpace:
    """Every combination of the factors' classes, numbered with the last factor changing fastest.

    >>> space = FactorSpace(Factor("shape", 3, "categorical"), Factor("x", 4))
    >>> space.count, space.classes(np.array([6])).tolist(), space.index(np.array([[1, 2]])).tolist()
    (12, [[1, 2]], [6])
    """

    def __init__(self, *factors: Factor) -> None:
        self.factors = factors
        self.names = [factor.name for factor in factors]
        self.sizes = [factor.size for factor in factors]
        self.kinds = [factor.kind for factor in factors]
        self.count = math.prod(self.sizes)
        if len(set(self.names)) < len(factors):
            raise DisentError(f"factors need different names, not {', '.join(self.names)}")

    def __len__(self) -> int:
        return len(self.factors)

    def __iter__(self) -> Iterator[Factor]:
        return iter(self.factors)

    def column(self, name: str) -> int:
        if name not in self.names:
            raise unknown("factor", name, self.names)
        return self.names.index(name)

    def classes(self, index: np.ndarray) -> np.ndarray:
        """(n,) row numbers -> (n, factors) classes."""
        return np.stack(np.unravel_index(index, self.sizes), axis=-1)

    def index(self, classes: np.ndarray) -> np.ndarray:
        """(n, factors) classes -> (n,) row numbers."""
        return np.asarray(np.ravel_multi_index(tuple(classes.T), self.sizes))

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """(rows, factors) classes, independent and uniform."""
        return rng.integers(0, self.sizes, size=(rows, len(self)))
