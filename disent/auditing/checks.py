"""One check for each assumption that metrics make. A check returns its evidence and the effect, or None."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from disent.auditing import findings
from disent.auditing.findings import Effect, Finding, listed
from disent.auditing.resampling import DRIFTING, Estimate, Resamples
from disent.metrics import Attribution, Report, Sample, Undefined, about, caveats, run_metrics
from disent.metrics.attribution import NAMED, TOO_ALIKE
from disent.metrics.coverage import PURE, Coverage, measure_coverage
from disent.metrics.held_out import held_out_part
from disent.metrics.mcc import mcc
from disent.metrics.purity_coverage import votes
from disent.metrics.solvers.columns import ranks, standardize

DEPENDENT_R2 = 0.03
MISSING_R2 = 0.2
CLEAR_GAIN = 0.05  # in any score
CHANCE_MCC = 0.09
NEAR_PERFECT = 0.9
COLLAPSED_KL = 1.0  # nats an example, in all: about enough to tell three things apart

Evidence = tuple[str, Effect] | None


@dataclass
class Examined:
    """What the checks read."""

    whole: Sample
    sample: Sample  # the same, or its held-out rows
    report: Report
    estimates: Mapping[str, Estimate]

    @property
    def covered(self) -> Coverage:
        return self.sample.cached(measure_coverage)

    @property
    def found(self) -> Attribution:
        return self.covered.attribution

    @cached_property
    def informative(self) -> np.ndarray:
        """(m,) mask of the codes in use that mean something: the factors explain a good part of them."""
        voting = votes(self.found)[np.arange(len(self.found.credit)), self.found.credit.argmax(axis=1)] > 0
        return np.asarray(voting & (self.found.explained >= NAMED))

    @cached_property
    def mixtures(self) -> np.ndarray:
        """(m,) mask of those that are about more than one factor."""
        credit = self.found.credit
        mixed = self.informative & (credit.max(axis=1) < PURE * credit.sum(axis=1))
        mixed[list(self.found.by)] = False
        return np.asarray(mixed)

    @property
    def mostly_mixed(self) -> bool:
        return bool(self.mixtures.any() and 2 * self.mixtures.sum() >= self.informative.sum())

    @cached_property
    def linear(self) -> np.ndarray:
        """(d,) the held-out R² of a linear fit to all the codes, as the linear scores see them."""
        codes, d = standardize(self.found.sample.codes), len(self.sample.kinds)
        return 1 - np.minimum(self.covered.decoder.linear(codes, range(d)), 1)

    @cached_property
    def steady(self) -> dict[str, Estimate]:
        """The estimates, but for a score that overfits: it moves wildly with any change of rows."""
        return {key: each for key, each in self.estimates.items() if key != "r2" or not overfitting(self)}

    def title(self, key: str) -> str:
        return about(key, self.report.about).title


def collapsed(case: Examined) -> Evidence:
    """Counting the latents above a small KL hides this: each of ten can pass it with almost nothing in all."""
    kl = case.sample.kl
    # One balanced yes-or-no factor needs only log 2 nats.
    if kl is None or kl.sum() >= min(COLLAPSED_KL, case.sample.entropies.sum() / 2):
        return None
    evidence = (
        f"The posterior has collapsed: the latents tell the decoder almost nothing (a KL of {kl.sum():z.2f} nats in "
        "all), so the scores describe latents that the model does not use"
    )
    return evidence, findings.COLLAPSED


def overfitting(case: Examined) -> Evidence:
    sample, plain = case.whole, case.report.scores.get("r2", np.nan)
    if np.isnan(plain) or len(sample.code_names) < CLEAR_GAIN * len(sample.train):  # it loses about codes / rows
        return None
    ridge = case.report.scores.get("r2_ridge") or run_metrics(sample, "ridge").scores["r2_ridge"]
    if not ridge - plain > CLEAR_GAIN:
        return None
    evidence = (
        f"Linear R² overfits: it is {plain:z.2f} where ridge regression reaches {ridge:z.2f}, since "
        f"{len(sample.train):,} training rows are too few for {len(sample.code_names):,} latents"
    )
    return evidence, findings.OVERFITTED


def repeated_rows(case: Examined) -> Evidence:
    evidence = caveats.describe_repeats(case.sample)
    return (evidence, findings.REPEATED) if evidence else None


def outliers(case: Examined) -> Evidence:
    """Only those that move a score, and then only the scores that they move."""
    scores, others = case.report.scores, {key: each.without_outliers for key, each in case.steady.items()}
    if not (moved := [key for key, value in others.items() if abs(value - scores[key]) > CLEAR_GAIN]):
        return None
    changes = listed([f"{case.title(key)} is {others[key]:z.2f} rather than {scores[key]:z.2f}" for key in moved])
    advice = f"with the other rows alone, {changes}; the chance levels here were measured on those"
    return str(caveats.describe_outliers(case.whole)), Effect(advice, voids=moved)


def few_samples(case: Examined) -> Evidence:
    sample = case.sample if case.sample.repeats is None else case.sample.cached(Sample.independent_rows)
    shuffles = map(sample.cached(Resamples).shuffle, range(8 if len(sample) < 5000 else 1))
    if (chance := np.mean([mcc(each).scores["mcc_pearson"] for each in shuffles])) < CHANCE_MCC:
        return None
    rows = f"{len(sample):,} {'rows' if sample.repeats is None else 'distinct rows'}"
    groups = "" if sample.groups is None else f" in {len(np.unique(sample.groups)):,} groups"
    evidence = (
        f"{rows}{groups} are few for {len(sample.code_names):,} latents: shuffled latents reach an MCC of "
        f"{chance:.2f} by luck, where enough rows would give 0"
    )
    return evidence, findings.FEW_ROWS


def missing_factors(case: Examined) -> Evidence:
    covered, names, parts = case.covered, case.sample.factor_names, []
    missing = [j for j in covered.needed if covered.coverage[j] < MISSING_R2]
    if lost := [names[j] for j in missing if max(covered.readable[j], case.linear[j]) < MISSING_R2]:
        parts.append(f"the latents say little or nothing about {listed(lost)}")
    for j in (j for j in missing if names[j] not in lost):
        if covered.readable[j] < MISSING_R2:
            parts.append(f"{names[j]} can be read (R² {case.linear[j]:.2f}) only with latents that have collapsed")
        else:
            parts.append(
                f"the latents predict {names[j]} (R² {covered.readable[j]:.2f}) hardly better than the other factors "
                f"do (R² {covered.predictable[j]:.2f})"
            )
    count = "A factor is" if len(missing) == 1 else f"{len(missing)} factors are"
    effect = findings.MISSING if case.sample.kl is None else findings.MISSING_FROM_VAE
    return (f"{count} missing: {'; '.join(parts[:3])}", effect) if parts else None


def at_chance(case: Examined) -> Evidence:
    if not (lucky := {key: each.luck for key, each in case.steady.items() if each.at_chance}):
        return None
    scores = case.report.scores
    levels = [f"{case.title(key)} ({scores[key]:z.2f}, and by luck {luck:z.2f})" for key, luck in lucky.items()]
    evidence = f"Shuffled latents can do as well on {listed(levels, most=len(levels))}"
    return evidence, Effect("such a score is no evidence, so do not rank models by it", voids=list(lucky))


def dependent_factors(case: Examined) -> Evidence:
    predictable = case.covered.predictable.copy()
    predictable[list(case.found.parents)] = 1
    if predictable.max() < DEPENDENT_R2:
        return None
    name = case.sample.factor_names[predictable.argmax()]
    evidence = f"The factors are related in this data: the others predict {name} with an R² of {predictable.max():.2f}"
    return evidence, findings.DEPENDENT_AND_MIXED if case.mostly_mixed else findings.DEPENDENT


def redundant_factors(case: Examined) -> Evidence:
    names = case.sample.factor_names
    links = [f"{names[j]} is a function of {listed([names[k] for k in of])}" for j, of in case.found.parents.items()]
    return (f"Factor {'; '.join(links)}, so it needs no latent of its own", findings.REDUNDANT) if links else None


def mixed_codes(case: Examined) -> Evidence:
    found, codes, names = case.found, case.sample.code_names, case.sample.factor_names
    if case.mixtures.any():
        worst = (case.mixtures * (found.credit.sum(axis=1) - found.credit.max(axis=1))).argmax()
        shares = found.shares[worst]
        parts = listed([f"{shares[j]:.0%} {names[j]}" for j in np.argsort(-shares)[:3] if shares[j] >= 0.01])
        who = f"Latent {codes[worst]} mixes factors: it"
        if (count := case.mixtures.sum()) > 1:
            who = f"{count:,} latents mix factors: {codes[worst]}, for example,"
        return f"{who} is {parts}", findings.MIXED
    for j in case.covered.needed:  # read from a trace in the code of another
        code = (found.credit[:, j] * found.explained * case.informative).argmax()
        trace = case.informative[code] and 0 < found.credit[code, j] < (1 - PURE) * found.explained[code]
        if trace and case.covered.coverage[j] >= MISSING_R2:
            evidence = (
                f"Factor {names[j]} has no latent of its own: it is read from {found.shares[code, j]:.1%} of "
                f"{codes[code]}, which mainly follows {names[found.credit[code].argmax()]}"
            )
            return evidence, findings.MIXED
    if by := {code: pair for code, pair in sorted(found.by.items()) if case.informative[code]}:
        j, k = pair = next(iter(by.values()))
        which = [codes[code] for code in by if by[code] == pair]
        subject = f"Latents {listed(which)} follow" if len(which) > 1 else f"Latent {which[0]} follows"
        return f"{subject} {names[j]}, but differently for each {names[k]}", findings.BY_CLASS
    return None


def overcomplete(case: Examined) -> Evidence:
    names, count = case.sample.factor_names, case.informative.sum()
    if count <= len(names):
        return None
    owners = np.bincount(case.found.credit[case.informative].argmax(axis=1))
    evidence = (
        f"There are more latents than factors, and {owners.max():,} of them mainly follow {names[owners.argmax()]}"
    )
    return evidence, findings.WIDE_AND_MIXED if case.mostly_mixed else findings.WIDE_AND_PURE


def nonlinear_codes(case: Examined) -> Evidence:
    readable, sample = case.covered.readable, case.found.sample
    gain = np.where(caveats.unordered_factors(sample) | (case.covered.coverage < MISSING_R2), 0, readable - case.linear)
    # The best of several fits wins a little by luck, and more so on few test rows.
    clear = gain - CLEAR_GAIN - 2 * (1 - readable) / np.sqrt(len(sample.test))
    if clear.max() <= 0:
        return None
    j = clear.argmax()
    evidence = (
        f"The latents hold {sample.factor_names[j]} in a nonlinear way: a flexible fit reads it with an R² of "
        f"{readable[j]:.2f}, and a linear one with {case.linear[j]:.2f}"
    )
    # MIG's bins have equal widths, so it loses by a curve only if that crowds the rows into a few of them.
    evened = run_metrics(case.sample.with_codes(ranks(case.sample.codes)), "mig").scores["mig"]
    crowded = ["mig"] * bool(evened > case.report.scores.get("mig", 1) + CLEAR_GAIN)
    return evidence, replace(findings.NONLINEAR, low=[*findings.NONLINEAR.low, *crowded])


def unordered_factors(case: Examined) -> Evidence:
    evidence = caveats.describe_unordered(case.sample)
    affected = not case.report.scores.keys().isdisjoint(findings.UNORDERED.low)
    return (evidence, findings.UNORDERED) if evidence and affected else None


# First what voids the scores, then what the codes lack, then what biases some scores.
CHECKS: list[Callable[[Examined], Evidence]] = [
    *(collapsed, overfitting, repeated_rows, outliers, few_samples, missing_factors, at_chance, dependent_factors),
    *(redundant_factors, mixed_codes, overcomplete, nonlinear_codes, unordered_factors),
]
OF_CODES = [missing_factors, mixed_codes, overcomplete, nonlinear_codes]  # they must know what each code follows


def diagnose(whole: Sample, report: Report, estimates: Mapping[str, Estimate]) -> tuple[list[Finding], list[str]]:
    """The findings, most important first and each named as its check, and notes on the limits of the audit."""
    case, notes, skipped = Examined(whole, whole, report, estimates), [], []
    try:
        case.sample = whole.cached(held_out_part) if whole.held_out else whole
        near_perfect = case.covered.coverage[case.covered.needed].min() >= NEAR_PERFECT
        if case.found.too_alike:
            notes.append(f"The audit did not look for mixing or missing factors: {TOO_ALIKE}.")
            skipped = OF_CODES
    except Undefined as reason:
        notes.append(f"The audit did not look for dependence, mixing or missing factors: {reason}.")
        near_perfect, skipped = False, [*OF_CODES, dependent_factors, redundant_factors]
    results = {check.__name__: result for check in CHECKS if check not in skipped and (result := check(case))}
    if near_perfect and list(results) == ["at_chance"]:  # as with sap on continuous factors, whatever the codes
        evidence = results.pop("at_chance")[0]
        notes.append(f"{evidence}. These latents are close to perfect, so the score does not suit these factors.")
    if drifting := [case.title(key) for key in estimates if key in DRIFTING]:
        notes.append(f"More rows can move {listed(drifting)} beyond the interval: compare at equal sizes only.")
    return [effect.finding(kind, evidence, report) for kind, (evidence, effect) in results.items()], notes
