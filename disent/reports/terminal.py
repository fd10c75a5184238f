"""The comparison as it is printed."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from disent.auditing.findings import listed
from disent.reports.featured import shown_run
from disent.reports.leaderboard import Cell, Heading, Leaderboard, Row, cell, leaderboards
from disent.reports.records import Record, left_out
from disent.reports.text import SPREAD
from disent.reports.verdict import Verdict
from disent.utils.terminal import make_console
from disent.utils.text import count

MOST_SETTINGS = 12
MOST_LEFT_OUT = 10
MOST_LATENTS = 16
LONGEST_WORD = 28


def print_comparison(verdicts: Sequence[Verdict], records: Sequence[Record], brief: bool = False) -> None:
    """A `brief` one keeps to the main scores and reconstruction, as that of several datasets always does."""
    console, brief = make_console(), brief or len(verdicts) > 1
    for study in (verdict.study for verdict in verdicts):
        for warning in study.warnings():
            make_console(stderr=True).print(f"warning: {study.named(warning)}", style="yellow", soft_wrap=True)
        console.print(study.named(study.overview()), style="bold")
    if verdicts[0].study.groups:
        boards = leaderboards(verdicts, ["reconstruction"], MOST_SETTINGS) if brief else [_every_score(verdicts[0])]
        for table in (table for board in boards for table in _tables(board, console.width)):
            console.print("", table, sep="\n")
        if any(one.spread for board in boards for row in board.rows for one in row.cells):
            console.print(f"\n{SPREAD}", style="dim")
    for verdict in verdicts:
        _print_verdict(console, verdict, brief)
    if meaning := max(verdict.meaning(brief) for verdict in verdicts):
        console.print(f"\n{meaning}", style="dim")

    if unused := left_out(records):
        console.print(f"\n{count(len(unused), 'run')} left out:", style="bold")
        for record in unused[:MOST_LEFT_OUT]:
            console.print(f"  {record.name}: {record.status} ({record.problem})", soft_wrap=True)
        if more := unused[MOST_LEFT_OUT:]:
            console.print(f"  and {len(more):,} more, listed in runs.csv")


def _print_verdict(console: Console, verdict: Verdict, brief: bool) -> None:
    study = verdict.study
    if study.name:
        console.print(f"\nOn {study.name}", style="bold underline")
    if notes := f"{study.usual_note()} {study.cap_note(MOST_SETTINGS)}".strip():
        console.print(notes, style="dim")
    main, *rest = verdict.summary(brief)
    console.print(main if study.name else f"\n{main}", style="bold")
    for line in rest if brief else [*rest, *verdict.agreement()[:1]]:
        console.print(line)
    if study.headline == "udr" and not brief:
        console.print("\nEach active latent, and how many of the setting's seeds have it:", style="bold")
        for group in study.top(MOST_SETTINGS):
            if (record := shown_run(study, group)).recurrence:
                console.print(f"  {group.label}, seed {record.seed}: {listed(record.recurring(), MOST_LATENTS)}")


def _every_score(verdict: Verdict) -> Leaderboard:
    """With the settings across, since there are more scores."""
    study, groups = verdict.study, verdict.study.top(MOST_SETTINGS)
    rows = {"seeds": [Cell(str(len(group.records))) for group in groups]}
    rows |= {key: [cell(verdict, group, key) for group in groups] for key in [*study.scores, *study.diagnostics]}
    headings = [Heading(text) for text in ["", *(group.label for group in groups)]]
    return Leaderboard(headings, [Row(name, name, 0, cells) for name, cells in rows.items()])


def _tables(board: Leaderboard, width: int) -> Iterator[Table]:
    """As many as the terminal needs so that no number is cut. Labels and headings wrap."""
    corner, *headings = [heading.text for heading in board.headings]
    labels = [row.label for row in board.rows]
    columns = [(text, [str(row.cells[place]) for row in board.rows]) for place, text in enumerate(headings)]
    while columns:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        table.add_column(Text(corner), overflow="fold")
        room, shown = width - min(max(map(cell_len, labels)), LONGEST_WORD), [labels]
        while columns:
            heading, cells = columns[0]
            words = [min(cell_len(word), LONGEST_WORD) for word in heading.split()]
            needed = max(*words, *(min(cell_len(one), LONGEST_WORD) for one in cells), 1)
            if (room := room - needed - 2) < 0 and len(shown) > 1:
                break
            table.add_column(Text(heading), justify="right", width=needed, overflow="fold")
            shown.append(columns.pop(0)[1])
        for row in zip(*shown, strict=True):
            table.add_row(*map(Text, row))
        yield table
