"""Purity × coverage: is each code a function of one factor, and can each needed factor be recovered?"""

import numpy as np

from disent.metrics.base import UNIT, Result, metric
from disent.metrics.sample import Sample
from disent.metrics.solvers.structure import Structure


@metric(dict.fromkeys(["purity", "coverage", "purity_coverage"], UNIT), source="this project's proposal", min_rows=30)
def purity_coverage(sample: Sample) -> Result:
    structure = Structure(sample)
    reading = structure.reading
    needed = np.isin(np.arange(structure.d), structure.needed)
    each = {
        "purity": reading.purity,
        "coverage": reading.coverage,
        "purity_coverage": reading.purity * reading.coverage,
    }
    coverage, product = (each[key][needed].mean() for key in ("coverage", "purity_coverage"))
    codes, names = np.array(sample.code_names), np.array(sample.factor_names)

    notes = []
    if (collapsed := (structure.explained > 0) & ~reading.active).any():
        sign = "small spread" if sample.kl is None else "KL"
        notes.append(f"purity_coverage takes {', '.join(codes[collapsed])} to be collapsed, by their {sign}.")
    if not needed.all():
        notes.append(f"purity_coverage needs no code for {sample.names(~needed)}, which other factors determine.")
    return Result(
        # Each factor's purity counts as far as that factor is covered.
        scores={"purity": product / coverage if coverage else 0.0, "coverage": coverage, "purity_coverage": product},
        matrices={"factor_shares": structure.shares},
        per_factor={key: np.where(needed, values, np.nan) for key, values in each.items()},
        settings={
            "rows": len(structure.sample),
            "active_codes": codes[reading.active].tolist(),
            "redundant_factors": {str(names[j]): names[sources].tolist() for j, sources in structure.parents.items()},
        },
        notes=notes,
    )
