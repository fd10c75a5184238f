"""The FactorVAE score: with one factor fixed, does the code that varies least name it?"""

from collections.abc import Sequence

import numpy as np

from disent.metrics.base import About, Result, metric, one_in
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import standardize
from disent.metrics.solvers.regrouping import MIN_ROWS, SETTINGS, draw_batches, vote_notes

MIN_STD = 0.05


@metric(
    {
        "factor_vae_score": About(
            "FactorVAE score", "with one factor fixed, does the stillest latent tell which?", chance=one_in
        )
    },
    source="Kim and Mnih, 2018",
    min_rows=MIN_ROWS,
    predictive=["factor_vae_score"],
    quick=True,
    gaps=True,
)
def factor_vae(sample: Sample) -> Result:
    from disent.metrics.solvers.votes import variances

    parts = sample.cached_for_factors(draw_batches)
    active = np.flatnonzero(sample.spread >= MIN_STD)
    settings = {**SETTINGS, "min_std": MIN_STD, "active_codes": len(active)}
    result = Result({"factor_vae_score": 0.0}, settings=settings, notes=vote_notes(sample))
    if not len(active):
        result.notes.append(f"factor_vae is 0 by definition: no code has a standard deviation of {MIN_STD} or more.")
        return result
    codes = np.ascontiguousarray(standardize(sample.codes[:, active]))

    def of_factor(batches: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([variances(codes, np.ascontiguousarray(rows)) for rows in batches])

    train, test = (count_votes([of_factor(batches) for batches in part]) for part in parts)
    accuracy = majority_accuracy(train, test)
    result.scores["factor_vae_score"], result.per_factor["factor_vae_score"] = accuracy.mean(), accuracy
    result.matrices["factor_vae_votes"] = np.zeros((len(sample.code_names), len(accuracy)))
    result.matrices["factor_vae_votes"][active] = train / train.sum(axis=0)
    return result


def count_votes(variances: Sequence[np.ndarray]) -> np.ndarray:
    """For each factor, (votes, codes) relative variances -> (codes, d) votes. Codes that tie share the vote."""
    least = [values <= values.min(axis=1, keepdims=True) * (1 + 1e-9) + 1e-20 for values in variances]
    return np.array([(tied / tied.sum(axis=1, keepdims=True)).sum(axis=0) for tied in least]).T


def majority_accuracy(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """(d,) the share of each factor's test votes that go to a code whose training majority it is."""
    majority = train == train.max(axis=1, keepdims=True)
    return np.asarray((test * majority / majority.sum(axis=1, keepdims=True)).sum(axis=0) / test.sum(axis=0))
