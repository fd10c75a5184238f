"""Writing files so that a reader finds the old content or the new, never a part."""

import json
import math
import os
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from disent.errors import DisentError

_IN_USE = (5, 32)  # Windows' ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION


def make_folder(path: Path) -> Path:
    """Create a folder and prove that it can be written to, before any slow work depends on it."""
    probe = path / f".{uuid.uuid4().hex}.partial"
    try:
        path.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise DisentError(f"cannot write to the folder {path}: {error.strerror}") from error
    return path


@contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds. It has no usable suffix: name the format."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        if durable:  # against a power cut as well as a kill
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:  # a full disk names no file, and any other cause would name the temporary one
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, f"cannot write ({error.strerror})", str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def _replace(source: Path, target: Path) -> None:
    """Windows refuses while anyone has either file open, as a sweep's monitor or a virus scanner may for a moment."""
    for pause in (0.01 * 2**attempt for attempt in range(9)):  # five seconds in all
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            time.sleep(pause)
    source.replace(target)


def write_bytes(path: Path, content: bytes, durable: bool = True) -> None:
    with atomic(path, durable) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str, durable: bool = True) -> None:
    write_bytes(path, text.encode(), durable)


def plain(value: Any) -> Any:
    """Turn arrays and paths into what strict JSON can hold. NaN and infinity become None."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def to_json(value: Any) -> str:
    return json.dumps(plain(value), indent=2, allow_nan=False)
