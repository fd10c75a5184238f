"""Consoles, progress bars and lines. Text is never read as markup."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column

from disent.utils.text import printable


def make_console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")  # an ASCII or Windows pipe cannot take every name
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str, *, stderr: bool = True) -> None:
    """Print without wrapping, so that a path or a command can be pasted."""
    make_console(stderr=stderr).print(printable(message, keep="\n\t"), soft_wrap=True)


def bars(transient: bool = False) -> Progress:
    """Each task needs a `note`. Outside a terminal the bars are disabled. A `transient` one has no count."""
    out = make_console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        *([] if transient else [MofNCompleteColumn(table_column=Column(no_wrap=True))]),
        TimeRemainingColumn(compact=True, elapsed_when_finished=True, table_column=Column(no_wrap=True)),
        TextColumn("{task.fields[note]}", markup=False, table_column=Column()),
        console=out,
        disable=not out.is_terminal,
        transient=transient,
        refresh_per_second=2,
        speed_estimate_period=600,  # long enough to take in the validations
    )


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yield a `progress=` callback, which takes what is being done and the share of it that is."""
    with bars(transient=True) as bar:
        task = bar.add_task("reading", total=1.0, note="")
        # rich stops the clock of a task that reaches its total, and a later step may follow.
        yield lambda name, done: bar.update(task, description=name, completed=min(done, 0.999))


def command() -> str:
    """How this user runs disent: scripts/run.sh names itself here, since it puts nothing on the PATH."""
    return shlex.quote(os.environ.get("DISENT_COMMAND", "disent"))


def pasteable(path: Path) -> str:
    if sys.platform == "win32":  # cmd has no single quotes, and Git Bash drops bare backslashes
        return path.as_posix() if shlex.quote(path.as_posix()) == path.as_posix() else f'"{path.as_posix()}"'
    return shlex.quote(str(path))
