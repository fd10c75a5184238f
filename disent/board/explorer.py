"""A model to explore: where each latent can go, the frame that a state of the sliders gives, and where images lie."""

import json
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from disent.board.examples import Examples
from disent.board.validations import data_url
from disent.conditions import usual_values, with_labels
from disent.data.conditions import condition_values
from disent.errors import DisentError, check_integer, check_number
from disent.evaluation import encoders
from disent.evaluation.galleries import along, leading
from disent.evaluation.interpolation import interpolate
from disent.evaluation.pool import Pool
from disent.models import Autoencoder, Periodic

_STOPS = 100  # of the slider from A to B


class Source(NamedTuple):
    """Image A or B."""

    example: int
    code: np.ndarray  # (latents,)
    given: np.ndarray  # (1, conditions) what the decoder is told of it
    image: str | None = None  # a data URL
    name: str | None = None  # its file or row
    classes: Sequence[int] = ()  # its place on the grid of factors


class Explorer:
    """`pool` has the codes of the first `examples`, or else a run's saved ones. A `note` is about its data."""

    def __init__(
        self,
        model: Autoencoder,
        pool: Pool,
        attribution: Mapping[str, Any] | None,
        examples: Examples | None = None,
        note: str = "",
    ) -> None:
        self.model, self.pool, self.attribution, self.examples, self.note = model, pool, attribution, examples, note
        self.count, self.typical = (examples.count, examples.typical) if examples else (len(pool.codes), 0)
        self.factors = examples.factors() if examples else []
        self._seen = pool.encoding.z.numpy().T  # (latents, rows)
        self._decoding = threading.Lock()  # the model holds the condition that it was given
        self._source = lru_cache(16)(self._encode)  # a latent's slider then costs one decoding

    def describe(self) -> dict[str, Any]:
        return {
            "step": self.model.step,
            "latents": self._latents,
            "conditions": [vars(one) for one in self.model.conditions],
            "grid": self.examples.grid() if self.examples else [],
            "examples": self.count,
            "typical": self.typical,
            "searched": self.examples.searched if self.examples else 0,
            "repeats": self.examples and not self.examples.stored,
            "identity": self.examples and self.examples.identity,
            "note": self.note,
        }

    def frame(
        self,
        a: Mapping[str, Any],
        b: Mapping[str, Any] | None = None,
        share: float = 0.0,
        copied: Sequence[int] = (),
        moved: Mapping[str, float] | None = None,
        told: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The code `share` of the way from `a` to `b`, with b's `copied` columns, and then those `moved` by hand.

        An image has the `name` of a file or row, or is an `example`, by default the typical one. It may have
        `factors`: by name, from 0 for the first class to 1 for the last.
        The decoder gets the conditions of the nearer image, apart from the labels that it is `told`.
        """
        first, second = (None if image is None else self._source(json.dumps(image)) for image in (a, b))
        assert first is not None
        code, given = first.code.copy(), first.given
        if second is not None:
            stop = round(check_number("share", share, 0, 1) * _STOPS)
            code = interpolate(self.model, self.pool, code, second.code, _STOPS + 1)[stop].astype(code.dtype)
            code = np.where(np.isin(range(len(code)), copied), second.code, code)
            given = second.given if 2 * stop > _STOPS else given
        for column in range(len(code)):  # an old address may name latents that this checkpoint lacks
            if moved and str(column) in moved:
                code[column] = check_number("a latent's value", moved[str(column)], -1e30, 1e30)
        given = with_labels(given, self.model.conditions, told)
        with self._decoding, torch.no_grad():
            decoded = encoders.decode(self.model, code[None], self.model.network.shape, given)[0]
        return {
            "a": first._asdict(),
            "b": second and second._asdict(),
            "code": code,
            "given": given[0],
            "decoded": data_url(decoded.numpy()),
        }

    def example(self, example: int) -> dict[str, Any]:
        if self.examples is None:
            return {"example": example}
        image, item, _ = self.examples.image(self._checked(example))
        return {"example": example, "image": data_url(image.numpy()), "name": self.examples.name(item)}

    def map(self) -> dict[str, Any]:
        """The mapped examples' `codes` as (latents, examples), and their `factors`."""
        return {
            "codes": [list(map(_rounded, column)) for column in self.pool.codes.T.tolist()],
            "names": self.examples.mapped_names() if self.examples else [],
            "factors": self.factors,
            "leading": leading(self.pool),
        }

    def extremes(self) -> dict[str, Any]:
        """Rows of real images along each active latent."""
        if self.examples is None:
            return {"extremes": []}
        codes = self._searched_codes
        strips = {
            column: self._strips(column, codes[:, column]) for column in np.flatnonzero(self.pool.active).tolist()
        }
        shown = {int(example) for own in strips.values() for rows in own for example in rows}
        images = {example: self.example(example) for example in sorted(shown)}  # in order, to draw each block once

        def row(column: int, examples: np.ndarray) -> list[dict[str, Any]]:
            return [images[example] | {"value": _rounded(codes[example, column])} for example in examples]

        return {"extremes": [{"column": at, "rows": [row(at, one) for one in own]} for at, own in strips.items()]}

    @cached_property
    def _searched_codes(self) -> np.ndarray:
        assert self.examples is not None
        with torch.no_grad():
            rest = self.examples.batches(self.examples.mapped, self.examples.searched)
            return np.vstack([self.pool.codes, *(encoders.infer(self.model, one).codes.numpy() for one in rest)])

    def _strips(self, column: int, codes: np.ndarray) -> list[np.ndarray]:
        """Rows of examples along a latent. Classes come in the order of their buttons."""
        about = self._latents[column]
        strips = [rows for _, rows in along(self.pool.latents[column], codes)]
        if about["kind"] != "categorical":
            return strips
        return [rows for value in about["values"] for rows in strips if value in codes[rows]]

    @cached_property
    def _latents(self) -> list[dict[str, Any]]:
        return [self._latent(column) for column in range(len(self.pool.latents))]

    def _latent(self, column: int) -> dict[str, Any]:
        latent, seen, codes = self.pool.latents[column], self._seen[column], self.pool.codes[:, column]
        about = {"name": latent.name, "kind": latent.kind, "column": column}
        about |= {"kl": self.pool.kl[column], "active": self.pool.active[column]}
        if self.attribution and (label := self.attribution["labels"][column]):
            main = self.attribution["factors"][np.argmax(self.attribution["shares"][column])]
            about |= {"factor": label, "main_factor": main}
        if self.examples and (own := self.model.latent_space[column].name) in self.examples.dataset.pin:
            about |= {"pinned": True, "main_factor": own}
        if isinstance(latent, Periodic):
            return about | {"low": 0, "high": latent.period}
        if latent.kind == "categorical":
            factor = next((one for one in self.factors if one["name"] == about.get("main_factor")), None)
            return about | _named_classes(latent.traverse(seen, _STOPS), codes, factor)
        if latent.kind == "quantized":
            return about | {"values": list(map(_rounded, np.unique(seen)))}
        low, high = np.quantile(seen, [0.005, 0.995])
        return about | {"low": min(low, codes.min()), "high": max(high, codes.max())}

    def _checked(self, example: int) -> int:
        if check_integer("an example's number", example, 0) >= self.count:
            raise DisentError(f"its examples are numbered from 0 to {self.count - 1:,}, not {example:,}")
        return example

    def _encode(self, image: str) -> Source:
        """`image` comes as JSON, to be the cache's key."""
        asked = json.loads(image)
        if self.examples and "name" in asked:
            example = self.examples.find(asked["name"])
        else:
            example = self._checked(asked.get("example", self.typical))
        if self.examples is None:
            return Source(example, self.pool.codes[example], usual_values(self.model.conditions))
        pixels, item, classes = self.examples.image(example, asked.get("factors"))
        with torch.no_grad():
            code = encoders.infer(self.model, pixels[None]).codes[0].numpy()
        given = condition_values(self.model.conditions, self.examples.dataset, item[None])
        return Source(example, code, given, data_url(pixels.numpy()), self.examples.name(item), classes)


def _named_classes(values: np.ndarray, codes: np.ndarray, factor: Mapping[str, Any] | None) -> dict[str, Any]:
    """A latent's classes in the order of its factor's, each named after the one that most of its images have."""
    named = []
    for value in values:
        classes = factor["classes"][codes == value] if factor else np.zeros(0, int)
        counts = np.bincount(classes[classes >= 0], minlength=1)
        if factor and 2 * counts.max() > counts.sum():
            named.append((float(counts.argmax()), value, f"{factor['labels'][counts.argmax()]} ({value:g})"))
        else:
            named.append((np.inf, value, f"{value:g}"))
    _, ordered, labels = zip(*sorted(named), strict=True)
    return {"values": ordered, "labels": labels}


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")
