"""Images that spell their row, and a model that reads it, so that every code is known."""

import numpy as np
import torch
from PIL import Image

from disent import models

ROWS = 3000
FRUITS = ("apple", "fig", "pear")


def write_images(folder):
    """A folder in which the first two pixels of 1234.png are 1234 in base 256. Its fruit is that row modulo 3."""
    (folder := folder / "fruit").mkdir()
    for row in range(ROWS):
        image = np.zeros((32, 32), np.uint8)
        image[0, :2] = divmod(row, 256)
        Image.fromarray(image).save(folder / f"{row}.png", compress_level=0)
    lines = (f"{row}.png,{FRUITS[row % 3]},{row // 500}\n" for row in range(ROWS))
    (folder.parent / "labels.csv").write_text("file,fruit,ripeness\n" + "".join(lines))
    return folder


def write_blobs(folder):
    """Forty with no labels. Each has a spot in its own place, and row 7 has them all, so it is the typical one."""
    images = np.zeros((40, 32, 32), np.uint8)
    images.reshape(40, -1)[np.arange(40), 20 * np.arange(40)] = 255
    images[7] = images.max(0)
    np.save(folder / "spots.npy", images)
    return folder / "spots.npy"


def write_table(folder):
    """For the blobs: a class and a number to condition on, and a `place` that only the first 30 have."""
    lines = (f"{'abc'[row % 3]},{row % 7 * 1.5},{row if row < 30 else ''}\n" for row in range(40))
    (folder / "known.csv").write_text("batch,dose,place\n" + "".join(lines))
    return folder / "known.csv"


def row_of(pixels):
    return 256 * int(pixels[0, 0]) + int(pixels[0, 1])


class Known(models.Autoencoder):
    """`rank` is the row in thousands, `hundredth` its last two digits, and `sort` the fruit, as 14, 13 or 12.

    `turn` is 9° a row, of a shape that looks the same after half a turn.
    """

    def __init__(self, **options):
        super().__init__(**options)
        self.latent_space = [models.Gaussian("hundredth"), models.Categorical("sort"), models.Gaussian("rank")]
        self.latent_space.append(models.Periodic("turn", 360))

    def posterior(self, images):
        row = (255 * images[:, 0, 0, :2]).round() @ torch.tensor([256.0, 1.0])
        codes = torch.stack([row % 100 / 100, 14 - row % 3, row / 1000, 9 * row % 180], 1)
        return models.Encoding(codes, codes, torch.tensor([2.0, 1.0, 3.0, 0.5]).expand_as(codes))

    def closest_equivalent(self, code, to):
        return np.append(code[:3], code[3] + 180 * round((to[3] - code[3]) / 180))
