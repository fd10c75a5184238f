"""One check for each assumption that metrics make. A check returns its evidence and the effect, or None."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from disent.auditing import findings
from disent.auditing.findings import Effect, Finding, listed
from disent.auditing.resampling import DRIFTING, Estimate, Resamples
from disent.metrics import Attribution, Report, Sample, Undefined, about, attribute, caveats, run_metrics
from disent.metrics.attribution import NAMED
from disent.metrics.coverage import PURE, Coverage, has_second, measure_coverage
from disent.metrics.held_out import held_out_part
from disent.metrics.mcc import mcc
from disent.metrics.sample import MIN_DISTINCT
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
    scored: Sample  # the same, or its held-out rows
    report: Report
    estimates: Mapping[str, Estimate]

    @cached_property
    def sample(self) -> Sample:
        """The scored rows that have every label, for the fits that set all the factors against each other."""
        return self.scored.cached(Sample.without_gaps) if self.scored.has_gaps else self.scored

    @property
    def covered(self) -> Coverage:
        return self.sample.cached(measure_coverage)

    @property
    def found(self) -> Attribution:
        return attribute(self.scored)

    @cached_property
    def informative(self) -> np.ndarray:
        """(m,) mask of the codes in use that mean something: the factors explain a good part of them."""
        most = np.maximum(self.found.explained, self.found.sure.sum(axis=1))
        return np.asarray(self.found.sample.in_use & (most >= NAMED))

    @cached_property
    def impure(self) -> np.ndarray:
        """(m,) mask of those that depend on a second factor at all."""
        return np.asarray(self.informative & has_second(self.found, self.covered.related))

    @cached_property
    def mixtures(self) -> np.ndarray:
        """(m,) mask of those in which the second factor has a good part, other than by choosing the first's curve."""
        part = self.found.gain
        for code, (finer, coarser) in self.found.by.items():
            is_angle = self.scored.kinds[finer] == "periodic"  # whose zero is arbitrary, and so are its classes' means
            part[code] = 0 if is_angle else self.found.sure[code, coarser]
        return np.asarray(self.impure & (part >= (1 - PURE) * self.found.explained))

    @property
    def mostly_mixed(self) -> bool:
        return bool(self.mixtures.any() and 2 * self.mixtures.sum() >= self.informative.sum())

    @cached_property
    def linear(self) -> np.ndarray:
        """(d,) the held-out R² of a linear fit to all the codes, as the linear scores see them."""
        codes, d = standardize(self.covered.decoder.sample.codes), len(self.sample.kinds)
        return 1 - np.minimum(self.covered.decoder.linear(codes, range(d)), 1)

    @cached_property
    def steady(self) -> dict[str, Estimate]:
        """The estimates, but for a score that overfits: it moves wildly with any change of rows."""
        return {key: each for key, each in self.estimates.items() if key != "r2" or not overfitting(self)}

    def title(self, key: str) -> str:
        return about(key, self.report.about).title


def collapsed(case: Examined) -> Evidence:
    """Counting the latents above a small KL hides this: each of ten can pass it with almost nothing in all."""
    kl = case.scored.kl
    # One balanced yes-or-no factor needs only log 2 nats.
    if kl is None or kl.sum() >= min(COLLAPSED_KL, case.scored.entropies.sum() / 2):
        return None
    evidence = (
        f"The posterior has collapsed: the latents tell the decoder almost nothing (a KL of {kl.sum():z.2f} nats in "
        "all), so the scores describe latents that the model does not use"
    )
    return evidence, findings.COLLAPSED


def overfitting(case: Examined) -> Evidence:
    sample, plain = case.whole, case.report.scores.get("r2", np.nan)
    rows = sample.known[sample.train].sum(axis=0).min()  # of the factor with the fewest labels
    if np.isnan(plain) or len(sample.code_names) < CLEAR_GAIN * rows:  # it loses about codes / rows
        return None
    ridge = case.report.scores.get("r2_ridge") or run_metrics(sample, "ridge").scores["r2_ridge"]
    if not ridge - plain > CLEAR_GAIN:
        return None
    evidence = (
        f"Linear R² overfits: it is {plain:z.2f} where ridge regression reaches {ridge:z.2f}, since "
        f"{rows:,} training rows are too few for {len(sample.code_names):,} latents"
    )
    return evidence, findings.OVERFITTED


def repeated_rows(case: Examined) -> Evidence:
    """Only where the split was fixed, since any other keeps them together."""
    evidence = caveats.describe_repeats(case.whole)
    return (evidence, findings.REPEATED) if evidence and case.whole.repeats_cross else None


def outliers(case: Examined) -> Evidence:
    """Only those that move a score, and then only the scores that they move."""
    scores, others = case.report.scores, {key: each.without_outliers for key, each in case.steady.items()}
    if not (moved := [key for key, value in others.items() if abs(value - scores[key]) > CLEAR_GAIN]):
        return None
    changes = listed([f"{case.title(key)} is {others[key]:z.2f} rather than {scores[key]:z.2f}" for key in moved])
    advice = f"with the other rows alone, {changes}; the chance levels here were measured on those"
    return str(caveats.describe_outliers(case.whole)), Effect(advice, voids=moved)


def few_samples(case: Examined) -> Evidence:
    sample = case.scored if case.scored.repeats is None else case.scored.cached(Sample.independent_rows)
    shuffles = map(sample.cached(Resamples).shuffle, range(8 if len(sample) < 5000 else 1))
    if (chance := np.mean([mcc(each).scores["mcc_pearson"] for each in shuffles])) < CHANCE_MCC:
        return None
    rows = f"{sample.labelled.min():,} {'rows' if sample.repeats is None else 'distinct rows'}"
    groups = "" if sample.groups is None else f" in {len(np.unique(sample.groups)):,} groups"
    evidence = (
        f"{rows}{groups} are few for {len(sample.code_names):,} latents: shuffled latents reach an MCC of "
        f"{chance:.2f} by luck, where enough rows would give 0"
    )
    return evidence, findings.FEW_ROWS


def missing_factors(case: Examined) -> Evidence:
    covered, names, parts = case.covered, case.sample.factor_names, []
    missing = [j for j in covered.needed if covered.coverage[j] < MISSING_R2 and not _read_on_own_rows(case, j)]
    # The labels and the heat map come from this, and must not be contradicted.
    found, readable = attribute(case.whole), covered.readable
    held = np.maximum(found.shares, found.added + found.joint)
    held[np.arange(len(held)), found.main] = np.maximum(found.shares.max(axis=1), found.explained)
    held = held[:, np.isin(case.whole.factor_names, names)] * (case.whole.in_use & (found.explained >= NAMED))[:, None]
    if lost := [names[j] for j in missing if max(readable[j], case.linear[j], held[:, j].max()) < MISSING_R2]:
        parts.append(f"the latents say little or nothing about {listed(lost)}")
    for j in (j for j in missing if names[j] not in lost):
        if readable[j] >= MISSING_R2 and covered.predictable[j] < DEPENDENT_R2:
            parts.append(f"the latents predict {names[j]} (R² {readable[j]:.2f}) only as well as luck can here")
        elif readable[j] >= MISSING_R2:
            parts.append(
                f"the latents predict {names[j]} (R² {readable[j]:.2f}) hardly better than the other factors "
                f"do (R² {covered.predictable[j]:.2f})"
            )
        elif held[:, j].max() >= MISSING_R2:
            code = case.sample.code_names[held[:, j].argmax()]
            parts.append(f"{code} varies with {names[j]}, but the latents cannot tell its value (R² {readable[j]:.2f})")
        else:
            parts.append(f"{names[j]} can be read (R² {case.linear[j]:.2f}) only with latents that have collapsed")
    count = "A factor is" if len(missing) == 1 else f"{len(missing)} factors are"
    effect = findings.MISSING if case.sample.kl is None else findings.MISSING_FROM_VAE
    return (f"{count} missing: {'; '.join(parts[:3])}", effect) if parts else None


def _read_on_own_rows(case: Examined, j: int) -> bool:
    """Whether a factor that cannot be read on the fully labelled rows can be on all that have it."""
    if case.covered.readable[j] >= MISSING_R2 or case.scored.labelled[j] == len(case.sample):
        return False
    return bool(measure_coverage(case.scored.with_factors([j]).without_gaps()).coverage[0] >= MISSING_R2)


def at_chance(case: Examined) -> Evidence:
    if not (lucky := {key: each.luck for key, each in case.steady.items() if each.at_chance}):
        return None
    scores = case.report.scores
    levels = [f"{case.title(key)} ({scores[key]:z.2f}, and by luck {luck:z.2f})" for key, luck in lucky.items()]
    evidence = f"Shuffled latents can do as well on {listed(levels, most=len(levels))}"
    return evidence, Effect("such a score is no evidence, so do not rank models by it", voids=list(lucky))


def dependent_factors(case: Examined) -> Evidence:
    predictable = case.covered.predictable.copy()
    predictable[list(case.covered.parents)] = 1
    if predictable.max() < DEPENDENT_R2:
        return None
    name = case.sample.factor_names[predictable.argmax()]
    evidence = f"The factors are related in this data: the others predict {name} with an R² of {predictable.max():.2f}"
    return evidence, findings.DEPENDENT


def redundant_factors(case: Examined) -> Evidence:
    names = case.sample.factor_names
    links = [f"{names[j]} is a function of {listed([names[k] for k in of])}" for j, of in case.covered.parents.items()]
    return (f"Factor {'; '.join(links)}", findings.REDUNDANT) if links else None


def mixed_codes(case: Examined) -> Evidence:
    found, codes, names = case.found, case.sample.code_names, case.sample.factor_names
    if case.mixtures.any():
        code = (case.mixtures * found.gain).argmax()
        first, second = found.main[code], found.second[code]
        who = f"Latent {codes[code]} mixes factors: {names[first]} explains {found.shares[code, first]:.0%} of it"
        if (count := case.mixtures.sum()) > 1:
            who = f"{count:,} latents mix factors: {names[first]} explains {found.shares[code, first]:.0%} of "
            who += f"{codes[code]}, for example"
        return f"{who}, and {names[second]} adds {found.gain[code]:.0%}", findings.MIXED
    followed = {*found.main[case.informative], *np.flatnonzero(found.alike.any(axis=0))}.union(*found.by.values())
    for code in np.flatnonzero(case.impure):  # read from a trace in the code of another
        if (j := found.second[code]) not in followed and case.covered.coverage[j] >= MISSING_R2:
            evidence = (
                f"Factor {names[j]} has no latent of its own: it is read from {found.gain[code]:.1%} of "
                f"{codes[code]}, which mainly follows {names[found.main[code]]}"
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
    followed = np.array([case.found.by.get(code, [j])[0] for code, j in enumerate(case.found.main)])
    owners = np.bincount(followed[case.informative])
    evidence = (
        f"There are more latents than factors, and {owners.max():,} of them mainly follow {names[owners.argmax()]}"
    )
    return evidence, findings.WIDE_AND_MIXED if case.mostly_mixed else findings.WIDE_AND_PURE


def nonlinear_codes(case: Examined) -> Evidence:
    readable, sample = case.covered.readable, case.covered.decoder.sample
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
    evidence = caveats.describe_unordered(case.scored)
    affected = not case.report.scores.keys().isdisjoint(findings.UNORDERED.low)
    return (evidence, findings.UNORDERED) if evidence and affected else None


# First what voids the scores, then what the codes lack, then what biases some scores.
CHECKS: list[Callable[[Examined], Evidence]] = [
    *(collapsed, overfitting, repeated_rows, outliers, few_samples, missing_factors, at_chance, dependent_factors),
    *(redundant_factors, mixed_codes, overcomplete, nonlinear_codes, unordered_factors),
]
OF_FITS = [missing_factors, dependent_factors, redundant_factors, mixed_codes, overcomplete, nonlinear_codes]


def diagnose(whole: Sample, report: Report, estimates: Mapping[str, Estimate]) -> tuple[list[Finding], list[str]]:
    """The findings, most important first and each named as its check, and notes on the limits of the audit."""
    case, notes, skipped = Examined(whole, whole, report, estimates), [], []
    try:
        case.scored = whole.cached(held_out_part) if whole.held_out else whole
        if case.scored.has_gaps and len(case.sample) < MIN_DISTINCT:
            raise Undefined(f"only {len(case.sample)} rows have every label")
        near_perfect = case.covered.coverage[case.covered.needed].min() >= NEAR_PERFECT
        if case.scored.has_gaps:
            notes.append(f"Findings on how the factors relate rest on the {len(case.sample):,} fully labelled rows.")
    except Undefined as reason:
        notes.append(f"The audit did not look for dependence, mixing or missing factors: {reason}.")
        near_perfect, skipped = False, OF_FITS
    results = {check.__name__: result for check in CHECKS if check not in skipped and (result := check(case))}
    if near_perfect and list(results) == ["at_chance"]:  # as with sap on continuous factors, whatever the codes
        evidence = results.pop("at_chance")[0]
        notes.append(f"{evidence}. These latents are close to perfect, so the score does not suit these factors.")
    if drifting := [case.title(key) for key in estimates if key in DRIFTING]:
        notes.append(f"More rows can move {listed(drifting)} beyond the interval: compare at equal sizes only.")
    return [effect.finding(kind, evidence, report) for kind, (evidence, effect) in results.items()], notes
