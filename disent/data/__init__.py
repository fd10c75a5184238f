"""Datasets: factors in, images out."""

from disent.data.base import Dataset, GridDataset
from disent.data.sprites import DSprites, Sprites

__all__ = ["DSprites", "Dataset", "GridDataset", "Sprites"]
