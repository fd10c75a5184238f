"""The two vote scores by their published protocols: fix a factor, draw the others afresh, and encode."""

from collections.abc import Callable

import numpy as np

from disent.errors import DisentError, check_integer
from disent.factors import FactorSpace
from disent.metrics.base import Progress
from disent.metrics.beta_vae import classify_differences
from disent.metrics.factor_vae import MIN_STD, count_votes, majority_accuracy
from disent.metrics.inputs.encoder import encoded
from disent.metrics.solvers.regrouping import BATCH, VOTES

__all__ = ["vote_scores"]

VARIANCE_ROWS = 10_000
VOTES_A_CALL = 256  # 16,384 rows for each call of `encode`


def vote_scores(
    encode: Callable[[np.ndarray], np.ndarray],
    space: FactorSpace,
    *,
    seed: int = 0,
    train_votes: int = VOTES[0],
    test_votes: int = VOTES[1],
    progress: Progress | None = None,
) -> dict[str, float]:
    """`beta_vae_score` and `factor_vae_score`, where `encode` maps (n, d) classes to (n, m) codes.

    It encodes 192 rows for each vote. A factor with one class is never the one that is fixed.
    """
    factors = [index for index, size in enumerate(space.sizes) if size > 1]
    if len(factors) < 2:
        raise DisentError("the vote scores compare factors, so they need at least two that vary")
    rng = np.random.default_rng(check_integer("seed", seed, minimum=0))
    shares = [
        -(-check_integer(name, votes) // len(factors))
        for name, votes in [("train_votes", train_votes), ("test_votes", test_votes)]
    ]

    def codes(classes: np.ndarray) -> np.ndarray:
        """(..., d) -> (..., m)."""
        return encoded(encode, classes.reshape(-1, len(space))).reshape(*classes.shape[:-1], -1)

    overall = codes(space.sample(VARIANCE_ROWS, rng)).var(axis=0, ddof=1)
    active = overall >= MIN_STD**2
    done = 0

    def intervene(factor: int, votes: int) -> np.ndarray:
        """(2, votes, m): mean absolute differences of pairs that share the factor, and variances with it fixed."""
        nonlocal done
        chunks = []
        for start in range(0, votes, VOTES_A_CALL):
            count = min(VOTES_A_CALL, votes - start)
            first, second, batch = space.sample(3 * count * BATCH, rng).reshape(3, count, BATCH, -1)
            second[:, :, factor] = first[:, :, factor]
            batch[:, :, factor] = batch[:, :1, factor]
            chunks.append([np.abs(codes(first) - codes(second)).mean(axis=1), codes(batch).var(axis=1, ddof=1)])
            done += count
            if progress:
                progress("interventions", done / (sum(shares) * len(factors)))
        return np.concatenate(chunks, axis=1)

    train, test = (np.stack([intervene(factor, votes) for factor in factors], axis=1) for votes in shares)
    scores = {"beta_vae_score": float(classify_differences(list(train[0]), list(test[0])).mean())}
    if not active.any():
        return {**scores, "factor_vae_score": 0.0}
    votes = (count_votes(list(part[1][..., active] / overall[active])) for part in (train, test))
    return {**scores, "factor_vae_score": float(majority_accuracy(*votes).mean())}
