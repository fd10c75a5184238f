"""Anybody's model as a function from images to an `Encoding`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from disent.conditions import Condition
from disent.errors import DisentError, unknown
from disent.models import Autoencoder, Continuous, Encoding, Gaussian, Latent, Posterior
from disent.models.aligning import Aligned
from disent.utils.hardware import full_precision
from disent.utils.seeding import seed_device


def encode(model: Any, images: Tensor) -> Encoding:
    """By the model's `encode`, or by calling it: codes, a pair of means and spreads, or a torch distribution."""
    output = _call(model, images)
    if isinstance(output, Encoding):
        return output
    if is_distribution := isinstance(output, torch.distributions.Distribution):
        output = output.mean, output.variance.log()
    parts = list(output) if isinstance(output, tuple | list) else [output]
    arrays = all(isinstance(part, Tensor | np.ndarray) and part.shape == parts[0].shape for part in parts)
    if len(parts) not in (1, 2) or not arrays:
        raise DisentError("encode must return codes, a pair of means and log-variances, or a torch distribution")
    if parts[0].shape[:1] != (len(images),):
        raise DisentError(f"encode must return a row for each of {len(images)} images, not {tuple(parts[0].shape)}")
    tensors = [torch.as_tensor(part).reshape(len(images), -1).float() for part in parts]
    if len(tensors) == 1:
        return Encoding(tensors[0])
    mean, spread = tensors
    return Posterior(mean, 2 * spread.log() if not is_distribution and _are_deviations(spread) else spread)


def _are_deviations(spread: Any) -> bool:
    """As log-variances, numbers that are all positive would make every posterior wider than the prior."""
    return bool((spread > 0).all())


def guesses(model: Any, images: Tensor) -> list[str]:
    """What `encode` has to assume of this model's output."""
    output, notes = _call(model, images), []
    if isinstance(output, tuple | list) and len(output) == 2:
        spread = "standard deviations, being all positive" if _are_deviations(output[1]) else "log-variances"
        notes.append(
            f"The encoder returns two arrays, which were taken for means and {spread}: only the first is scored. "
            "If both are codes, concatenate them."
        )
    first = output[0] if isinstance(output, tuple | list) else output
    shape = first.mean.shape if isinstance(first, torch.distributions.Distribution) else getattr(first, "shape", ())
    if sum(side > 1 for side in shape[1:]) > 1:
        notes.append(
            f"The encoder returns {' × '.join(map(str, shape[1:]))} numbers for an image, which were flattened into "
            "one row of codes. If they are slots, whose order can change between images, the scores will be too low."
        )
    return notes


def _call(model: Any, images: Tensor) -> Any:
    function = getattr(model, "encode", model)
    if isinstance(model, str) or not callable(function):
        raise DisentError(f"a {type(model).__name__} is no encoder: give a function of images, or a model with encode")
    return function(images.to(parameter_of(model).dtype))


def infer(model: Any, images: Tensor) -> Encoding:
    """The latents that the decoder takes. They differ from `encode`'s codes only where a subclass overrides it."""
    if isinstance(model, Autoencoder | Aligned):
        return model.infer(images.to(parameter_of(model).dtype))
    return encode(model, images)


def conditions_of(model: Any) -> Sequence[Condition]:
    return model.conditions if isinstance(model, Autoencoder) else ()


def decode(model: Any, codes: Any, shape: Sequence[int], given: Any = None) -> Tensor:
    """The inverse of `infer`: (n, *shape) images in [0, 1], on the CPU. `given` is (n or 1, conditions) values."""
    if isinstance(model, Autoencoder):
        with model.given(given):
            return (Autoencoder if overrides_encode(model) else type(model)).decode(model, codes).cpu()
    images = torch.as_tensor(model.decode(torch.as_tensor(codes).to(parameter_of(model))))
    if images.numel() != len(codes) * np.prod(shape):
        raise DisentError(f"decode must return images of shape {(len(codes), *shape)}, not {tuple(images.shape)}")
    return images.reshape(-1, *shape).float().clamp(0, 1).cpu()


def image_shape(model: Any, shape: Sequence[int]) -> tuple[int, int, int]:
    """What the model takes, for data of this shape. Grey and RGB can stand in for each other."""
    channels, height, width = model.network.shape if isinstance(model, Autoencoder) else shape
    if (height, width) != tuple(shape[1:]) or (channels != shape[0] and {channels, shape[0]} != {1, 3}):
        raise DisentError(f"the model takes images of shape {model.network.shape}, but the data has {tuple(shape)}")
    return channels, height, width


def with_channels(images: Tensor, channels: int) -> Tensor:
    return images if images.shape[1] == channels else images.mean(1, keepdim=True).repeat(1, channels, 1, 1)


def overrides_encode(model: Any) -> bool:
    return isinstance(model, Autoencoder) and getattr(model.encode, "__func__", None) is not Autoencoder.encode


def latent_space(model: Any, encoding: Encoding, names: Mapping[str, str] | None = None) -> list[Latent]:
    """The model's own account of its latents, or else what its output suggests; with the user's `names` for some."""
    width, latents = encoding.codes.shape[1], getattr(model, "latent_space", None)
    if not (isinstance(latents, Sequence) and all(isinstance(latent, Latent) for latent in latents)):
        kind = Gaussian if isinstance(encoding, Posterior) else Continuous
        latents = [kind(f"z{index}") for index in range(width)]
    if len(latents) != width:
        raise DisentError(f"latent_space describes {len(latents)} latents, but the code has {width}")
    return renamed(latents, names or {})


def renamed(latents: Sequence[Latent], names: Mapping[str, str]) -> list[Latent]:
    own = [latent.name for latent in latents]
    for name, new in names.items():
        if name not in own:
            raise unknown("latent to be named", name, own)
        if [names.get(other, other) for other in own].count(new) > 1:
            raise DisentError(f"two latents cannot both be named {new}")
    return [replace(latent, name=names[latent.name]) if latent.name in names else latent for latent in latents]


def concatenate(batches: Iterable[Encoding]) -> Encoding:
    """On the CPU. Each batch is let go at once, since an encoding may hold far more than its codes."""
    parts = [q if type(q) is Posterior else Encoding(q.codes, q.z, q.kl_terms if q.has_kl else None) for q in batches]

    def joined(*names: str) -> list[Tensor]:
        return [torch.cat([getattr(part, name) for part in parts]).float().cpu() for name in names]

    if type(parts[0]) is Posterior:
        return Posterior(*joined("mean", "log_var"))
    return Encoding(*joined("codes", "z"), *(joined("kl_terms") if parts[0].has_kl else []))


def parameter_of(model: Any) -> Tensor:
    """A tensor with the device and the type that the model expects. A bound method stands for its module."""
    module = getattr(model, "__self__", model)
    parameters = module.parameters() if isinstance(module, nn.Module) else []
    return next((p for p in parameters if p.is_floating_point()), torch.empty(0, dtype=torch.float32))


@contextmanager
def frozen(model: Any) -> Iterator[None]:
    """Evaluation mode with repeatable noise, leaving the model's modes and the random stream as they were."""
    device, root = parameter_of(model).device, getattr(model, "__self__", model)
    modes = [(module, module.training) for module in root.modules()] if isinstance(root, nn.Module) else []
    others = [] if device.type == "cpu" else [device]
    with torch.no_grad(), torch.random.fork_rng(others, device_type=device.type), full_precision(device):
        seed_device(device, 0)
        if modes:
            root.eval()
        try:
            yield
        finally:
            for module, mode in modes:
                module.training = mode
