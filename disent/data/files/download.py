"""Downloading a public file, once. A file under its final name is always whole."""

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path

from disent.data.files.cache import cache_folder, exclusive
from disent.errors import DisentError
from disent.utils.files import atomic
from disent.utils.terminal import progress

_TIMEOUT = 30  # seconds of silence from the server


@dataclass(frozen=True)
class PublicFile:
    url: str
    checksum: str | None = None  # algorithm:hex

    def place(self, cache_dir: str | Path | None) -> Path:
        return cache_folder(cache_dir) / "downloads" / self.url.rpartition("/")[2]

    def fetch(self, cache_dir: str | Path | None, mirror: str | None = None) -> Path:
        """Where the file is in the cache, after downloading it if it is not there yet."""
        from http.client import HTTPException

        path, url = self.place(cache_dir), mirror or self.url
        if not str(url).startswith(("http://", "https://")):
            raise DisentError(f"url must start with http:// or https://, not {url!r}; for a local file use data.path")
        if path.is_file():
            return path
        with exclusive(path):
            if path.is_file():
                return path
            try:
                with atomic(path) as partial:
                    _receive(url, partial)
                    self._verify(partial)
            except (OSError, HTTPException, ValueError) as error:
                raise DisentError(
                    f"cannot download {url}: {error}. Get the file another way and save it as {path}, "
                    "or point data.path at a copy"
                ) from error
        return path

    def matches(self, path: Path) -> bool:
        """Whether a file has the published checksum."""
        if self.checksum is None:
            return False
        algorithm, expected = self.checksum.split(":")
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
        return digest.hexdigest() == expected

    def _verify(self, path: Path) -> None:
        if self.checksum is not None and not self.matches(path):
            raise DisentError(f"what arrived does not have the checksum {self.checksum}")
        # With no checksum, this catches a proxy's login page; the zip's own CRC is checked during conversion.
        if self.url.endswith(".npz") and not zipfile.is_zipfile(path):
            raise DisentError("what arrived is not an npz file")


def _receive(url: str, path: Path) -> None:
    # torchvision's downloader has no timeout, misses a dropped connection, and falls back from https to http.
    from urllib.request import urlopen

    with urlopen(url, timeout=_TIMEOUT) as response, path.open("wb") as file:
        promised = response.length
        with progress(f"Downloading {url}", promised and promised / 1e6, "MB") as advance:
            while chunk := response.read(2**18):
                advance(file.write(chunk) / 1e6)
        if promised is not None and file.tell() < promised:
            raise DisentError(f"the connection closed after {file.tell():,} of {promised:,} bytes")
