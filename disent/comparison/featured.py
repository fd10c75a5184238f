"""What the report reads beyond results.json, only for the settings that it shows: pictures and histories."""

import io
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd
from PIL import Image

from disent.comparison.records import Record, read_values
from disent.comparison.study import Group, Study
from disent.errors import DisentError
from disent.pages import embed
from disent.plots.grids import mosaic, to_bytes
from disent.runs.traversals import read_traversals
from disent.utils.text import printable

MOST_FEATURED = 12  # settings with curves, traversals and a choice by UDR: one for each colour
MOST_SEEDS = 20  # of a setting, in the curves
PICTURE_BYTES = 300_000


def median_run(study: Study, group: Group) -> Record:
    """By the headline score, or else by reconstruction. With an even number of seeds, the worse of the middle two."""
    key = study.headline if group.estimate(study.headline).seeds else "reconstruction"
    having = [record for record in group.records if not math.isnan(record.value(key))] or group.records
    return sorted(having, key=lambda record: study.direction(key) * record.value(key))[(len(having) - 1) // 2]


@dataclass
class Mosaic:
    """A run's traversals as one picture, and each row's latent and factor."""

    tiles: Image.Image
    rows: list[str]

    def source(self) -> str:
        """For an <img>."""
        if len(content := to_bytes(self.tiles)) <= PICTURE_BYTES:
            return embed(content)
        buffer, smaller = io.BytesIO(), self.tiles.convert("RGB")  # noisy images barely compress without loss
        smaller.thumbnail((900, 900))
        smaller.save(buffer, "JPEG", quality=75)
        return embed(buffer.getvalue(), "image/jpeg")


def traversal(record: Record) -> Mosaic | None:
    """None if the run's tiles are missing or damaged."""
    with suppress(DisentError):
        if rows := read_traversals(record.run):
            names = [printable(f"{row.latent} {row.factor}".strip()) for row in rows if row.latent]
            return Mosaic(mosaic([row.tiles for row in rows]), names)
    return None


def history(record: Record) -> pd.DataFrame:
    """(steps, scores and diagnostics), with no rows if the history is damaged."""
    rows = {}
    with suppress(DisentError):
        rows = {validation.step: read_values(validation) for validation in record.run.read_history()}
    table = pd.DataFrame.from_dict(rows, orient="index").sort_index()
    return table.filter(items=list(record.values))  # not an older version of a score


class Featured:
    """The best settings, with what is read for their curves and traversals."""

    def __init__(self, study: Study) -> None:
        self.groups = study.top(MOST_FEATURED)
        read = {record: history(record) for group in self.groups for record in group.records[:MOST_SEEDS]}
        self.histories = {g: [read[r] for r in g.records[:MOST_SEEDS]] for g in self.groups}
        self.no_history = [record.name for record, table in read.items() if table.empty]
        medians = [median_run(study, group) for group in self.groups]
        self.traversals = [(group, run, traversal(run)) for group, run in zip(self.groups, medians, strict=True)]

    def recorded(self, keys: Sequence[str]) -> list[str]:
        """Those of which some history has a curve: a lone validation is none."""
        tables = [table for tables in self.histories.values() for table in tables]
        return [key for key in dict.fromkeys(keys) if any(key in table and table[key].count() > 1 for table in tables)]
