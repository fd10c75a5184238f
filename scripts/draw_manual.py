"""Draw the pictures of docs/concepts.md.

python scripts/draw_manual.py PLAIN ALIGNED BETA_RUN...

PLAIN is a run on dSprites, ALIGNED is what `disent align` made of it, and the other runs differ in β.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import disent
from disent.data import DSprites
from disent.plots.grids import Caption, Label, grid

IMAGES = Path(__file__).parents[1] / "docs" / "images"
HEART = [2, 4, 0, 16, 16]
DATA = DSprites()


def factors() -> Image.Image:
    rows = []
    for column, size in enumerate(DATA.space.sizes):
        classes = torch.tensor(HEART).repeat(min(size, 8), 1)
        classes[:, column] = torch.linspace(0, size - 1, len(classes)).round()
        rows.append(DATA.render(classes).numpy())
    return grid(rows, [Label([name]) for name in DATA.space.names], Caption())


def position_and_size(run: str, title: str) -> Image.Image:
    """The three latents from which x, y and size are best read."""
    model, classes = disent.load(run), DATA.sample(2000, np.random.default_rng(0))
    codes = model.encode(DATA.render(torch.from_numpy(classes))).numpy()
    shares = (np.corrcoef(codes, classes[:, [1, 3, 4]], rowvar=False)[:-3, -3:] ** 2).sum(1) * (codes.std(0) > 0.3)
    start, rows, columns = model.encode(DATA.render(torch.tensor([HEART]))), [], sorted(np.argsort(-shares)[:3])
    for column in columns:
        walk = start.repeat(5, 1)
        walk[:, column] = torch.linspace(*np.quantile(codes[:, column], [0.05, 0.95]), 5)
        rows.append(model.decode(walk).numpy())
    return grid(rows, [Label([f"latent {column}"]) for column in columns], Caption(title))


def entangled(plain: str, aligned: str) -> Image.Image:
    left, right = position_and_size(plain, "Entangled"), position_and_size(aligned, "Disentangled")
    both = Image.new("RGB", (left.width + 24 + right.width, left.height), "white")
    both.paste(left)
    both.paste(right, (left.width + 24, 0))
    return both


def beta(runs: list[str]) -> Image.Image:
    images, models = DATA.render(torch.from_numpy(DATA.sample(8, np.random.default_rng(3)))), map(disent.load, runs)
    rows = {f"β = {model.beta(model.step):g}": model.decode(model.encode(images)).numpy() for model in models}
    return grid([images.numpy(), *rows.values()], [Label([name]) for name in ("image", *rows)], Caption())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("plain")
    parser.add_argument("aligned")
    parser.add_argument("betas", nargs="+")
    args = parser.parse_args()
    pictures = {"factors": factors(), "entangled": entangled(args.plain, args.aligned), "beta": beta(args.betas)}
    for name, picture in pictures.items():
        picture.save(IMAGES / f"{name}.png", optimize=True)
