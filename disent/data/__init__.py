"""Datasets: factors in, images out."""

from disent.data.base import Dataset, GridDataset
from disent.data.own import ImageFile, ImageFolder
from disent.data.public import MPI3D, DSpritesFile, Shapes3D
from disent.data.sprites import DSprites, Sprites

__all__ = [
    "MPI3D",
    "DSprites",
    "DSpritesFile",
    "Dataset",
    "GridDataset",
    "ImageFile",
    "ImageFolder",
    "Shapes3D",
    "Sprites",
]
