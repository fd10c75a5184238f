"""One check for each assumption that metrics make. A check returns its evidence and the effect, or None."""

from collections.abc import Callable, Mapping

import numpy as np

from disent.auditing import findings
from disent.auditing.findings import Effect, Finding, listed
from disent.auditing.resampling import DRIFTING, Estimate, shuffled
from disent.metrics import Sample, Undefined, caveats
from disent.metrics.held_out import held_out_part
from disent.metrics.mcc import mcc
from disent.metrics.solvers.structure import PURE_SHARE, Structure

DEPENDENT_R2 = 0.03
MISSING_COVERAGE = 0.2
INFORMATIVE_R2 = 0.1
NONLINEAR_GAIN = 0.05
CHANCE_MCC = 0.09
NEAR_PERFECT = 0.9
COLLAPSED_KL = 1.0  # nats an example, in all: about enough to tell three things apart

Evidence = tuple[str, Effect] | None


def dependent_factors(structure: Structure) -> Evidence:
    predictable = 1 - structure.dependence.own_variance
    predictable[list(structure.parents)] = 1
    if predictable.max() < DEPENDENT_R2:
        return None
    name = structure.sample.factor_names[predictable.argmax()]
    evidence = (
        f"The factors are not independent: the others predict {name} with a held-out R² of {predictable.max():.2f}"
    )
    return evidence, findings.DEPENDENT_AND_MIXED if _mostly_mixed(structure) else findings.DEPENDENT


def redundant_factors(structure: Structure) -> Evidence:
    if not structure.parents:
        return None
    names = structure.sample.factor_names
    links = [f"{names[j]} is a function of {listed([names[k] for k in of])}" for j, of in structure.parents.items()]
    return f"Factor {'; '.join(links)}, so it needs no code of its own", findings.REDUNDANT


def missing_factors(structure: Structure) -> Evidence:
    coverage, names = structure.scores.coverage, structure.sample.factor_names
    missing = [f"{names[j]} ({coverage[j]:.2f})" for j in structure.needed if coverage[j] < MISSING_COVERAGE]
    if not missing:
        return None
    return f"The active codes explain little or none of {listed(missing)} on held-out rows", findings.MISSING


def overcomplete(structure: Structure) -> Evidence:
    informative = structure.explained >= INFORMATIVE_R2
    if informative.sum() <= structure.d:
        return None
    evidence = f"{informative.sum()} codes carry information about {structure.d} factors"
    active = informative & structure.scores.active
    if active.sum() <= structure.d:
        return f"{evidence}, though {(informative & ~active).sum()} of them look collapsed", findings.WIDE_AND_COLLAPSED
    if _mostly_mixed(structure):
        return f"{evidence}, so one of the many mixtures is likely to resemble each", findings.WIDE_AND_MIXED
    return f"{evidence}, so a factor is copied or spread over several", findings.WIDE_AND_PURE


def mixed_codes(structure: Structure) -> Evidence:
    mixed = _mixed(structure)
    if not mixed.any():
        return _traces(structure)
    worst = np.flatnonzero(mixed)[structure.main_share[mixed].argmin()]
    shares, sample = structure.shares[worst], structure.sample
    parts = [f"{shares[j]:.0%} {sample.factor_names[j]}" for j in np.argsort(-shares)[:3] if shares[j] >= 0.01]
    evidence = (
        f"Several factors go into {mixed.sum()} of the {structure.scores.active.sum()} active codes: "
        f"{sample.code_names[worst]} is {listed(parts)}"
    )
    return evidence, findings.MIXED


def _traces(structure: Structure) -> Evidence:
    """Factors that are recovered, but only from codes that are nearly all about another."""
    scores, sample = structure.scores, structure.sample
    for j in structure.needed:
        if scores.coverage[j] - scores.pure_coverage[j] >= MISSING_COVERAGE and scores.purity[j] < 0.5:
            code = (structure.shares[:, j] * (structure.alone[:, j] < PURE_SHARE) * scores.active).argmax()
            shares, names = structure.shares[code], sample.factor_names
            evidence = (
                f"Factor {names[j]} has no code of its own: it is read from {shares[j]:.1%} of "
                f"{sample.code_names[code]}, which follows {names[shares.argmax()]}"
            )
            return evidence, findings.MIXED
    return None


def nonlinear_codes(structure: Structure) -> Evidence:
    sample, scores = structure.sample, structure.scores
    if not scores.active.any():
        return None
    linear = np.minimum(structure.decoder.linear_errors(structure.codes[:, scores.active]), 1)
    gain = np.where(caveats.unordered_factors(sample) | (scores.coverage < MISSING_COVERAGE), 0, linear - scores.errors)
    # The best of several fits wins a little by luck, and more so on few test rows.
    clear = gain - NONLINEAR_GAIN - 2 * scores.errors / np.sqrt(len(sample.test))
    if clear.max() <= 0:
        return None
    j = clear.argmax()
    evidence = (
        f"A nonlinear fit recovers {sample.factor_names[j]} with a held-out R² of {1 - scores.errors[j]:.2f}, "
        f"and a linear one {1 - linear[j]:.2f}"
    )
    return evidence, findings.NONLINEAR


def unordered_factors(sample: Sample) -> Evidence:
    names = [f"{sample.factor_names[j]} ({sample.kinds[j]})" for j in np.flatnonzero(caveats.unordered_factors(sample))]
    if not names:
        return None
    return f"The values of {listed(names)} do not lie on a line", findings.UNORDERED


def collapsed(sample: Sample) -> Evidence:
    """Counting the latents above a small KL hides this: each of ten can pass it with almost nothing in all."""
    if sample.kl is None:
        return None
    # One balanced yes-or-no factor needs only log 2 nats.
    if (total := sample.kl.sum()) >= min(COLLAPSED_KL, sample.entropies.sum() / 2):
        return None
    evidence = (
        f"The posterior has collapsed: its KL is {total:z.2f} nats in all, and {sample.kl.max():z.2f} in the largest "
        "latent, so the decoder learns almost nothing about the input"
    )
    return evidence, findings.COLLAPSED


def repeated_rows(sample: Sample) -> Evidence:
    evidence = caveats.describe_repeats(sample)
    return (evidence, findings.REPEATED) if evidence else None


def outliers(sample: Sample) -> Evidence:
    evidence = caveats.describe_outliers(sample)
    return (evidence, findings.OUTLIERS) if evidence else None


def few_samples(sample: Sample) -> Evidence:
    rng = np.random.default_rng([sample.seed, 3])
    chance = np.mean([mcc(shuffled(sample, rng)).scores["mcc_pearson"] for _ in range(8 if len(sample) < 5000 else 1)])
    if chance < CHANCE_MCC:
        return None
    rows = f"{len(sample)} rows"
    if sample.clusters is not None:
        rows += f" in {sample.clusters.max() + 1} {'sets of repeats' if sample.groups is None else 'groups'}"
    evidence = (
        f"With {rows} and {len(sample.code_names)} codes, shuffled codes reach an MCC of {chance:.2f}, "
        "where enough rows would give 0"
    )
    return evidence, findings.FEW_ROWS


OF_SAMPLE: list[Callable[[Sample], Evidence]] = [collapsed, repeated_rows, outliers, few_samples, unordered_factors]
OF_STRUCTURE: list[Callable[[Structure], Evidence]] = [
    missing_factors,
    dependent_factors,
    redundant_factors,
    mixed_codes,
    overcomplete,
    nonlinear_codes,
]
# First what voids the scores, then what the codes lack, then what biases some scores.
IMPORTANCE = [
    *("collapsed", "repeated_rows", "outliers", "few_samples", "missing_factors", "at_chance", "dependent_factors"),
    *("redundant_factors", "mixed_codes", "overcomplete", "nonlinear_codes", "unordered_factors"),
]


def diagnose(sample: Sample, estimates: Mapping[str, Estimate]) -> tuple[list[Finding], list[str]]:
    """The findings, most important first and each named as its check, and notes on the limits of the audit."""
    results, notes, near_perfect, whole = {}, [], False, sample
    try:
        sample = held_out_part(sample) if sample.held_out else sample
        structure = Structure(sample)
    except Undefined as reason:
        notes.append(f"The audit did not look for dependence, mixing or missing factors: {reason}.")
    else:
        results = {check.__name__: check(structure) for check in OF_STRUCTURE}
        near_perfect = structure.scores.coverage[structure.needed].min() >= NEAR_PERFECT
    results |= {check.__name__: check(whole if check is outliers else sample) for check in OF_SAMPLE}  # its rows
    found = [result[1].finding(kind, result[0], estimates) for kind, result in results.items() if result]

    if keys := [key for key, estimate in estimates.items() if estimate.at_chance]:
        levels = listed([f"{key} ({estimates[key].chance:z.2f})" for key in keys], most=len(keys))
        evidence = f"Shuffled codes do about as well or better on {levels}"
        if near_perfect and not found:  # as with sap on continuous factors, whatever the codes
            notes.append(f"{evidence}. These codes are close to perfect, so the score does not suit these factors.")
        else:
            found.append(
                Finding("at_chance", keys, f"{evidence}. Such a score is no evidence; do not rank models by it.")
            )
    if drifting := [key for key in estimates if key in DRIFTING]:
        notes.append(f"More rows can move {listed(drifting)} beyond the interval: compare at equal sizes only.")
    return sorted(found, key=lambda finding: IMPORTANCE.index(finding.kind)), notes


def _mostly_mixed(structure: Structure) -> bool:
    active = structure.scores.active & (structure.explained >= INFORMATIVE_R2)
    return bool(active.any() and 2 * _mixed(structure).sum() >= active.sum())


def _mixed(structure: Structure) -> np.ndarray:
    return structure.scores.active & (structure.explained >= INFORMATIVE_R2) & (structure.main_share < PURE_SHARE)
