"""Telling what a file is from its first bytes, since names are often wrong."""

from pathlib import Path
from typing import Literal

from disent.errors import DisentError

Format = Literal["npz", "npy", "HDF5", "table"]

_PICKLE = "a pickle, which can run code when loaded"
_REFUSED = {
    **{bytes([0x80, protocol]): _PICKLE for protocol in range(2, 6)},
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1": "a Parquet file",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"MATLAB 5": "a MATLAB file",
}


def file_format(path: Path) -> Format:
    if not path.is_file():
        raise DisentError(f"{path} is not a regular file" if path.exists() else f"there is no file {path}")
    with path.open("rb") as file:
        start = file.read(520)
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "npz"
    if b"\x89HDF\r\n\x1a\n" in (start[:8], start[512:]):  # after a 512-byte user block, if it has one
        return "HDF5"
    for magic, what in _REFUSED.items():
        if start.startswith(magic):
            raise refusal(path, what)
    return "table"


def refusal(path: Path, what: str) -> DisentError:
    return DisentError(f"{path} is {what}; save the data as npz, npy, HDF5, CSV or TSV")
