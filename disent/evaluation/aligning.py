"""A trained model's axes solved for afterwards, in a copy or a wrapper that decodes the same images."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disent.data.torch_dataset import as_dataset
from disent.errors import DisentError, unknown
from disent.evaluation import encoders
from disent.models import VAE, Autoencoder, Encoding, Posterior
from disent.models.aligning import Aligned, Alignment
from disent.models.aligning.axes import ROWS
from disent.models.aligning.merge import times
from disent.models.likelihoods import Bernoulli, SquaredError

_BATCH = 128
_LIKELIHOODS = {"gaussian": SquaredError, "bernoulli": Bernoulli}


def align_model(model: Any, data: Any, independence: bool, kinds: bool, likelihood: str | None) -> VAE | Aligned:
    """Its `alignment` says what was found. It looks at images as training draws them, and never at their factors."""
    if not callable(getattr(model, "decode", None)):
        raise DisentError(f"aligning needs a model with encode and decode, and a {type(model).__name__} has no decode")
    if likelihood is not None and isinstance(model, Autoencoder):
        raise DisentError(f"a {type(model).__name__} has its own likelihood: leave that argument out")
    if likelihood not in (None, *_LIKELIHOODS):
        raise unknown("likelihood", likelihood, _LIKELIHOODS)
    if isinstance(model, VAE):
        return _aligned_copy(model, data, independence, kinds)
    model = model.model if isinstance(model, Aligned) else model
    with encoders.frozen(model):
        q = _encode_sample(model, partial(encoders.infer, model), data)
        if odd := [one for one in encoders.latent_space(model, q) if one.kind != "continuous"]:
            raise DisentError(f"{type(model).__name__} cannot be aligned: its latent {odd[0].name} is {odd[0].kind}")
        own = model.likelihood if isinstance(model, Autoencoder) else _LIKELIHOODS[likelihood or "gaussian"]((1, 1, 1))
        alignment = Alignment.solve(lambda z: own.fisher(_decode(model, z).float()), q, independence, kinds)
    aligned = Aligned(model, encoders.infer, _decode, alignment, gaussian=isinstance(q, Posterior))
    aligned.axes.to(encoders.parameter_of(model).device)
    return aligned


def aligned_codes(model: Any, data: Any, q: Encoding) -> np.ndarray | None:
    """The codes of `q` as `disent align` would give them, or None if the model is aligned or cannot be."""
    if not isinstance(model, VAE) or model.axes is not None or encoders.overrides_encode(model):
        return None
    try:
        axes = _aligned_copy(model, data, independence=True, kinds=False).axes
    except DisentError:
        return None
    assert axes is not None
    return axes.cpu().merge(Encoding(times(q.codes, axes.rotation))).codes.numpy()


def _aligned_copy(model: VAE, data: Any, independence: bool, kinds: bool) -> VAE:
    model = copy.deepcopy(model)
    model.make_alignable()
    assert model.axes is not None
    with encoders.frozen(model):
        model.check_turnable()
        q = _encode_sample(model, model.posterior, data)
        model.alignment = Alignment.solve(model.fisher_images, q, independence, kinds, model.axes.pinned)
    model.adopt(model.alignment, training=False)
    return model


def _encode_sample(model: Any, encode: Callable[[Tensor], Encoding], data: Any) -> Encoding:
    dataset, rng, device = as_dataset(data), np.random.default_rng(0), encoders.parameter_of(model).device
    channels = encoders.image_shape(model, dataset.shape)[0]
    batches = (dataset.images(dataset.sample(_BATCH, rng), rng, torch.device("cpu")) for _ in range(ROWS // _BATCH))
    return encoders.concatenate(encode(encoders.with_channels(images.to(device), channels)) for images in batches)


def _decode(model: Any, codes: Tensor) -> Tensor:
    return torch.as_tensor(model.decode(codes.to(encoders.parameter_of(model))))
