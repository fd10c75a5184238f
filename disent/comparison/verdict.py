"""The statistics in words: which differences exceed the spread between seeds, and where the scores disagree."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from disent.auditing.findings import listed
from disent.comparison.statistics import ALPHA, CLEAR_ALPHA, CLEAR_SEEDS, MIN_SEEDS, differences
from disent.comparison.study import Group, Study
from disent.comparison.text import decimal
from disent.utils.text import count

MOST_NAMED = 5
MOST_REVERSALS = 3
MEANING = (
    f"Likely: Welch's t-test at {ALPHA:.0%}, corrected for all the pairs within one score, so among many scores one "
    f"may be luck. Clear: at {CLEAR_ALPHA:.0%}, corrected over all scores too, with {CLEAR_SEEDS} or more seeds on "
    "each side. Settings that cannot be told apart may still differ."
)


@dataclass(frozen=True)
class Ranking:
    """How the best setting on one score stands against each of the others."""

    score: str
    direction: int
    best: Group
    clear: list[Group]
    likely: list[Group]
    unresolved: list[Group]
    untested: list[Group]  # one side has too few seeds

    def word(self, group: Group) -> str:
        sides = {"clearly behind": self.clear, "likely behind": self.likely, "within the spread": self.unresolved}
        sides |= {"too few seeds": self.untested, "best mean": [self.best]}
        return next((word for word, groups in sides.items() if group in groups), "–")

    def sentence(self) -> str:
        parts = [
            f"{words} {_names(groups)}"
            for words, groups in [
                ("is clearly ahead of", self.clear),
                ("is likely ahead of", self.likely),
                ("cannot be told from", self.unresolved),
                ("cannot be tested, with so few seeds, against", self.untested),
            ]
            if groups
        ]
        mean = decimal(self.best.estimate(self.score).mean)
        best = "highest" if self.direction > 0 else "lowest"
        return f"On {self.score}, {self.best.label} has the {best} mean, {mean}. It {'; it '.join(parts)}."


class Verdict:
    def __init__(self, study: Study) -> None:
        self.study = study
        tests = differences({key: [group.estimate(key) for group in study.groups] for key in study.tested})
        self.tests, self.pairs = len(tests), tests[tests["score"].isin(study.judged)]
        self.found = self.pairs[self.pairs["evidence"] != ""]
        self.rankings = {key: self._ranking(key) for key in study.judged if len(study.ranked(key)) > 1}

    def summary(self) -> list[str]:
        """A few sentences, the main one first."""
        study = self.study
        if not study.groups:
            return ["No run has finished, so there is nothing to compare."]
        if len(study.groups) == 1:
            return ["There is one setting to report, so nothing to compare it with."]
        if not self.rankings:
            return ["No two settings have a score in common, so there is nothing to compare."]
        if self.pairs.empty:
            return [
                "There are too few seeds to say whether any setting is better.",
                f"A test needs {MIN_SEEDS} seeds of each setting, and {CLEAR_SEEDS} to call a difference clear.",
            ]
        first = next(iter(self.rankings.values()))
        lines = [self._tally(), first.sentence()]
        if first.score == study.headline and (first.clear or first.likely):
            lines.reverse()
        if (self.pairs["seeds"] < CLEAR_SEEDS).any():
            lines.append(
                f"Where a setting has fewer than {CLEAR_SEEDS} seeds, only large gaps show and none is called clear: "
                "so few seeds can all miss a common outcome."
            )
        if level := [
            group for group in study.groups if _near_chance(group, study.headline, study.direction(study.headline))
        ]:
            lines.append(f"The interval of {study.headline} reaches the chance level for {_names(level)}.")
        return lines

    def leaders(self) -> dict[str, list[str]]:
        """Each setting that some score puts first, with those scores. A tie at the top names no leader."""
        leaders = defaultdict(list)
        for key in self.rankings:
            first, second = self.study.ranked(key)[:2]
            if first.estimate(key).mean != second.estimate(key).mean:
                leaders[first.label].append(key)
        return dict(sorted(leaders.items(), key=lambda item: -len(item[1])))

    def winner(self, key: str) -> Group | None:
        """The setting that is ahead of every other beyond the spread between seeds, if there is one."""
        ranking = self.rankings.get(key)
        return ranking.best if ranking and not ranking.unresolved and not ranking.untested else None

    def agreement(self) -> list[str]:
        leaders = self.leaders()
        if len(self.rankings) < 2 or not leaders:
            return []
        reversals = list(self._reversals())
        if len(leaders) == 1:
            lines = [f"Every score that has a single leader puts {next(iter(leaders))} first."]
        else:
            firsts = [f"{label} by {listed(keys, 4)}" for label, keys in list(leaders.items())[:MOST_NAMED]]
            more = "; …" if len(leaders) > MOST_NAMED else ""
            lines = [f"The scores disagree on which setting is first: {'; '.join(firsts)}{more}."]
            if not reversals and not self.pairs.empty:
                lines.append("No two scores order a pair in opposite ways beyond the spread between seeds.")
        if more_pairs := reversals[MOST_REVERSALS:]:
            reversals[MOST_REVERSALS:] = [f"Scores contradict each other on {count(len(more_pairs), 'more pair')}."]
        return lines + reversals

    def ranks(self) -> pd.DataFrame:
        """(settings, scores) places by mean, from 1. Equal means share the better place."""
        means = {
            key: [self.study.direction(key) * g.estimate(key).mean for g in self.study.groups]
            for key in self.study.judged
        }
        table = pd.DataFrame(means, index=[group.label for group in self.study.groups])
        return table.rank(ascending=False, method="min")

    def _tally(self) -> str:
        tests, found = count(len(self.pairs), "comparison"), len(self.found)
        if not found:
            return f"No difference exceeds the spread between seeds, in {tests}."
        scores = listed([key for key in self.study.judged if key in set(self.found["score"])], 5)
        if (self.found["p_all"] >= ALPHA).all():
            return (
                f"No difference exceeds the spread between seeds once all {count(self.tests, 'comparison')} are "
                f"allowed for. Taking each score alone, {found:,} {'does' if found == 1 else 'do'}, on {scores}."
            )
        clear = int((self.found["evidence"] == "clear").sum())
        return (
            f"{found:,} of {tests} {'exceeds' if found == 1 else 'exceed'} the spread between seeds "
            f"({clear:,} clear, {found - clear:,} likely), on {scores}."
        )

    def _reversals(self) -> Iterator[str]:
        ahead = defaultdict(list)
        for high, low, key in zip(*(self.found[name].tolist() for name in ("high", "low", "score")), strict=True):
            ahead[(high, low) if self.study.direction(key) > 0 else (low, high)].append(key)
        for (high, low), keys in ahead.items():
            if high < low and (low, high) in ahead:
                first, second = self.study.groups[high].label, self.study.groups[low].label
                yield (
                    f"Beyond the spread between seeds, {first} is ahead of {second} on {listed(keys, 4)}, "
                    f"and behind it on {listed(ahead[low, high], 4)}."
                )

    def _ranking(self, key: str) -> Ranking:
        groups = self.study.groups
        best, *others = self.study.ranked(key)
        at, pairs = groups.index(best), self.pairs[self.pairs["score"] == key]
        pairs = pairs[(pairs["high"] == at) | (pairs["low"] == at)]
        rivals = pairs["high"] + pairs["low"] - at
        evidence = {groups[rival]: word for rival, word in zip(rivals, pairs["evidence"], strict=True)}
        sides = ([group for group in others if evidence.get(group) == word] for word in ("clear", "likely", "", None))
        return Ranking(key, self.study.direction(key), best, *sides)


def _names(groups: list[Group]) -> str:
    return listed([group.label for group in groups], MOST_NAMED)


def _near_chance(group: Group, key: str, direction: int) -> bool:
    found = group.estimate(key)
    return found.seeds >= MIN_SEEDS and direction * (found.mean - group.chance(key)) <= found.margin
