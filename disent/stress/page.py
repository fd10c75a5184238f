"""The stress suite's page: the validity map, the curves behind it, and the published results."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from disent.reports.html import embed, render
from disent.stress.cases import FACTORS, ROWS, Sweep
from disent.stress.encoders import ENCODERS
from disent.stress.validity import CLEAN_SCORE, TOLERANCE, Values

COLUMNS = 7
STYLES = [("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#8f5bb5", "x")]
FLOOR = -0.25  # held-out R² has no lower end, and one such point would flatten every curve


def draw_page(
    scores: Mapping[str, Values],
    sweeps: Mapping[str, Sweep],
    properties: pd.DataFrame,
    grid: pd.DataFrame,
    published: pd.DataFrame,
) -> str:
    any_values = next(iter(scores.values()))
    return render(
        "stress.html",
        title="Where each score misleads",
        cases=len(any_values),
        seeds=len(next(iter(any_values.values()))),
        rows=ROWS,
        factors=FACTORS,
        tolerance=TOLERANCE,
        clean_score=CLEAN_SCORE,
        properties=_grouped(properties, "score"),
        grids={name: _grouped(part, "score") for name, part in grid.groupby("distribution", sort=False)},
        encoders=ENCODERS,
        sweeps=[(sweep, embed(_draw_sweep(sweep, scores))) for sweep in sweeps.values()],
        published=list(_grouped(published, ["failure", "score"]).values()),
    )


def _grouped(table: pd.DataFrame, by: str | list[str]) -> dict[object, list[dict]]:
    return {name: part.to_dict("records") for name, part in table.groupby(by, sort=False)}


def _draw_sweep(sweep: Sweep, scores: Mapping[str, Values]) -> Figure:
    """A panel for each score: the mean over seeds, in a band from the lowest to the highest."""
    columns = min(COLUMNS, len(scores))
    rows = math.ceil(len(scores) / columns)
    width, height = max(1.7 * columns + 0.6, 6), 1.6 * rows + 0.9
    figure = Figure(figsize=(width, height))
    margins = {"left": 0.45 / width, "right": 1 - 0.15 / width, "top": 1 - 0.65 / height, "bottom": 0.55 / height}
    panels = figure.add_gridspec(rows, columns, hspace=0.5, wspace=0.15, **margins)
    ticks = sorted({x for curve in sweep.curves.values() for x in curve})
    for place, (key, values) in enumerate(scores.items()):
        axes = figure.add_subplot(panels[place])
        for (name, curve), (colour, marker) in zip(sweep.curves.items(), STYLES, strict=False):
            runs = pd.DataFrame(np.maximum([values[one] for one in curve.values()], FLOOR))
            axes.fill_between(list(curve), runs.min(axis=1), runs.max(axis=1), color=colour, alpha=0.15, linewidth=0)
            axes.plot(list(curve), runs.mean(axis=1), color=colour, marker=marker, markersize=3.5, label=name)
        if sweep.logarithmic:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
        shown = ticks[:: 1 if len(ticks) < 5 else 2]
        axes.set_xticks(shown, [f"{x:g}" for x in shown])
        axes.set(ylim=(FLOOR - 0.04, max(1.07, axes.dataLim.y1 * 1.07)), yticks=[0, 0.5, 1])
        axes.set_title(key, fontsize=9, parse_math=False)
        axes.tick_params(labelsize=8, labelleft=place % columns == 0)
        axes.grid(axis="y", color="#e5e8eb")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="upper left", ncols=len(STYLES), frameon=False, fontsize=9)
    figure.supxlabel(sweep.axis, fontsize=10)
    return figure
