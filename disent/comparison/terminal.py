"""The comparison as it is printed."""

from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from disent.comparison.study import Group, Study
from disent.comparison.text import INTERVALS, decimal, shorten
from disent.comparison.verdict import MEANING, Verdict
from disent.utils.terminal import make_console
from disent.utils.text import count

MOST_SETTINGS = 12
MOST_LEFT_OUT = 10
LONGEST_WORD = 28


def print_comparison(study: Study, verdict: Verdict) -> None:
    console = make_console()
    for warning in study.warnings():
        make_console(stderr=True).print(f"warning: {warning}", style="yellow", soft_wrap=True)
    console.print(study.overview(), style="bold")
    if study.groups:
        for groups in _fitting(study, console.width):
            console.print()
            console.print(_table(study, groups))
        notes = [INTERVALS, study.usual_note(), study.cap_note(MOST_SETTINGS)]
        console.print(f"\n{' '.join(filter(None, notes))}", style="dim")

    main, *rest = verdict.summary()
    console.print(f"\n{main}", style="bold")
    for line in [*rest, *verdict.agreement()[:1]]:
        console.print(line)
    if not verdict.pairs.empty:
        console.print(MEANING, style="dim")

    if study.left_out:
        console.print(f"\n{count(len(study.left_out), 'run')} left out:", style="bold")
        for record in study.left_out[:MOST_LEFT_OUT]:
            console.print(f"  {record.name}: {record.status} ({record.problem})", soft_wrap=True)
        if more := study.left_out[MOST_LEFT_OUT:]:
            console.print(f"  and {len(more):,} more, listed in runs.csv")


def _column(study: Study, group: Group) -> list[str]:
    cells = [str(len(group.records))]
    for key in [*study.scores, *study.diagnostics]:
        found = group.estimate(key)
        fewer = f" (n={found.seeds})" if 0 < found.seeds < len(group.records) else ""
        cells.append(f"{decimal(found.mean)} {study.interval(group, key)}".strip() + fewer)
    return cells


def _width(study: Study, group: Group) -> int:
    words = [min(cell_len(word), LONGEST_WORD) for word in group.label.split()]
    return max(*words, *map(len, _column(study, group)), len("seeds"))


def _names(study: Study) -> list[str]:
    return ["seeds", *(shorten(key, LONGEST_WORD) for key in [*study.scores, *study.diagnostics])]


def _fitting(study: Study, width: int) -> list[list[Group]]:
    """Split the settings over as many tables as the terminal needs, so that no number is cut."""
    tables: list[list[Group]] = []
    room = 0
    for group in study.top(MOST_SETTINGS):
        needed = _width(study, group) + 2
        if needed > room:
            tables.append([])
            room = width - max(map(cell_len, _names(study)))
        tables[-1].append(group)
        room -= needed
    return tables


def _table(study: Study, groups: list[Group]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    table.add_column(no_wrap=True)
    for group in groups:
        table.add_column(Text(group.label), justify="right", width=_width(study, group), overflow="fold")
    rows = zip(_names(study), *(_column(study, group) for group in groups), strict=True)
    for number, row in enumerate(rows):
        table.add_row(*map(Text, row), end_section=number == len(study.scores))
    return table
