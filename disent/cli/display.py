"""Scores, audits and progress in the terminal. Names come from users' files, so they are text and never markup."""

import math
from collections.abc import Iterable, Mapping

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from disent import metrics
from disent.auditing.result import NOTHING_FOUND, Audit, table_columns
from disent.metrics.titles import Recorded
from disent.utils.terminal import make_console
from disent.utils.text import count

Columns = Mapping[str, Mapping[str, str | float | None]]  # heading -> score key -> text or a number


def text(value: str, style: str = "") -> Text:
    """Without control characters, which a terminal would obey."""
    return Text("".join(char if char.isprintable() else " " for char in value), style)


def number(value: float | None) -> str:
    return "n/a" if value is None or math.isnan(value) else f"{value:z.3f}" if abs(value) < 1e4 else f"{value:.2e}"


def print_scores(report: metrics.Report, extra: Columns | None = None) -> None:
    """One row for each score, with its value for each factor where those fit; then the reasons and notes."""
    console, settings = make_console(), report.settings
    console.print(
        f"{settings['rows']:,} rows ({settings['train_rows']:,} to train), {count(len(report.code_names), 'code')}, "
        f"{count(len(report.factor_names), 'factor')}, seed {settings['seed']}"
    )
    factors = report.factor_names if report.per_factor else []
    # A space keeps a factor that is called "chance" from taking that column's place.
    by_factor = {f" {name}": {key: each[name] for key, each in report.per_factor.items()} for name in factors}
    table = score_table(report.scores, {**(extra or {}), **by_factor}, report.about)
    if console.measure(table, options=console.options.update_width(10_000)).maximum > console.width:
        table = score_table(report.scores, extra, report.about)
    console.print(table)
    keys_by_reason: dict[str, list[str]] = {}
    for key, reason in report.reasons.items():
        keys_by_reason.setdefault(reason, []).append(key)
    print_list(console, "Not defined", (f"{', '.join(keys)}: {reason}." for reason, keys in keys_by_reason.items()))
    print_list(console, "Notes", report.notes)


def print_audit(checked: Audit) -> None:
    """All that `print_scores` prints, with the audit's columns in its table; then the numbered findings."""
    print_scores(checked.report, table_columns(checked, number))
    console = make_console()
    print_list(console, "Findings", (f"{found.kind}: {found.message}" for found in checked.findings), numbered=True)
    if not checked.findings:
        console.print(NOTHING_FOUND)


def print_list(console: Console, heading: str, items: Iterable[str], numbered: bool = False) -> None:
    grid = Table.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for place, item in enumerate(items, 1):
        grid.add_row(f" {place}." if numbered else " -", text(item))
    if grid.row_count:
        console.print(text(heading, "bold"), grid)


def score_table(
    scores: Mapping[str, float | None], columns: Columns | None = None, about: Recorded = None, explain: bool = False
) -> Table:
    """One row for each score, and a column for each of `columns`. `about` is a report's or a run's.

    Rows are named by their keys, or with `explain` by their titles, beside the question that each asks.
    """
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("score", overflow="fold", no_wrap=explain)
    for heading in ["value", *(columns or {})]:
        table.add_column(text(heading), justify="right", no_wrap=True)
    if explain:
        table.add_column("what it asks")
    for key, value in scores.items():
        known = metrics.about(key, about)
        name = (known.title if explain else key) + ("" if known.higher_is_better else " (lower is better)")
        cells = [column.get(key, "") for column in (columns or {}).values()] + [known.meaning] * explain
        shown = [text(cell) if isinstance(cell, str) else text(number(cell), "dim") for cell in cells]
        table.add_row(text(name), text(number(value), "bold"), *shown)
    return table
