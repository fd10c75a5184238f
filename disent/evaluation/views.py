"""The pictures that a decoder draws from a few images: traversals, reconstructions, samples and conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from disent.auditing.findings import listed
from disent.conditions import Condition, with_labels
from disent.evaluation import encoders
from disent.evaluation.interpolation import COLUMNS, Endpoints, varied
from disent.evaluation.pool import Pool
from disent.evaluation.selection import EXAMPLES, Selection, image_name
from disent.plots.grids import Caption, Label, animation, grid
from disent.runs.traversals import Traversal

_FRAMES = 17
_VALUES = 6  # of each condition that are shown


@dataclass(frozen=True)
class Encoded:
    """Some images, with their codes and the values of their conditions."""

    images: np.ndarray
    codes: np.ndarray
    given: np.ndarray

    def __getitem__(self, rows: Any) -> "Encoded":
        return Encoded(self.images[rows], self.codes[rows], self.given[rows])

    def __add__(self, other: "Encoded") -> "Encoded":
        return Encoded(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


class Views:
    """Use it on a `frozen` model. The `pool` gives each latent's range."""

    def __init__(
        self,
        model: Any,
        pool: Pool,
        attribution: Mapping[str, Any] | None,
        selection: Selection,
        caption: Caption,
        shape: tuple[int, int, int],
    ) -> None:
        self.model, self.pool, self.selection, self.caption, self.shape = model, pool, selection, caption, shape
        self.conditions: Sequence[Condition] = encoders.conditions_of(model)
        self.columns, self.seen = selection.columns(pool), pool.encoding.z.numpy().T
        self.follows = [_follows(pool, column, attribution) for column in self.columns]
        self.labels = [_label(pool, column, factor) for column, factor in zip(self.columns, self.follows, strict=True)]

    def encode(self, images: Tensor, given: np.ndarray) -> Encoded:
        images = encoders.with_channels(images.to(encoders.parameter_of(self.model).device), self.shape[0])
        return Encoded(images.clamp(0, 1).cpu().numpy(), encoders.infer(self.model, images).codes.cpu().numpy(), given)

    def decode(self, codes: np.ndarray, given: np.ndarray) -> np.ndarray:
        return encoders.decode(self.model, codes, self.shape, given).numpy()

    def as_asked(self, given: np.ndarray) -> np.ndarray:
        return with_labels(given, self.conditions, self.selection.condition)

    def basics(
        self, start: Encoded, shown: Mapping[str, Encoded], rng: np.random.Generator, quick: bool
    ) -> tuple[dict[str, Any], list[Traversal]]:
        """Traversals from `start` and reconstructions of the `shown`; unless `quick`, the slower pictures too."""
        given, title = self.as_asked(start.given), self.caption.title
        inactive = _inactive(self.pool, self.columns) if self.selection.latents is None else ""
        caption = self.caption._replace(footnote=f"{self._decoded_as(given)}{inactive}")
        rows = self._walks(start.codes[0], given, COLUMNS)
        pictures: dict[str, Any] = {"grid.png": grid(rows, self.labels, caption)}
        if not quick:  # in the animation, a few classes take as long as a range
            walks = self._walks(start.codes[0], given, _FRAMES)
            stretched = [walk[np.arange(_FRAMES) * len(walk) // _FRAMES] for walk in walks]
            pictures["animation.gif"] = animation(stretched, self.labels, caption)

        both = [row for some in shown.values() for row in (some.images, self.decode(some.codes, some.given))]
        names = [Label([line]) for name in shown for line in (name, "decoded")]
        pictures["reconstructions.png"] = grid(both, names, Caption(title))
        if not quick:
            drawn = [
                one.sample(seen, 3 * EXAMPLES, rng) for one, seen in zip(self.pool.latents, self.seen, strict=True)
            ]
            samples = np.split(self.decode(np.stack(drawn, axis=1), given), 3)
            pictures["samples.png"] = grid(
                samples, [], Caption(title, "Decoded from the prior", self._decoded_as(given))
            )
        if self.conditions and not quick:
            pictures["conditions.png"] = self._under_other_conditions(next(iter(shown.values())))
        latents = [self.pool.latents[column].name for column in self.columns]
        return pictures, list(map(Traversal, latents, self.follows, rows))

    def between(self, start: Encoded, end: Encoded, first: Any) -> dict[str, Image.Image]:
        """`first` is what the user called the start."""
        both, given = start + end, self.as_asked(start.given)
        ends = Endpoints(both.images, both.codes, partial(self.decode, given=given))
        names = f"A is {image_name(first)}, and B is {image_name(self.selection.to)}."
        caption = self.caption._replace(footnote=self._decoded_as(given) + names)
        return {
            "interpolation.png": ends.interpolation(self.model, self.pool, self.columns, self.labels, caption),
            "swaps.png": ends.swaps(self.pool, self.columns, bool(self.selection.chosen), caption),
        }

    def _walks(self, code: np.ndarray, given: np.ndarray, frames: int) -> list[np.ndarray]:
        values = {column: self.pool.latents[column].traverse(self.seen[column], frames) for column in self.columns}
        return [self.decode(varied(code, column, values[column]), given) for column in self.columns]

    def _under_other_conditions(self, examples: Encoded) -> Image.Image:
        rows, labels = [examples.images, self.decode(examples.codes, examples.given)], [["image"], ["decoded"]]
        for column, one in enumerate(self.conditions):
            classes = np.unique(np.linspace(0, len(one.classes) - 1, _VALUES).round())
            for value in classes if one.classes else np.linspace(one.low, one.high, _VALUES):
                given = examples.given.copy()
                given[:, column] = value
                rows.append(self.decode(examples.codes, given))
                labels.append([f"as {one.name}", one.label(value)])
        caption = Caption(self.caption.title, "The same codes, decoded under other conditions")
        return grid(rows, list(map(Label, labels)), caption)

    def _decoded_as(self, given: np.ndarray) -> str:
        named = [f"{one.name} {one.label(value)}" for one, value in zip(self.conditions, given[0], strict=True)]
        return f"Decoded as {', '.join(named)}. " if named else ""


def _follows(pool: Pool, column: int, attribution: Mapping[str, Any] | None) -> str:
    factor = attribution and attribution["labels"][column]
    return "inactive" if not pool.active[column] else f"~ {factor}" if factor else ""


def _label(pool: Pool, column: int, follows: str) -> Label:
    name, kl = pool.latents[column].name, pool.kl[column]
    return Label([f"{name}  KL {kl:.2f}" if np.isfinite(kl) else name, follows], not pool.active[column])


def _inactive(pool: Pool, shown: list[int]) -> str:
    names = [latent.name for column, latent in enumerate(pool.latents) if column not in shown]
    return f"{len(names)} inactive, not shown: {listed(names, 12)}" if names else ""
