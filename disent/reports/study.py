"""The settings that are compared on one dataset, and the scores that they are compared by."""

import math
from collections.abc import Iterator, Sequence

from disent.auditing.findings import listed
from disent.errors import DisentError, unknown
from disent.metrics import METRICS, about, in_order
from disent.metrics.base import Range
from disent.reports.groups import Group, group_records
from disent.reports.methods import select
from disent.reports.records import DIAGNOSTICS, Record, separate_samples, separate_versions
from disent.reports.settings import (
    ORIGIN,
    STOPPED,
    Settings,
    all_keys,
    conflicting,
    differing,
    short_name,
    show,
)
from disent.reports.text import shorten
from disent.utils.text import count, printable

SOLVED = {"mig": "mig_aligned"}  # a score, and the same once the latent axes are solved for
_RANKING = ("udr", "reconstruction")  # the diagnostics that can be asked to rank settings
_SCORED_ON = {
    "independent": "Scores are on independent factors, whatever training drew.",
    "held_out": "Scores and reconstruction are on images that were held out of training.",
}


class Study:
    """`scores` and `diagnostics` are the keys that tables have, and `judged` those that rank the settings."""

    def __init__(
        self, records: Sequence[Record], metrics: Sequence[str] | None = None, select_on: Sequence[int] = ()
    ) -> None:
        """The first of the `metrics` leads. Seeds to `select_on` leave one setting of each method."""
        self.records, self.name, self.select_on = list(records), records[0].dataset, select_on
        self._renamed = separate_versions(records)
        # Runs of format 1 do not describe their scores, so they take the word of any that does.
        self._about = {key: facts for record in records for key, facts in record.about.items()}
        separate_samples(records)
        self.groups, self.labeller = group_records(records)

        # The order is fixed, so that results cannot choose the score that the verdict goes by.
        self._keys = in_order(all_keys([record.values for record in self.used]))
        self._chosen = self._look_up(metrics) if metrics is not None and self.groups else []
        self.scores = [key for key in self._chosen or self._keys if key not in DIAGNOSTICS]
        self.diagnostics = [key for key in DIAGNOSTICS if key in self._keys]
        self.judged = [key for key in self._chosen if key in (*self.scores, *_RANKING)] or self.usual_scores()
        self.headline = next(iter(self.judged), "")

        self.swept = self.groups  # every setting, with all its seeds
        if select_on and self.groups:
            self.groups = select(self.swept, select_on, self.headline, self.direction(self.headline))

    @property
    def used(self) -> list[Record]:
        return [record for group in self.groups for record in group.records]

    def usual_scores(self) -> list[str]:
        """What judges unless `metrics` are given. Reconstruction cannot, since it favours the weakest regulariser."""
        labelled = [key for key in self._keys if key not in DIAGNOSTICS and self.defined(key)]
        return labelled or [*filter(self.defined, ["udr"])]

    @property
    def main_scores(self) -> list[str]:
        """For figures and short tables. Beside UDR stands how much of the images the latents account for."""
        fit = [*filter(self.defined, ["explained", "reconstruction"])][:1] if self.headline in ("udr", "") else []
        return list(dict.fromkeys([*(self._chosen or self.judged[:3]), *fit]))

    def _look_up(self, metrics: Sequence[str]) -> list[str]:
        keys = [*filter(self.defined, self._keys)]
        owners = {key: name for name, metric in METRICS.items() for key in metric.keys}
        owners |= {key: str(facts.get("metric", key)) for key, facts in self._about.items()}
        if not metrics:
            raise DisentError(f"no metric was chosen; choose from: {', '.join(keys)}")
        chosen = []
        for name in metrics:
            if not (found := [key for key in keys if name in (key, owners.get(key))]):
                if name == "udr":
                    raise DisentError(f"no setting has a UDR: {self.groups[0].no_udr}")
                if name in (*owners, *owners.values(), *self._keys, *DIAGNOSTICS):
                    raise DisentError(f"no finished run has a value of {name}; choose from: {', '.join(keys)}")
                raise unknown("metric", name, keys)
            chosen += sorted(found, key=lambda key: key != name)
        if all(key in DIAGNOSTICS and key not in _RANKING for key in chosen):
            raise DisentError(f"{listed(chosen)} cannot rank settings: add a score, or udr")
        if "reconstruction" in chosen and conflicting([group.settings for group in self.groups], "model.likelihood"):
            raise DisentError("these runs differ in likelihood, so reconstruction cannot rank them")
        return list(dict.fromkeys(chosen))

    def title(self, key: str) -> str:
        return printable(about(key, self._about).title)

    def titles(self, keys: Sequence[str]) -> list[str]:
        return [self.title(key) for key in keys]

    def limits(self, key: str) -> Range:
        """The lowest and the highest value that is possible."""
        if key in ("udr", "explained", "explained_pca"):
            return 0 if key == "udr" else -math.inf, 1
        # An open end is recorded as null.
        low, high = (0, None) if key in DIAGNOSTICS else self._about.get(key, {}).get("range") or about(key).range
        return -math.inf if low is None else low, math.inf if high is None else high

    def direction(self, key: str) -> int:
        """1 if higher is better, and −1 if lower."""
        return 1 if about(key, self._about).higher_is_better else -1

    def defined(self, key: str) -> bool:
        return any(group.estimate(key).seeds for group in self.groups)

    def ranked(self, key: str) -> list[Group]:
        """The settings that have the score, best mean first."""
        having = [group for group in self.groups if group.contender(key).seeds]
        return sorted(having, key=lambda group: -self.direction(key) * group.estimate(key).mean)

    def top(self, most: int | None) -> list[Group]:
        """The best settings by the headline score, in the usual order."""
        chosen = set(list(dict.fromkeys([*self.ranked(self.headline), *self.groups]))[:most])
        return [group for group in self.groups if group in chosen]

    def cap_note(self, most: int) -> str:
        if len(self.groups) <= most:
            return ""
        which = f"{most} best by {self.title(self.headline)}" if self.headline else f"first {most}"
        return f"These are the {which} of {len(self.groups):,} settings; summary.csv has them all."

    def named(self, sentence: str) -> str:
        """With the dataset's name, where there are several."""
        return f"{self.name}: {sentence}" if self.name else sentence

    def overview(self) -> str:
        sizes = sorted({len(group.records) for group in self.groups})
        if not sizes:
            return f"{count(len(self.records), 'run')}, none finished."
        seeds = f"{sizes[0]} to {sizes[-1]} seeds" if len(sizes) > 1 else count(sizes[0], "seed")
        each = " each" if len(self.groups) > 1 else ""
        return f"{count(len(self.used), 'run')}: {count(len(self.groups), 'setting')} with {seeds}{each}."

    def usual_note(self) -> str:
        usual = [f"{short_name(key)}={show(value)}" for key, value in self.labeller.usual.items()]
        notes = [f"Unless a label says otherwise: {', '.join(usual)}."] if usual else []
        distributions = {group.settings.get("scoring.distribution") for group in self.groups}
        notes += [note for name, note in _SCORED_ON.items() if distributions == {name}]
        if any(ORIGIN in group.settings for group in self.groups):
            notes.append("A run that began from another's weights counts under that run's seed.")
        if stopped := [record.results.step for record in self.used if record.results and STOPPED in record.settings]:
            steps = " to ".join(f"{step:,}" for step in sorted({min(stopped), max(stopped)}))
            notes.append(f"Runs that stopped early, at step {steps}, are kept apart from those of full length.")
        if self.select_on:
            seeds, score = listed([*map(str, self.select_on)], 12), self.title(self.headline)
            seeds = f"seeds {seeds}" if self.select_on[1:] else f"seed {seeds}"
            notes.append(f"Each model's setting was chosen by {score} on {seeds}, and is reported on the other seeds.")
        return " ".join(notes)

    def title_notes(self) -> list[str]:
        return [f"{group.title} has {group.omitted}." for group in self.groups if group.omitted]

    def warnings(self) -> Iterator[str]:
        settings = [group.settings for group in self.groups]
        if scored := [key for key in differing(settings) if key.startswith("scored.")]:
            yield f"These runs were scored differently ({_spell(scored, settings)}), so their scores are not alike."
        if conflicting(settings, "model.likelihood"):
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
        failed = {record.label for record in self.records if record.status == "failed"}
        if survivors := [group.label for group in self.groups if group.label in failed]:
            yield f"Runs of {listed(survivors, 4)} failed. Means over the seeds that survived may flatter a setting."


def _spell(keys: Sequence[str], several: Sequence[Settings]) -> str:
    values = {key: list(dict.fromkeys(shorten(show(one.get(key)), 60) for one in several)) for key in keys[:4]}
    return "; ".join(f"{key}: {listed(seen, 4)}" for key, seen in values.items()) + ("; …" if keys[4:] else "")
