"""The report's figures, each as a PNG's bytes."""

import io
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from disent.comparison.axes import Axis
from disent.comparison.study import Group
from disent.comparison.text import shorten

WIDTH = 12.0  # inches
COLUMNS = 4
ROUND = [1, 2, 5, 10]  # steps between ticks
# Paul Tol's colours, which stay apart for colour-blind readers. Markers differ too.
COLORS = (
    *("#0077bb", "#ee7733", "#009988", "#cc3311", "#aa4499", "#33bbee"),
    *("#332288", "#999933", "#ee3377", "#117733", "#882255", "#555555"),
)
MARKERS = "osD^vPX<>ph*"
GREY = "#66707a"
TITLES = {
    "reconstruction": "reconstruction error (nats)",
    "kl": "KL (nats)",
    "active": "active latents",
    "total_correlation": "total correlation (nats)",
}
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # names are users' text
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#aab3bc",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceff2",
    "xtick.color": "#aab3bc",
    "ytick.color": "#aab3bc",
    "xtick.labelcolor": "#1d232a",
    "ytick.labelcolor": "#1d232a",
    "legend.frameon": False,
}
CHANCE: dict[str, Any] = {"color": GREY, "linestyle": (0, (3, 2)), "linewidth": 1}

P = ParamSpec("P")


def png(draw: Callable[P, Figure]) -> Callable[P, bytes]:
    """Build and save a figure under one style, whatever the user's matplotlibrc says."""

    @wraps(draw)
    def saved(*args: P.args, **kwargs: P.kwargs) -> bytes:
        buffer = io.BytesIO()
        with mpl.rc_context(), warnings.catch_warnings():
            mpl.rcdefaults()
            mpl.rcParams.update(STYLE)
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the name in full
            draw(*args, **kwargs).savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()

    return saved


@png
def scores_by_setting(groups: Sequence[Group], keys: Sequence[str]) -> Figure:
    figure, panels = _panels(keys, height=0.7 + 0.27 * len(groups), sharey=True)
    rows = np.arange(len(groups), dtype=float)
    colors = [COLORS[i] if len(groups) <= len(COLORS) else COLORS[0] for i in range(len(groups))]
    for key, panel in zip(keys, panels, strict=True):
        _seeds(panel, groups, key, rows, colors, jitter=0.22, upright=False)
        panel.vlines([group.chance(key) for group in groups], rows - 0.5, rows + 0.5, **CHANCE)
        panel.set_xlim(*_limits(groups, key))
        panel.xaxis.set_major_locator(MaxNLocator(5, steps=ROUND))
        panel.grid(False, axis="y")
    panels[0].set_yticks(rows, [shorten(group.label, 48) for group in groups])
    panels[0].set_ylim(len(groups) - 0.5, -0.5)
    _legend(figure, _key_to_marks(groups, keys))
    return figure


@png
def scores_against(axis: Axis, keys: Sequence[str]) -> Figure:
    figure, panels = _panels(keys, height=2.35)
    ticks = np.array(axis.ticks)
    place = np.log if ticks[0] > 0 and ticks[-1] >= 8 * ticks[0] else np.asarray
    spacing = np.ptp(place(ticks)) / max(len(ticks), 6)
    labelled = [ticks[0]]
    for tick in ticks:  # as many as fit
        if place(tick) - place(labelled[-1]) >= np.ptp(place(ticks)) * (1 + len(f"{tick:g}")) / 30:
            labelled.append(tick)
    for key, panel in zip(keys, panels, strict=True):
        for number, line in enumerate(axis.lines.values()):
            groups, color = [group for _, group in line], COLORS[number]
            shift = 0.5 * spacing * ((number + 0.5) / len(axis.lines) - 0.5)
            x = place([x for x, _ in line]) + shift
            panel.plot(x, [group.estimate(key).mean for group in groups], color=color, linewidth=1.3)
            panel.plot(x, [group.chance(key) for group in groups], **CHANCE)
            _seeds(panel, groups, key, x, [color] * len(x), jitter=0.16 * spacing / len(axis.lines), upright=True)
        panel.set_xticks(place(labelled), [f"{tick:g}" for tick in labelled])
        panel.set_xlabel(shorten(axis.name, 30) + (" (log scale)" if place is np.log else ""))
        panel.set_ylim(*_limits(axis.groups, key))
        panel.yaxis.set_major_locator(MaxNLocator(6, steps=ROUND))
    lines = [(label, Line2D([], [], color=color)) for label, color in zip(axis.lines, COLORS, strict=False) if label]
    _legend(figure, [*lines, *_key_to_marks(axis.groups, keys)])
    return figure


@png
def trade_offs(groups: Sequence[Group], pairs: Sequence[tuple[str, str]]) -> Figure:
    """A panel for each (x, y), with a small mark for a seed and a large one for the mean."""
    titles = ["distortion against rate" if x == "kl" else f"{y} against reconstruction" for x, y in pairs]
    figure, panels = _panels(titles, height=3.5)
    for (x, y), panel in zip(pairs, panels, strict=True):
        for group, color, marker in zip(groups, COLORS, MARKERS, strict=False):
            style: dict[str, Any] = {"color": color, "marker": marker, "linestyle": ""}
            panel.plot(group.values(x), group.values(y), markersize=4.5, alpha=0.5, markeredgewidth=0, **style)
            panel.plot(group.estimate(x).mean, group.estimate(y).mean, markersize=9, mec="white", zorder=3, **style)
        panel.set(xlabel=TITLES[x], ylabel=shorten(TITLES.get(y, y), 40))
    _legend(figure, _key_to_settings(groups, linestyle=""))
    return figure


@png
def curves(histories: Mapping[Group, Sequence[pd.DataFrame]], keys: Sequence[str]) -> Figure:
    """A thin line for a seed, and a thick one for the mean at the steps that all of a setting's seeds have."""
    figure, panels = _panels(keys, height=2.6, columns=3)
    for key, panel in zip(keys, panels, strict=True):
        for tables, color, marker in zip(histories.values(), COLORS, MARKERS, strict=False):
            seeds = [seed for table in tables if key in table and len(seed := table[key].dropna())]
            if seeds:
                lines = [np.column_stack([seed.index, seed]) for seed in seeds]
                panel.add_collection(LineCollection(lines, colors=color, linewidths=0.6, alpha=0.3))
                mean = pd.concat(seeds, axis=1, join="inner").mean(axis=1)
                every = slice(len(mean) - 1, None)  # the last point tells lines apart, and shows a lone one
                panel.plot(mean.index, mean, color=color, linewidth=2, marker=marker, markevery=every, zorder=3)
        panel.set_xlabel("step")
        panel.xaxis.set(major_locator=MaxNLocator(6, steps=ROUND, integer=True))
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    _legend(figure, _key_to_settings(list(histories), linestyle="-"))
    return figure


def _panels(
    titles: Sequence[str], height: float, columns: int = COLUMNS, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(len(titles) / columns)
    columns = math.ceil(len(titles) / rows)
    figure = Figure(figsize=(min(WIDTH, 4.0 + 3.0 * columns), rows * height + 0.5), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for spare in panels[len(titles) :]:
        spare.remove()
    for title, panel in zip(titles, panels, strict=False):
        panel.set_title(shorten(TITLES.get(title, title), 48 if columns < COLUMNS else 28))
    return figure, panels[: len(titles)]


def _seeds(
    panel: Axes, groups: Sequence[Group], key: str, at: np.ndarray, colors: Sequence[str], jitter: float, upright: bool
) -> None:
    """Every seed as a point beside its setting's place, with the mean and its interval on top."""
    sizes = [len(group.records) for group in groups]
    across = np.repeat(at, sizes) + jitter * np.concatenate([np.linspace(-1, 1, n) * (n > 1) for n in sizes])
    values = np.concatenate([group.values(key) for group in groups])
    area = 20 if max(sizes) <= 12 else 8
    x, y = (across, values) if upright else (values, across)
    panel.scatter(x, y, s=area, c=np.repeat(colors, sizes), alpha=0.55, linewidths=0)
    mean, margin = np.array([(group.estimate(key).mean, group.estimate(key).margin) for group in groups]).T
    (panel.vlines if upright else panel.hlines)(at, mean - margin, mean + margin, colors=colors, linewidth=1.2)
    x, y = (at, mean) if upright else (mean, at)
    panel.scatter(x, y, s=24, marker="D", c="white", edgecolors=colors, linewidths=1.3, zorder=3)


def _limits(groups: Sequence[Group], key: str) -> tuple[float, float]:
    """Room for every seed and the chance level. The vast interval of two seeds may run off the panel."""
    points = np.array([value for group in groups for value in [*group.values(key), group.chance(key)]])
    if np.isnan(points).all():
        return 0.0, 1.0
    low, high = np.nanmin(points), np.nanmax(points)
    ends = [found.mean + side * found.margin for found in (g.estimate(key) for g in groups) for side in (-1, 1)]
    room = (high - low) or abs(high) / 10 or 0.1
    low, high = max(np.nanmin([low, *ends]), low - room / 3), min(np.nanmax([high, *ends]), high + room / 3)
    return low - room / 14, high + room / 14


def _key_to_marks(groups: Sequence[Group], keys: Sequence[str]) -> list[tuple[str, Line2D]]:
    marks = [
        ("one seed", Line2D([], [], color=GREY, marker="o", markersize=4.5, alpha=0.55, linestyle="", mew=0)),
        ("mean and 95% interval", Line2D([], [], color=GREY, marker="D", markersize=5, mfc="white", linewidth=1.2)),
    ]
    known = any(not math.isnan(group.chance(key)) for group in groups for key in keys)
    return [*marks, ("chance", Line2D([], [], **CHANCE))] if known else marks


def _key_to_settings(groups: Sequence[Group], linestyle: Any) -> list[tuple[str, Line2D]]:
    styles = zip(groups, COLORS, MARKERS, strict=False)
    return [(group.label, Line2D([], [], color=c, marker=m, linestyle=linestyle)) for group, c, m in styles]


def _legend(figure: Figure, entries: Sequence[tuple[str, Line2D]]) -> None:
    labels = [shorten(label, 60) for label, _ in entries]
    fit = max(1, int(figure.get_figwidth() / (0.7 + 0.08 * max(map(len, labels)))))
    rows = math.ceil(len(labels) / fit)
    figure.set_figheight(figure.get_figheight() + 0.22 * (rows - 1))
    # The texts go in afterwards, since a legend drops a label that starts with an underscore.
    handles = [handle for _, handle in entries]
    legend = figure.legend(
        handles, ["-"] * len(labels), loc="outside upper center", ncols=math.ceil(len(labels) / rows)
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
