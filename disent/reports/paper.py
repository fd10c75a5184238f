"""figures/: each figure as a file of its own, a column wide."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

from matplotlib.figure import Figure

from disent.reports import figures
from disent.reports.canvas import PRINT_DPI, draw
from disent.reports.featured import Featured
from disent.reports.study import Study
from disent.reports.text import decimal, shorten
from disent.reports.trends import score_axes
from disent.utils.files import make_folder

TALLEST = 8.25  # inches: a page, less a caption


def write_figures(study: Study, featured: Featured, folder: Path, form: str) -> None:
    for name, build in _figures(study, featured):
        file = unused_file(make_folder(folder), f"{study.name}-{name}" if study.name else name, form)
        file.write_bytes(draw(build, form, PRINT_DPI, creator(file)))


def unused_file(folder: Path, name: str, form: str) -> Path:
    r"""Its name is safe in \includegraphics."""
    stem = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[-150:]
    files = (folder / f"{stem}{f'-{number}' * (number > 1)}.{form}" for number in count(1))
    return next(file for file in files if not file.exists())


def creator(file: Path) -> str:
    """It has the file's name, so that a copy under another name counts as the user's."""
    return f"disent compare: {ascii(file.name)[1:-1]}"


def _figures(study: Study, featured: Featured) -> Iterator[tuple[str, Callable[[], Figure]]]:
    for axis in score_axes(study):
        by = axis.key.removeprefix("model.").removeprefix("network.")[:60] if axis else "setting"
        for key in study.main_scores:
            yield f"{key[:60]}-by-{by}", partial(figures.scores, study, axis, [key])
    for key in featured.recorded([*study.main_scores, "reconstruction"]):
        yield f"{key[:60]}-by-step", partial(figures.curves, study, featured.histories, [key])
    if study.defined("kl") and study.defined("reconstruction"):
        yield "rate-distortion", partial(figures.trade_offs, study, featured.groups, [("kl", "reconstruction")])
    for page in _pages(study, featured):
        yield "traversals", partial(figures.traversals, page)


def _pages(study: Study, featured: Featured) -> list[list[figures.Titled]]:
    """The median seeds' traversals, split so that each figure fits on a page."""
    pages: list[list[figures.Titled]] = []
    for group, record, grid in featured.traversals:
        if grid is None:
            continue
        score = f", {shorten(study.title(key), 22)} {decimal(record.value(key))}" if (key := study.headline) else ""
        titled = group.title, f"seed {record.seed}{score}", grid
        if not pages or figures.traversals_height([*pages[-1], titled]) > TALLEST:
            pages.append([])
        pages[-1].append(titled)
    return pages
