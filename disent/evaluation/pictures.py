"""Pictures by name, as `disent.traverse` returns them and a run keeps them."""

import base64
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from disent.conditions import usual_values
from disent.data import Dataset
from disent.data.conditions import condition_values
from disent.evaluation import encoders
from disent.evaluation.evaluator import Evaluator
from disent.evaluation.galleries import Gallery
from disent.evaluation.pool import Pool
from disent.evaluation.selection import EXAMPLES, Selection, is_picture, read_picture, typical_example
from disent.evaluation.views import Encoded, Views
from disent.plots.grids import Caption, grid, to_bytes
from disent.plots.matrices import heat_map
from disent.runs.folder import Run
from disent.runs.title import headline
from disent.runs.traversals import Traversal
from disent.utils.files import make_folder, write_bytes
from disent.utils.outputs import own_files

_CPU = torch.device("cpu")  # where images are drawn, since a GPU would draw other noise


class Pictures(Mapping[str, Image.Image]):
    """Pillow images by name, which a notebook shows.

    They are grid, animation, reconstructions, samples, extremes, map and outliers; with known factors heat_map; with
    `data.condition` conditions; and for two images interpolation and swaps.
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
        """As PNG and GIF files. They replace earlier pictures of disent's, and never a file of yours."""
        out = make_folder(Path(folder))
        runs = [Run(parent) for parent in out.absolute().parents[:2]]
        in_a_run = any(out.absolute().is_relative_to(run.pictures) and run.is_signed() for run in runs)
        with nullcontext(out) if in_a_run else own_files(out) as place:
            for name, content in self.files.items():
                write_bytes(place / name, content)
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
    first = typical_example(dataset) if selection.image is None else selection.image
    where = f" ({evaluator.distribution.replace('_', ' ')})" if scores and evaluator.distribution != "training" else ""
    caption, attribution = _caption(title, step, headline(scores) + where), evaluator.attribution(pool)
    views = Views(model, pool, attribution, selection, caption, encoders.image_shape(model, dataset.shape))

    def encode(items: np.ndarray, rng: np.random.Generator) -> Encoded:
        return views.encode(dataset.images(items, rng, _CPU), condition_values(views.conditions, dataset, items))

    def examples_and(image: Any, rng: np.random.Generator) -> tuple[Encoded, Encoded]:
        """The first examples, and the image that was asked for. A user's own takes the first example's place."""
        number = 0 if is_picture(image) else image
        drawn = encode(dataset.examples(max(EXAMPLES, number + 1))[[*range(EXAMPLES), number]], rng)
        if not is_picture(image):  # noisy data would draw an example twice, differently
            return drawn[:EXAMPLES], drawn[[min(number, EXAMPLES)]]
        own = _encode_picture(views, image, dataset, dataset.shape)
        return own + drawn[1:EXAMPLES], own

    with encoders.frozen(model):
        examples, start = examples_and(first, rng)
        shown = {"image": examples}
        if evaluator.held_out:
            seen, held = (encode(side[:EXAMPLES], rng) for side in np.split(evaluator.items, [evaluator.train_rows]))
            shown = ({"image": start} if is_picture(first) else {}) | {"seen": seen, "held out": held}
        pictures, traversals = views.basics(start, shown, rng, quick)
        if not quick:
            pictures |= Gallery.of(model, evaluator).pictures(views)
        if attribution and not quick:
            pictures["heat_map.png"] = _heat_map(attribution, pool, evaluator)
        if selection.to is not None:
            pictures |= views.between(start, examples_and(selection.to, np.random.default_rng(0))[1], first)
    return Pictures({name: to_bytes(picture) for name, picture in pictures.items()}, traversals)


def draw_given_images(
    model: Any,
    pool: Pool,
    attribution: dict[str, Any] | None,
    like: Mapping[str, Any],
    title: str,
    scores: Mapping[str, float],
    selection: Selection,
) -> Pictures:
    """Those that need no training images. The user's own are prepared as the `data` config `like` says."""
    views = Views(
        model, pool, attribution, selection, _caption(title, model.step, headline(scores)), model.network.shape
    )
    with encoders.frozen(model):
        start = _encode_picture(views, selection.image, like, views.shape)
        pictures, traversals = views.basics(start, {"image": start}, np.random.default_rng(0), quick=False)
        if selection.to is not None:
            pictures |= views.between(start, _encode_picture(views, selection.to, like, views.shape), selection.image)
    return Pictures({name: to_bytes(picture) for name, picture in pictures.items()}, traversals)


def draw_data(dataset: Dataset) -> bytes:
    """A PNG of images as training sees them."""
    rng = np.random.default_rng(0)
    images = dataset.images(dataset.sample(4 * EXAMPLES, rng), rng, _CPU)
    return to_bytes(grid(np.split(images.clamp(0, 1).numpy(), 4), [], Caption("Training images")))


def _heat_map(attribution: Mapping[str, Any], pool: Pool, evaluator: Evaluator) -> Image.Image:
    """A factor with gaps says how many rows its column is drawn from."""
    dataset = evaluator.dataset
    gaps = dict(zip(dataset.factor_names, np.isnan(dataset.factors(evaluator.items)).any(0), strict=True))
    labelled = zip(attribution["factors"], attribution["rows"], strict=True)
    factors = [f"{name} ({rows:,} rows)" if gaps[name] else name for name, rows in labelled]
    shares = np.array(attribution["shares"], float) * pool.active[:, None]  # the decoder ignores the others
    heading = "Share of each latent's variance" + ", on seen rows" * evaluator.held_out
    return heat_map(shares, attribution["latents"], factors, heading)


def _caption(title: str, step: int | None, details: str) -> Caption:
    return Caption(title if step is None else f"{title}, step {step:,}", details)


def _encode_picture(views: Views, image: Any, like: Any, shape: tuple[int, int, int]) -> Encoded:
    return views.encode(read_picture(image, like, shape), views.as_asked(usual_values(views.conditions)))
