"""Cars3D, which is published as an archive with a MATLAB file for each car."""

import io
import re
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from disent.data.files.cache import CachedImages, Writer, cached
from disent.data.files.public import PublicDataset, PublicFile
from disent.errors import DisentError
from disent.factors import Factor, FactorSpace
from disent.readers.formats import reading
from disent.utils.terminal import say

_CAR = re.compile(r"car_\d+_mesh\.mat")
_ELEVATIONS, _AZIMUTHS, _SIDE = 4, 24, 64


class Cars3D(PublicDataset):
    """Cars3D (Reed et al., 2015), from its archive or a folder, shrunk to 64 × 64 as disentanglement_lib does."""

    title, class_names = "Cars3D", {"azimuth": [f"{360 * step // _AZIMUTHS}°" for step in range(_AZIMUTHS)]}
    files: ClassVar = {
        "archive": PublicFile(
            "http://www.scottreed.info/files/nips2015-analogy-data.tar.gz", "md5:4e866a7919c1beedf53964e6f7a23686"
        )
    }
    factor_kinds: ClassVar = {"elevation": "ordered", "azimuth": "periodic", "object": "categorical"}

    def _open(self, cache_dir: str | Path | None) -> Callable[[], CachedImages]:
        # Counting the cars in an archive takes as long as converting them, so that comes first.
        files = sorted(self.path.rglob("car_*_mesh.mat")) if self.path.is_dir() else [self.path]
        images = cached(self.path, files, {"side": _SIDE}, lambda writer: self._convert(files, writer), cache_dir)
        sizes = _ELEVATIONS, _AZIMUTHS, len(images) // (_ELEVATIONS * _AZIMUTHS)
        self.space = FactorSpace(*map(Factor, self.factor_kinds, sizes, self.factor_kinds.values()))
        self._rows = np.arange(len(images)).reshape(sizes[2], -1).T.ravel()
        return lambda: images

    def _convert(self, files: list[Path], writer: Writer) -> dict[str, Any]:
        say(f"Converting the cars in {self.path}")
        found = ((file.name, file.read_bytes()) for file in files) if self.path.is_dir() else _members(self.path)
        with reading(self.path):
            cars = {name: _views(f"{name} in {self.path}", content) for name, content in found}
        if not cars:
            raise DisentError(f"{self.path} is not laid out as Cars3D is: it holds no file such as car_001_mesh.mat")
        writer.packed = False
        for name in sorted(cars):
            writer.add(cars[name])
        return {}


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    """The cars' names and contents, in the archive's own order. Nothing is unpacked to the disk."""
    if not tarfile.is_tarfile(path):
        raise DisentError(f"{path} is neither the archive of Cars3D nor a folder of its .mat files")
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            name = member.name.rpartition("/")[2]
            if _CAR.fullmatch(name) and (file := archive.extractfile(member)):
                yield name, file.read()


def _views(what: str, content: bytes) -> np.ndarray:
    """(elevations × azimuths, 3, side, side) bytes."""
    from scipy.io import loadmat

    with reading(what):
        views = loadmat(io.BytesIO(content), variable_names=["im"]).get("im", np.empty(0))
    if views.shape[2:] != (3, _AZIMUTHS, _ELEVATIONS) or views.dtype != np.uint8:
        raise DisentError(
            f"{what} should hold im, bytes of shape (128, 128, 3, 24, 4), not {views.dtype} {views.shape}"
        )
    pictures = (Image.fromarray(view) for row in views.transpose(4, 3, 0, 1, 2) for view in row)
    shrunk = [np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)) for picture in pictures]
    return np.stack(shrunk).transpose(0, 3, 1, 2)
