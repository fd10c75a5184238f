"""Unsupervised disentanglement ranking (Duan et al., 2020): models that disentangle agree with each other."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from disent.errors import DisentError
from disent.metrics.inputs.arrays import as_codes, as_kl, as_table
from disent.metrics.inputs.limits import MIN_ROWS
from disent.metrics.sample import numbered
from disent.metrics.solvers.columns import correlation, divide, ranks

__all__ = ["udr"]

MIN_KL = 0.01  # nats; a latent with no more has collapsed to the prior


def udr(codes: Sequence[Any], kls: Sequence[Any]) -> np.ndarray:
    """(models,) scores from 0 to 1, given each model's (n, m) codes for the same n inputs and its (m,) mean KL.

    A model with no informative code agrees with nothing: its pairs score 0.
    """
    if len(codes) < 2 or len(codes) != len(kls):
        raise DisentError(f"UDR needs codes and KLs from two or more models, not {len(codes)} and {len(kls)}")
    informative = []
    for model, (array, kl) in enumerate(zip(codes, kls, strict=True)):
        what = f"codes[{model}]"
        table = as_table(what, array)
        checked = as_codes(what, table, numbered("z", table.shape[1]))
        informative.append(ranks(checked[:, as_kl(f"kls[{model}]", kl, table.shape[1]) > MIN_KL]))
    rows = [len(array) for array in informative]
    if len(set(rows)) > 1 or rows[0] < MIN_ROWS:
        raise DisentError(f"UDR needs every model's codes for the same {MIN_ROWS} or more inputs; the rows are {rows}")

    agreement = np.full((len(codes), len(codes)), np.nan)
    for a, b in combinations(range(len(codes)), 2):
        agreement[a, b] = agreement[b, a] = _agreement(correlation(informative[a], informative[b]))
    return np.asarray(np.nanmedian(agreement, axis=1))


def _agreement(similarity: np.ndarray) -> float:
    if not similarity.size:
        return 0.0
    return float(np.mean([divide(similarity.max(axis) ** 2, similarity.sum(axis)).mean() for axis in (0, 1)]))
