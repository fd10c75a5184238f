"""Purity × coverage: does each code follow one factor, and can each factor be read from the codes?

An analysis of variance says how much of each code is about each factor. A code is pure for a factor by the square of
the share which that factor explains alone. A factor's purity is the mean over the codes, each weighted by how much of
it is about that factor and by how much of it is explained at all. Its coverage is its held-out R² from the codes.
"""

import numpy as np

from disent.metrics.attribution import TOO_ALIKE, Attribution
from disent.metrics.base import About, Result, Undefined, metric
from disent.metrics.caveats import ONE_FACTOR, unseen_note
from disent.metrics.coverage import PURE, measure_coverage
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import divide

COLLAPSED_SPREAD = 0.1  # of the standard deviation of a factor's best code


@metric(
    {
        "purity": About("Purity", "does each latent follow only one factor?"),
        "coverage": About("Coverage", "can every factor be read from the latents?"),
        "purity_coverage": About("Purity × coverage", "does every factor have latents of its own?"),
    },
    source="this project's proposal",
    min_rows=30,
    quick=True,
    version=2,
)
def purity_coverage(sample: Sample) -> Result:
    from disent.metrics.solvers.variance import MAX_PAIRED

    covered = sample.cached(measure_coverage)
    found, names = covered.attribution, sample.factor_names
    if found.too_alike:
        raise Undefined(TOO_ALIKE)
    needed, purity = np.isin(np.arange(len(names)), covered.needed), factor_purity(found)
    each = {"purity": purity, "coverage": covered.coverage, "purity_coverage": purity * covered.coverage}
    coverage, product = (each[key][needed].mean() for key in ("coverage", "purity_coverage"))

    notes, reasons = unseen_note(found.sample), {}
    if needed.sum() == 1:
        reason = ONE_FACTOR if needed.all() else f"it compares factors, and {sample.names(needed)} determines the rest"
        reasons = dict.fromkeys(["purity", "purity_coverage"], reason)
    if left_out := ["repeats"] * (sample.repeats is not None) + ["outliers"] * bool(sample.outliers.any()):
        notes.append(f"purity_coverage leaves out {' and '.join(left_out)}, and rests on {len(found.sample):,} rows.")
    # Within a class, a code may tell how clearly the row belongs there, and that goes with related factors too.
    coarse = np.array(sample.discrete) & (sample.labels.max(axis=0) < 12) & (covered.predictable > 0.1)
    noisy = found.explained[found.credit.argmax(axis=0)] < PURE
    if (doubtful := coarse & noisy & (purity < PURE) & (covered.coverage > 0)).any():
        doubt = f"with few classes that depend on other factors ({sample.names(doubtful)}), a noisy code can look mixed"
        if 2 * doubtful.sum() > needed.sum():
            reasons = dict.fromkeys(["purity", "purity_coverage"], f"{doubt} when it is not")
        else:
            notes.append(f"purity can read too low: {doubt}.")
    if needed.sum() > MAX_PAIRED:
        notes.append(f"With over {MAX_PAIRED} factors, purity does not see a code that depends on the product of two.")
    if not needed.all():
        notes.append(f"purity_coverage needs no code for {sample.names(~needed)}, which other factors determine.")
    return Result(
        # Each factor's purity counts as far as that factor is covered.
        scores={"purity": product / coverage if coverage else 0.0, "coverage": coverage, "purity_coverage": product},
        matrices={"factor_shares": found.shares, "factor_shares_alone": found.alone},
        per_factor={key: np.where(needed, values, np.nan) for key, values in each.items() if key not in reasons},
        settings={
            "rows": len(found.sample),
            "active_codes": np.array(sample.code_names)[votes(found).any(axis=1)].tolist(),
            "explained": found.explained.tolist(),
            "redundant_factors": {names[j]: [names[k] for k in sources] for j, sources in found.parents.items()},
        },
        reasons=reasons,
        notes=notes,
    )


def votes(found: Attribution) -> np.ndarray:
    """(m, d) each code's weight in each factor's purity.

    A collapsed latent is a faint but exact function of the image. Its KL gives it away, and without a KL, that the
    factor has a better code that is ten times as wide.
    """
    sample = found.sample
    heard = sample.in_use[:, None]
    if sample.kl is None:
        heard = sample.spread[:, None] >= COLLAPSED_SPREAD * sample.spread[found.credit.argmax(axis=0)]
    return np.asarray(found.credit * found.credit.sum(axis=1, keepdims=True) * heard)


def factor_purity(found: Attribution) -> np.ndarray:
    """(d,) from 0 to 1."""
    weights, pure = votes(found), divide(found.centred, found.credit.sum(axis=1, keepdims=True)) ** 2
    return divide((weights * pure).sum(axis=0), weights.sum(axis=0))
