"""Scores and progress in the terminal. Names come from users' files, so they are always text and never markup."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from disent.utils.terminal import make_console
from disent.utils.text import count

if TYPE_CHECKING:
    from disent.metrics import Report, base

Columns = Mapping[str, Mapping[str, str]]  # heading -> score key -> text


def text(value: str, style: str = "") -> Text:
    """Without control characters, which a terminal would obey."""
    return Text("".join(char if char.isprintable() else " " for char in value), style)


def number(value: float) -> str:
    return "n/a" if math.isnan(value) else f"{value:z.3f}" if abs(value) < 1e4 else f"{value:.2e}"


def print_scores(report: "Report", extra: Columns | None = None) -> None:
    """One row for each score, with its value for each factor where those fit; then the reasons and notes."""
    console, settings = make_console(), report.settings
    console.print(
        f"{settings['rows']:,} rows ({settings['train_rows']:,} to train), {count(len(report.code_names), 'code')}, "
        f"{count(len(report.factor_names), 'factor')}, seed {settings['seed']}"
    )
    table = _scores_table(report, extra or {}, report.factor_names if report.per_factor else [])
    if console.measure(table, options=console.options.update_width(10_000)).maximum > console.width:
        table = _scores_table(report, extra or {}, [])
    console.print(table)
    keys_by_reason: dict[str, list[str]] = {}
    for key, reason in report.reasons.items():
        keys_by_reason.setdefault(reason, []).append(key)
    print_list(console, "Not defined", (f"{', '.join(keys)}: {reason}." for reason, keys in keys_by_reason.items()))
    print_list(console, "Notes", report.notes)


def print_list(console: Console, heading: str, items: Iterable[str], numbered: bool = False) -> None:
    grid = Table.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for place, item in enumerate(items, 1):
        grid.add_row(f" {place}." if numbered else " -", text(item))
    if grid.row_count:
        console.print(text(heading, "bold"), grid)


def _scores_table(report: "Report", extra: Columns, factors: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("score", overflow="fold")
    for heading in ["value", *extra, *factors]:
        table.add_column(text(heading), justify="right", no_wrap=True)
    for key, value in report.scores.items():
        name = key if report.about[key]["higher_is_better"] else f"{key} (lower is better)"
        parts = report.per_factor.get(key, {})
        cells = [text(column.get(key, "")) for column in extra.values()]
        cells += [text(number(parts[factor]) if parts else "", "dim") for factor in factors]
        table.add_row(text(name), text(number(value), "bold"), *cells)
    return table


@contextmanager
def progress_bar() -> Iterator["base.Progress"]:
    """A `progress=` callback that draws on standard error if that is a terminal, and leaves nothing behind."""
    console = make_console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("reading", total=1.0)
        # rich stops the clock of a task that reaches its total, and a later step may follow.
        yield lambda name, done: bar.update(task, description=name, completed=min(done, 0.999))
