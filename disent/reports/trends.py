"""How each score moves with a swept number."""

import math

import numpy as np
import pandas as pd

from disent.reports.axes import swept_axes
from disent.reports.statistics import MIN_SEEDS, as_array, holm, trend_test
from disent.reports.study import Group, Study

PUBLIC = ["score", "slope", "p", "low", "high", "per", "swept", "among", "paired"]


def find_trends(study: Study) -> pd.DataFrame:
    """A row for each score or diagnostic along each line of settings in which only one number changes.

    `p_score` is corrected for a score's lines, and `p_all` for all the scores' too. `best` is the number whose mean is.
    """
    rows = [
        {"score": key, "swept": axis.key, "among": label, **row}
        for axis in swept_axes(study)
        for label, line in axis.lines.items()
        for key in dict.fromkeys([*study.scores, *study.diagnostics, *study.tested])
        if (row := _trend(line, key, study.direction(key)))
    ]
    trends = pd.DataFrame(rows, columns=[*PUBLIC, "best", "ends"])
    p = trends["p"].dropna().astype(float)
    scores = p[trends["score"].isin(study.tested)]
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
