"""What a model has learnt, as pictures."""

import base64
import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from disent.auditing.findings import listed
from disent.data import Dataset
from disent.evaluation import encoders
from disent.evaluation.evaluator import Evaluator, main_factor
from disent.evaluation.pair import COLUMNS, Pair, varied
from disent.evaluation.pool import Pool
from disent.evaluation.view import EXAMPLES, View, examples_and, image_name
from disent.plots.grids import Caption, Label, animation, grid, to_bytes
from disent.plots.matrices import heat_map
from disent.utils.files import make_folder, write_bytes
from disent.utils.terminal import brief

_FRAMES = 17


class Pictures(Mapping[str, Image.Image]):
    """Pillow images by name, which a notebook shows.

    They are grid, animation, reconstructions, samples and heat_map, and for two images interpolation and swaps.
    """

    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files  # file name -> content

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
    view: View | None = None,
    title: str = "",
    scores: Mapping[str, float] | None = None,
) -> Pictures:
    """`title`, `step` and the lead `scores` make the caption. Without scores, the evaluator's own are worked out."""
    view, dataset, rng = view or View(), evaluator.dataset, np.random.default_rng(0)
    columns, seen, device = view.columns(pool), pool.encoding.z.numpy().T, encoders.parameter_of(model).device
    lead = brief({"scores": evaluator.score(pool).scores if scores is None else scores})
    title = (title or type(model).__name__) + ("" if step is None else f", step {step:,}")
    where = "" if evaluator.distribution == "training" or not lead else f" ({evaluator.distribution.replace('_', ' ')})"
    caption, shape = Caption(title, lead.replace("  ", " · ") + where), encoders.image_shape(model, dataset.shape)

    maps, factors = {}, [""] * len(pool.latents)
    if found := evaluator.information(pool):
        factors = [f"~ {name}" if (name := main_factor(row, found["factors"])) else "" for row in found["shares"]]
        heading = "Mutual information / the factor's entropy" + ", on seen rows" * evaluator.held_out
        maps["heat_map.png"] = heat_map(found["shares"], found["latents"], found["factors"], heading)
    labels = [_label(pool, column, factors[column]) for column in columns]

    def decode(codes: np.ndarray) -> np.ndarray:
        return encoders.decode(model, codes, shape).numpy()

    def encode(images: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
        images = encoders.with_channels(images, shape[0])
        return images.clamp(0, 1).cpu().numpy(), encoders.infer(model, images).codes.cpu().numpy()

    with encoders.frozen(model):
        images, codes = encode(examples_and(view.image, dataset, rng, device))
        rows, walks = (
            [decode(varied(codes[-1], c, pool.latents[c].traverse(seen[c], frames))) for c in columns]
            for frames in (COLUMNS, _FRAMES)
        )
        drawn = [latent.sample(values, 3 * EXAMPLES, rng) for latent, values in zip(pool.latents, seen, strict=True)]
        samples = np.split(decode(np.stack(drawn, axis=1)), 3)
        shown = {"image": (images[:EXAMPLES], codes[:EXAMPLES])}
        if evaluator.held_out:
            sides = zip(["seen", "held out"], np.split(evaluator.items, [evaluator.train_rows]), strict=True)
            own = {} if view.starts_from_example else {"image": (images[:1], codes[:1])}
            shown = own | {name: encode(dataset.images(items[:EXAMPLES], rng, device)) for name, items in sides}
        pairs = [row for originals, their_codes in shown.values() for row in (originals, decode(their_codes))]
        names = [Label([line]) for name in shown for line in (name, "decoded")]
        stretched = [walk[np.arange(_FRAMES) * len(walk) // _FRAMES] for walk in walks]  # a few classes take as long
        folded = caption._replace(footnote=_inactive(pool, columns) if view.latents is None else "")
        pictures: dict[str, Any] = {
            "grid.png": grid(rows, labels, folded),
            "animation.gif": animation(stretched, labels, folded),
            "reconstructions.png": grid(pairs, names, Caption(title)),
            "samples.png": grid(samples, [], Caption(title, "Decoded from the prior")),
        }
        if view.to is not None:
            others, their_codes = encode(examples_and(view.to, dataset, np.random.default_rng(0), device))
            pair = Pair(np.stack([images[-1], others[-1]]), np.stack([codes[-1], their_codes[-1]]), decode)
            named = caption._replace(footnote=f"A is {image_name(view.image)}, and B is {image_name(view.to)}.")
            maps["interpolation.png"] = pair.interpolation(pool, columns, labels, named)
            maps["swaps.png"] = pair.swaps(pool, columns, bool(view.chosen), named)
    return Pictures({name: to_bytes(picture) for name, picture in (pictures | maps).items()})


def draw_data(dataset: Dataset) -> bytes:
    """A PNG of images as training sees them."""
    rng = np.random.default_rng(0)
    images = dataset.images(dataset.sample(4 * EXAMPLES, rng), rng, torch.device("cpu"))
    return to_bytes(grid(np.split(images.clamp(0, 1).numpy(), 4), [], Caption("Training images")))


def _label(pool: Pool, column: int, factor: str) -> Label:
    name, kl, active = pool.latents[column].name, pool.kl[column], pool.active[column]
    return Label([f"{name}  KL {kl:.2f}" if np.isfinite(kl) else name, factor if active else "inactive"], not active)


def _inactive(pool: Pool, shown: list[int]) -> str:
    names = [latent.name for column, latent in enumerate(pool.latents) if column not in shown]
    return f"{len(names)} inactive, not shown: {listed(names, 12)}" if names else ""
