"""The pose model as a user runs it, on dSprites and on pictures unlike it: scores, kinds and angles."""

import argparse
import colorsys
import json
import statistics
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from command import train
from PIL import Image, ImageDraw

import disent
from disent.data import DSprites

FILE_ROWS, FRESH_ROWS = 6000, 3000
ANGLES = 36


def star(points: int, inner: float) -> np.ndarray:
    turns = np.arange(2 * points) * np.pi / points
    return np.stack([np.cos(turns), np.sin(turns)], 1) * np.resize([1, inner], 2 * points)[:, None]


ELL = np.array([(-0.5, -0.8), (-0.1, -0.8), (-0.1, 0.4), (0.5, 0.4), (0.5, 0.8), (-0.5, 0.8)])
ARROW = np.array([(-0.9, -0.2), (0.2, -0.2), (0.2, -0.6), (1, 0), (0.2, 0.6), (0.2, 0.2), (-0.9, 0.2)])
POLYGONS = [star(3, 0.5), star(5, 0.45), star(6, 0.6), ARROW, ELL, ELL * (-1, 1)]
POLYGON_FOLDS = (3, 5, 6, 1, 1, 1)


@cache
def digits() -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import load_digits

    found = load_digits()
    return found.images / 16, np.where(found.target == 9, 6, found.target)  # a turned 9 is a 6


def digit(rng: np.random.Generator) -> tuple[int, Image.Image]:
    images, labels = digits()
    row = rng.integers(len(labels))
    return labels[row], Image.fromarray(images[row].astype(np.float32)).resize((64, 64), Image.BILINEAR)


def polygon(rng: np.random.Generator) -> tuple[int, Image.Image]:
    label, sheet = rng.integers(len(POLYGONS)), Image.new("F", (128, 128))
    ImageDraw.Draw(sheet).polygon((63.5 + 60 * POLYGONS[label]).ravel().tolist(), 1.0)
    return label, sheet


def cell(rng: np.random.Generator) -> tuple[int, Image.Image]:
    """A dim oval of any elongation, with one bright nucleus or two."""
    label, half, sheet = rng.integers(2), rng.uniform(30, 50), Image.new("F", (128, 128))
    pen = ImageDraw.Draw(sheet)
    pen.ellipse((4, 64 - half, 124, 64 + half), 0.4)
    for x in (36, 92)[: label + 1]:
        pen.ellipse((x - 15, 49, x + 15, 79), 1.0)
    return label, sheet


def placed(draw: Callable, rng: np.random.Generator, size: int = 64) -> tuple[np.ndarray, list[int]]:
    """An object 20 to 32 pixels wide in 64, at any angle, anywhere in the middle half; and its factors."""
    (label, sheet), (scale, angle, x, y) = draw(rng), rng.integers(0, (6, ANGLES, 16, 16))
    zoom, turn = sheet.width / (2 * size * (20 + 2.4 * scale) / 64), 2 * np.pi * angle / ANGLES
    matrix = zoom * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    shift = sheet.width / 2 - matrix @ (2 * size * (0.25 + np.array([x, y]) / 30))
    big = sheet.transform((2 * size, 2 * size), Image.AFFINE, np.c_[matrix, shift].ravel(), Image.BILINEAR)
    return np.asarray(big.reduce(2)), [label, scale, angle, x, y]


def light(rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    mask, factors = placed(polygon, rng)
    return 0.8 - 0.5 * mask + rng.normal(0, 0.1, mask.shape), factors


def faint(rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    """The noise has about six times the signal's variance."""
    mask, factors = placed(polygon, rng)
    return 0.55 - 0.17 * mask + rng.normal(0, 0.085, mask.shape), factors


def uneven(rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    mask, factors = placed(polygon, rng)
    return mask + (1 - mask) * rng.uniform(0, 0.5), factors


def sparse(rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    mask, factors = placed(polygon, rng)
    return (0 * mask, [len(POLYGONS), *factors[1:]]) if rng.random() < 0.1 else (mask, factors)


def two(rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    mask, factors = placed(polygon, rng)
    return np.maximum(mask, placed(polygon, rng)[0]), factors


def scene(rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    """A wall, a floor and an object, each of any hue."""
    mask, factors = placed(polygon, rng)
    wall, floor, paint = (np.array(colorsys.hsv_to_rgb(rng.random(), 0.7, 0.9)) for _ in range(3))
    room = np.where(np.arange(64)[:, None, None] < 40, wall, floor)
    return room + mask[..., None] * (paint - room), factors


class Case(NamedTuple):
    data: str | Callable  # a data config, or what draws one image
    seeds: range
    folds: tuple[int, ...] = ()  # each class's symmetry, where its angle has a meaning
    options: tuple[str, ...] = ()


SPRITE_FOLDS, FIVE, THREE, ONE = (4, 2, 1), range(101, 106), range(101, 104), range(101, 102)
TABLE = {
    "dsprites": Case("dsprites", FIVE, SPRITE_FOLDS),
    "color_dsprites": Case("color_dsprites", THREE, SPRITE_FOLDS),
    "noisy_dsprites": Case("noisy_dsprites", THREE, SPRITE_FOLDS),
    "digits": Case(partial(placed, digit), THREE),
    "faint": Case(faint, THREE, POLYGON_FOLDS),
}
OTHERS = {
    "polygons": Case(partial(placed, polygon), ONE, POLYGON_FOLDS),
    "polygons_32": Case(partial(placed, polygon, size=32), ONE, POLYGON_FOLDS),
    "polygons_128": Case(partial(placed, polygon, size=128), ONE, POLYGON_FOLDS),
    "light": Case(light, ONE, POLYGON_FOLDS),
    "uneven": Case(uneven, ONE, POLYGON_FOLDS, options=("network.backdrop=true",)),
    "empty": Case(sparse, ONE, POLYGON_FOLDS),
    "cells": Case(partial(placed, cell), ONE, (1, 2), options=("network.content=1",)),
    "two": Case(two, ONE, POLYGON_FOLDS),
    "scene": Case(scene, ONE, POLYGON_FOLDS),
}
CASES = TABLE | OTHERS


def data_options(name: str, root: Path) -> list[str]:
    data, path = CASES[name].data, root / f"{name}.npz"
    if isinstance(data, str):
        return [f"data={data}"]
    if not path.exists():
        rng = np.random.default_rng(0)
        rows = (data(rng) for _ in range(FILE_ROWS))
        images, factors = zip(*(((255 * x.clip(0, 1)).round().astype(np.uint8), y) for x, y in rows), strict=True)
        np.savez(path, images=np.stack(images), factors=np.array(factors))
    reading = ["data=file", f"data.path={path}", "data.size=null", f"data.cache_dir={root / 'cache'}"]
    return [*reading, "data.factor_names=[shape,scale,orientation,x,y]", "metrics=[mig]"]


def fresh(case: Case, rng: np.random.Generator) -> tuple[torch.Tensor, np.ndarray]:
    """100 newly drawn images, and their factors."""
    if isinstance(case.data, str):
        data = DSprites(style=case.data.removesuffix("dsprites").rstrip("_") or "plain")
        return data.images(factors := data.sample(100, rng), rng, torch.device("cpu")), factors
    images, factors = zip(*(case.data(rng) for _ in range(100)), strict=True)
    return torch.tensor(np.stack([np.atleast_3d(x) for x in images])).clamp(0, 1).permute(0, 3, 1, 2), np.array(factors)


def describe(folder: Path, case: Case) -> tuple[float, str]:
    """Labels are used here only, to name each kind after its majority and to find the zero of its angle."""
    results, model, rng = (
        json.loads((folder / "results.json").read_text()),
        disent.load(folder),
        np.random.default_rng(1),
    )
    batches = [
        (model.encode(images), factors) for images, factors in (fresh(case, rng) for _ in range(FRESH_ROWS // 100))
    ]
    columns, factors = (np.concatenate(parts).T for parts in zip(*batches, strict=True))
    codes = dict(zip([latent.name for latent in model.latent_space], columns, strict=True))
    labels, orientations = factors[0], factors[2]
    turns = 2 * np.pi * orientations / (39 if isinstance(case.data, str) else ANGLES)  # anticlockwise
    right, errors = 0, []
    for kind in (kinds := np.unique(codes["kind"])):
        rows = codes["kind"] == kind
        label = np.bincount(labels[rows]).argmax()
        rows &= labels == label
        right += rows.sum()
        if label < len(case.folds):
            waves = np.exp(1j * case.folds[label] * (codes["angle"][rows] + turns[rows]))
            errors += list(np.abs(np.angle(waves / waves.mean(), deg=True)) / case.folds[label])
    names = {"mig": "MIG", "dci_disentanglement": "DCI-D", "factor_vae_score": "FactorVAE"}
    parts = [f"{name} {results['scores'][key]:.3f}" for key, name in names.items() if key in results["scores"]]
    parts += [f"reconstruction {results['diagnostics']['reconstruction']:.1f}", f"{len(kinds)} kinds"]
    parts += [f"{right / len(labels):.2%} right", *([f"{np.mean(errors):.2f}°"] if errors else [])]
    return results["scores"]["mig"], ", ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, help="instead of 101 and up")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="more settings for every run")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = (args.keep or Path(scratch)).resolve()
        root.mkdir(parents=True, exist_ok=True)
        for name in args.only:
            case, scores = CASES[name], []
            print(name, flush=True)
            options = [*data_options(name, root), *case.options, *(["steps=400"] if name in OTHERS else [])]
            options += ["val_every=9999999", "scoring.audit=false", *args.set]
            for seed in args.seeds or case.seeds:
                folder = root / f"{name}_seed-{seed}"
                train("model=pose_vae", *options, f"seed={seed}", f"run_dir={folder}")
                mig, text = describe(folder, case)
                scores.append(mig)
                print(f"  seed {seed}: {text}", flush=True)
            if len(scores) > 1:
                print(f"  median MIG {statistics.median(scores):.3f}")


if __name__ == "__main__":
    main()
