"""Purity × coverage: is each code a function of one factor, and can each needed factor be recovered?"""

import numpy as np

from disent.metrics.base import About, Result, metric
from disent.metrics.caveats import ONE_FACTOR, unseen_note
from disent.metrics.sample import Sample


@metric(
    {
        "purity": About("Purity", "does each latent follow only one factor?"),
        "coverage": About("Coverage", "can every factor be read from the latents?"),
        "purity_coverage": About("Purity × coverage", "does every factor have latents of its own?"),
    },
    source="this project's proposal",
    min_rows=30,
)
def purity_coverage(sample: Sample) -> Result:
    from disent.metrics.solvers.structure import Structure
    from disent.metrics.solvers.terms import MAX_PAIRED

    structure = Structure(sample)
    found = structure.scores
    needed = np.isin(np.arange(structure.d), structure.needed)
    each = {
        "purity": found.purity,
        "coverage": found.coverage,
        "purity_coverage": found.purity * found.coverage,
    }
    coverage, product = (each[key][needed].mean() for key in ("coverage", "purity_coverage"))
    codes, names = np.array(sample.code_names), np.array(sample.factor_names)

    notes, reasons = unseen_note(structure.sample), {}
    if needed.sum() == 1:
        reason = (
            ONE_FACTOR if structure.d == 1 else f"it compares factors, and {sample.names(needed)} determines the rest"
        )
        reasons = dict.fromkeys(["purity", "purity_coverage"], reason)
    if sample.repeats is not None or sample.outliers.any():
        notes.append(f"purity_coverage leaves out repeats and outliers, and rests on {len(structure.sample):,} rows.")
    coarse = np.isin(np.arange(structure.d), list(structure.dependence.probit_scores))
    if (
        doubtful := coarse & (structure.dependence.own_variance < 0.75) & (found.purity < 0.9) & (found.coverage > 0)
    ).any():
        notes.append(
            f"purity can read too low for {sample.names(doubtful)}: with few classes that depend this much on other "
            "factors, a noisy logit cannot always be told from a mixture."
        )
    if structure.d > MAX_PAIRED:
        notes.append(f"With over {MAX_PAIRED} factors, purity does not see a code that depends on the product of two.")
    if (collapsed := (structure.explained > 0) & ~found.active).any():
        sign = "small spread" if sample.kl is None else "KL"
        notes.append(f"purity_coverage takes {', '.join(codes[collapsed])} to be collapsed, by their {sign}.")
    if not needed.all():
        notes.append(f"purity_coverage needs no code for {sample.names(~needed)}, which other factors determine.")
    return Result(
        # Each factor's purity counts as far as that factor is covered.
        scores={"purity": product / coverage if coverage else 0.0, "coverage": coverage, "purity_coverage": product},
        matrices={"factor_shares": structure.shares, "factor_shares_alone": structure.alone},
        per_factor={key: np.where(needed, values, np.nan) for key, values in each.items() if key not in reasons},
        settings={
            "rows": len(structure.sample),
            "active_codes": codes[found.active].tolist(),
            "explained": structure.explained.tolist(),
            "pure_coverage": found.pure_coverage.tolist(),
            "redundant_factors": {str(names[j]): names[sources].tolist() for j, sources in structure.parents.items()},
        },
        reasons=reasons,
        notes=notes,
    )
