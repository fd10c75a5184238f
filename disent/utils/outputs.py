"""Writing into a folder that may hold the user's own files: only what disent wrote there is ever replaced."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from disent.errors import DisentError
from disent.utils.files import make_folder, to_json, write_text

RECORD = ".disent-files.json"  # file name -> the digests of what disent wrote under it


@contextmanager
def own_files(folder: Path, recognises: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """Yield an empty folder, whose files then move into `folder`: all of them, or none if one would replace the user's.

    A file that was edited since disent wrote it is the user's. `recognises` vouches for files that have no record.
    """
    staging = make_folder(folder) / f".{uuid.uuid4().hex[:8]}.partial"
    staging.mkdir()
    try:
        yield staging
        names = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
        record, foreign = _read_record(folder), []
        for name in names:
            target, old, new = folder / name, _digest(folder / name), _digest(staging / name)
            known = record.get(name) or ([old] if old and recognises and recognises(target) else [])
            if os.path.lexists(target) and (old is None or old not in [*known, new]):
                foreign.append(name)
            record[name] = [old, new] if old else [new]  # both, in case the move below is cut short
        if foreign:
            listed = ", ".join(foreign[:5]) + f" and {len(foreign) - 5:,} more" * (len(foreign) > 5)
            raise DisentError(
                f"nothing was written to {folder}, since that would replace files that disent did not write or that "
                f"were edited since: {listed}. Move them, or choose another folder"
            )
        for parent in {(folder / name).parent for name in names}:
            make_folder(parent)
        write_text(folder / RECORD, to_json(record))
        for name in names:
            (staging / name).replace(folder / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_record(folder: Path) -> dict[str, list[str | None]]:
    """A damaged record vouches for nothing."""
    try:
        return {name: list(digests) for name, digests in json.loads((folder / RECORD).read_bytes()).items()}
    except (OSError, ValueError, AttributeError, TypeError):
        return {}
