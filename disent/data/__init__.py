"""Datasets: factors in, images out."""

from disent.data.base import Dataset, GridDataset
from disent.data.files.custom import ImageFile, ImageFolder
from disent.data.files.public import MPI3D, DSpritesFile, Shapes3D
from disent.data.sprites.dataset import DSprites, Sprites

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
