"""Images that spell their row, and a model that reads it, so that every code is known."""

import numpy as np
import torch

from disent import models

ROWS = 3000
FRUITS = ("apple", "fig", "pear")


def write_images(folder):
    """The first two pixels are the row's digits in base 256. Its fruit is the row modulo 3."""
    rows, images = np.arange(ROWS), np.zeros((ROWS, 32, 32), np.uint8)
    images[:, 0, 0], images[:, 0, 1] = np.divmod(rows, 256)
    np.save(folder / "images.npy", images)
    (folder / "labels.csv").write_text(
        "fruit,ripeness\n" + "".join(f"{FRUITS[row % 3]},{row // 500}\n" for row in rows)
    )
    return folder / "images.npy"


def row_of(pixels):
    return 256 * int(pixels[0, 0]) + int(pixels[0, 1])


class Known(models.Autoencoder):
    """`rank` is the row in thousands, `hundredth` its last two digits, and `sort` the fruit, as 14, 13 or 12."""

    def __init__(self, **options):
        super().__init__(**options)
        self.latent_space = [models.Gaussian("hundredth"), models.Categorical("sort"), models.Gaussian("rank")]

    def posterior(self, images):
        row = (255 * images[:, 0, 0, :2]).round() @ torch.tensor([256.0, 1.0])
        codes = torch.stack([row % 100 / 100, 14 - row % 3, row / 1000], 1)
        return models.Encoding(codes, codes, torch.tensor([2.0, 1.0, 3.0]).expand_as(codes))
