"""Datasets: factors in, images out."""

from disent.data.base import Dataset, GridDataset
from disent.data.datamodule import DataModule
from disent.data.files.cars import Cars3D
from disent.data.files.custom import ImageFile, ImageFolder
from disent.data.files.public import MPI3D, DSpritesFile, Shapes3D
from disent.data.scenes.dataset import Scenes
from disent.data.sprites.dataset import DSprites, Sprites
from disent.data.torch_dataset import TorchDataset

__all__ = [
    "MPI3D",
    "Cars3D",
    "DSprites",
    "DSpritesFile",
    "DataModule",
    "Dataset",
    "GridDataset",
    "ImageFile",
    "ImageFolder",
    "Scenes",
    "Shapes3D",
    "Sprites",
    "TorchDataset",
]
