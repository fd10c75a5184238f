"""Which numbers were swept, the lines that settings form along each, and how each score moves along them."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from disent.reports.groups import Group
from disent.reports.settings import WEIGHTS, Ramp, Settings, numbered_apart, short_name
from disent.reports.statistics import MIN_SEEDS, as_array, holm, trend_test
from disent.reports.study import Study

PUBLIC = ["score", "slope", "p", "low", "high", "per", "swept", "among", "paired"]
MOST_LINES = 6
MOST_AXES = 4


@dataclass(frozen=True)
class Axis:
    key: str
    lines: dict[str, list[tuple[float, Group]]]  # by label; along a line only `key` changes, and it rises

    @property
    def name(self) -> str:
        return short_name(self.key)

    @property
    def groups(self) -> list[Group]:
        return [group for line in self.lines.values() for _, group in line]

    @property
    def ticks(self) -> list[float]:
        return sorted({x for line in self.lines.values() for x, _ in line})


def swept_axes(study: Study) -> list[Axis]:
    """The axes that few enough lines run along: the models' weights first, and then those with the most values."""
    axes = [_axis(study, key) for key in study.labeller.keys]
    drawable = [axis for axis in axes if 0 < len(axis.lines) <= MOST_LINES]
    return sorted(drawable, key=lambda axis: (axis.key not in WEIGHTS, -len(axis.ticks)))


def score_axes(study: Study) -> list[Axis | None]:
    """What scores are plotted by: the swept number that holds every run, or else setting (None) and the long axes."""
    axes = swept_axes(study)
    whole: list[Axis | None] = [axis for axis in axes if len(axis.groups) == len(study.groups)]
    return whole[:1] or [None, *[axis for axis in axes if len(axis.ticks) > 2][:MOST_AXES]]


def _axis(study: Study, key: str) -> Axis:
    """A schedule stands at its end, as AnnealedVAE's capacity does, among schedules that are otherwise the same."""
    others = [other for other in study.labeller.keys if other != key]
    lines = defaultdict(list)
    for group in study.groups:
        value = group.settings.get(key)
        x, shape = (value.end, replace(value, end="")) if isinstance(value, Ramp) else (value, None)
        if isinstance(x, float):
            settings = _as_beta_vae(group.settings) if key == "model.beta" else group.settings
            lines[shape, *map(settings.get, others)].append((x, group))
    swept = [sorted(line, key=lambda point: point[0]) for line in lines.values() if len({x for x, _ in line}) > 1]
    unnamed = "the rest" if len(swept) > 1 else ""
    labels = [study.labeller.label(line[-1][1].settings, without=key) or unnamed for line in swept]
    return Axis(key, dict(zip(numbered_apart(labels), swept, strict=True)))


def _as_beta_vae(settings: Settings) -> Settings:
    return settings | {"model.name": "beta_vae"} if settings.get("model.name") == "vae" else settings


def find_trends(study: Study, tested: list[str]) -> pd.DataFrame:
    """A row for each score or diagnostic along each line of settings in which only one number changes.

    `p_score` is corrected for a score's lines, and `p_all` for all the scores' too. `best` is the number whose mean is.
    """
    rows = [
        {"score": key, "swept": axis.key, "among": label, **row}
        for axis in swept_axes(study)
        for label, line in axis.lines.items()
        for key in dict.fromkeys([*study.scores, *study.diagnostics, *tested])
        if (row := _trend(line, key, study.direction(key)))
    ]
    trends = pd.DataFrame(rows, columns=[*PUBLIC, "best", "ends"])
    p = trends["p"].dropna().astype(float)
    scores = p[trends["score"].isin(tested)]
    return trends.assign(
        p_score=p.groupby(trends["score"]).transform(lambda each: holm(each.to_numpy())),
        p_all=pd.Series(holm(scores.to_numpy()), scores.index),
    )


def _trend(line: list[tuple[float, Group]], key: str, direction: int) -> dict[str, object]:
    """Over the settings with enough seeds to test. Where those are too few, it is the slope of all, with no p."""
    for fewest in (MIN_SEEDS, 1):
        points = [(value, found) for value, group in line if (found := group.contender(key)).seeds >= fewest]
        if len({value for value, _ in points}) > 1:
            break
    else:
        return {}
    values, estimates = np.array([value for value, _ in points]), [found for _, found in points]
    doubling = line[0][0] > 0
    test = trend_test(as_array(estimates), np.log2(values) if doubling else values)
    slope, (p, margin) = test.size.item(), (test.p.item(), test.margin.item()) if fewest > 1 else (math.nan, math.nan)
    return {
        **{"slope": slope, "p": p, "low": slope - margin, "high": slope + margin},
        **{"per": "doubling" if doubling else "unit", "paired": test.paired.item(), "ends": values[[0, -1]]},
        "best": values[np.argmax([direction * found.mean for found in estimates])],
    }
