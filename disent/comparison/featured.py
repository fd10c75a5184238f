"""What the report reads beyond results.json, only for the settings that it shows: pictures and histories."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from PIL import Image

from disent.comparison.records import Record, read_values
from disent.comparison.study import Group, Study
from disent.pages import embed
from disent.plots.grids import cut_grid, to_bytes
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
class Traversal:
    """A run's grid: its tiles, and each row's latent and factor. An older grid is one picture, with no `rows`."""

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


def traversal(record: Record) -> Traversal | None:
    """None if the run's picture is missing or damaged."""
    try:
        with Image.open(io.BytesIO(record.run.traversal.read_bytes()), formats=["PNG"]) as picture:
            tiles, labels = cut_grid(picture.copy())
        rows = [printable(f"{name.partition('  KL')[0]} {factor}".strip()) for name, factor in labels]
        return Traversal(tiles, rows) if tiles.width and tiles.height else None
    except (OSError, ValueError, SyntaxError, KeyError, TypeError, Image.DecompressionBombError):
        return None


def history(record: Record) -> pd.DataFrame | None:
    """(steps, scores and diagnostics), or None if the history is damaged."""
    try:
        rows = {int(entry["step"]): read_values(entry) for entry in record.run.history()}
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
        return None
    table = pd.DataFrame(list(rows.values()), index=list(rows)).sort_index()
    return table.filter(items=list(record.values))  # not an older version of a score


class Featured:
    """The best settings, with what is read for their curves and traversals."""

    def __init__(self, study: Study) -> None:
        self.groups = study.top(MOST_FEATURED)
        read = {record: history(record) for group in self.groups for record in group.records[:MOST_SEEDS]}
        self.histories = {g: [table for r in g.records if (table := read.get(r)) is not None] for g in self.groups}
        self.no_history = [record.name for record, table in read.items() if table is None or table.empty]
        medians = [median_run(study, group) for group in self.groups]
        self.traversals = [(group, run, traversal(run)) for group, run in zip(self.groups, medians, strict=True)]

    def recorded(self, keys: Sequence[str]) -> list[str]:
        """Those of which some history has a curve: a lone validation is none."""
        tables = [table for tables in self.histories.values() for table in tables]
        return [key for key in dict.fromkeys(keys) if any(key in table and table[key].count() > 1 for table in tables)]
