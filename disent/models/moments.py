"""The data's mean and variance, which a model measures for itself, as batch normalisation does."""

import torch
from torch import Tensor, distributed, nn

_MEASURED = 4096  # images on each rank; their variance is then within about 1% of the data's
_LEAST_VARIANCE = 1e-8  # of a pixel, for images that are all the same


class Moments(nn.Module):
    """Of the first images that training sees, on all ranks together. They then stay fixed, and are saved as buffers."""

    mean: Tensor  # (channels, height, width)
    variance: Tensor  # of a pixel about its own mean, averaged over the pixels
    count: Tensor

    def __init__(self, shape: tuple[int, int, int]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.full(shape, 0.5))
        self.register_buffer("variance", torch.tensor(1 / 12))
        self.register_buffer("count", torch.tensor(0))
        self._count = 0  # a copy on the host, so that a step never waits for a GPU
        self.register_load_state_dict_post_hook(_read_count)

    def observe(self, images: Tensor) -> None:
        """Only a training step counts: validating and encoding change nothing."""
        if self.training and torch.is_grad_enabled() and self._count < _MEASURED:
            self._add(images.detach().float())

    def _add(self, images: Tensor) -> None:
        self._count += len(images)
        share = len(images) / self._count
        mean = _over_ranks(images.mean(0))
        within, between = _over_ranks((images - mean).square().mean()), (mean - self.mean).square().mean()
        variance = (1 - share) * self.variance + share * within + share * (1 - share) * between
        # New tensors, since a graph that has not been through its backward pass may hold the old ones.
        self.mean = self.mean.float().lerp(mean, share).to(self.mean.dtype)
        self.variance = variance.clamp(min=_LEAST_VARIANCE).to(self.variance.dtype)
        self.count = self.count + len(images)


def _over_ranks(values: Tensor) -> Tensor:
    if distributed.is_available() and distributed.is_initialized():
        distributed.all_reduce(values)
        values /= distributed.get_world_size()
    return values


def _read_count(moments: Moments, _: object) -> None:
    moments._count = int(moments.count)
