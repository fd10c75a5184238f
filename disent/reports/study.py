"""Records grouped into settings, each with one finished run a seed."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from disent.auditing.findings import listed
from disent.reports.agreement import add_agreement, udr_estimate
from disent.reports.names import setting_title, split_labels
from disent.reports.records import DIAGNOSTICS, Record
from disent.reports.settings import (
    ORIGIN,
    Labeller,
    Settings,
    all_keys,
    conflicting,
    differing,
    short_name,
    show,
    spell_out_defaults,
)
from disent.reports.statistics import Estimate, estimate
from disent.reports.text import decimal, interval, shorten
from disent.errors import DisentError, unknown
from disent.metrics import METRICS, about, in_order
from disent.metrics.base import Range
from disent.utils.text import count, printable

COLLAPSED = 0.75  # of the variance that the best setting explains
_RANKING = ("udr", "reconstruction")  # the diagnostics that can be asked to rank settings
_LONGEST_TITLE = 40  # characters; models with recipes of their own differ in far more
_SCORED_ON = {
    "independent": "Scores are on independent factors, whatever training drew.",
    "held_out": "Scores and reconstruction are on images that were held out of training.",
}


@dataclass(eq=False)
class Group:
    label: str
    settings: Settings
    records: list[Record]  # by seed
    title: str = ""  # for figures and table.tex
    omitted: str = ""  # what the title leaves out of a long label
    no_udr: str = ""  # why its seeds have none
    collapse: str = ""  # why its UDR cannot be trusted

    @cached_property
    def _estimates(self) -> dict[str, Estimate]:
        keys = all_keys([record.values for record in self.records])
        # A seed decides the first weights, so its luck carries over to any setting with the same network.
        network = frozenset(item for item in self.settings.items() if item[0].startswith("network."))
        seeds = [(network, record.seed) for record in self.records]
        found = {key: estimate(self.values(key), seeds) for key in keys}
        return {key: udr_estimate(one) if key == "udr" else one for key, one in found.items()}

    def values(self, key: str) -> list[float]:
        return [record.value(key) for record in self.records]

    def estimate(self, key: str) -> Estimate:
        return self._estimates.get(key, Estimate(0))

    def contender(self, key: str) -> Estimate:
        """The estimate that rankings and tests go by."""
        return Estimate(0) if key == "udr" and self.collapse else self.estimate(key)

    def chance(self, key: str) -> float:
        """What the audits gave shuffled codes, on average."""
        return estimate(record.chance.get(key, math.nan) for record in self.records).mean


class Study:
    def __init__(self, records: Sequence[Record], metrics: Sequence[str] | None = None) -> None:
        """`metrics` are the scores to show, by key or by their metric's name. The first leads."""
        self.records = list(records)
        self._renamed = _separate_versions(self.records)
        # Runs of format 1 do not describe their scores, so they take the word of any that does.
        self._about = {key: facts for record in self.records for key, facts in record.about.items()}
        _separate_samples(self.records)
        spell_out_defaults([record.settings for record in self.records])
        members: dict[frozenset, list[Record]] = defaultdict(list)
        for record in self.records:
            if record.seed is not None and record.settings:
                members[frozenset(record.settings.items())].append(record)
        # Unfinished settings count too, so that labels do not change as a sweep goes on.
        self.labeller = Labeller([same[0].settings for same in members.values()])
        self.groups: list[Group] = []
        taken: Counter[str] = Counter()
        for same in sorted(members.values(), key=lambda same: self.labeller.order(same[0].settings)):
            label = self.labeller.label(same[0].settings) or "default"
            taken[label] += 1
            label += f" #{taken[label]}" if taken[label] > 1 else ""
            for record in same:
                record.label = label
            if seeds := _one_a_seed(same):
                self.groups.append(Group(label, same[0].settings, seeds, no_udr=add_agreement(seeds)))
        long = any(len(group.label) > _LONGEST_TITLE for group in self.groups)
        parts = split_labels([group.label for group in self.groups]) if long else {}
        for group in self.groups:
            head, group.omitted = parts.get(group.label, (group.label, ""))
            group.title = setting_title(head)
        _mark_collapse(self.groups)

        self.used = [record for group in self.groups for record in group.records]
        self.left_out = [record for record in self.records if record.problem]
        keys = all_keys([record.values for record in self.used])
        self.scores = [key for key in keys if key not in DIAGNOSTICS]
        self.diagnostics = [key for key in DIAGNOSTICS if key in keys]
        self.labelled = [key for key in self.scores if self.defined(key)]  # the scores that need factors
        # Without them reconstruction cannot judge, since it always favours the weakest regulariser.
        self.judged = [*self.labelled] or [*filter(self.defined, ["udr"])]
        # The order is fixed, so that results cannot choose the score that the verdict goes by.
        self.main_scores = in_order(self.judged)[:3]
        self.headline = next(iter(self.main_scores), "")
        for each in (self.scores, self.judged):
            each.sort(key=lambda key: key != self.headline)
        self.tested = self.judged  # showing fewer scores must not make a difference easier to find
        if metrics is not None and self.groups:
            self.main_scores = self._named(metrics)
            self.scores = [key for key in self.main_scores if key not in DIAGNOSTICS]
            self.judged = [key for key in self.main_scores if key in self.scores or key in _RANKING]
            if not self.judged:
                raise DisentError(f"{listed(self.main_scores)} cannot rank settings: add a score, or udr")
            self.headline, self.tested = self.judged[0], list(dict.fromkeys([*self.tested, *self.judged]))
        if self.headline in ("udr", ""):  # beside it, how much of the images the latents account for
            fit = [*filter(self.defined, ["explained", "reconstruction"])][:1]
            self.main_scores = list(dict.fromkeys([*self.main_scores, *fit]))

    def _named(self, metrics: Sequence[str]) -> list[str]:
        keys = [key for key in [*self.scores, *self.diagnostics] if self.defined(key)]
        owners = {key: name for name, metric in METRICS.items() for key in metric.keys}
        owners |= {key: str(facts.get("metric", key)) for key, facts in self._about.items()}
        if not metrics:
            raise DisentError(f"no metric was chosen; choose from: {', '.join(keys)}")
        chosen = []
        for name in metrics:
            if not (found := [key for key in keys if name in (key, owners.get(key))]):
                if name == "udr":
                    raise DisentError(f"no setting has a UDR: {self.groups[0].no_udr}")
                if name in (*owners, *owners.values(), *self.scores, *DIAGNOSTICS):
                    raise DisentError(f"no finished run has a value of {name}; choose from: {', '.join(keys)}")
                raise unknown("metric", name, keys)
            chosen += sorted(found, key=lambda key: key != name)  # purity_coverage before its two parts
        return list(dict.fromkeys(chosen))

    def title(self, key: str) -> str:
        return printable(about(key, self._about).title)

    def limits(self, key: str) -> Range:
        """The lowest and the highest value that is possible."""
        if key in ("udr", "explained", "explained_pca"):
            return 0 if key == "udr" else -math.inf, 1
        # An open end is recorded as null.
        low, high = (0, None) if key in DIAGNOSTICS else self._about.get(key, {}).get("range") or about(key).range
        return -math.inf if low is None else low, math.inf if high is None else high

    def mean(self, group: Group, key: str) -> tuple[str, str]:
        """As text, and what follows it: its interval, and its seeds if some lack the score."""
        found = group.estimate(key)
        fewer = f" (n={found.seeds})" if 0 < found.seeds < len(group.records) else ""
        return decimal(found.mean), (interval(found.mean, found.margin, self.limits(key)) + fewer).strip()

    def direction(self, key: str) -> int:
        """1 if higher is better, and −1 if lower."""
        return 1 if about(key, self._about).higher_is_better else -1

    def defined(self, key: str) -> bool:
        return any(group.estimate(key).seeds for group in self.groups)

    def ranked(self, key: str) -> list[Group]:
        """The settings that have the score, best mean first."""
        having = [group for group in self.groups if group.contender(key).seeds]
        return sorted(having, key=lambda group: -self.direction(key) * group.estimate(key).mean)

    def top(self, most: int) -> list[Group]:
        """The best settings by the headline score, in the usual order."""
        chosen = set(list(dict.fromkeys([*self.ranked(self.headline), *self.groups]))[:most])
        return [group for group in self.groups if group in chosen]

    def cap_note(self, most: int) -> str:
        if len(self.groups) <= most:
            return ""
        which = f"{most} best by {self.title(self.headline)}" if self.headline else f"first {most}"
        return f"These are the {which} of {len(self.groups):,} settings; summary.csv has them all."

    def overview(self) -> str:
        sizes = sorted({len(group.records) for group in self.groups})
        if not sizes:
            return f"{count(len(self.records), 'run')}, none finished."
        seeds = f"{sizes[0]} to {sizes[-1]} seeds" if len(sizes) > 1 else count(sizes[0], "seed")
        each = " each" if len(self.groups) > 1 else ""
        left = f"; {len(self.left_out):,} more left out" if self.left_out else ""
        return f"{count(len(self.used), 'run')}: {count(len(self.groups), 'setting')} with {seeds}{each}{left}."

    def usual_note(self) -> str:
        usual = [f"{short_name(key)}={show(value)}" for key, value in self.labeller.usual.items()]
        notes = [f"Unless a label says otherwise: {', '.join(usual)}."] if usual else []
        distributions = {group.settings.get("scoring.distribution") for group in self.groups}
        notes += [note for name, note in _SCORED_ON.items() if distributions == {name}]  # or else labels say it
        if any(ORIGIN in group.settings for group in self.groups):
            notes.append("A run that began from another's weights counts under that run's seed.")
        return " ".join(notes)

    def title_notes(self) -> list[str]:
        return [f"{group.title} has {group.omitted}." for group in self.groups if group.omitted]

    def warnings(self) -> Iterator[str]:
        settings = [group.settings for group in self.groups]
        keys = differing(settings)
        data = [key for key in keys if key.startswith("data.")]
        scoring = [key for key in keys if key.startswith("scoring.")]
        if not data and not scoring:  # either would explain a different sample
            scoring = [key for key in keys if key.startswith("scored.")]
        if data:
            spelt = _spell([key for key in ("data.name", "data.title") if key in data][:1] or data, settings)
            yield f"These runs differ in their data ({spelt}). A gap between them need not come from the model."
        if scoring:
            yield f"These runs were scored differently ({_spell(scoring, settings)}), so their scores are not alike."
        if "model.likelihood" in keys:
            yield "These runs differ in likelihood, so their reconstruction errors and β are on different scales."
        methods = [record.methods for record in self.used]
        if changed := [key for key in all_keys(methods) if conflicting(methods, key)]:
            spelt = "; ".join(_spell([key], [one for one in methods if key in one]) for key in changed[:4])
            yield f"The way of scoring changed between runs ({spelt}). Seeds of one setting are pooled all the same."
        if self._renamed:
            yield (
                f"Some runs have an older definition of {listed(list(self._renamed))}. Their values are kept apart, as "
                f"{listed(list(self._renamed.values()))}."
            )
        yield from [record.warning for record in self.used if record.warning][:4]
        failed = {record.label for record in self.left_out if record.status == "failed"}
        if survivors := [group.label for group in self.groups if group.label in failed]:
            yield f"Runs of {listed(survivors, 4)} failed. Means over the seeds that survived may flatter a setting."


def _mark_collapse(groups: Sequence[Group]) -> None:
    """Seeds agree easily on one latent, or on the few that are left when most of the image is given up."""
    explained = {group: found.mean for group in groups if (found := group.estimate("explained")).seeds}
    for group in groups:
        if group.no_udr:
            continue
        best = max(explained, key=explained.__getitem__, default=group)
        if median(len(record.recurrence) for record in group.records if "udr" in record.values) < 2:
            group.collapse = "its seeds use fewer than two latents"
        elif group is not best and group in explained and explained[group] < COLLAPSED * explained[best]:
            group.collapse = (
                f"it explains {explained[group]:.0%} of the variance, and {best.label} {explained[best]:.0%}"
            )


def _separate_samples(records: Sequence[Record]) -> None:
    """Make a setting of whatever differs between the samples that were scored, so that those are never pooled."""
    samples = [record.scored for record in records]
    keys = [key for key in all_keys(samples) if conflicting(samples, key)]
    if not keys:
        return
    configs = [frozenset(record.settings.items()) for record in records]
    first = {config: sample for config, sample in zip(configs[::-1], samples[::-1], strict=True) if sample}
    for record, config in zip(records, configs, strict=True):
        sample = record.scored or first.get(config, {})  # a run without scores stays with its fellows
        record.settings |= {key: sample[key] for key in keys if key in sample}


def _separate_versions(records: Sequence[Record]) -> dict[str, str]:
    """Where a score's definition changed between runs, give the older values a key of their own. Returns those keys."""
    versions = [
        (record, key, record.about.get(key, {}).get("version", 1)) for record in records for key in record.values
    ]
    newest = {key: version for _, key, version in sorted(versions, key=lambda found: found[2])}
    renamed = {}
    for record, key, version in versions:
        if version < newest[key]:
            renamed[key] = old = f"{key}_v{version}"
            title = f"{about(key, record.about).title}, version {version}"
            record.about[old] = record.about.pop(key, {}) | {"title": title}
            record.values[old], record.chance[old] = record.values.pop(key), record.chance.pop(key, math.nan)
    return renamed


def _one_a_seed(records: Sequence[Record]) -> list[Record]:
    """Of finished runs with the same seed, keep the one with the most scores, and then the first."""
    kept: dict[int, Record] = {}
    for record in sorted(records, key=lambda record: -len(record.values)):
        if not record.problem and (first := kept.setdefault(record.seed or 0, record)) is not record:
            same = "parent's seed" if ORIGIN in record.settings else "seed"
            record.status, record.problem = "duplicate", f"same setting and {same} as {first.name}"
    return [kept[seed] for seed in sorted(kept)]


def _spell(keys: Sequence[str], several: Sequence[Settings]) -> str:
    values = {key: list(dict.fromkeys(shorten(show(one.get(key)), 60) for one in several)) for key in keys[:4]}
    return "; ".join(f"{key}: {listed(seen, 4)}" for key, seen in values.items()) + ("; …" if keys[4:] else "")
