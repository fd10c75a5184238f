"""How much of the images' variance a model reconstructs, beside PCA with a component for each of its latents."""

import math
from collections.abc import Iterator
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
_MOST_VALUES = 2**25  # that PCA is fitted to, so that large images take no more memory


class Explained:
    """1 − the squared error / that of the mean training image: 0 is no better than that image, and 1 is perfect.

    Both are measured on held-out images if there are any, and otherwise on those that PCA was fitted to.
    """

    def __init__(self, dataset: Dataset, seed: int, batch_size: int) -> None:
        rng, self.batch_size = np.random.default_rng(seed), batch_size
        seen = dataset.pool(int(np.clip(_MOST_VALUES // math.prod(dataset.shape), 100, _FITTED)), rng)
        try:
            tested, self.on = dataset.held_out(_TESTED, rng), "held_out"
        except DisentError:
            tested, self.on = seen[:_TESTED], "training"
        self.fitted, self.tested = Images(dataset, seen, seed), Images(dataset, tested, seed, keep=True)
        self._baselines: dict[Any, tuple[float, float]] = {}

    def measure(self, model: Autoencoder) -> dict[str, Any]:
        with encoders.frozen(model):
            if (key := (model.network.shape, len(model.latent_space))) not in self._baselines:
                self._baselines[key] = self._errors_of_mean_and_pca(model)
            batches = self.tested.batches(model, self.batch_size)
            error = sum(squared_errors(model, x, encoders.infer(model, x).codes).sum().item() for x in batches)
        total, left_by_pca = self._baselines[key]
        total = total or math.nan  # all the images are the same
        return {"explained": 1 - error / total, "explained_pca": 1 - left_by_pca / total, "explained_on": self.on}

    def _errors_of_mean_and_pca(self, model: Autoencoder) -> tuple[float, float]:
        def flat(images: Images) -> Iterator[Tensor]:
            return (batch.flatten(1).float().cpu() for batch in images.batches(model, self.batch_size))

        fitted, latents = torch.cat(list(flat(self.fitted))), len(model.latent_space)
        mean = fitted.mean(0)
        components = torch.svd_lowrank(fitted.sub_(mean), min(2 * latents + 10, *fitted.shape), niter=2)[2][:, :latents]
        total = left = 0.0
        for batch in flat(self.tested):
            centred = batch - mean
            total += centred.square().mean(1).sum().item()
            left += (centred - centred @ components @ components.T).square().mean(1).sum().item()
        return total, left


def squared_errors(model: Any, images: Tensor, codes: Tensor) -> Tensor:
    """(n,) the mean over each image's pixels."""
    return (encoders.decode(model, codes, images.shape[1:]) - images.cpu()).square().flatten(1).mean(1)
