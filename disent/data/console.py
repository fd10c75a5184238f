"""Telling the user about slow work and about choices made for them, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


def say(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress(label: str, total: int | None, in_bytes: bool = False) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. A log file gets the label alone."""
    from rich import console
    from rich import progress as bars

    say(label)
    amounts = [bars.DownloadColumn(), bars.TransferSpeedColumn()] if in_bytes else [bars.MofNCompleteColumn()]
    columns = [bars.BarColumn(), *amounts, bars.TimeRemainingColumn()]
    screen = console.Console(stderr=True)
    with bars.Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        yield partial(bar.advance, bar.add_task(label, total=total))
