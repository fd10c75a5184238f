"""What the figures share: their sizes and type, panels, legends, and saving."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from disent.reports.text import shorten

FORMATS = ("pdf", "svg", "png")
COLUMN, PAGE = 3.25, 10.0  # inches: a column of a two-column paper, and the report's page
SCREEN_DPI, PRINT_DPI = 160, 400
INK, GREY = "#1d232a", "#66707a"
_SMALL = 7  # points
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # names are users' text
    "font.size": 8,
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], _SMALL),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], GREY),
    **dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width", "grid.linewidth"], 0.5),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size", "xtick.major.pad", "ytick.major.pad"], 2.5),
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.titlepad": 4,
    "axes.labelpad": 3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6eaee",
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.handlelength": 1.8,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.3,
    "pdf.fonttype": 42,  # publishers refuse matplotlib's Type 3 fonts
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "disent",  # with no date either, the same runs give the same file
}


def draw(build: Callable[[], Figure], form: str = "png", dpi: int = SCREEN_DPI, creator: str = "disent") -> bytes:
    """Build and save a figure under one style, whatever the user's matplotlibrc says."""
    buffer, undated = io.BytesIO(), {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(form, {})
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the name in full
        build().savefig(buffer, format=form, dpi=dpi, metadata={"Creator": creator, **undated})
    return buffer.getvalue()


def panels(number: int, height: float, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    """One panel fills a column of a paper, and three or more the report's page."""
    rows = math.ceil(number / (3 if number in (5, 6, 9) else 4))
    columns = math.ceil(number / rows)
    figure = Figure(figsize=(min(PAGE, COLUMN * columns + 0.25 * (columns - 1)), rows * height), layout="constrained")
    found = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for spare in found[number:]:
        spare.remove()
    return figure, found[:number]


def legend(figure: Figure, entries: Sequence[tuple[str, Line2D]]) -> None:
    """Above the panels, in as few rows as fit. The figure grows to make room."""
    room = figure.get_figwidth() - 0.1
    labels = [fit(label, room - 0.3) for label, _ in entries]
    widths = [inches(label) + 0.33 for label in labels]  # with its mark and the gap
    for rows in range(1, len(labels) + 1):
        columns = math.ceil(len(labels) / rows)
        if sum(part.max() for part in np.array_split(widths, columns)) <= room + 0.11:
            break
    figure.set_figheight(figure.get_figheight() + 0.05 + 0.13 * rows)
    # The texts go in afterwards, since a legend drops a label that starts with an underscore.
    box = figure.legend([mark for _, mark in entries], ["-"] * len(labels), loc="outside upper center", ncols=columns)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)


def inches(text: str, points: float = _SMALL) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=points), False)[0] / 72


def fit(text: str, width: float, points: float = _SMALL) -> str:
    """Shortened to this many inches."""
    most = min(len(text), 120)
    while most > 5 and (found := inches(shorten(text, most), points)) > width:
        most = max(5, min(most - 1, int(most * width / found) + 1))
    return shorten(text, most)


def wrap(text: str, width: float, points: float = _SMALL) -> str:
    """On two lines if one would be wider than this many inches."""
    words = text.split(" ")
    if len(words) == 1 or inches(text, points) <= width:
        return fit(text, width, points)
    halves = [(" ".join(words[:cut]), " ".join(words[cut:])) for cut in range(1, len(words))]
    lines = min(halves, key=lambda pair: max(map(len, pair)) - 8 * pair[0].endswith(","))
    return "\n".join(fit(line, width, points) for line in lines)
