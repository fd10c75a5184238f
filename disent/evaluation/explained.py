"""How much of the images' variance a model reconstructs, beside PCA with a component for each of its latents."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disent.data import Dataset
from disent.errors import DisentError
from disent.evaluation import encoders
from disent.evaluation.images import Images
from disent.models import Autoencoder

_TESTED, _FITTED = 1000, 4000  # images, at most
_PASSES = 3  # of subspace iteration


class Explained:
    """1 − the squared error / that of the mean training image: 0 is no better than that image, and 1 is perfect.

    Both are measured on held-out images if there are any, and otherwise on those that PCA was fitted to.
    """

    def __init__(self, dataset: Dataset, seed: int, batch_size: int) -> None:
        rng, self.batch_size = np.random.default_rng(seed), batch_size
        seen = dataset.pool(_FITTED, rng)
        try:
            tested, self.on = dataset.held_out(_TESTED, rng), "held_out"
        except DisentError:
            tested, self.on = seen[:_TESTED], "training"
        self.seen, self.tested = seen, Images(dataset, tested, seed, keep=True)
        self._baselines: dict[Any, tuple[float, float]] = {}

    def measure(self, model: Autoencoder) -> dict[str, Any]:
        with encoders.frozen(model):
            if (key := (model.network.shape, len(model.latent_space))) not in self._baselines:
                self._baselines[key] = self._errors_of_mean_and_pca(model)
            batches = self.tested.with_conditions(model, self.batch_size)
            error = sum(_squared_errors(model, images, given).sum().item() for images, given in batches)
        total, left_by_pca = self._baselines[key]
        total = total or math.nan  # all the images are the same
        return {"explained": 1 - error / total, "explained_pca": 1 - left_by_pca / total, "explained_on": self.on}

    def _errors_of_mean_and_pca(self, model: Autoencoder) -> tuple[float, float]:
        """PCA is fitted a batch at a time, so that large images need no more memory than a few of them take."""

        def flat(images: Images) -> Iterator[Tensor]:
            return (batch.flatten(1).float().cpu() for batch in images.batches(model, self.batch_size))

        fitted, latents = Images(self.tested.dataset, self.seen, self.tested.seed, keep=True), len(model.latent_space)
        mean = reduce(torch.add, (batch.sum(0) for batch in flat(fitted))) / len(self.seen)
        directions = torch.randn(len(mean), 2 * latents + 10, generator=torch.Generator().manual_seed(0))
        for _ in range(_PASSES):
            spread = torch.zeros_like(directions)  # the covariance times the directions
            for batch in flat(fitted):
                centred = batch - mean
                spread.addmm_(centred.T, centred @ directions)
            directions = torch.linalg.svd(spread, full_matrices=False).U
        components = directions[:, :latents]
        total = left = 0.0
        for batch in flat(self.tested):
            centred = batch - mean
            total += centred.square().mean(1).sum().item()
            left += (centred - centred @ components @ components.T).square().mean(1).sum().item()
        return total, left


def _squared_errors(model: Autoencoder, images: Tensor, given: np.ndarray) -> Tensor:
    """(n,) the mean over each image's pixels."""
    decoded = encoders.decode(model, encoders.infer(model, images).codes, images.shape[1:], given)
    return (decoded - images.cpu()).square().flatten(1).mean(1)
