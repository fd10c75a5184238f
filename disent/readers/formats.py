"""Telling what a file is from its first bytes, since names are often wrong."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path

from disent.errors import DisentError

ARCHIVES = ("npy", "npz", "HDF5", "torch", "safetensors", "idx", "MATLAB", "MATLAB v7.3")
TABLES = ("text", "Parquet", "xlsx")
STACKS = ("TIFF", "MRC")
STACK_SUFFIXES = (".tif", ".tiff", ".mrc", ".mrcs")
IMAGE_SUFFIXES = (*".png .jpg .jpeg .jpe .jfif .avif .bmp .gif .webp .pgm .ppm .pbm .pnm".split(), *STACK_SUFFIXES)  # noqa: SIM905
_GZIP = "compressed with gzip"
_SIGNATURES = {
    rb"\x93NUMPY": "npy",
    rb"PK(\x03\x04|\x05\x06)": "npz",
    rb"MATLAB 7\.3 MAT": "MATLAB v7.3",
    rb"MATLAB 5\.0 MAT": "MATLAB",
    rb"(.{512})?\x89HDF\r\n\x1a\n": "HDF5",  # perhaps after a user block
    rb".{4}\0{4}\{": "safetensors",
    rb"PAR1\x15": "Parquet",
    rb"II[*+]\0|MM\0[*+]": "TIFF",
    rb".{13}\0\0.{193}MAP": "MRC",
    rb".{128}DICM": "DICOM",
    rb".{344}n[+i]1\0|.{4}n[+i]2\0": "NIfTI",
    rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]": "idx",
    rb"\x80[\x02-\x05]": "a pickle, which can run code when loaded",
    rb"\x1f\x8b": _GZIP,
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook",
}
_EXTRAS = {  # library -> the extra that installs it
    "anndata": "h5ad",
    "ml_dtypes": "safetensors",
    "openpyxl": "xlsx",
    "pyarrow": "parquet",
    "safetensors": "safetensors",
}


def file_format(path: Path) -> str:
    if not path.is_file():
        raise DisentError(f"{path} is not a regular file" if path.exists() else f"there is no file {path}")
    with reading(path):
        with path.open("rb") as file:
            found = signature(file)
        if found == "npz":
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
            found = (
                "xlsx" if "xl/workbook.xml" in names else "torch" if any(n.endswith(".pkl") for n in names) else found
            )
    if found == _GZIP:
        with suppress(OSError, EOFError, zlib.error), open_unzipped(path) as unzipped:
            found = "idx" if signature(unzipped) == "idx" else found
    if found not in ARCHIVES + TABLES + STACKS:
        refuse_scans(path)
        raise DisentError(f"{path} is {found}; save the data as one of: {', '.join(ARCHIVES + TABLES)}")
    return found


def signature(file: BufferedIOBase) -> str:
    """What the first bytes say, or else "text". The file is left at its start."""
    start = file.read(520)
    file.seek(0)
    found = next((name for pattern, name in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), "text")
    unstamped = found in ("text", "idx") and str(getattr(file, "name", "")).lower().endswith((".mrc", ".mrcs"))
    return "MRC" if unstamped else found


def refuse_scans(path: Path) -> None:
    """Name the medical formats, which would otherwise pass for damaged files."""
    found = None
    with suppress(OSError, EOFError, zlib.error), open_unzipped(path) as file:
        found = signature(file)
    if found in ("DICOM", "NIfTI"):
        library = "pydicom" if found == "DICOM" else "nibabel"
        raise DisentError(
            f"{path} is {found}, which disent does not read: convert it to npy or TIFF, as with {library}"
        )


def open_unzipped(path: Path) -> BufferedIOBase:
    with path.open("rb") as file:
        zipped = signature(file) == _GZIP
    return gzip.open(path) if zipped else path.open("rb")


@contextmanager
def reading(what: Path | str) -> Iterator[None]:
    """Name the file in whatever a library raises, or the extra that installs a missing library."""
    try:
        yield
    except (DisentError, MemoryError):
        raise
    except Exception as error:
        for extra in (_EXTRAS[name] for name in _EXTRAS if isinstance(error, ImportError) and name in str(error)):
            raise DisentError(f"to read {what}, install the extra disent-lab[{extra}]") from error
        raise DisentError(f"cannot read {what}, which may be damaged or cut short: {error}") from error
