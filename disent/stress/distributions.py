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


DISTRIBUTIONS: dict[str, Callable[..., np.ndarray]] = {
    "independent": independent,  # D1
    "correlated": correlated,  # D2
    "redundant": redundant,  # D3
    "jointly_redundant": jointly_redundant,  # D4
}
