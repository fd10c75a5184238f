"""The situations that the suite scores: a grid of distributions and encoders, and sweeps of one setting each."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from disent.errors import DisentError, check_integer, unknown
from disent.stress.distributions import DISTRIBUTIONS
from disent.stress.encoders import ENCODERS, Encoder

ROWS, FACTORS = 1000, 5
_TIED_FACTORS = ("discrete", "imbalanced", "grouped")
_DISCRETE_CODES = ("one_hot", "quantized", "sparse", "memorized")
Settings = tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Case:
    """Build one with `case`. It carries its functions, so that a user's own reach the worker processes."""

    distribution: str
    encoder: str
    rows: int
    d: int
    factor_settings: Settings
    encoder_settings: Settings
    sample: Callable[..., np.ndarray] = field(compare=False, repr=False)
    encode: Callable[..., np.ndarray] = field(compare=False, repr=False)

    @property
    def settings(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.factor_settings + self.encoder_settings)

    def draw(self, seed: int) -> dict[str, Any]:
        """`codes` and `factors`, from separate random streams."""
        factors = self.sample(self.rows, self.d, np.random.default_rng([seed, 10]), **dict(self.factor_settings))
        return {"codes": self.codes(factors, seed), "factors": factors}

    def codes(self, factors: np.ndarray, seed: int) -> np.ndarray:
        return self.encode(factors.copy(), np.random.default_rng([seed, 11]), **dict(self.encoder_settings))


def case(distribution: str, encoder: str, rows: int = ROWS, d: int = FACTORS, **settings: Any) -> Case:
    """Name a situation. Each setting goes to whichever of the two functions takes it.

    >>> situation = case("correlated", "dropped", rho=0.9, keep=3)
    >>> situation.settings, situation.draw(seed=0)["codes"].shape
    ('rho=0.9 keep=3', (1000, 3))
    """
    if distribution not in DISTRIBUTIONS:
        raise unknown("distribution", distribution, DISTRIBUTIONS)
    if encoder not in ENCODERS:
        raise unknown("encoder", encoder, ENCODERS)
    if not isinstance(ENCODERS[encoder], Encoder):
        raise DisentError(f"ENCODERS[{encoder!r}] must be an Encoder(function, at_least=..., at_most=...)")
    rows, d = check_integer("rows", rows), check_integer("d", d)
    sample, encode = DISTRIBUTIONS[distribution], ENCODERS[encoder].function
    first, second = _defaults(sample), _defaults(encode)
    for name in settings.keys() - first - second.keys():
        raise unknown("setting", name, [*first, *second])
    # With the defaults filled in, a case that several sweeps share is scored once.
    filled = (tuple((name, settings.get(name, value)) for name, value in own.items()) for own in (first, second))
    return Case(distribution, encoder, rows, d, next(filled), next(filled), sample, encode)


def _defaults(function: Callable[..., np.ndarray]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if isinstance(p.default, int | float | str)}


@dataclass(frozen=True)
class Sweep:
    title: str
    axis: str
    expected: str  # what a sound metric does
    curves: dict[str, dict[float, Case]]
    logarithmic: bool = False


def grid(quick: bool = False) -> list[Case]:
    """Every distribution with every encoder. The quick grid pairs the discrete ones only with each other."""
    return [
        case(distribution, encoder)
        for distribution in DISTRIBUTIONS
        for encoder in ENCODERS
        if not quick
        or encoder in ("scaled", "mixed")
        or (distribution in _TIED_FACTORS) == (encoder in _DISCRETE_CODES)
    ]


def sweeps(quick: bool) -> dict[str, Sweep]:
    rhos = (0, 0.5, 0.95) if quick else (0, 0.25, 0.5, 0.75, 0.9, 0.95)
    kept = (1, 2, 4, 5) if quick else (1, 2, 3, 4, 5)
    ratios = (1, 2, 10) if quick else (1, 2, 5, 10)
    strengths = (0, 0.5, 1) if quick else (0, 0.25, 0.5, 0.75, 1)
    angles = (0, 15, 30, 45) if quick else (0, 7.5, 15, 22.5, 30, 37.5, 45)
    sizes = (45, 200, 1000) if quick else (45, 100, 200, 1000, 3000)
    return {
        "correlation": Sweep(
            "Correlated factors",
            "correlation ρ",
            "The encoder is fixed, so each curve should be flat.",
            {name: {rho: case("correlated", name, rho=rho) for rho in rhos} for name in ("scaled", "mixed")},
        ),
        "dropping": Sweep(
            "Dropped factors",
            f"factors kept, of {FACTORS}",
            "The score should fall in proportion, but leaving out a redundant fifth factor should cost nothing.",
            {
                name: {k: case(name, "dropped", keep=k) for k in (kept[-2:] if "redundant" in name else kept)}
                for name in ("independent", "correlated", "redundant", "jointly_redundant")
            },
        ),
        "width": Sweep(
            "More codes than factors",
            "codes per factor",
            "The kind of encoding is fixed, so each curve should be flat.",
            {
                name: {ratio: case("independent", name, ratio=ratio) for ratio in ratios}
                for name in ("copied", "wide_mixed", "spread")
            },
            logarithmic=True,
        ),
        "nonlinearity": Sweep(
            "Nonlinear codes",
            "strength of the curve",
            "Each code still determines its factor, so the score should stay high.",
            {"warped": {strength: case("independent", "warped", strength=strength) for strength in strengths}},
        ),
        "rotation": Sweep(
            "Rotation",
            "degrees",
            "Four of the five factors are mixed more and more, so the score should fall.",
            {"rotated": {angle: case("independent", "rotated", degrees=angle) for angle in angles}},
        ),
        "rows": Sweep(
            "Sample size",
            "rows",
            "A perfect code should score high and noise 0, however few the rows.",
            {
                "scaled": {n: case("independent", "scaled", n) for n in sizes},
                "noise, 5 codes": {n: case("independent", "gaussian_noise", n) for n in sizes},
                "noise, 50 codes": {n: case("independent", "gaussian_noise", n, ratio=10) for n in sizes[:4]},
            },
            logarithmic=True,
        ),
    }
