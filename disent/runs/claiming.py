"""Naming a new run's folder, and keeping other processes and other runs out of it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from disent.errors import DisentError
from disent.runs.folder import Run, find_runs
from disent.utils.files import make_folder
from disent.utils.terminal import pasteable


def new_folder(label: str) -> Path:
    """Claim a folder in runs/. Its name is fit to paste into a shell or an override."""
    stem = f"{safe_name(label)}-{datetime.now():%Y%m%d-%H%M%S}"
    folder = make_folder(Path("runs")) / stem
    for attempt in count(2):
        try:
            folder.mkdir()
            break
        except FileExistsError:
            folder = folder.with_name(f"{stem}-{attempt}")
    return folder


def safe_name(text: object) -> str:
    """
    >>> safe_name("[['x', 'y', 0.9]]")
    'x-y-0.9'
    """
    kept = "".join(c if c.isascii() and (c.isalnum() or c in "._-") else " " for c in str(text))
    return "-".join(kept.split()).lstrip(".") or "none"


@contextmanager
def locked(path: Path, what: Path) -> Iterator[None]:
    """The system frees the lock however its holder ends, so a killed run can be resumed at once."""
    lock = FileLock(path)
    try:
        lock.acquire(timeout=1)  # the Latents tab takes it for a moment, to see whether the run is alive
    except Timeout:
        raise DisentError(f"another process is training in {what}") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def whole_run(folder: Path) -> Iterator[Run]:
    """A run that is written under a hidden name, and becomes `folder` only once it is complete."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DisentError(f"{folder} is not empty: choose a new folder")
    with tempfile.TemporaryDirectory(".partial", f".{folder.name}.", make_folder(folder.parent)) as scratch:
        yield (run := Run(make_folder(Path(scratch, folder.name))))
        if folder.exists():
            folder.rmdir()  # Windows replaces no folder, even an empty one
        run.folder.rename(folder)


def refuse_overwrite(run: Run) -> None:
    if run.exists():
        raise DisentError(
            f"{run.folder} already holds a run: go on with resume={pasteable(run.folder)}, or choose another run_dir"
        )
    if inner := next(find_runs(run.folder), None):  # a run's folder is never searched for others
        raise DisentError(f"{run.folder} holds other runs, such as {inner.folder.name}: give this one its own folder")
