"""`disent.compare`."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from disent.errors import unknown
from disent.metrics import split_names
from disent.reports.canvas import FORMATS
from disent.reports.featured import Featured
from disent.reports.latex import write_table
from disent.reports.page import write_page
from disent.reports.paper import write_figures
from disent.reports.records import load_records
from disent.reports.spreadsheets import write_csv
from disent.reports.study import Study
from disent.reports.tables import latents_table, runs_table, summary_table
from disent.reports.trends import PUBLIC
from disent.reports.verdict import Verdict
from disent.runs.folder import Run
from disent.utils.files import make_folder


class Comparison:
    """`summary`, `runs` and `latents` are frames with the columns of those CSV files. Printed, it is the `verdict`."""

    def __init__(self, study: Study, image: Any = None) -> None:
        self.study, self.tests, self._image = study, Verdict(study), image

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each setting and score, with its mean and interval over seeds."""
        return summary_table(self.study).infer_objects()

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run, used or not."""
        return runs_table(self.study).infer_objects()

    @cached_property
    def latents(self) -> pd.DataFrame:
        """A row for each run's active latents: each `recurs` in so many of its setting's `seeds`, its own included."""
        return latents_table(self.study).infer_objects()

    @cached_property
    def trends(self) -> pd.DataFrame:
        """A row for each `score`, with its `slope` `per` doubling of the `swept` number and the slope's `p`.

        It is empty where no number was swept. A grid has rows for each line of settings, named in `among`.
        """
        return self.tests.shown_trends[PUBLIC].reset_index(drop=True)

    @property
    def verdict(self) -> str:
        """Which differences exceed the spread between seeds, after any warnings."""
        return "\n".join([self.study.overview(), *self.study.warnings(), *self.tests.summary()])

    def save(self, folder: str | os.PathLike[str], figures: str = "pdf") -> Path:
        """Write what the command writes, with the `figures` as pdf, svg or png. Returns the path of report.html."""
        if figures not in FORMATS:
            raise unknown("format for figures", figures, FORMATS)
        featured = Featured(self.study, self._image)  # first, since the image may be refused
        out = make_folder(Path(folder))
        write_csv(out / "summary.csv", summary_table(self.study))
        write_csv(out / "runs.csv", runs_table(self.study))
        if len(latents := latents_table(self.study)) or (out / "latents.csv").exists():
            write_csv(out / "latents.csv", latents)
        write_table(self.study, self.tests, out / "table.tex")
        write_figures(self.study, featured, out / "figures", figures)
        return write_page(self.study, self.tests, featured, out)

    def __repr__(self) -> str:
        return self.verdict


def compare(*runs: Any, metrics: str | Sequence[str] | None = None, image: Any = None) -> Comparison:
    """Compare runs, the runs at or below folders, or lists of either. Nothing is written until `save`.

    `metrics` are the scores to show, by key or by their metric's name. The first leads, and "udr" needs no labels.
    With an `image`, which is as for `disent.traverse`, `save` draws every setting's traversals anew from it.
    """
    flat = [one for given in runs for one in (given if isinstance(given, list | tuple) else [given])]
    records = load_records([one.folder if isinstance(one, Run) else Path(one) for one in flat])
    return Comparison(Study(records, None if metrics is None else split_names(metrics)), image)
