"""What the report reads beyond results.json, only for the settings that it shows: pictures, codes and histories."""

import io
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from PIL import Image

from disent.comparison.records import Record, read_values
from disent.comparison.study import Group, Study
from disent.errors import DisentError
from disent.metrics.udr import udr
from disent.pages import embed
from disent.plots.grids import cut_grid, to_bytes
from disent.utils.text import printable

MOST_FEATURED = 12  # settings with curves, traversals and a choice by UDR: one for each colour
MOST_SEEDS = 20  # of a setting, for curves and for UDR, whose work grows with the square
UDR_SEEDS = 3  # two seeds agree with each other equally
PICTURE_BYTES = 300_000


def by_score(records: Sequence[Record], key: str) -> list[Record]:
    """Those that have the score, worst first."""
    having = [record for record in records if not math.isnan(record.value(key))]
    return sorted(having, key=lambda record: record.direction(key) * record.value(key))


def median_run(group: Group, key: str) -> Record:
    """With an even number of seeds, the worse of the middle two. A setting with no scores goes by reconstruction."""
    ordered = by_score(group.records, key) or by_score(group.records, "reconstruction") or group.records
    return ordered[(len(ordered) - 1) // 2]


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
    return pd.DataFrame(list(rows.values()), index=list(rows)).sort_index()


class Featured:
    """The best settings, with what is read for their curves and traversals."""

    def __init__(self, study: Study) -> None:
        self.groups = study.top(MOST_FEATURED)
        read = {record: history(record) for group in self.groups for record in group.records[:MOST_SEEDS]}
        self.histories = {g: [table for r in g.records if (table := read.get(r)) is not None] for g in self.groups}
        self.no_history = [record.name for record, table in read.items() if table is None or table.empty]
        medians = [median_run(group, study.headline) for group in self.groups]
        self.traversals = [(group, run, traversal(run)) for group, run in zip(self.groups, medians, strict=True)]

    def recorded(self, keys: Sequence[str]) -> list[str]:
        """Those of which some history has a curve: a lone validation is none."""
        tables = [table for tables in self.histories.values() for table in tables]
        return [key for key in dict.fromkeys(keys) if any(key in table and table[key].count() > 1 for table in tables)]


@dataclass
class Choice:
    """The seed that UDR picks from a setting, or why it cannot."""

    group: Group
    among: list[Record] = field(default_factory=list)
    record: Record | None = None
    udr: float = math.nan
    reason: str = ""

    def place(self, key: str) -> str:
        """Where the labels would have put it, or nothing if it lacks the score."""
        rivals = by_score(self.among, key)
        if self.record is None or self.record not in rivals:
            return ""
        own = self.record.value(key)
        return f"{1 + sum(rival.direction(key) * (rival.value(key) - own) > 0 for rival in rivals)} of {len(rivals)}"


def choose_seed(group: Group) -> Choice:
    if len(group.records) < UDR_SEEDS:
        return Choice(group, reason=f"needs {UDR_SEEDS} seeds")
    among, arrays = [], []
    for record in group.records[:MOST_SEEDS]:
        try:
            arrays.append(record.run.codes())
        except (DisentError, TypeError):
            continue  # `among` then shows fewer seeds than the setting has
        among.append(record)
    if len(among) < UDR_SEEDS:
        return Choice(group, reason=f"needs {UDR_SEEDS} seeds, and {len(among)} have readable codes")
    try:
        scores = udr([codes for codes, _ in arrays], [_kl_or_spread(*pair) for pair in arrays])
    except DisentError as error:
        return Choice(group, reason=f"cannot use the codes: {error}")
    if scores.min() == scores.max():
        return Choice(group, reason="every seed ties" if scores.any() else "the seeds share no informative latent")
    return Choice(group, among, among[int(np.argmax(scores))], float(scores.max()))


def _kl_or_spread(codes: np.ndarray, kl: np.ndarray) -> np.ndarray:
    """UDR skips latents by their KL. One that has none counts if it varies."""
    return np.where(np.isnan(kl), np.ptp(codes, axis=0) > 0, kl) if np.shape(kl) == np.shape(codes)[1:] else kl


@dataclass
class SharedFinding:
    """One kind of audit finding over all the runs, with the most common wording as its example."""

    kind: str
    runs: int
    settings: list[str]
    scores: list[str]
    example: str


def audit_findings(records: Sequence[Record]) -> list[SharedFinding]:
    """The most widespread first."""
    kinds = defaultdict(list)
    for record in records:
        for kind, scores, message in record.findings:
            kinds[kind].append((record, scores, message))
    findings = [
        SharedFinding(
            kind,
            runs=len({record for record, _, _ in seen}),
            settings=list(dict.fromkeys(record.label for record, _, _ in seen)),
            scores=list(dict.fromkeys(key for _, scores, _ in seen for key in scores)),
            example=Counter(message for _, _, message in seen).most_common(1)[0][0],
        )
        for kind, seen in kinds.items()
    ]
    return sorted(findings, key=lambda finding: -finding.runs)
