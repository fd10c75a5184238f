"""Telling what a file is from its first bytes, since names are often wrong."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from disent.errors import DisentError

ARCHIVES = ("npy", "npz", "HDF5", "torch", "safetensors")
TABLES = ("text", "Parquet", "xlsx")
IMAGE_SUFFIXES = tuple(".png .jpg .jpeg .jpe .jfif .avif .bmp .gif .webp .tif .tiff .pgm .ppm .pbm .pnm".split())  # noqa: SIM905
_SIGNATURES = {
    rb"\x93NUMPY": "npy",
    rb"PK(\x03\x04|\x05\x06)": "npz",
    rb"(.{512})?\x89HDF\r\n\x1a\n": "HDF5",  # perhaps after a user block
    rb".{4}\0{4}\{": "safetensors",
    rb"PAR1\x15": "Parquet",
    rb"\x80[\x02-\x05]": "a pickle, which can run code when loaded",
    rb"\x1f\x8b": "compressed with gzip",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook",
    rb"MATLAB 5": "a MATLAB file",
}


def file_format(path: Path) -> str:
    if not path.is_file():
        raise DisentError(f"{path} is not a regular file" if path.exists() else f"there is no file {path}")
    with path.open("rb") as file:
        start = file.read(520)
    kind = next((kind for signature, kind in _SIGNATURES.items() if re.match(signature, start, re.DOTALL)), "text")
    if kind == "npz":
        with reading(path), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        return "xlsx" if "xl/workbook.xml" in names else "torch" if any(n.endswith(".pkl") for n in names) else kind
    if kind not in ARCHIVES + TABLES:
        raise DisentError(f"{path} is {kind}; save the data as one of: {', '.join(ARCHIVES + TABLES)}")
    return kind


@contextmanager
def reading(what: Path | str, extra: str = "") -> Iterator[None]:
    """Name the file in whatever a library raises, or the extra that installs a missing library."""
    try:
        yield
    except (DisentError, MemoryError):
        raise
    except Exception as error:
        if extra and isinstance(error, ImportError):
            raise DisentError(f"to read {what}, install the extra disent-lab[{extra.lower()}]") from error
        raise DisentError(f"cannot read {what}, which may be damaged or cut short: {error}") from error
