"""How the factors are distributed. Each function returns (rows, d) factors; a redundant one is the last column."""

from collections.abc import Callable

import numpy as np

from disent.errors import DisentError, check_integer, check_number


def independent(rows: int, d: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((rows, d))


def correlated(rows: int, d: int, rng: np.random.Generator, rho: float = 0.5) -> np.ndarray:
    """Standard normal factors, every pair with correlation `rho`."""
    if check_number("rho", rho, 0, 1) == 1:
        raise DisentError("rho must be below 1, or all factors are the same")
    own = independent(rows, d, rng)
    return np.sqrt(1 - rho) * own + np.sqrt(rho) * rng.standard_normal((rows, 1))


def redundant(rows: int, d: int, rng: np.random.Generator) -> np.ndarray:
    """The last factor is the square of the first, so it cannot stand in for it."""
    factors = independent(rows, check_integer("d", d, 2), rng)
    factors[:, -1] = factors[:, 0] ** 2
    return factors


def jointly_redundant(rows: int, d: int, rng: np.random.Generator) -> np.ndarray:
    """The last factor is the product of the first two."""
    factors = independent(rows, check_integer("d", d, 3), rng)
    factors[:, -1] = factors[:, 0] * factors[:, 1]
    return factors


def discrete(rows: int, d: int, rng: np.random.Generator, classes: int = 6) -> np.ndarray:
    """Equally likely, evenly spaced classes with variance 1."""
    labels = rng.integers(0, check_integer("classes", classes, 2), (rows, d))
    return np.asarray((labels - (classes - 1) / 2) / np.sqrt((classes**2 - 1) / 12))


def imbalanced(rows: int, d: int, rng: np.random.Generator, rate: float = 0.1) -> np.ndarray:
    """Attributes that are each present in a share `rate` of the rows, with variance 1."""
    present = rng.random((rows, d)) < check_number("rate", rate, 0.001, 0.999)
    return np.asarray((present - rate) / np.sqrt(rate * (1 - rate)))


def grouped(rows: int, d: int, rng: np.random.Generator, size: int = 3) -> np.ndarray:
    """As `independent`, with each row `size` times, like several pictures of one subject."""
    return np.repeat(independent(-(-rows // check_integer("size", size)), d, rng), size, axis=0)[:rows]


DISTRIBUTIONS: dict[str, Callable[..., np.ndarray]] = {
    "independent": independent,  # D1
    "correlated": correlated,  # D2
    "redundant": redundant,  # D3
    "jointly_redundant": jointly_redundant,  # D4
    "discrete": discrete,
    "imbalanced": imbalanced,
    "grouped": grouped,
}
