"""Writing into a folder that may hold the user's own files: only what disent wrote there is ever replaced."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from disent.errors import DisentError
from disent.utils.files import make_folder, to_json, write_text

RECORD = ".disent-files.json"  # file name -> the digests of what disent wrote under it


@contextmanager
def own_files(
    folder: Path, recognises: Callable[[Path], bool] | None = None, clears: Sequence[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder, whose files then move into `folder`: all of them, or none if one would replace the user's.

    A file that was edited since disent wrote it is the user's. `recognises` vouches for files that have no record.
    Earlier files of disent's that match a pattern of `clears`, and were not written again, are deleted.
    """
    staging = make_folder(folder) / f".{uuid.uuid4().hex[:8]}.partial"
    staging.mkdir()
    try:
        yield staging
        names = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
        record = _read_record(folder)

        def is_ours(name: str) -> bool:
            if (digest := _digest(folder / name)) is None:
                return False
            return digest in record[name] if name in record else bool(recognises and recognises(folder / name))

        new = {name: _digest(staging / name) for name in names}
        old = {name: _digest(folder / name) for name in names if os.path.lexists(folder / name)}
        foreign = [name for name in old if old[name] != new[name] and not is_ours(name)]
        if foreign:
            listed = ", ".join(foreign[:5]) + f" and {len(foreign) - 5:,} more" * (len(foreign) > 5)
            raise DisentError(
                f"nothing was written to {folder}, since that would replace files that disent did not write or that "
                f"were edited since: {listed}. Move them, or choose another folder"
            )
        for parent in {(folder / name).parent for name in names}:
            make_folder(parent)
        matched = {path.relative_to(folder).as_posix() for pattern in clears for path in folder.glob(pattern)}
        stale = [name for name in matched - set(names) if is_ours(name)]
        # Both digests, in case the moves below are cut short.
        record |= {name: [new[name], *filter(None, [old.get(name)])] for name in names}
        write_text(folder / RECORD, to_json(record))
        for name in names:
            (staging / name).replace(folder / name)
        for name in stale:
            (folder / name).unlink()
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
