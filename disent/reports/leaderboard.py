"""The short table of the terminal, the page and table.tex: methods as rows, and scores or datasets as columns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from disent.reports.groups import Group
from disent.reports.methods import tuned_keys
from disent.reports.records import DIAGNOSTICS
from disent.reports.settings import MODEL, NOTES, Labeller, differing, keys_apart, setting_title
from disent.reports.text import decimal
from disent.reports.verdict import Verdict


class Cell(NamedTuple):
    mean: str = "–"
    spread: str = ""  # the standard deviation, which is all that ever follows a ±
    note: str = ""  # what its row's label does not say, and its seeds if they are fewer than the row's
    best: bool = False  # ahead of every other in its column, beyond the spread between seeds

    def __str__(self) -> str:
        return " ".join(filter(None, [self.mean, self.spread and f"± {self.spread}", self.note and f"({self.note})"]))


class Row(NamedTuple):
    label: str
    title: str  # the label as a paper has it
    seeds: int
    cells: list[Cell]


class Heading(NamedTuple):
    text: str
    lower_is_better: bool = False


class Leaderboard(NamedTuple):
    headings: list[Heading]  # the first stands above the labels
    rows: list[Row]


def cell(verdict: Verdict, group: Group, key: str, seeds: int = 0, note: str = "") -> Cell:
    found = group.estimate(key)
    if not found.seeds:
        return Cell()
    fewer = f"n={found.seeds}" if found.seeds < (seeds or len(group.records)) else ""
    spread = decimal(found.std, like=found.mean) if found.seeds > 1 else ""
    return Cell(decimal(found.mean), spread, ", ".join(filter(None, [note, fewer])), verdict.winner(key) is group)


def leaderboards(verdicts: Sequence[Verdict], also: Sequence[str] = (), most: int | None = None) -> list[Leaderboard]:
    """Of the main scores and any that are `also` named, for the `most` best settings on each dataset.

    One dataset has one table, with a column for each score. Several have a table for each score.
    """
    studies = [verdict.study for verdict in verdicts]
    headings = {
        key: Heading(study.title(key), study.direction(key) < 0)
        for study in studies
        for key in [*study.main_scores, *filter(study.defined, also)]
    }
    if len(verdicts) == 1:
        rows = [
            Row(group.label, group.title, len(group.records), [cell(verdicts[0], group, key) for key in headings])
            for group in studies[0].top(most)
        ]
        return [Leaderboard([Heading("Setting"), *headings.values()], rows)] if headings else []
    methods = _methods(verdicts, most)
    datasets = [Heading(study.name) for study in studies]
    return [
        Leaderboard([heading, *datasets], [_row(verdicts, label, members, key) for label, members in methods])
        for key, heading in sorted(headings.items(), key=lambda item: (item[0] in also, item[0] in DIAGNOSTICS))
    ]


_Members = dict[Verdict, tuple[Group, str]]  # a method's setting on each dataset, with what is particular to it there


def _methods(verdicts: Sequence[Verdict], most: int | None) -> list[tuple[str, _Members]]:
    """Each dataset has its own recipe, so settings match across them by what tells settings apart within one."""
    pairs = [(verdict, group) for verdict in verdicts for group in verdict.study.groups]
    within = [group.settings | {"": verdict.study.name} for verdict, group in pairs]
    labelled = [key for verdict in verdicts for key in verdict.study.labeller.keys]
    keys = keys_apart(within, ["", "model.name"], labelled)[1:]
    tuned = [key for verdict in verdicts for key in tuned_keys(verdict.study.swept) if key in labelled]
    named = list(dict.fromkeys([*MODEL, *keys, *tuned, *NOTES]))
    labeller = Labeller([group.settings for _, group in pairs])

    rows: dict[tuple, dict[Verdict, Group]] = defaultdict(dict)
    for verdict, group in sorted(pairs, key=lambda pair: labeller.order(pair[1].settings, keys)):
        rows[tuple(map(group.settings.get, keys))][verdict] = group
    shown = {group for verdict in verdicts for group in verdict.study.top(most)}
    methods = []
    for row in (row for row in rows.values() if shown.intersection(row.values())):
        varied, members = differing([group.settings for group in row.values()]), {}
        for verdict, group in row.items():
            own = [key for key in named if key in group.settings]
            label = labeller.spell(group.settings, [key for key in own if key not in varied])
            note = labeller.spell(group.settings, [key for key in own if key in varied])
            members[verdict] = group, note.replace(" (", ", ").strip("()")
        methods.append((label, members))
    return methods


def _row(verdicts: Sequence[Verdict], label: str, members: _Members, key: str) -> Row:
    seeds = max(len(group.records) for group, _ in members.values())
    cells = {verdict: cell(verdict, group, key, seeds, note) for verdict, (group, note) in members.items()}
    return Row(label, setting_title(label), seeds, [cells.get(verdict, Cell()) for verdict in verdicts])
