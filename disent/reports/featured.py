"""What the report reads beyond results.json, only for the settings that it shows: pictures and histories."""

import io
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pandas as pd
from PIL import Image

from disent.errors import DisentError
from disent.plots.grids import mosaic, to_bytes
from disent.reports.groups import Group
from disent.reports.html import embed
from disent.reports.records import Record, read_values
from disent.reports.study import Study
from disent.runs.traversals import read_traversals
from disent.utils.text import printable

MOST_FEATURED = 12  # settings with curves and traversals: one for each colour
MOST_SEEDS = 20  # of a setting, in the curves
PICTURE_BYTES = 300_000


def shown_run(study: Study, group: Group) -> Record:
    """The seed whose latents the user named, or else the median by the headline score or by reconstruction.

    With an even number of seeds, it is the worse of the middle two.
    """
    seeds = [record for record in group.records if record.names] or group.records
    key = study.headline if group.estimate(study.headline).seeds else "reconstruction"
    having = [record for record in seeds if not math.isnan(record.value(key))] or seeds
    return sorted(having, key=lambda record: study.direction(key) * record.value(key))[(len(having) - 1) // 2]


@dataclass
class Mosaic:
    """A run's traversals as one picture, and each row's latent, its factor and the seeds that it recurs in."""

    tiles: Image.Image
    rows: list[tuple[str, str]]

    def strips(self) -> list[tuple[str, str, str]]:
        """Each row's labels, and its own tiles for an <img>, so that no font can part the two."""
        rows, (width, height) = self.rows or [("", "")], self.tiles.size
        edges = [round(height * row / len(rows)) for row in range(len(rows) + 1)]
        strips = [self.tiles.crop((0, top, width, bottom)) for top, bottom in pairwise(edges)]
        pictures = [to_bytes(strip) for strip in strips]
        lossless = sum(map(len, pictures)) <= PICTURE_BYTES  # noisy images barely compress
        sources = map(embed, pictures) if lossless else map(_smaller, strips)
        return [(*labels, source) for labels, source in zip(rows, sources, strict=True)]


def _smaller(picture: Image.Image) -> str:
    buffer, smaller = io.BytesIO(), picture.convert("RGB")
    smaller.thumbnail((900, 900))
    smaller.save(buffer, "JPEG", quality=75)
    return embed(buffer.getvalue(), "image/jpeg")


def traversal(record: Record, image: Any = None, data_path: Any = None) -> Mosaic | None:
    """Drawn anew from an `image`, or else the run's own: None if those are missing or damaged."""
    rows = []
    if image is None:
        with suppress(DisentError):
            rows = read_traversals(record.run)
    else:
        from disent.evaluation.api import traverse  # only this needs torch

        rows = traverse(record.run, image=image, data_path=data_path).traversals
    recurs = {record.names.get(one.latent, one.latent): f"{one.seeds}/{one.among}" for one in record.recurrence}
    names = [(printable(row.latent), printable(row.factor)) for row in rows if row.latent]
    labels = [(f"{name} {factor}".strip(), recurs.get(name, "")) for name, factor in names]
    return Mosaic(mosaic([row.tiles for row in rows]), labels) if rows else None


def history(record: Record) -> pd.DataFrame:
    """(steps, scores and diagnostics), with no rows if the history is damaged."""
    rows = {}
    with suppress(DisentError):
        rows = {validation.step: read_values(validation) for validation in record.run.read_history()}
    table = pd.DataFrame.from_dict(rows, orient="index").sort_index()
    return table.filter(items=list(record.values))  # not an older version of a score


class Featured:
    """The best settings, with what is read for their curves and traversals."""

    def __init__(self, study: Study, image: Any = None, data_path: Any = None) -> None:
        self.groups, self.redrawn = study.top(MOST_FEATURED), image is not None
        read = {record: history(record) for group in self.groups for record in group.records[:MOST_SEEDS]}
        self.histories = {g: [read[r] for r in g.records[:MOST_SEEDS]] for g in self.groups}
        self.no_history = [record.name for record, table in read.items() if table.empty]
        shown = {group: shown_run(study, group) for group in self.groups}
        self.traversals = [(group, record, traversal(record, image, data_path)) for group, record in shown.items()]

    def recorded(self, keys: Sequence[str]) -> list[str]:
        """Those of which some history has a curve: a lone validation is none."""
        tables = [table for tables in self.histories.values() for table in tables]
        return [key for key in dict.fromkeys(keys) if any(key in table and table[key].count() > 1 for table in tables)]
