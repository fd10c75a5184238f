"""The figures. With one score each is a column of a paper, and with several a row of the report."""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from disent.reports.canvas import COLUMN, GREY, fit, inches, legend, panels, wrap
from disent.reports.featured import Mosaic
from disent.reports.groups import Group
from disent.reports.settings import setting_title
from disent.reports.study import SOLVED, Study
from disent.reports.text import shorten
from disent.reports.trends import Axis, swept_axes

MOST_PLOTTED = 40  # settings in the figure by setting
HEIGHT = 2.05  # of a panel, in inches
ROUND = [1, 2, 5, 10]  # steps between ticks
# Paul Tol's colours, which stay apart for colour-blind readers. Markers differ too, for print in grey.
COLORS = (
    *("#0077bb", "#ee7733", "#009988", "#aa4499", "#33bbee", "#cc3311"),
    *("#332288", "#999933", "#ee3377", "#117733", "#882255", "#555555"),
)
MARKERS = "osD^vPX<>ph*"
CHANCE: dict[str, Any] = {"color": GREY, "linestyle": (0, (3, 2)), "linewidth": 0.8}
_HEADING = 0.22  # inches above each setting's traversals

Titled = tuple[str, str, Mosaic]  # with a title and a note


def scores(study: Study, axis: Axis | None, keys: Sequence[str]) -> Figure:
    """Every seed, the mean and its interval: against the swept number, or without one by setting."""
    return _against(study, axis, keys) if axis else _by_setting(study, keys)


def _by_setting(study: Study, keys: Sequence[str]) -> Figure:
    groups = study.top(MOST_PLOTTED)
    labels = [wrap(group.title, 1.35 if len(keys) == 1 else 2.2) for group in groups]
    pitch = 0.28 if any("\n" in label for label in labels) else 0.21
    figure, found = panels(len(keys), 0.5 + pitch * len(groups), sharey=True)
    rows, cut = np.arange(len(groups), dtype=float), False
    kinds = groups if len(groups) <= len(COLORS) else [group.method for group in groups]  # what a colour stands for
    colors = [COLORS[list(dict.fromkeys(kinds)).index(kind) % len(COLORS)] for kind in kinds]
    solved = _solved(study, keys)
    for key, panel in zip(keys, found, strict=True):
        panel.set_xlim(*_limits(study, groups, key))
        if key in solved:
            cut |= _seeds(panel, groups, solved[key], rows, [GREY] * len(rows), "s", jitter=0.25, upright=False)
        cut |= _seeds(panel, groups, key, rows, colors, "D", jitter=0.25, upright=False)
        levels = np.repeat([group.chance(key) for group in groups], 2)
        panel.plot(levels, np.add.outer(rows, [-0.5, 0.5]).ravel(), **CHANCE)
        panel.xaxis.set_major_locator(MaxNLocator(5, steps=ROUND))
        panel.grid(False, axis="y")
        _name(study, panel, key, "x" if len(keys) == 1 else None)
    found[0].set_yticks(rows, labels, linespacing=1.15)
    found[0].set_ylim(len(groups) - 0.5, -0.5)
    twin = [("axes solved", _mark(GREY, "s", mfc="white"))] if solved else []
    legend(figure, [*twin, *_key_to_marks(groups, keys, cut)])
    return figure


def _against(study: Study, axis: Axis, keys: Sequence[str]) -> Figure:
    figure, found = panels(len(keys), HEIGHT)
    ticks, cut = np.array(axis.ticks), False
    place = np.log if ticks[0] > 0 and ticks[-1] >= 8 * ticks[0] else np.asarray
    spacing = np.ptp(place(ticks)) / max(len(ticks), 6)
    labelled = [ticks[0]]
    for tick in ticks:  # as many as fit
        if place(tick) - place(labelled[-1]) >= np.ptp(place(ticks)) * (1 + len(f"{tick:g}")) / 30:
            labelled.append(tick)
    solved, lines = _solved(study, keys), {}
    for key, panel in zip(keys, found, strict=True):
        panel.set_ylim(*_limits(study, axis.groups, key))
        for number, (label, line) in enumerate(axis.lines.items()):
            (values, groups), share = zip(*line, strict=True), spacing / len(axis.lines)
            x = place(values) + 0.7 * share * (number + 0.5 - len(axis.lines) / 2)
            panel.plot(x, [group.chance(key) for group in groups], **CHANCE)
            title = setting_title(label) or "as trained" * bool(solved)
            drawn = [(key, title, number, "-")]
            if key in solved and any(group.estimate(solved[key]).seeds for group in groups):
                title = f"{title}, axes solved" if label else "axes solved"
                drawn.append((solved[key], title, len(axis.lines) + number, "--"))
            for shown, title, style, dashes in drawn:
                color, marker = COLORS[style], "Dos^vPX<>ph*"[style]
                panel.plot(x, [group.estimate(shown).mean for group in groups], dashes, color=color, linewidth=1)
                cut |= _seeds(panel, groups, shown, x, [color] * len(x), marker, 0.2 * share, upright=True)
                lines[title] = _mark(color, marker, mfc="white", linestyle=dashes)
        panel.set_xticks(place(labelled), [f"{tick:g}" for tick in labelled])
        panel.set_xlabel(shorten(axis.name, 30) + (" (log scale)" if place is np.log else ""))
        panel.yaxis.set_major_locator(MaxNLocator(6, steps=ROUND))
        _name(study, panel, key, "y" if len(keys) == 1 else None)
    legend(figure, [*(line for line in lines.items() if line[0]), *_key_to_marks(axis.groups, keys, cut)])
    return figure


def trade_offs(study: Study, groups: Sequence[Group], pairs: Sequence[tuple[str, str]]) -> Figure:
    """A panel for each (x, y), with a small mark for a seed and a large one for the mean. A line joins a sweep's."""
    figure, found = panels(len(pairs), HEIGHT + 0.2)
    sweeps = [[g for _, g in line if g in groups] for axis in swept_axes(study)[:1] for line in axis.lines.values()]
    for (x, y), panel in zip(pairs, found, strict=True):
        for sweep in sweeps:
            panel.plot(*([group.estimate(key).mean for group in sweep] for key in (x, y)), color="#aab3bc", lw=0.7)
        for group, color, marker in zip(groups, COLORS, MARKERS, strict=False):
            style: dict[str, Any] = {"color": color, "marker": marker, "linestyle": ""}
            panel.plot(group.values(x), group.values(y), markersize=3.2, alpha=0.5, mew=0, **style)
            means = group.estimate(x).mean, group.estimate(y).mean
            panel.plot(*means, markersize=6.5, mec="white", mew=0.5, zorder=3, **style)
        if x == "kl":
            panel.set(xlabel="Rate: KL (nats)", ylabel="Distortion: reconstruction (nats)")
        else:
            _name(study, panel, x, "x")
            _name(study, panel, y, "y")
    drawn = [any(math.isfinite(group.estimate(x).mean + group.estimate(y).mean) for x, y in pairs) for group in groups]
    legend(figure, list(compress(_key_to_settings(groups, linestyle=""), drawn)))
    return figure


def curves(study: Study, histories: Mapping[Group, Sequence[pd.DataFrame]], keys: Sequence[str]) -> Figure:
    """A thin line for a seed, and a thick one for the mean at the steps that all of a setting's seeds have."""
    figure, found = panels(len(keys), HEIGHT)
    for key, panel in zip(keys, found, strict=True):
        for tables, color, marker in zip(histories.values(), COLORS, MARKERS, strict=False):
            seeds = [seed for table in tables if key in table and len(seed := table[key].dropna())]
            if seeds:
                lines = [np.column_stack([seed.index, seed]) for seed in seeds]
                panel.add_collection(LineCollection(lines, colors=color, linewidths=0.4, alpha=0.35))
                mean = pd.concat(seeds, axis=1, join="inner").mean(axis=1)
                last = slice(len(mean) - 1, None)  # its mark tells lines apart, and shows a lone point
                panel.plot(mean.index, mean, color=color, lw=1.3, marker=marker, ms=4, markevery=last, zorder=3)
        panel.set_xlabel("Training step")
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=ROUND, integer=True))
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.yaxis.set_major_locator(MaxNLocator(6, steps=ROUND, integer=key == "active"))
        _name(study, panel, key, "y" if len(keys) == 1 else None)
    legend(figure, _key_to_settings(list(histories), linestyle="-"))
    return figure


def traversals(shown: Sequence[Titled]) -> Figure:
    """Grids one above another, with their rows named on the left."""
    (left, heights), top = _grid_sizes(shown), traversals_height(shown)
    figure = Figure(figsize=(COLUMN, top))
    placed: dict[str, Any] = {"transform": figure.dpi_scale_trans}  # in inches
    for (title, note, grid), height in zip(shown, heights, strict=True):
        top -= _HEADING
        figure.text(0.01, top + 0.05, fit(title, COLUMN - inches(note) - 0.15, 8), **placed)
        figure.text(COLUMN - 0.01, top + 0.05, note, ha="right", size=7, color=GREY, **placed)
        for row, (name, recurs) in enumerate(grid.rows):
            middle, style = top - (row + 0.5) * height / len(grid.rows), {"va": "center_baseline", "size": 7, **placed}
            figure.text(0.01, middle, fit(name, left - 0.05 - inches(f"  {recurs}" * bool(recurs))), **style)
            figure.text(left - 0.03, middle, recurs, ha="right", color=GREY, **style)
        top -= height
        whole = figure.get_figheight()
        panel = figure.add_axes((left / COLUMN, top / whole, 1 - left / COLUMN, height / whole))
        panel.imshow(grid.tiles.convert("RGB"), aspect="auto", interpolation="none")
        panel.set_axis_off()
    return figure


def traversals_height(shown: Sequence[Titled]) -> float:
    return sum(_grid_sizes(shown)[1]) + _HEADING * len(shown)


def _grid_sizes(shown: Sequence[Titled]) -> tuple[float, list[float]]:
    """The room for the rows' names, and each grid's height, in inches."""
    left = min(max((inches("  ".join(row).strip()) + 0.07 for *_, grid in shown for row in grid.rows), default=0), 1.15)
    return left, [(COLUMN - left) * grid.tiles.height / grid.tiles.width for _, _, grid in shown]


def _solved(study: Study, keys: Sequence[str]) -> dict[str, str]:
    """The scores whose panel also shows their value with the axes solved."""
    return {key: twin for key, twin in SOLVED.items() if key in keys and study.defined(twin)}


def _name(study: Study, panel: Axes, key: str, axis: str | None) -> None:
    """A paper names the score on its axis, and a row of panels above each."""
    title = fit(study.title(key), 1.75, 8)
    title += "\n(lower is better)" if study.direction(key) < 0 and key in study.scores else ""
    panel.set(**{f"{axis}label" if axis else "title": title})


def _seeds(
    panel: Axes,
    groups: Sequence[Group],
    key: str,
    at: np.ndarray,
    colors: Sequence[str],
    marker: str,
    jitter: float,
    upright: bool,
) -> bool:
    """Every seed beside its setting's place, with the mean and its interval on top. Says if an interval runs off."""

    def scatter(across: Any, values: Any, **style: Any) -> None:
        panel.scatter(*((across, values) if upright else (values, across)), **style)

    sizes = [len(group.records) for group in groups]
    across = np.repeat(at, sizes) + jitter * np.concatenate([np.linspace(-1, 1, n) * (n > 1) for n in sizes])
    values = np.concatenate([group.values(key) for group in groups])
    scatter(across, values, s=10 if max(sizes) <= 12 else 4, c=np.repeat(colors, sizes), alpha=0.5, linewidths=0)

    mean, margin = np.array([(group.estimate(key).mean, group.estimate(key).margin) for group in groups]).T
    low, high = panel.get_ylim() if upright else panel.get_xlim()
    ends = np.clip([mean - margin, mean + margin], low, high)
    (panel.vlines if upright else panel.hlines)(at, ends[0], ends[1], colors=colors, linewidth=0.9)
    beyond = mean - margin < low, mean + margin > high
    for off, end, head in zip(beyond, ends, (7, 6) if upright else (4, 5), strict=True):  # carets, by their tips
        if off.any():
            scatter(at[off], end[off], s=24, c=np.array(colors)[off], marker=head, linewidths=0, zorder=3)
    scatter(at, mean, s=13, marker=marker, c="white", edgecolors=colors, linewidths=0.9, zorder=3)
    return bool(np.any(beyond))


def _limits(study: Study, groups: Sequence[Group], key: str) -> tuple[float, float]:
    """Room for every seed and the chance level, and some for intervals: that of two seeds can be vast."""
    keys = [key, *_solved(study, [key]).values()]
    points = np.array([value for group in groups for one in keys for value in [*group.values(one), group.chance(key)]])
    if np.isnan(points).all():
        return 0.0, 1.0
    low, high = np.nanmin(points), np.nanmax(points)
    estimates = [group.estimate(one) for group in groups for one in keys]
    ends = [found.mean + side * found.margin for found in estimates for side in (-1, 1)]
    room, (lowest, highest) = (high - low) or abs(high) / 10 or 0.1, study.limits(key)
    low = max(np.nanmin([low, *ends]), low - room / 3, min(low, lowest))
    high = min(np.nanmax([high, *ends]), high + room / 3, max(high, highest))
    return low - room / 16, high + room / 16


def _mark(color: str, marker: Any, **style: Any) -> Line2D:
    return Line2D([], [], **{"color": color, "marker": marker, "markersize": 4, "linewidth": 1, "mew": 0.9} | style)


def _key_to_marks(groups: Sequence[Group], keys: Sequence[str], cut: bool) -> list[tuple[str, Line2D]]:
    several = any(len(group.records) > 1 for group in groups)
    marks = [("seed", _mark(GREY, "o", alpha=0.5, linestyle="", mew=0))] if several else []
    marks += [("mean, 95% CI" if several else "the only seed", _mark(GREY, "D", mfc="white", linewidth=0.9 * several))]
    marks += [("CI runs off", _mark(GREY, "^", linestyle="", mew=0, markersize=4.5))] if cut else []
    known = any(not math.isnan(group.chance(key)) for group in groups for key in keys)
    return [*marks, ("chance", Line2D([], [], **CHANCE))] if known else marks


def _key_to_settings(groups: Sequence[Group], linestyle: str) -> list[tuple[str, Line2D]]:
    styles = zip(groups, COLORS, MARKERS, strict=False)
    return [(group.title, _mark(color, marker, linestyle=linestyle)) for group, color, marker in styles]
