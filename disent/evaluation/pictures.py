"""What a model has learnt, as pictures."""

import base64
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from disent.auditing.findings import listed
from disent.data import Dataset
from disent.evaluation import encoders
from disent.evaluation.evaluator import Evaluator
from disent.evaluation.galleries import draw_extremes, draw_map
from disent.evaluation.interpolation import COLUMNS, Endpoints, varied
from disent.evaluation.pool import Pool
from disent.evaluation.selection import EXAMPLES, Selection, examples_and, image_name, typical_example
from disent.plots.grids import Caption, Label, animation, grid, to_bytes
from disent.plots.matrices import heat_map
from disent.runs.title import headline
from disent.runs.traversals import Traversal
from disent.utils.files import make_folder, write_bytes

_FRAMES = 17


class Pictures(Mapping[str, Image.Image]):
    """Pillow images by name, which a notebook shows.

    They are grid, animation, reconstructions, samples, extremes and map; with known factors heat_map; and for two
    images interpolation and swaps.
    """

    def __init__(self, files: dict[str, bytes], traversals: Sequence[Traversal] = ()) -> None:
        self.files = files  # file name -> content
        self.traversals = list(traversals)  # the grid as data

    def __getitem__(self, name: str) -> Image.Image:
        return Image.open(io.BytesIO({Path(file).stem: content for file, content in self.files.items()}[name]))

    def __iter__(self) -> Iterator[str]:
        return (Path(file).stem for file in self.files)

    def __len__(self) -> int:
        return len(self.files)

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """As PNG and GIF files, in place of any with the same names."""
        out = make_folder(Path(folder))
        for name, content in self.files.items():
            write_bytes(out / name, content)
        return [out / name for name in self.files]

    def _repr_png_(self) -> bytes:
        return self.files["grid.png"]

    def _repr_html_(self) -> str:
        return "".join(
            f'<p><img alt="{name[:-4]}" src="data:image/{name[-3:]};base64,{base64.b64encode(content).decode()}"></p>'
            for name, content in self.files.items()
        )


def draw_pictures(
    model: Any,
    evaluator: Evaluator,
    pool: Pool,
    step: int | None,
    title: str,
    scores: Mapping[str, float],
    selection: Selection | None = None,
    quick: bool = False,
) -> Pictures:
    """`title`, `step` and the headline `scores` make the caption. `quick` draws only the grid and reconstructions."""
    selection, dataset, rng = selection or Selection(), evaluator.dataset, np.random.default_rng(0)
    start = typical_example(dataset) if selection.image is None else selection.image
    columns, seen, device = selection.columns(pool), pool.encoding.z.numpy().T, encoders.parameter_of(model).device
    title += "" if step is None else f", step {step:,}"
    where = f" ({evaluator.distribution.replace('_', ' ')})" if scores and evaluator.distribution != "training" else ""
    caption, shape = Caption(title, headline(scores) + where), encoders.image_shape(model, dataset.shape)

    def decode(codes: np.ndarray) -> np.ndarray:
        return encoders.decode(model, codes, shape).numpy()

    def encode(images: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
        images = encoders.with_channels(images, shape[0])
        return images.clamp(0, 1).cpu().numpy(), encoders.infer(model, images).codes.cpu().numpy()

    def walks(frames: int) -> list[np.ndarray]:
        return [decode(varied(codes[-1], c, pool.latents[c].traverse(seen[c], frames))) for c in columns]

    attribution = evaluator.attribution(pool)
    follows = [_follows(pool, column, attribution) for column in columns]
    labels = [_label(pool, column, factor) for column, factor in zip(columns, follows, strict=True)]
    folded = caption._replace(footnote=_inactive(pool, columns) if selection.latents is None else "")
    with encoders.frozen(model):
        images, codes = encode(examples_and(start, dataset, rng, device))
        rows = walks(COLUMNS)
        pictures: dict[str, Any] = {"grid.png": grid(rows, labels, folded)}
        if not quick:  # in the animation, a few classes take as long as a range
            stretched = [walk[np.arange(_FRAMES) * len(walk) // _FRAMES] for walk in walks(_FRAMES)]
            pictures["animation.gif"] = animation(stretched, labels, folded)

        shown = {"image": (images[:EXAMPLES], codes[:EXAMPLES])}
        if evaluator.held_out:
            sides = zip(["seen", "held out"], np.split(evaluator.items, [evaluator.train_rows]), strict=True)
            own = {} if selection.starts_from_example else {"image": (images[:1], codes[:1])}
            shown = own | {name: encode(dataset.images(items[:EXAMPLES], rng, device)) for name, items in sides}
        both = [row for originals, their_codes in shown.values() for row in (originals, decode(their_codes))]
        names = [Label([line]) for name in shown for line in (name, "decoded")]
        pictures["reconstructions.png"] = grid(both, names, Caption(title))

        if not quick:
            drawn = [one.sample(values, 3 * EXAMPLES, rng) for one, values in zip(pool.latents, seen, strict=True)]
            samples = np.split(decode(np.stack(drawn, axis=1)), 3)
            pictures["samples.png"] = grid(samples, [], Caption(title, "Decoded from the prior"))
            pictures["extremes.png"] = draw_extremes(evaluator.images, pool, columns, labels, title)
            if len(pool.latents) > 1:
                pictures["map.png"] = draw_map(evaluator.images, pool, title)
        if attribution and not quick:
            heading = "Share of each latent's variance" + ", on seen rows" * evaluator.held_out
            shares = np.array(attribution["shares"], float) * pool.active[:, None]  # the decoder ignores the others
            pictures["heat_map.png"] = heat_map(shares, attribution["latents"], attribution["factors"], heading)
        if selection.to is not None:
            others, their_codes = encode(examples_and(selection.to, dataset, np.random.default_rng(0), device))
            ends = Endpoints(np.stack([images[-1], others[-1]]), np.stack([codes[-1], their_codes[-1]]), decode)
            footnote = f"A is {image_name(start)}, and B is {image_name(selection.to)}."
            named = caption._replace(footnote=footnote)
            pictures["interpolation.png"] = ends.interpolation(model, pool, columns, labels, named)
            pictures["swaps.png"] = ends.swaps(pool, columns, bool(selection.chosen), named)
    traversals = list(map(Traversal, [pool.latents[column].name for column in columns], follows, rows))
    return Pictures({name: to_bytes(picture) for name, picture in pictures.items()}, traversals)


def draw_data(dataset: Dataset) -> bytes:
    """A PNG of images as training sees them."""
    rng = np.random.default_rng(0)
    images = dataset.images(dataset.sample(4 * EXAMPLES, rng), rng, torch.device("cpu"))
    return to_bytes(grid(np.split(images.clamp(0, 1).numpy(), 4), [], Caption("Training images")))


def _follows(pool: Pool, column: int, attribution: dict[str, Any] | None) -> str:
    factor = attribution and attribution["labels"][column]
    return "inactive" if not pool.active[column] else f"~ {factor}" if factor else ""


def _label(pool: Pool, column: int, follows: str) -> Label:
    name, kl = pool.latents[column].name, pool.kl[column]
    return Label([f"{name}  KL {kl:.2f}" if np.isfinite(kl) else name, follows], not pool.active[column])


def _inactive(pool: Pool, shown: list[int]) -> str:
    names = [latent.name for column, latent in enumerate(pool.latents) if column not in shown]
    return f"{len(names)} inactive, not shown: {listed(names, 12)}" if names else ""
