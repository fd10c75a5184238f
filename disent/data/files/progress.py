"""Telling the user about slow work, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from disent.utils.terminal import bars, say


@contextmanager
def progress(label: str, total: float | None, unit: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar. A log file gets the label alone."""
    say(label)
    with bars() as bar:
        yield partial(bar.advance, bar.add_task("", total=total, note=unit))
