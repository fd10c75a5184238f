"""Coverage: how much of each factor can be read from the codes, beyond what the other factors would tell."""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from disent.metrics.attribution import NAMED, Attribution, attribute
from disent.metrics.base import About, Result, Undefined, metric
from disent.metrics.caveats import unseen_note, unseen_share
from disent.metrics.sample import MIN_DISTINCT, Sample
from disent.metrics.solvers.columns import ranks

if TYPE_CHECKING:
    from disent.metrics.solvers.decoding import Decoder

PURE = 0.9  # a code is one factor's own if that factor is so much of what two explain


@dataclass(frozen=True)
class Coverage:
    shares: np.ndarray  # (m, d) of the attribution
    decoder: "Decoder"
    related: np.ndarray  # (d, d) the information that two factors share
    parents: dict[int, list[int]]  # each redundant factor -> what it is a function of
    needed: list[int]  # the other factors, but for those whose tested classes are new
    readable: np.ndarray  # (d,) the best held-out R² from the codes in use
    predictable: np.ndarray  # (d,) the same from the other factors
    coverage: np.ndarray  # (d,) what `readable` would be if the factors were independent


@metric(
    {"coverage": About("Coverage", "can every factor be read from the latents?")},
    source="this project's proposal",
    min_rows=MIN_DISTINCT,
    quick=True,
    version=3,
)
def coverage(sample: Sample) -> Result:
    covered, names = sample.cached(measure_coverage), sample.factor_names
    used, needed = covered.decoder.sample, np.isin(range(len(names)), covered.needed)
    redundant, notes = np.isin(range(len(names)), list(covered.parents)), unseen_note(used)
    if left_out := ["repeats"] * (sample.repeats is not None) + ["outliers"] * bool(sample.outliers.any()):
        notes.append(f"coverage leaves out {' and '.join(left_out)}, and rests on {len(used):,} rows.")
    if redundant.any():
        notes.append(f"coverage leaves out {sample.names(redundant)}, which other factors determine.")
    if (new := ~needed & ~redundant).any():
        notes.append(f"coverage leaves out {sample.names(new)}, whose classes in the test rows are new.")
    return Result(
        scores={"coverage": covered.coverage[needed].mean()},
        matrices={"factor_shares": covered.shares},
        per_factor={"coverage": np.where(needed, covered.coverage, np.nan)},
        settings={"redundant_factors": {names[j]: [names[k] for k in of] for j, of in covered.parents.items()}},
        notes=notes,
    )


def measure_coverage(whole: Sample) -> Coverage:
    """Of a sample with no gaps. Call it through `Sample.cached`, so that the score and the audit share the fits."""
    from disent.metrics.solvers.decoding import SOLVED, Decoder
    from disent.metrics.solvers.dependence import MAX_FACTORS, find_parents, shared_information

    if (d := len(whole.kinds)) > MAX_FACTORS:
        raise Undefined(f"relating the factors to each other needs at most {MAX_FACTORS} factors, not {d}")
    sample = whole.cached(Sample.independent_rows)
    if whole.repeats is not None and len(sample) < MIN_DISTINCT:
        raise Undefined(f"telling a code from a lookup table takes {MIN_DISTINCT} distinct rows, not {len(sample)}")
    if not len(sample.train) or not len(sample.test):
        raise Undefined("no row that can be used is left on one side of the split")
    found, related, decoder = attribute(whole), whole.cached(shared_information), Decoder(sample)
    parents = find_parents(sample, related)
    new = (unseen_share(sample) > 0.5) & (np.array(sample.kinds) == "categorical")  # such as the groups themselves
    if not (needed := [j for j in range(d) if j not in parents and not new[j]]):
        raise Undefined("the test rows' classes are in no training row")
    alone = np.ones(d)  # the share of each factor that the others cannot predict
    for j in needed:
        if others := [k for k in np.argsort(-related[j], kind="stable") if related[j, k] and k in needed]:
            alone[j] = decoder.errors(np.hstack([decoder.targets[k] for k in others]), [j])[0]

    def errors(weights: np.ndarray, chosen: np.ndarray, wanted: list[int]) -> np.ndarray:
        order = np.argsort(-weights, kind="stable")
        return decoder.errors(sample.codes[:, order[(chosen & sample.in_use)[order]]], wanted)

    # A factor's own codes cannot borrow from other factors, so their error needs no correction.
    seen = _by_ranks_where_needed(found)
    main = (seen.main[:, None] == np.arange(d)) & (seen.explained > 0)[:, None]
    own = (main | seen.alike) & ((seen.explained > 0) & ~has_second(seen, related, 1 - PURE))[:, None]
    error = np.ones(d)
    for j in needed:
        error[j] = errors(seen.shares[:, j], own[:, j], [j])[0]
    from_own = 1 - error
    # Neighbours are found better among a few codes, and a linear fit may need all, even those that follow no factor.
    following = np.where(main, seen.explained[:, None], seen.added + seen.joint)
    for j, weights in product(needed, (seen.sure * (seen.sure == seen.sure.max(axis=0)), following)):
        if error[j] > 10 * SOLVED and ((chosen := weights[:, j] > weights[:, j].max() / 10) != own[:, j]).any():
            error[j] = min(error[j], errors(weights[:, j], chosen, [j])[0])
    unsolved = [j for j in needed if error[j] > 10 * SOLVED]
    error[unsolved] = np.minimum(error[unsolved], errors(seen.explained, sample.spread > 0, unsolved))

    # Precisions add: what the codes give beyond the other factors is what they would give an independent one.
    gain = np.maximum(1 / np.maximum(error, 1e-9) - 1 / np.maximum(alone, 1e-9), 0)
    # With no code that follows it, a factor counts only if it is read clearly better than from the others.
    tested = len(sample.test) if sample.groups is None else len(np.unique(sample.groups[sample.test]))
    counted = ((following > 0) | own)[sample.in_use].any(axis=0) | (error < alone * (1 - 2 / np.sqrt(tested)))
    values = np.maximum(from_own, gain / (1 + gain)) * counted
    return Coverage(found.shares, decoder, related, parents, needed, 1 - error, 1 - alone, values)


def _by_ranks_where_needed(found: Attribution) -> Attribution:
    """A few huge values can hide what a code follows, and its ranks do not."""
    sample = found.sample
    if not (hidden := sample.in_use & (found.explained < NAMED)).any():
        return found
    return attribute(sample.with_codes(np.where(hidden, ranks(sample.codes), sample.codes)))


def has_second(found: Attribution, related: np.ndarray, least: float = 0.0) -> np.ndarray:
    """(m,) mask of the codes in which a second factor has more than `least` of what the two explain.

    A related factor also helps where the first is labelled coarsely or with error. Being the worse guide of the two,
    it then removes at most half of what the first leaves, so it counts only if it removes more.
    """
    doubt = np.where(related[found.main, found.second] > 0, 1 - found.explained, 0)
    return np.asarray(found.gain > np.maximum(doubt, least * found.explained))
