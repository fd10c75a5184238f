"""Unsupervised disentanglement ranking (Duan et al., 2020): models that disentangle agree with each other."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from disent.errors import DisentError
from disent.metrics.inputs.arrays import as_codes, as_kl, as_table
from disent.metrics.inputs.limits import MIN_ROWS
from disent.metrics.sample import MIN_KL, numbered
from disent.metrics.solvers.columns import divide, ranks

__all__ = ["udr"]

_KINDS = ("continuous", "quantized", "periodic", "categorical")

Similarities = dict[tuple[int, int], np.ndarray]  # two models -> (informative codes of the first, of the second)


def udr(codes: Sequence[Any], kls: Sequence[Any], kinds: Sequence[Sequence[str]] | None = None) -> np.ndarray:
    """(models,) scores from 0 to 1, given each model's (n, m) codes for the same n inputs and its (m,) mean KL.

    A model with no informative code agrees with nothing: its pairs score 0. `kinds` may name each model's "periodic"
    and "categorical" codes, which then agree wherever their zero lies and however their classes are numbered.
    """
    return median_agreement(similarities(codes, kls, kinds))


def similarities(
    codes: Sequence[Any], kls: Sequence[Any], kinds: Sequence[Sequence[str]] | None = None
) -> Similarities:
    """How alike every two models' informative codes are, from 0 to 1. For codes on a line it is |Spearman's ρ|."""
    if len(codes) < 2 or len(codes) != len(kls):
        raise DisentError(f"UDR needs codes and KLs from two or more models, not {len(codes)} and {len(kls)}")
    if kinds is not None and len(kinds) != len(codes):
        raise DisentError(f"UDR got the kinds of {len(kinds)} models for the codes of {len(codes)}")
    bases, owners = [], []
    for model, (array, kl) in enumerate(zip(codes, kls, strict=True)):
        table = as_table(f"codes[{model}]", array)
        width = table.shape[1]
        ranked = ranks(as_codes(f"codes[{model}]", table, numbered("z", width)))
        own = ["continuous"] * width if kinds is None else list(kinds[model])
        if len(own) != width or not set(own) <= set(_KINDS):
            raise DisentError(f"kinds[{model}] must give each of {width} codes one of: {', '.join(_KINDS)}")
        parts = [_basis(ranked[:, i], own[i]) for i in np.flatnonzero(as_kl(f"kls[{model}]", kl, width) > MIN_KL)]
        sizes = np.array([part.shape[1] for part in parts], dtype=int)
        bases.append(np.hstack([np.empty((len(ranked), 0)), *parts]))
        owners.append(np.repeat(np.diag(np.maximum(sizes, 1) ** -0.5), sizes, axis=1))  # (codes, basis vectors)
    rows = [len(basis) for basis in bases]
    if len(set(rows)) > 1 or rows[0] < MIN_ROWS:
        raise DisentError(f"UDR needs every model's codes for the same {MIN_ROWS} or more inputs; the rows are {rows}")

    found = {}
    for a, b in combinations(range(len(codes)), 2):
        found[a, b] = np.sqrt(owners[a] @ (bases[a].T @ bases[b]) ** 2 @ owners[b].T).clip(max=1)
        found[b, a] = found[a, b].T
    return found


def median_agreement(similar: Similarities) -> np.ndarray:
    """(models,) each one's UDR."""
    agreement = np.full((1 + max(a for a, _ in similar),) * 2, np.nan)
    for models, similarity in similar.items():
        agreement[models] = _agreement(similarity)
    return np.asarray(np.nanmedian(agreement, axis=1))


def _basis(rank: np.ndarray, kind: str) -> np.ndarray:
    """(n, k) orthonormal columns that span what a code says: its rank, its place on a circle, or its class."""
    features = rank[:, None].astype(float)
    if kind == "periodic":
        angle = features * 2 * np.pi / len(rank)
        features = np.hstack([np.cos(angle), np.sin(angle)])
    elif kind == "categorical":
        features = 1.0 * (features == np.unique(rank))
    vectors, sizes, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    return np.asarray(vectors[:, sizes > 1e-6])


def _agreement(similarity: np.ndarray) -> float:
    if not similarity.size:
        return 0.0
    return float(np.mean([divide(similarity.max(axis) ** 2, similarity.sum(axis)).mean() for axis in (0, 1)]))
