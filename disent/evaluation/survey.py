"""One pass over many images, for each one's code and how well the model fits it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from disent.evaluation import encoders
from disent.models import Encoding, Latent

_FAINTEST = 1e-8  # a mean square far below that of one grey level


@dataclass(frozen=True)
class Survey:
    latents: list[Latent]
    codes: np.ndarray  # (images, latents)
    errors: np.ndarray  # (images,) a pixel's mean squared error, or NaN if nothing was decoded
    contrasts: np.ndarray  # (images,) the variance of an image's pixels

    def surprise(self, columns: np.ndarray) -> np.ndarray:
        """(images,) Mahalanobis distances from the rest, in these latents and the logs of the error and the contrast.

        A model's own likelihood would not do, since it is highest for a blank frame.
        """
        logs = np.log(np.column_stack([self.errors, self.contrasts]) + _FAINTEST)
        points = np.nan_to_num(np.column_stack([self.codes[:, columns], logs]).astype(float))
        points = (points - points.mean(0)) / points.std(0).clip(min=1e-12)
        precision = np.linalg.pinv(points.T @ points / len(points), 1e-6, hermitian=True)
        return np.sqrt(((points @ precision) * points).sum(1).clip(min=0))


def survey(
    model: Any,
    batches: Iterable[Tensor],
    rows: int,
    given: np.ndarray | None,
    encode: Callable[[Any, Tensor], Encoding] = encoders.infer,
    progress: Callable[[float], None] | None = None,
) -> Survey:
    """`given` has the (rows, conditions) values to decode with. Without it nothing is decoded."""
    found, done = None, 0
    with encoders.frozen(model):
        for images in batches:
            channels = encoders.image_shape(model, images.shape[1:])[0]
            images = encoders.with_channels(images.to(encoders.parameter_of(model).device), channels)
            these, done = slice(done, done + len(images)), done + len(images)
            contrasts, q = images.float().flatten(2).var(2, correction=0).mean(1), encode(model, images.clone())
            if found is None:
                latents = encoders.latent_space(model if encode is encoders.infer else None, q)
                errors = np.full(rows, np.nan, np.float32)
                found = Survey(latents, np.empty((rows, len(latents)), np.float32), errors, np.empty(rows, np.float32))
            found.codes[these], found.contrasts[these] = q.codes.float().cpu().numpy(), contrasts.cpu().numpy()
            if given is not None:
                codes = (q if encode is encoders.infer else encoders.infer(model, images)).codes
                decoded = encoders.decode(model, codes, images.shape[1:], given[these])
                found.errors[these] = (decoded - images.cpu()).square().flatten(1).mean(1).numpy()
            if progress:
                progress(done / rows)
    assert found is not None
    return found
