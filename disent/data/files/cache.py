"""Images converted once to bytes, or to bits if they are binary, and read back through a memory map."""

import glob
import hashlib
import json
import math
import mmap
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from disent.data.base import send
from disent.errors import DisentError
from disent.utils.files import atomic, make_folder, to_json, write_text
from disent.utils.terminal import say

CACHE_FORMAT = 1  # raise it when the layout, or the pixels that a source gives, change
_RESIDENT_SHARE = 1 / 4  # of a device's memory, for the images of all datasets together
_UPLOAD = 2**26  # bytes at a time
# Shared by the runs in a process, and freed with the last dataset that uses it.
_RESIDENT: WeakValueDictionary[tuple[Path, torch.device], Tensor] = WeakValueDictionary()


class CachedImages:
    """A cache entry: NAME.bin holds a row for each image, and NAME.json, written last, says how to read it."""

    def __init__(self, entry: Path) -> None:
        header = json.loads(entry.with_suffix(".json").read_text())
        channels, height, width = header["shape"]
        self.header: dict[str, Any] = header
        self.entry, self.shape, self.packed = entry, (channels, height, width), header["packed"]
        self._pixels = channels * height * width
        row = math.ceil(self._pixels / 8) if self.packed else self._pixels
        with entry.open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._rows = np.frombuffer(self._map, np.uint8).reshape(header["rows"], row)
        self._resident: dict[torch.device, Tensor | None] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return CachedImages, (self.entry,)  # a spawned process maps the file again rather than receive a copy

    def images(self, rows: np.ndarray, device: torch.device) -> Tensor:
        """(n,) row numbers -> (n, channels, height, width) floats. The host never waits for the device."""
        if device not in self._resident:
            self._resident[device] = self._upload(device)
        if (table := self._resident[device]) is None:
            stored = self._read(rows)
            pixels = send(np.unpackbits(stored, axis=1) if self.packed else stored, device)
        else:
            pixels = table.index_select(0, send(rows, device))
            if self.packed:
                bits = torch.arange(7, -1, -1, dtype=torch.uint8, device=device)
                pixels = (pixels[:, :, None] >> bits & 1).flatten(1)
        images = pixels[:, : self._pixels].float().view(len(rows), *self.shape)
        return images if self.packed else images.div_(255)

    def fingerprint(self, labels: bytes = b"") -> str:
        """Of the content, so that a copied file keeps it. A thousand images stand for all, which keeps it quick."""
        rows = np.linspace(0, len(self) - 1, min(len(self), 1000)).astype(np.int64)
        size = repr((len(self), self.shape)).encode()
        return hashlib.sha256(size + self._read(rows).tobytes() + labels).hexdigest()[:12]

    def release(self) -> None:
        release(self._rows)

    def _upload(self, device: torch.device) -> Tensor | None:
        """All the rows on a device with memory of its own, if they fit beside the other datasets there."""
        if (table := _RESIDENT.get((self.entry, device))) is not None:
            return table
        if (memory := getattr(torch.get_device_module(device), "mem_get_info", None)) is None:
            return None
        free, total = memory(device)
        taken = sum(other.nbytes for (_, place), other in _RESIDENT.items() if place == device)
        if self._rows.nbytes > min(free / 2, total * _RESIDENT_SHARE - taken):
            return None
        table = _RESIDENT[self.entry, device] = torch.empty(self._rows.shape, dtype=torch.uint8, device=device)
        step = max(1, _UPLOAD // self._rows.shape[1])
        for start in range(0, len(self), step):  # each copy waits, so that any stream may read the table afterwards
            table[start : start + step].copy_(torch.from_numpy(self._rows[start : start + step].copy()))
            self.release()
        return table

    def _read(self, rows: np.ndarray) -> np.ndarray:
        """Ask for all the rows at once. Left to page faults, each is read in turn with a wide margin around it."""
        if hasattr(mmap, "MADV_WILLNEED"):
            width = self._rows.shape[1]
            for row in rows.tolist():
                offset = row * width % mmap.PAGESIZE
                self._map.madvise(mmap.MADV_WILLNEED, row * width - offset, offset + width)
        return self._rows.take(rows, axis=0)


class Writer:
    """Appends images as bits for as long as all are binary. Writing through a map would grow the resident memory."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.rows, self.packed = file, 0, True
        self.shape: tuple[int, ...] = ()

    def restart(self) -> None:
        self.rows = self._file.truncate(self._file.seek(0))

    def add(self, images: np.ndarray) -> None:
        """(n, channels, height, width) uint8. If grey follows binary images, `rows` falls to 0: add them all again."""
        self.shape, rows = images.shape[1:], np.ascontiguousarray(images).reshape(len(images), -1)
        if self.packed and (rows + np.uint8(1)).max() > 1:  # 255 wraps to 0
            self.packed = False
            if self.rows:
                return self.restart()
        self._file.write((np.packbits(rows, axis=1) if self.packed else rows).data)
        self.rows += len(rows)


def release(array: Any) -> None:
    """If it is mapped from a file, stop counting what has been read of it as this process's memory."""
    while isinstance(array, np.ndarray | memoryview):
        array = array.obj if isinstance(array, memoryview) else array.base
    if isinstance(array, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.madvise(mmap.MADV_DONTNEED)


def cache_folder(cache_dir: str | Path | None) -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return as_path("cache_dir", cache_dir or os.environ.get("DISENT_CACHE") or shared / "disent")


def as_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or not str(value):
        raise DisentError(f"this dataset needs data.{name}=PATH" + ("" if value is None else f", not {value!r}"))
    return Path(value).expanduser().resolve()


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Be the one process that writes `path` and the files whose names extend its name."""
    from filelock import FileLock, Timeout

    lock = FileLock(make_folder(path.parent) / f".{path.name}.lock")
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        say(f"Waiting for another process, which is writing {path}")
        held = lock.acquire()
    with held:
        for abandoned in path.parent.glob(f".{glob.escape(path.name)}*.partial"):  # by a process that was killed
            abandoned.unlink()
        yield


def cached(
    source: Path,
    files: Sequence[Path],
    settings: Mapping[str, Any],
    convert: Callable[[Writer], dict[str, Any]],
    cache_dir: str | Path | None,
) -> CachedImages:
    """The entry for a source and settings.

    If that is missing or any of the `files` has changed, `convert` fills it, and returns what its header should keep.
    """
    label = "".join(letter if letter.isalnum() else "_" for letter in source.stem)[:40]
    family = cache_folder(cache_dir) / f"images-v{CACHE_FORMAT}" / f"{label}-{_digest([str(source), settings])}"
    version = _version(files)
    entry = family.with_name(f"{family.name}-{version}.bin")
    if (images := _open(entry)) is not None:  # needs no lock, so a read-only cache serves
        return images
    with exclusive(family):
        if (images := _open(entry)) is not None:
            return images
        for stale in family.parent.glob(f"{family.name}-*"):
            stale.unlink()
        try:
            with atomic(entry) as partial, partial.open("w+b") as file:
                found = convert(writer := Writer(file))
                if _version(files) != version:
                    raise DisentError(f"{source} changed while it was being read; try again once it is complete")
            header = {"rows": writer.rows, "shape": writer.shape, "packed": writer.packed, **found}
            write_text(
                entry.with_suffix(".json"), to_json({"format": CACHE_FORMAT, "source": source, **settings, **header})
            )
        except OSError as error:
            raise DisentError(f"cannot convert {source} into {family.parent}: {error}") from error
        return CachedImages(entry)


def _open(entry: Path) -> CachedImages | None:
    try:
        return CachedImages(entry)
    except (OSError, ValueError, KeyError):  # missing, or cut short
        return None


def _version(files: Sequence[Path]) -> str:
    # A copy can keep the size and the modification time, but no program can set the change time back.
    stats = ((str(file), file.stat()) for file in files)
    try:
        return _digest([(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats])
    except OSError as error:
        raise DisentError(f"cannot read {error.filename}: {error.strerror}") from error


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
