"""`disent.decode`: the images of a table of codes, or of codes drawn from the prior."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import tifffile
import torch
from PIL import Image
from torch import Tensor

from disent.conditions import Condition, usual_values, with_labels
from disent.errors import DisentError, check_integer
from disent.evaluation import encoders
from disent.evaluation.codes import own_name
from disent.evaluation.opening import OpenRun, PathName, open_run
from disent.metrics.base import Progress
from disent.models import Autoencoder, Gaussian, Periodic
from disent.readers.archives import Archive
from disent.readers.formats import ARCHIVES, IMAGE_SUFFIXES, file_format
from disent.readers.names import same_names
from disent.readers.tables import read_columns
from disent.utils.outputs import own_files
from disent.utils.terminal import say

_BATCH = 128
_MOST_SAMPLES = 1_000_000


def decode(
    run: Any,
    codes: Any = None,
    *,
    samples: int | None = None,
    seed: int = 0,
    condition: Mapping[str, Any] | None = None,
    device: str | None = None,
    config_dir: PathName | None = None,
) -> Tensor:
    """The inverse of `encode`: (rows, channels, height, width) images in [0, 1], on the CPU.

    `codes` is a frame or a file with a column for each latent, or an array with the latents in order. In its place
    `samples` draws so many codes from the prior. A run with `data.condition` reads that column too, unless a
    `condition` such as {"subject": 3} replaces it.
    """
    decoding = Decoding.of(open_run(run, config_dir, device), codes, samples, seed, condition)
    return torch.cat(list(decoding.batches()))


@dataclass(frozen=True)
class Decoding:
    """Checked codes, ready to be decoded a batch at a time."""

    model: Autoencoder
    codes: np.ndarray  # (rows, latents)
    given: np.ndarray  # (rows, conditions)
    names: Sequence[Any]  # what the table calls each row's image

    @classmethod
    def of(
        cls, opened: OpenRun, codes: Any, samples: int | None, seed: int, labels: Mapping[str, Any] | None
    ) -> "Decoding":
        model = opened.autoencoder("decoded from")
        if (codes is None) == (samples is None):
            raise DisentError("give either a table of codes or a number of samples")
        names = [latent.name for latent in opened.latents()]
        if samples is None:
            table = _as_table(codes, names)
            given = _conditions(table, model.conditions, names, labels or {})
        else:
            drawn, given = sample_codes(opened, samples, seed)
            table = pd.DataFrame(drawn, columns=names)
        if table.empty:
            raise DisentError("the table of codes has no rows")
        columns = [_numbers(table, name, own.name) for name, own in zip(names, model.latent_space, strict=True)]
        identity = _column(table, "file", "row")
        images = list(range(len(table)) if identity is None else identity)
        return cls(model, np.stack(columns, axis=1), with_labels(given, model.conditions, labels), images)

    def batches(self) -> Iterator[Tensor]:
        for start in range(0, len(self.codes), _BATCH):
            rows = slice(start, start + _BATCH)
            with encoders.frozen(self.model):
                images = encoders.decode(self.model, self.codes[rows], self.model.network.shape, self.given[rows])
            yield images

    def save(self, folder: Path, progress: Progress) -> list[str]:
        """A PNG file for each row, or a TIFF file where the images are neither grey nor RGB. Returns their names."""
        channels = self.model.network.shape[0]
        files = _file_names(self.names, ".png" if channels in (1, 3) else ".tif")
        images = (image for batch in self.batches() for image in batch.nan_to_num().mul(255).round().byte().numpy())
        with own_files(folder) as staging:
            for number, (file, image) in enumerate(zip(files, images, strict=True)):
                (staging / file).parent.mkdir(parents=True, exist_ok=True)
                if channels in (1, 3):
                    Image.fromarray(image[0] if channels == 1 else image.transpose(1, 2, 0)).save(staging / file)
                else:
                    tifffile.imwrite(staging / file, image, imagej=True, metadata={"axes": "CYX"})
                progress(f"decoding {len(files):,} images", number / len(files))
        return files


def sample_codes(opened: OpenRun, rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Codes and conditions. A latent with no fixed prior is drawn from the values that the run saved."""
    if check_integer("samples", rows) > _MOST_SAMPLES:
        raise DisentError(f"samples can be at most {_MOST_SAMPLES:,}, not {rows:,}")
    rng, latents = np.random.default_rng(check_integer("seed", seed, 0)), opened.latents()
    fixed = all(isinstance(one, Gaussian | Periodic) for one in latents)
    seen = np.zeros((1, len(latents))) if fixed else opened.saved_pool().codes
    codes = np.stack([one.sample(values, rows, rng) for one, values in zip(latents, seen.T, strict=True)], axis=1)
    given = usual_values(opened.model.conditions, rows)
    for column, one in enumerate(opened.model.conditions):
        given[:, column] = one.sample(rows, rng)
    return codes, given


def _as_table(codes: Any, latents: Sequence[str]) -> pd.DataFrame:
    if isinstance(codes, str | os.PathLike):
        codes = _read(Path(codes))
    if isinstance(codes, pd.Series):  # one row of a frame
        codes = codes.to_frame().T
    if isinstance(codes, pd.DataFrame) and not isinstance(codes.columns, pd.RangeIndex):
        return codes
    array = np.atleast_2d(codes.numpy(force=True) if isinstance(codes, Tensor) else codes)
    if array.shape[1:] != (len(latents),):
        raise DisentError(f"codes with no names must have shape (n, {len(latents)}), not {array.shape}")
    return pd.DataFrame(array, columns=list(latents))


def _read(path: Path) -> pd.DataFrame | np.ndarray:
    """A table, or the arrays that `disent encode` writes."""
    if file_format(path) not in ARCHIVES:
        return read_columns(path, None, None)
    file = Archive(path)
    codes = file.read(next(iter(file)) if len(file) == 1 else file.known("codes"))
    if "code_names" not in file:
        return codes
    others = {key: file.read(key) for key, shape in file.shapes.items() if shape == codes.shape[:1]}
    table = pd.DataFrame(codes, columns=file.read("code_names").tolist())
    return table.assign(**others).rename(columns={"files": "file", "rows": "row"})


def _column(table: pd.DataFrame, *names: str) -> pd.Series | None:
    """The first that the table has, if only in another case."""
    found = [match for name in names for match in same_names(name, map(str, table.columns))]
    return table.rename(columns=str)[found[0]] if found else None


def _numbers(table: pd.DataFrame, name: str, first_name: str) -> np.ndarray:
    """A table that was written before the user named a latent has it under the model's own name."""
    if (cells := _column(table, name, f"'{name}", first_name)) is None:
        raise DisentError(f"the table lacks the latent {name}; its columns are {', '.join(map(str, table.columns))}")
    values = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if len(bad := np.flatnonzero(~(np.abs(values) < 1e30))):
        cell = cells.iloc[bad[0]]
        what = "empty" if pd.isna(cell) else repr(str(cell))
        raise DisentError(f"{name} must be a finite number, but in row {bad[0] + 1:,} of the table it is {what}")
    return values.astype(np.float32)


def _conditions(
    table: pd.DataFrame, conditions: Sequence[Condition], latents: Sequence[str], labels: Mapping[str, Any]
) -> np.ndarray:
    given = usual_values(conditions, len(table))
    for column, one in enumerate(conditions):
        if one.name in labels:
            continue
        if (cells := _column(table, name := own_name(one.name, latents))) is None:
            raise DisentError(
                f"the decoder needs each row's {name}: give that column, or one for all, as in "
                f"--condition {one.name}={one.label(one.usual)}"
            )
        given[:, column] = one.values(cells.astype(object).where(cells.notna(), None))
        if unknown := int(np.isnan(given[:, column]).sum()):
            say(f"Rows whose {name} is empty, or was only held out, are decoded as an average one: {unknown:,}")
    return given


def _file_names(names: Sequence[Any], suffix: str) -> list[str]:
    """All different and inside the folder, whatever the table holds.

    >>> _file_names(["a/b.jpg", "A/B.png", "../../c", 7.0, "./=d.png", None], ".png")
    ['a/b.png', 'A/B (2).png', 'c.png', '7.png', '=d.png', 'unnamed.png']
    """
    files, uses = [], Counter[str]()
    for name in names:
        text = "" if pd.isna(name) else f"{name:.15g}" if isinstance(name, float) else str(name)
        parts = [re.sub(r'[\x00-\x1f<>:"|?*]', "_", part) for part in re.split(r"[/\\]", text) if part.strip(". ")]
        path = PurePosixPath(*parts or ["unnamed"])
        file = stem = str(path.with_suffix("") if path.suffix.lower() in IMAGE_SUFFIXES else path)
        while uses[file.casefold()]:
            uses[stem.casefold()] += 1
            file = f"{stem} ({uses[stem.casefold()]})"
        uses[file.casefold()] = 1
        files.append(file + suffix)
    return files
