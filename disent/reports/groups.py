"""Records grouped into settings, each with one finished run a seed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from disent.reports.agreement import add_agreement, udr_estimate
from disent.reports.records import Record
from disent.reports.settings import (
    METHOD,
    ORIGIN,
    Labeller,
    Settings,
    Value,
    all_keys,
    numbered_apart,
    setting_title,
    split_labels,
)
from disent.reports.statistics import Estimate, estimate

COLLAPSED = 0.75  # of the variance that the best setting explains
_LONGEST_TITLE = 40  # characters; models with recipes of their own differ in far more


@dataclass(eq=False)
class Group:
    label: str
    settings: Settings
    records: list[Record]  # by seed
    title: str  # for figures and table.tex
    omitted: str = ""  # what the title leaves out of a long label
    collapse: str = ""  # why its UDR cannot be trusted

    def __post_init__(self) -> None:
        self.no_udr = add_agreement(self.records)  # why its seeds have none

    @property
    def method(self) -> tuple[Value | None, ...]:
        return tuple(map(self.settings.get, METHOD))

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


def group_records(records: Sequence[Record]) -> tuple[list[Group], Labeller]:
    """Every record gets its label. Unfinished settings count too, so that labels do not change as a sweep goes on."""
    members = defaultdict(list)
    for record in records:
        if record.seed is not None and record.settings:
            members[frozenset(record.settings.items())].append(record)
    labeller, groups = Labeller([same[0].settings for same in members.values()]), []
    ordered = sorted(members.values(), key=lambda same: labeller.order(same[0].settings))
    labels = numbered_apart([labeller.label(same[0].settings) or "default" for same in ordered])
    for label, same in zip(labels, ordered, strict=True):
        for record in same:
            record.label = label
        if seeds := _one_a_seed(same):
            groups.append(Group(label, same[0].settings, seeds, setting_title(label)))
    if any(len(group.label) > _LONGEST_TITLE for group in groups):
        for group, (head, rest) in zip(groups, split_labels([group.label for group in groups]).values(), strict=True):
            group.title, group.omitted = setting_title(head), rest
    _mark_collapse(groups)
    return groups, labeller


def _one_a_seed(records: Sequence[Record]) -> list[Record]:
    """Of finished runs with the same seed, keep the one with the most scores, and then the first."""
    kept: dict[int, Record] = {}
    for record in sorted(records, key=lambda record: -len(record.values)):
        if not record.problem and (first := kept.setdefault(record.seed or 0, record)) is not record:
            same = "parent's seed" if ORIGIN in record.settings else "seed"
            record.status, record.problem = "duplicate", f"same setting and {same} as {first.name}"
    return [kept[seed] for seed in sorted(kept)]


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
