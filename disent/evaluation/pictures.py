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
from torch import Tensor

from disent.data import Dataset
from disent.errors import DisentError, check_integer
from disent.evaluation import encoders
from disent.evaluation.evaluator import Evaluator
from disent.evaluation.pool import Pool
from disent.metrics import make_sample
from disent.plots.grids import Label, animation, grid, to_bytes
from disent.plots.matrices import heat_map
from disent.utils.files import make_folder, write_bytes

_COLUMNS, _FRAMES = 9, 17
_EXAMPLES = 10
_MOST_EXAMPLES = 1_000_000
_NAMED_SHARE = 0.15  # of a factor's entropy: a latent that holds less of every factor gets no factor's name


class Pictures(Mapping[str, Image.Image]):
    """Pillow images by name: grid, animation, reconstructions, samples and heat_map. A notebook shows them all."""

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


def check_example(image: int) -> int:
    if check_integer("image", image, 0) > _MOST_EXAMPLES:
        raise DisentError(f"image counts random examples, not rows of the dataset: give at most {_MOST_EXAMPLES:,}")
    return image


def draw_pictures(model: Any, evaluator: Evaluator, pool: Pool, step: int | None, image: int = 0) -> Pictures:
    """`image` says which of the dataset's examples the traversals start from."""
    dataset, rng, seen = evaluator.dataset, np.random.default_rng(0), pool.encoding.z.numpy().T
    items = dataset.examples(max(_EXAMPLES, image + 1))
    examples = dataset.images(items[[*range(_EXAMPLES), image]], rng, encoders.parameter_of(model).device)
    with encoders.frozen(model):
        codes = encoders.infer(model, examples).codes.cpu().numpy()
        start = codes[min(image, _EXAMPLES)]
        rows, walks = (_traverse(model, start, pool, frames, dataset.shape) for frames in (_COLUMNS, _FRAMES))
        pairs = torch.stack([examples.clamp(0, 1).cpu(), encoders.decode(model, codes, dataset.shape)])[:, :_EXAMPLES]
        drawn = [latent.sample(values, 3 * _EXAMPLES, rng) for latent, values in zip(pool.latents, seen, strict=True)]
        samples = encoders.decode(model, np.stack(drawn, axis=1), dataset.shape)

    maps, factors = {}, [""] * len(pool.latents)
    if evaluator.metrics:
        sample = make_sample(**evaluator.inputs(pool))
        shares = sample.mutual_information / sample.entropies  # (latents, factors)
        factors = [f"~ {sample.factor_names[row.argmax()]}" if row.max() >= _NAMED_SHARE else "" for row in shares]
        title = "Mutual information / the factor's entropy"
        maps["heat_map.png"] = to_bytes(heat_map(shares, sample.code_names, sample.factor_names, title))

    labels = [
        Label(
            [f"{one.name}  KL {kl:.2f}" if np.isfinite(kl) else one.name, factor if active else "inactive"], not active
        )
        for one, kl, active, factor in zip(pool.latents, pool.kl, pool.active, factors, strict=True)
    ]
    caption = ("" if step is None else f"Step {step:,}. ") + "Each row moves one latent from low to high."
    blank = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=1.0)  # after a few classes
    stretched = torch.stack([walk[torch.arange(_FRAMES) * len(walk) // _FRAMES] for walk in walks])
    pictures: dict[str, Any] = {
        "grid.png": grid(blank, labels, caption),
        "animation.gif": animation(stretched, labels),
        "reconstructions.png": grid(pairs, [Label(["image"]), Label(["decoded"])]),
        "samples.png": grid(samples.unflatten(0, (3, _EXAMPLES)), caption="Decoded from the prior"),
    }
    return Pictures({name: to_bytes(picture) for name, picture in pictures.items()} | maps)


def draw_data(dataset: Dataset) -> bytes:
    """A PNG of images as training sees them."""
    rng = np.random.default_rng(0)
    images = dataset.images(dataset.sample(4 * _EXAMPLES, rng), rng, torch.device("cpu"))
    return to_bytes(grid(images.clamp(0, 1).unflatten(0, (4, _EXAMPLES)), caption="Training images"))


def _traverse(model: Any, code: np.ndarray, pool: Pool, frames: int, shape: tuple[int, int, int]) -> list[Tensor]:
    """For each latent, (values, channels, height, width) images in which it alone changes."""
    walks = []
    for column, latent in enumerate(pool.latents):
        values = latent.traverse(pool.encoding.z[:, column].numpy(), frames)
        codes = np.tile(code, (len(values), 1))
        codes[:, column] = values
        walks.append(encoders.decode(model, codes, shape))
    return walks
