"""Two images, A and B: the way from one code to the other, and latents swapped between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from disent.evaluation.pool import Pool
from disent.models import Autoencoder
from disent.plots.grids import Caption, Label, grid

COLUMNS = 9  # of a traversal or an interpolation


@dataclass(frozen=True)
class Endpoints:
    images: np.ndarray  # (2, channels, height, width)
    codes: np.ndarray  # (2, latents)
    decode: Callable[[np.ndarray], np.ndarray]

    def interpolation(
        self, model: Any, pool: Pool, columns: list[int], labels: Sequence[Label], caption: Caption
    ) -> Image.Image:
        """In the first row every latent moves from A to B, and in each other row only one."""
        path = interpolate(model, pool, self.codes[0], self.codes[1], COLUMNS)
        paths = [path, *(varied(self.codes[0], column, path[:, column]) for column in columns)]
        rows = [np.concatenate([self.images[:1], self.decode(codes), self.images[1:]]) for codes in paths]
        for row in rows[1:]:
            row[[0, -1]] = 1  # white: the images are shown once
        heads = ["A", *(f"{share:.0%}" if share % 0.25 == 0 else "" for share in np.linspace(0, 1, COLUMNS)), "B"]
        return grid(rows, [Label(["all latents"]), *labels], caption, heads)

    def swaps(self, pool: Pool, columns: list[int], together: bool, caption: Caption) -> Image.Image:
        """Each image with no latent of the other's, then with each in turn, and perhaps with all those `together`."""
        swapped = [("decoded", []), *((pool.latents[column].name, [column]) for column in columns)]
        swapped += [("together", columns)] if together and len(columns) > 1 else []
        masks = np.array([np.isin(range(len(pool.latents)), taken) for _, taken in swapped])
        rows = [
            np.concatenate([self.images[[own]], self.decode(np.where(masks, self.codes[1 - own], self.codes[own]))])
            for own in (0, 1)
        ]
        labels = [Label(["A, with", "B's latent"]), Label(["B, with", "A's latent"])]
        return grid(rows, labels, caption, ["image", *(head for head, _ in swapped)])


def interpolate(model: Any, pool: Pool, start: np.ndarray, end: np.ndarray, frames: int) -> np.ndarray:
    """(frames, latents) codes on the shortest way from one to another."""
    end = model.closest_equivalent(end, start) if isinstance(model, Autoencoder) else end
    ends = zip(pool.latents, start, end, pool.encoding.z.numpy().T, strict=True)
    return np.stack([latent.interpolate(a, b, seen, frames) for latent, a, b, seen in ends], axis=1)


def varied(code: np.ndarray, column: int, values: np.ndarray) -> np.ndarray:
    """(values, latents) copies of a code, in which one latent alone changes."""
    codes = np.tile(code, (len(values), 1))
    codes[:, column] = values
    return codes
