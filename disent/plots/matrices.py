"""A codes × factors matrix as a labelled picture."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from PIL import Image

from disent.errors import DisentError

DPI = 100
MAX_LABELS = 50  # along one side; past it, only some are named and cells show no numbers
MAX_NUMBERS = 400
MAX_NAME = 24


def heat_map(matrix: np.ndarray, code_names: Sequence[str], factor_names: Sequence[str], title: str) -> Image.Image:
    """One row for each code. Colour runs from 0 (or a negative minimum) to the maximum, and NaN is grey."""
    matrix = np.asarray(matrix, dtype=float)
    m, d = len(code_names), len(factor_names)
    if matrix.shape != (m, d) or not matrix.size:
        raise DisentError(f"the matrix {title!r} has shape {matrix.shape}, not ({m} codes, {d} factors)")
    families, missing = _fonts("".join(map(str, [*code_names, *factor_names])))
    (rows, row_names), (columns, column_names) = _ticks(code_names, missing), _ticks(factor_names, missing)
    finite = matrix[np.isfinite(matrix)]
    low, high = finite.min(initial=0.0), finite.max(initial=0.0) or 1.0

    # Margins come from the names' lengths, in inches: a layout engine would draw everything twice.
    numbers = matrix.size <= MAX_NUMBERS and max(m, d) <= MAX_LABELS
    width, height = max((0.8 if numbers else 0.25) * len(columns), 1.0), max(0.27 * len(rows), 1.0)
    longest = 0.085 * max(map(len, column_names))
    upright = longest <= width / len(columns) + 0.15
    left, bottom = 0.3 + 0.085 * max(map(len, row_names)), 0.45 if upright else 0.3 + longest
    size = (max(left + width + 1.0, left + 0.1 * len(title)), bottom + height + 0.45)

    def box(x: float, across: float) -> tuple[float, float, float, float]:
        return x / size[0], bottom / size[1], across / size[0], height / size[1]

    with rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9, "font.family": families}):
        figure = Figure(figsize=size, dpi=DPI, facecolor="white")
        axes = figure.add_axes(box(left, width))
        colours = colormaps["Blues"].with_extremes(bad="0.85")
        image = axes.imshow(matrix, cmap=colours, vmin=low, vmax=high, aspect="auto", interpolation="nearest")
        axes.set_yticks(rows, row_names)
        axes.set_xticks(columns, column_names, rotation=0 if upright else 90)
        axes.tick_params(length=0)
        axes.set_title(title, loc="left", y=1.0, fontsize=11)
        figure.colorbar(image, cax=figure.add_axes(box(left + width + 0.15, 0.13)))
        for (row, column), value in np.ndenumerate(matrix) if numbers else ():
            if np.isfinite(value):
                ink = "white" if value - low > 0.6 * (high - low) else "black"
                axes.text(column, row, f"{value:.2f}", color=ink, ha="center", va="center_baseline")
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _fonts(text: str) -> tuple[list[str], set[str]]:
    """The default font and as many installed ones as the text needs, and the characters that none of them has."""
    families: list[str] = []
    missing = {char for char in text if char.isprintable()}
    regular = {font.name for font in fontManager.ttflist if font.weight == 400 and font.style == "normal"}
    for family in ["sans-serif", *sorted(name for name in regular if not name.startswith(("Last Resort", "cm")))]:
        font = get_font(findfont(FontProperties(family=[family])))
        if (found := {char for char in missing if font.get_char_index(ord(char))}) or not families:
            families.append(family)
        if not (missing := missing - found):
            break
    return families, missing


def _ticks(names: Sequence[str], missing: set[str]) -> tuple[range, list[str]]:
    """Characters with no glyph are written as escapes, which unlike empty boxes can be told apart."""
    places = range(0, len(names), -(-len(names) // MAX_LABELS))
    escapes = {ord(char): ascii(char)[1:-1] for char in missing}
    shown = ("".join(char if char.isprintable() else " " for char in str(names[place])) for place in places)
    shown = (name.translate(escapes) for name in shown)
    return places, [name if len(name) <= MAX_NAME else f"{name[: MAX_NAME - 7]}…{name[-6:]}" for name in shown]
