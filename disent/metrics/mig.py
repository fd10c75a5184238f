"""Mutual information gap: how far each factor's best code leads its second best."""

from disent.metrics.base import About, Result, metric
from disent.metrics.caveats import ONE_CODE, binned_note, require_entropy
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import BINS, top_gap


@metric(
    {"mig": About("MIG", "is each factor held by one latent, and not by a second?")},
    source="Chen, Li, Grosse and Duvenaud, 2018",
    min_rows=BINS,
    quick=True,
    gaps=True,
)
def mig(sample: Sample) -> Result:
    matrices = {"mutual_information": sample.mutual_information}
    if len(sample.code_names) < 2:
        return Result({}, matrices, reasons={"mig": ONE_CODE})
    require_entropy(sample)
    gaps = top_gap(sample.mutual_information) / sample.entropies
    return Result({"mig": gaps.mean()}, matrices, {"mig": gaps}, {"bins": BINS}, notes=binned_note(sample))
