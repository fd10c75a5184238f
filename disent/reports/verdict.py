"""The statistics in words: which differences exceed the spread between seeds, and where the scores disagree."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from disent.auditing.findings import listed
from disent.reports import statistics
from disent.reports.groups import Group
from disent.reports.methods import by_method, tuned_keys, variance_shares
from disent.reports.settings import short_name
from disent.reports.statistics import ALPHA, CLEAR_ALPHA, CLEAR_SEEDS, LIKELY_P, MIN_SEEDS, MOST_NEEDED, holm
from disent.reports.study import SOLVED, Study
from disent.reports.text import MOST_NAMED, decimal
from disent.reports.trends import MOST_LINES, find_trends
from disent.reports.unlabelled import without_labels
from disent.utils.text import count

MOST_REVERSALS = MOST_UNDECIDED = 3
MEANING = (
    f"If the settings made no difference at all, a given score would show a likely gap in at most {ALPHA:.0%} of "
    f"studies, and a trend as rarely. At most {CLEAR_ALPHA:.0%} would show a clear gap on any score. So a finding says "
    "that the settings' seeds score differently. It does not promise that their long-run means differ, since a few "
    "seeds can all miss an outcome that would change a mean."
)

# How the best setting on a score stands against another, by their pair's evidence: in a table, and in a sentence.
_BEHIND = {"clear": "clearly behind", "likely": "likely behind", "": "within the spread", None: "too few seeds"}
_AHEAD = (
    "is clearly ahead of",
    "is likely ahead of",
    "cannot be told from",
    "cannot be tested, with so few seeds, against",
)


class Verdict:
    def __init__(self, study: Study) -> None:
        self.study = study
        tested = [*study.usual_scores(), *study.judged]  # showing fewer must not make a difference easier to find
        self.tests = statistics.differences({key: [group.contender(key) for group in study.groups] for key in tested})
        self.pairs = self.tests[self.tests["score"].isin(study.judged)]
        self.found = self.pairs[self.pairs["evidence"] != ""]
        self.trends = find_trends(study, tested)
        self.shown_trends = self.trends[self.trends["score"].isin([*study.scores, *study.diagnostics])]
        self.variance = variance_shares(study.swept, study.scores)
        self.rankings = {key: self._ranking(key) for key in study.judged if len(study.ranked(key)) > 1}

    def meaning(self, brief: bool = False) -> str:
        """What its findings mean, if its `summary` has any."""
        scores = {*self.found["score"], *self.shown_trends[self.shown_trends["p_score"] < LIKELY_P]["score"]}
        return MEANING if (self.study.headline in scores if brief else scores) else ""

    def summary(self, brief: bool = False) -> list[str]:
        """A few sentences, the main one first. A `brief` one keeps to the headline score."""
        return [*self._answer(brief), *filter(None, [self._solved(), self._sources()])]

    def _answer(self, brief: bool) -> list[str]:
        study = self.study
        if not study.groups:
            return ["No run has finished, so there is nothing to compare."]
        if study.headline in ("udr", ""):
            return without_labels(study, self.rankings.get("udr", {}))
        if len(study.groups) == 1:
            return ["There is one setting to report, so nothing to compare it with."]
        if not self.rankings:
            return ["No two settings have a score in common, so there is nothing to compare."]
        if self.pairs.empty:
            return [
                "There are too few seeds to say whether any setting is better.",
                f"A test needs {MIN_SEEDS} seeds a setting, as in seed=0,1,2, and {CLEAR_SEEDS} to call a gap clear.",
            ]
        first, tested = next(iter(self.rankings)), self.trends.dropna(subset="p")
        trends = list(tested[tested["score"] == study.headline].sort_values("p").itertuples())[:MOST_LINES]
        moves = any(trend.p_score < LIKELY_P for trend in trends) and len(by_method(study.groups)) < 3
        along, ranking = [self._trend(trend) for trend in trends], self._best(first)
        ahead = first == study.headline and any(word.endswith("behind") for word in self.rankings[first].values())
        lines = [ranking, *along] if ahead and not moves else [*along, ranking]
        if not brief:
            lines.insert(len(lines) if ahead or along else 0, self._tally())
            lines += filter(None, [self._other_trends(), self._undecided(first), self._pairing()])
        if (self.pairs["seeds"] < CLEAR_SEEDS).any():
            lines.append(
                f"Where a setting has fewer than {CLEAR_SEEDS} seeds, only large gaps show and none is called clear: "
                "so few seeds can all miss a common outcome."
            )
        if level := [
            group for group in study.groups if _near_chance(group, study.headline, study.direction(study.headline))
        ]:
            lines.append(f"The interval of {study.title(study.headline)} reaches the chance level for {_names(level)}.")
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
        words = list(self.rankings.get(key, {}).values())
        return self.study.ranked(key)[0] if words and all(word.endswith("behind") for word in words[1:]) else None

    def agreement(self) -> list[str]:
        leaders = self.leaders()
        if len(self.rankings) < 2 or not leaders:
            return []
        reversals = list(self._reversals())
        if len(leaders) == 1:
            lines = [f"Every score that has a single leader puts {next(iter(leaders))} first."]
        else:
            firsts = [f"{label} by {self._titles(keys)}" for label, keys in list(leaders.items())[:MOST_NAMED]]
            more = "; and others" if len(leaders) > MOST_NAMED else ""
            lines = [f"The scores disagree on which setting is first: {'; '.join(firsts)}{more}."]
            if not reversals and not self.pairs.empty:
                lines.append("No two scores order a pair in opposite ways beyond the spread between seeds.")
        if more_pairs := reversals[MOST_REVERSALS:]:
            reversals[MOST_REVERSALS:] = [f"Scores contradict each other on {count(len(more_pairs), 'more pair')}."]
        return lines + reversals

    def ranks(self) -> pd.DataFrame:
        """(settings, scores) places by mean, from 1. Equal means share the better place."""
        study = self.study
        means = {k: {g.label: study.direction(k) * g.contender(k).mean for g in study.groups} for k in study.judged}
        return pd.DataFrame(means).rank(ascending=False, method="min")

    def more_seeds(self, pairs: pd.DataFrame) -> list[str]:
        """For some of `self.pairs`, the further seeds a setting that would show each gap; nothing where it shows."""
        undecided = self.pairs[self.pairs["evidence"] == ""]["score"].value_counts()
        words = []
        for pair in pairs.itertuples():
            needed = statistics.seeds_needed(
                pair.gap, pair.error, pair.seeds, pair.paired, undecided.get(pair.score, 1)
            )
            words.append("" if pair.evidence else f"about {needed - pair.seeds}" if needed else f"over {MOST_NEEDED}")
        return words

    def _solved(self) -> str:
        means = [group.estimate(SOLVED["mig"]).mean for group in self.study.ranked(SOLVED["mig"])]
        if self.study.headline != "mig" or not means:
            return ""
        span = " to ".join(dict.fromkeys(f"{mean:.2f}" for mean in (means[-1], means[0])))
        return f"With their axes solved, the unaligned settings have a mean MIG of {span}."

    def _sources(self) -> str:
        study = self.study
        if study.headline not in self.variance.index or not 1 < len(by_method(study.swept)) < len(study.swept):
            return ""
        objective, weight, seed = self.variance.loc[study.headline]
        return (
            f"Of the variance in {study.title(study.headline)} between runs, {objective:.0%} is due to the objective, "
            f"{weight:.0%} to its {self.tuned} and {seed:.0%} to the seed."
        )

    @property
    def tuned(self) -> str:
        """A word for what differs between the settings of one method."""
        return "weight" if all(key.startswith("model.") for key in tuned_keys(self.study.swept)) else "settings"

    def _trend(self, trend: Any) -> str:
        """`trend` is a row of `self.trends`."""
        title, name, rate = self.study.title(trend.score), short_name(trend.swept), f"a {trend.per}"
        among = f"For {trend.among}, " if trend.among else ""
        if trend.p_score < LIKELY_P:
            moves = "rises" if trend.slope > 0 else "falls"
            text = f"{title} {moves} with {name}, by about {_rounded(trend.slope)} {rate} (p = {trend.p_score:.1g})"
            text += "" if trend.best in trend.ends else f", though its mean is best at {name}={trend.best:g}"
        elif trend.low * trend.high > 0:
            moves = "rise" if trend.slope > 0 else "fall"
            text = f"{title} may {moves} with {name}, but that could be luck (p = {trend.p_score:.1g})"
        else:
            text = f"{title} shows no steady trend with {name} ({trend.low:+.2g} to {trend.high:+.2g} {rate})"
        cost = self.trends.set_index(["score", "swept", "among"]).reindex(
            [("reconstruction", trend.swept, trend.among)]
        )
        if trend.score != "reconstruction" and cost["p_score"].item() < LIKELY_P:
            text += f"; reconstruction {'worsens' if cost['slope'].item() > 0 else 'improves'}"
        return f"{among}{text}."

    def _other_trends(self) -> str:
        """Those of the other scores that hold when all are allowed for, if there is one line of settings."""
        found = self.trends[(self.trends["p_all"] < LIKELY_P) & self.trends["score"].isin(self.study.judged[1:])]
        if found.empty or self.trends["score"].duplicated().any():
            return ""
        sides = {
            "rise": found[found["slope"] > 0]["score"].tolist(),
            "fall": found[found["slope"] < 0]["score"].tolist(),
        }
        parts = [f"{self._titles(keys)} {verb}{'s' * (len(keys) == 1)}" for verb, keys in sides.items() if keys]
        return f"As {short_name(found['swept'].iloc[0])} grows, {'; '.join(parts)}."

    def _undecided(self, key: str) -> str:
        """The best setting's pairs come first, and then the nearest misses."""
        groups = self.study.groups
        pairs = self.pairs[(self.pairs["score"] == key) & (self.pairs["evidence"] == "")]
        aside = ~pairs[["high", "low"]].eq(groups.index(self.study.ranked(key)[0])).any(axis=1)
        pairs = pairs.assign(aside=aside).sort_values(["aside", "p"])[:MOST_UNDECIDED]
        parts = [
            f"{more} to tell {groups[pair.high].label} from {groups[pair.low].label}"
            for pair, more in zip(pairs.itertuples(), self.more_seeds(pairs), strict=True)
        ]
        return (
            f"More seeds of each setting, if today's gaps in {self.study.title(key)} are real: {'; '.join(parts)}."
            * bool(parts)
        )

    def _pairing(self) -> str:
        if (paired := self.pairs["paired"]).all():
            return "Runs were paired by seed, since the settings share their seeds and network."
        if paired.any():
            return (
                f"Runs were paired by seed in the {count(paired.sum(), 'comparison')} with seeds and network in common."
            )
        return "Runs were not paired, since no two settings share both their network and any seed."

    def _titles(self, keys: Sequence[str]) -> str:
        return listed(self.study.titles(keys), 4)

    def _tally(self) -> str:
        tests, found = count(len(self.pairs), "comparison"), len(self.found)
        if not found:
            return f"No gap between two settings exceeds the spread between seeds, in {tests}."
        scores = self._titles([key for key in self.study.judged if key in set(self.found["score"])])
        if holm(self.tests["p"].to_numpy())[self.found.index].min() >= LIKELY_P:
            every = count(len(self.tests), "comparison")
            return (
                f"No gap between two settings exceeds the spread between seeds once all {every} are allowed for. "
                f"Taking each score alone, {found:,} {'does' if found == 1 else 'do'}, on {scores}."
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
                    f"Beyond the spread between seeds, {first} is ahead of {second} on {self._titles(keys)}, "
                    f"and behind it on {self._titles(ahead[low, high])}."
                )

    def _ranking(self, key: str) -> dict[Group, str]:
        """Each setting that has the score, the best first, with how it stands against the best."""
        groups, (best, *others) = self.study.groups, self.study.ranked(key)
        pairs = self.pairs.loc[self.pairs["score"] == key, ["high", "low", "evidence"]].to_numpy()
        evidence = {frozenset([groups[high], groups[low]]): word for high, low, word in pairs}
        return {best: "best mean"} | {group: _BEHIND[evidence.get(frozenset([best, group]))] for group in others}

    def _best(self, key: str) -> str:
        study, ranking = self.study, self.rankings[key]
        sides = [[group for group in ranking if ranking[group] == word] for word in _BEHIND.values()]
        parts = [f"{words} {_names(groups)}" for words, groups in zip(_AHEAD, sides, strict=True) if groups]
        best, end = study.ranked(key)[0], "highest" if study.direction(key) > 0 else "lowest"
        mean = decimal(best.estimate(key).mean)
        return f"On {study.title(key)}, {best.label} has the {end} mean, {mean}. It {'; it '.join(parts)}."


def _rounded(slope: float) -> str:
    """
    >>> _rounded(-0.0397), _rounded(0.0142), _rounded(21.3)
    ('0.04', '0.014', '21')
    """
    return f"{float(f'{abs(slope):.2g}'):g}"


def _names(groups: list[Group]) -> str:
    return listed([group.label for group in groups], MOST_NAMED)


def _near_chance(group: Group, key: str, direction: int) -> bool:
    found = group.estimate(key)
    return found.seeds >= MIN_SEEDS and direction * (found.mean - group.chance(key)) <= found.margin
