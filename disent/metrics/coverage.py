"""How much of each factor can be read from the codes, and how much of that the other factors would not tell."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from disent.metrics.attribution import Attribution, attribute
from disent.metrics.base import Undefined
from disent.metrics.sample import MIN_DISTINCT, Sample
from disent.metrics.solvers.columns import divide

if TYPE_CHECKING:
    from disent.metrics.solvers.decoding import Decoder

PURE = 0.9  # a code is a factor's own if that factor alone is so much of what is explained


@dataclass(frozen=True)
class Coverage:
    attribution: Attribution
    decoder: "Decoder"
    needed: list[int]  # the factors that are no function of others
    readable: np.ndarray  # (d,) the best held-out R² from the codes in use
    predictable: np.ndarray  # (d,) the same from the other factors
    coverage: np.ndarray  # (d,) what `readable` would be if the factors were independent


def measure_coverage(whole: Sample) -> Coverage:
    """Call it through `Sample.cached`, so that the score and the audit share the fits."""
    from disent.metrics.solvers.decoding import SOLVED, Decoder

    found = attribute(whole)
    sample, d = found.sample, len(whole.kinds)
    if whole.repeats is not None and len(sample) < MIN_DISTINCT:
        raise Undefined(f"telling a code from a lookup table takes {MIN_DISTINCT} distinct rows, not {len(sample)}")
    if found.reason:
        raise Undefined(found.reason)
    decoder, needed = Decoder(sample), [j for j in range(d) if j not in found.parents]
    alone = np.ones(d)  # the share of each factor that the others cannot predict
    for j in needed:
        if others := [k for k in np.argsort(-found.related[j], kind="stable") if found.related[j, k] and k in needed]:
            alone[j] = decoder.errors(np.hstack([decoder.targets[k] for k in others]), [j])[0]

    def errors(weights: np.ndarray, chosen: np.ndarray, wanted: list[int]) -> np.ndarray:
        order = np.argsort(-weights, kind="stable")
        return decoder.errors(sample.codes[:, order[(chosen & sample.in_use)[order]]], wanted)

    # A factor's own codes cannot borrow from other factors, so their error needs no correction.
    own, error = divide(found.alone, found.explained[:, None]) >= PURE, np.ones(d)
    for j in needed:
        error[j] = errors(found.alone[:, j], own[:, j], [j])[0]
    from_own = 1 - error
    # Neighbours are found better among a few codes, and a linear fit may need all, even those that follow no factor.
    for j in (j for j in needed if error[j] > 10 * SOLVED):
        if ((following := found.shares[:, j] > found.shares[:, j].max() / 10) != own[:, j]).any():
            error[j] = min(error[j], errors(found.shares[:, j], following, [j])[0])
    unsolved = [j for j in needed if error[j] > 10 * SOLVED]
    error[unsolved] = np.minimum(error[unsolved], errors(found.explained, sample.spread > 0, unsolved))

    # Precisions add: what the codes give beyond the other factors is what they would give an independent one.
    gain = np.maximum(1 / np.maximum(error, 1e-9) - 1 / np.maximum(alone, 1e-9), 0)
    # With no code that follows it, a factor counts only if it is read clearly better than from the others.
    tested = len(sample.test) if sample.groups is None else len(np.unique(sample.groups[sample.test]))
    counted = found.shares[sample.in_use].any(axis=0) | (error < alone * (1 - 2 / np.sqrt(tested)))
    return Coverage(found, decoder, needed, 1 - error, 1 - alone, np.maximum(from_own, gain / (1 + gain)) * counted)
