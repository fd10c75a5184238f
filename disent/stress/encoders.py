"""Encoders whose quality is known by construction. Each maps (rows, d) factors to (rows, m) codes.

What they draw from `rng` does not depend on the factors' values, so one seed is one encoder under every distribution.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from scipy.stats import ortho_group

from disent.errors import DisentError, check_integer, check_number

# Strictly increasing, and within float32's range for any factor that the suite draws.
BENDS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    lambda z: z**3,
    lambda z: np.arctan(4 * z),
    lambda z: np.exp(np.arcsinh(z) * 2),
    lambda z: np.sign(z) * z**2,
    np.cbrt,
)


def scaled(factors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One code for each factor, in a random order, each times ±U(0.5, 2)."""
    d = factors.shape[1]
    return factors[:, rng.permutation(d)] * rng.uniform(0.5, 2, d) * rng.choice([-1, 1], d)


def warped(factors: np.ndarray, rng: np.random.Generator, strength: float = 1.0) -> np.ndarray:
    """As `scaled`, each factor through a monotone curve. A `strength` of 0 is linear."""
    check_number("strength", strength, 0, 1)
    bent = np.column_stack([BENDS[i % len(BENDS)](column) for i, column in enumerate(factors.T)])
    return scaled((1 - strength) * factors + strength * bent, rng)


def mixed(factors: np.ndarray, rng: np.random.Generator, kappa: float = 10.0) -> np.ndarray:
    """A random invertible linear map with condition number `kappa`."""
    return wide_mixed(factors, rng, ratio=1, kappa=kappa)


def dropped(factors: np.ndarray, rng: np.random.Generator, keep: int = 2) -> np.ndarray:
    """As `scaled`, for the first `keep` factors only."""
    if check_integer("keep", keep) > factors.shape[1]:
        raise DisentError(f"cannot keep {keep} of {factors.shape[1]} factors")
    return scaled(factors[:, :keep], rng)


def copied(factors: np.ndarray, rng: np.random.Generator, ratio: int = 2) -> np.ndarray:
    """`ratio` linear codes for each factor."""
    return scaled(np.tile(factors, check_integer("ratio", ratio)), rng)


def warped_copies(factors: np.ndarray, rng: np.random.Generator, ratio: int = 2) -> np.ndarray:
    """`ratio` codes for each factor: a linear one, and the rest through monotone curves."""
    copies = [warped(factors, rng) for _ in range(check_integer("ratio", ratio) - 1)]
    return scaled(np.hstack([factors, *copies]), rng)


def wide_mixed(factors: np.ndarray, rng: np.random.Generator, ratio: int = 2, kappa: float = 10.0) -> np.ndarray:
    """As `mixed`, into `ratio` times as many codes as factors."""
    d = factors.shape[1]
    stretch = np.linspace(1, 1 / check_number("kappa", kappa, 1), d)
    right = ortho_group.rvs(d, random_state=rng)
    left = ortho_group.rvs(check_integer("ratio", ratio) * d, random_state=rng)[:, :d]
    return (factors @ right * stretch) @ left.T


def spread(factors: np.ndarray, rng: np.random.Generator, ratio: int = 2) -> np.ndarray:
    """Each factor over `ratio` codes: its sine and cosine for 2, else its value in one of `ratio` random cells."""
    if check_integer("ratio", ratio) == 2:
        return scaled(np.hstack([np.sin(factors), np.cos(factors)]), rng)
    edges = rng.uniform(size=(ratio - 1, 1, factors.shape[1]))
    cell = (expit(factors) > edges).sum(axis=0)
    return scaled(np.hstack([np.where(cell == i, factors, 0) for i in range(ratio)]), rng)


def gaussian_noise(factors: np.ndarray, rng: np.random.Generator, ratio: int = 1) -> np.ndarray:
    return rng.standard_normal((len(factors), check_integer("ratio", ratio) * factors.shape[1]))


def uniform_noise(factors: np.ndarray, rng: np.random.Generator, ratio: int = 1) -> np.ndarray:
    return rng.uniform(-1, 1, (len(factors), check_integer("ratio", ratio) * factors.shape[1]))


def rotated(factors: np.ndarray, rng: np.random.Generator, degrees: float = 45.0) -> np.ndarray:
    """As `scaled`, after turning each pair of factors by an angle. An odd last factor is left alone."""
    angle = np.radians(check_number("degrees", degrees, 0, 90))
    turned = factors.astype(float)
    for first in range(0, factors.shape[1] - 1, 2):
        pair = slice(first, first + 2)
        turned[:, pair] = factors[:, pair] @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    return scaled(turned, rng)


def one_hot(factors: np.ndarray, rng: np.random.Generator, noise: float = 0.02) -> np.ndarray:
    """For each factor, a noisy indicator of each of six ranges, which keep the classes of `discrete` apart."""
    ranges = np.digitize(factors, [-1.2, -0.6, 0, 0.6, 1.2])
    codes = np.eye(6)[ranges].reshape(len(factors), -1)
    return scaled(codes + check_number("noise", noise) * rng.standard_normal(codes.shape), rng)


def quantized(factors: np.ndarray, rng: np.random.Generator, step: float = 0.5) -> np.ndarray:
    """As `scaled`, rounded to a multiple of `step`."""
    return scaled(np.round(factors / check_number("step", step, 1e-6)) * step, rng)


def sparse(factors: np.ndarray, rng: np.random.Generator, unrelated: int = 10) -> np.ndarray:
    """Each factor's positive and negative part, beside `unrelated` codes that are non-zero in 1% of the rows."""
    shape = len(factors), check_integer("unrelated", unrelated, 0)
    spikes = (rng.random(shape) < 0.01) * rng.exponential(size=shape)
    return scaled(np.hstack([np.maximum(factors, 0), np.maximum(-factors, 0), spikes]), rng)


def memorized(factors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random code for each combination of the factors: a lookup table, with no structure."""
    combinations = np.unique(factors, axis=0, return_inverse=True)[1].ravel()
    return np.asarray(rng.standard_normal(factors.shape)[combinations])


@dataclass(frozen=True)
class Encoder:
    """A function from factors to codes, and the range in which a sound metric scores it at its default settings."""

    function: Callable[..., np.ndarray]
    at_least: float = -np.inf
    at_most: float = np.inf

    @property
    def deserves(self) -> str:
        limits = [("≥", self.at_least), ("≤", self.at_most)]
        return ", ".join(f"{sign} {limit:g}" for sign, limit in limits if np.isfinite(limit))


ENCODERS: dict[str, Encoder] = {
    "scaled": Encoder(scaled, at_least=0.8),  # E1
    "warped": Encoder(warped, at_least=0.8),  # E2
    "mixed": Encoder(mixed, at_most=0.6),  # E3
    "dropped": Encoder(dropped, at_most=0.6),  # E4
    "copied": Encoder(copied, at_least=0.8),  # E5
    "warped_copies": Encoder(warped_copies, at_least=0.8),  # E6
    "wide_mixed": Encoder(wide_mixed, at_most=0.6),  # E7
    "spread": Encoder(spread, at_least=0.8),  # E8
    "gaussian_noise": Encoder(gaussian_noise, at_most=0.1),  # E9
    "uniform_noise": Encoder(uniform_noise, at_most=0.1),  # E10
    "rotated": Encoder(rotated, at_most=0.6),
    "one_hot": Encoder(one_hot, at_least=0.8),
    "quantized": Encoder(quantized, at_least=0.8),
    "sparse": Encoder(sparse, at_least=0.8),
    "memorized": Encoder(memorized, at_most=0.1),
}
