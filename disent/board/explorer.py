"""A model behind sliders: where each latent can go, and the frame that a state of the controls gives."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from disent.board.validations import data_url
from disent.data import Dataset, GridDataset
from disent.data.files.stored import StoredDataset
from disent.errors import DisentError, check_integer, check_number
from disent.evaluation import encoders
from disent.evaluation.evaluator import main_factor
from disent.evaluation.pool import Pool
from disent.evaluation.view import EXAMPLES
from disent.factors import FactorSpace
from disent.models import Autoencoder, Periodic

_STOPS = 100  # of the slider from A to B
_EXAMPLES = 1000


class Source(NamedTuple):
    """Image A or B."""

    code: np.ndarray  # (latents,)
    image: str | None = None  # a data URL
    classes: list[int] | None = None  # its place on the grid of factors


class Explorer:
    """`information` is what `Evaluator.information` gives. Without a dataset, the pool's codes stand in for images."""

    def __init__(
        self,
        model: Autoencoder,
        pool: Pool,
        information: Mapping[str, Any] | None,
        dataset: Dataset | None = None,
        without_data: str = "",
    ) -> None:
        self.model, self.pool, self.information = model, pool, information
        self.dataset, self.without_data = dataset, without_data
        self.space, self._rows = (None, None) if dataset is None else _grid(dataset)
        self._seen = pool.encoding.z.numpy().T  # (latents, rows)
        self._source = lru_cache(16)(self._encode)  # a latent's slider then costs one decoding

    def describe(self) -> dict[str, Any]:
        if self.dataset is None:
            note = f"It starts from its saved codes, with no images: {self.without_data}"
        else:
            note = "" if self.dataset.factor_names else "its data has no factors"
        return {
            "step": self.model.step,
            "latents": [self._latent(column) for column in range(len(self.pool.latents))],
            "factors": [vars(factor) for factor in self.space or []],
            "examples": _EXAMPLES,
            "note": note,
        }

    def frame(
        self,
        a: Mapping[str, Any],
        b: Mapping[str, Any] | None = None,
        share: float = 0.0,
        copied: Sequence[int] = (),
        moved: Mapping[str, float] | None = None,
    ) -> dict[str, Any]:
        """The code `share` of the way from `a` to `b`, with b's `copied` columns, and then those `moved` by hand.

        An image is an `example`, and optionally `factors`: by name, from 0 for the first class to 1 for the last.
        """
        first, second = self._pick(**a), None if b is None else self._pick(**b)
        code = first.code.copy()
        if second is not None:
            stop = round(check_number("share", share, 0, 1) * _STOPS)
            ends = zip(self.pool.latents, first.code, second.code, self._seen, strict=True)
            code[:] = [latent.interpolate(start, end, seen, _STOPS + 1)[stop] for latent, start, end, seen in ends]
            code[list(copied)] = second.code[list(copied)]
        for column, value in (moved or {}).items():
            code[int(column)] = check_number("a latent's value", value, -1e30, 1e30)
        with torch.no_grad():
            decoded = encoders.decode(self.model, code[None], self.model.network.shape)[0]
        return {"a": first._asdict(), "b": second and second._asdict(), "code": code, "decoded": _url(decoded)}

    def _latent(self, column: int) -> dict[str, Any]:
        latent, seen, codes = self.pool.latents[column], self._seen[column], self.pool.codes[:, column]
        about = {"name": latent.name, "kind": latent.kind, "column": column}
        about |= {"kl": self.pool.kl[column], "active": self.pool.active[column]}
        if self.information:
            shares = self.information["shares"][column]
            about |= {"factor": main_factor(shares, self.information["factors"]), "share": max(shares)}
        if isinstance(latent, Periodic):
            return about | {"low": 0, "high": latent.period}
        if latent.kind == "categorical":
            return about | {"values": latent.traverse(seen, _STOPS)}
        if latent.kind == "quantized":
            return about | {"values": np.unique(seen)}
        low, high = np.quantile(seen, [0.005, 0.995])
        return about | {"low": min(low, codes.min()), "high": max(high, codes.max())}

    def _pick(self, example: int, factors: Mapping[str, float] | None = None) -> Source:
        if check_integer("example", example, 0) >= _EXAMPLES:
            raise DisentError(f"examples are numbered from 0 to {_EXAMPLES - 1}, not {example}")
        places = {name: check_number(name, place, 0, 1) for name, place in (factors or {}).items()}
        return self._source(example, tuple(places.get(factor.name) for factor in self.space or []))

    def _encode(self, example: int, places: tuple[float | None, ...]) -> Source:
        if self.dataset is None:
            return Source(self.pool.codes[example % len(self.pool.codes)])
        items, classes = self.dataset.examples(max(EXAMPLES, example + 1))[[example]], None  # as `traverse` counts
        if self.space is not None:
            point = items if self._rows is None else self.space.classes(np.flatnonzero(self._rows == items[0]))
            usual = zip(point[0].tolist(), places, self.space.sizes, strict=True)
            classes = [own if place is None else round(place * (size - 1)) for own, place, size in usual]
            items = np.array([classes]) if self._rows is None else self._rows[self.space.index(np.array([classes]))]
        images = self.dataset.images(items, np.random.default_rng(example), torch.device("cpu"))
        with torch.no_grad():
            return Source(encoders.infer(self.model, images).codes[0].numpy(), _url(images[0]), classes)


def _grid(dataset: Dataset) -> tuple[FactorSpace | None, np.ndarray | None]:
    """Its grid of factors, if it has one; and where items are rows rather than classes, the row of each point."""
    if isinstance(dataset, GridDataset):
        return dataset.space, None
    return (dataset.grid if isinstance(dataset, StoredDataset) else None) or (None, None)


def _url(image: Tensor) -> str:
    """Of (channels, height, width) floats."""
    pixels = (255 * image.nan_to_num().clamp(0, 1)).round().byte()
    return data_url(Image.fromarray((pixels[:3].permute(1, 2, 0) if len(pixels) >= 3 else pixels[0]).numpy()))
