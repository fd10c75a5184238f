"""An audit in the terminal."""

from typing import TYPE_CHECKING

from disent.auditing.result import NOTHING_FOUND, table_columns
from disent.cli.display import number, print_list, print_scores
from disent.utils.terminal import make_console

if TYPE_CHECKING:
    from disent.auditing import Audit


def print_audit(checked: "Audit") -> None:
    """All that `print_scores` prints, with the audit's columns in its table; then the numbered findings."""
    print_scores(checked.report, table_columns(checked, number))
    console = make_console()
    print_list(console, "Findings", (f"{found.kind}: {found.message}" for found in checked.findings), numbered=True)
    if not checked.findings:
        console.print(NOTHING_FOUND)
