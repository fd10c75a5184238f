"""`disent.compare`."""

import base64
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disent.errors import check_integer, unknown
from disent.metrics import split_names
from disent.reports.canvas import FORMATS
from disent.reports.datasets import split_studies
from disent.reports.featured import Featured
from disent.reports.latex import latex_table
from disent.reports.page import write_page
from disent.reports.paper import creator, write_figures
from disent.reports.records import Record, left_out, load_records
from disent.reports.spreadsheets import write_csv
from disent.reports.study import Study
from disent.reports.tables import latents_table, runs_table, summary_table
from disent.reports.trends import PUBLIC
from disent.reports.verdict import Verdict
from disent.runs.folder import Run
from disent.utils.outputs import own_files
from disent.utils.text import count, printable

# What each file holds that the user's own of that name would not.
_SIGNATURES = {
    "report.html": b"<footer>Written by disent ",
    "table.tex": b"% Written by disent compare.",
    "summary.csv": b'"setting","score","seeds","mean","std","low","high","chance"',
    "runs.csv": b'"run","setting","seed","status","problem","step","seconds"',
    "latents.csv": b'"run","setting","seed","latent","name","recurs","seeds"',
}


class Comparison:
    """`summary`, `runs` and `latents` are frames with the columns of those CSV files. Printed, it is the `verdict`."""

    def __init__(self, records: Sequence[Record], studies: Sequence[Study], image: Any, data_path: Any) -> None:
        self.records, self.studies, self._start = records, studies, (image, data_path)
        self.verdicts = [Verdict(study) for study in studies]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each setting and score, with its mean and interval over seeds."""
        return summary_table(self.studies).infer_objects()

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run, used or not."""
        return runs_table(self.studies, self.records).infer_objects()

    @cached_property
    def latents(self) -> pd.DataFrame:
        """A row for each run's active latents: each `recurs` in so many of its setting's `seeds`, its own included."""
        return latents_table(self.studies).infer_objects()

    @cached_property
    def trends(self) -> pd.DataFrame:
        """A row for each `score`, with its `slope` `per` doubling of the `swept` number and the slope's `p`.

        It is empty where no number was swept. A grid has rows for each line of settings, named in `among`.
        """
        return self._by_dataset([verdict.shown_trends[PUBLIC] for verdict in self.verdicts])

    @cached_property
    def variance(self) -> pd.DataFrame:
        """A row for each `score`, with the shares of its variance due to the `objective`, `weight` and `seed`."""
        return self._by_dataset([verdict.variance.reset_index(names="score") for verdict in self.verdicts])

    @property
    def verdict(self) -> str:
        """For each dataset, which differences exceed the spread between seeds, after any warnings."""
        lines = []
        for study, verdict in zip(self.studies, self.verdicts, strict=True):
            lines += [study.named(study.overview()), study.usual_note(), *study.warnings(), *verdict.summary()]
        if unused := left_out(self.records):
            lines.append(f"{count(len(unused), 'run')} left out.")
        return "\n".join(filter(None, lines))

    def save(self, folder: str | os.PathLike[str], figures: str = "pdf") -> Path:
        """Write what the command writes, with the `figures` as pdf, svg or png. Returns the path of report.html.

        It replaces an earlier comparison's files, and refuses to replace any other.
        """
        if figures not in FORMATS:
            raise unknown("format for figures", figures, FORMATS)
        featured = [Featured(study, *self._start) for study in self.studies]  # first, since the image may be refused
        paths = {printable(record.run.folder): record.path for record in self.records}
        stale = (*_SIGNATURES, "scores*.png", f"figures/*.{figures}")
        with own_files(Path(folder), _is_signed, stale) as out:
            write_csv(out / "summary.csv", summary_table(self.studies))
            tables = {"runs.csv": runs_table(self.studies, self.records), "latents.csv": latents_table(self.studies)}
            for name, table in tables.items():
                if len(table):
                    write_csv(out / name, table.assign(run=table["run"].map(paths)))
            if latex := latex_table(self.verdicts):
                (out / "table.tex").write_bytes(latex.encode())
            for study, own in zip(self.studies, featured, strict=True):
                write_figures(study, own, out / "figures", figures)
            write_page(self.verdicts, featured, self.records, out)
        return Path(folder) / "report.html"

    def _by_dataset(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """Where there are several, a column names each row's `dataset`."""
        named = zip(tables, self.studies, strict=True)
        tables = [table.assign(dataset=study.name) if study.name else table for table, study in named]
        return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)

    def __repr__(self) -> str:
        return self.verdict


def compare(
    *runs: Any,
    metrics: str | Sequence[str] | None = None,
    select_on: Sequence[int] | None = None,
    image: Any = None,
    data_path: str | os.PathLike[str] | None = None,
) -> Comparison:
    """Compare runs, the runs at or below folders, or lists of either. Nothing is written until `save`.

    `metrics` are the scores to show, by key or by their metric's name. The first leads, and "udr" needs no labels.
    The seeds in `select_on` choose each model's weight by that score, and the other seeds are reported.
    With an `image`, which is as for `disent.traverse`, `save` draws every setting's traversals anew from it.
    `data_path` is where the runs' images are now, if that needs them and they have moved.
    """
    flat = [one for given in runs for one in (given if isinstance(given, list | tuple) else [given])]
    records = load_records([one.folder if isinstance(one, Run) else Path(one) for one in flat])
    seeds = sorted(
        {
            check_integer("a seed to select on", seed, 0)
            for seed in ([] if select_on is None else np.ravel(select_on).tolist())
        }
    )
    studies = split_studies(records, None if metrics is None else split_names(metrics), seeds)
    return Comparison(records, studies, image, data_path)


def _is_signed(file: Path) -> bool:
    """Whether a comparison wrote it, for a folder that has no record of that."""
    content, page = file.read_bytes(), file.with_name("report.html")
    if file.name == "scores.png":
        return page.is_file() and base64.b64encode(content) in page.read_bytes()
    return _SIGNATURES.get(file.name, creator(file).encode()) in content
