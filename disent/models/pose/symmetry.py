"""Which turns leave a template as it is."""

import torch
from torch import Tensor

from disent.models.pose.frames import Frame, lattice

_MOST_FOLDS = 12
_STRAY_SHARE = 0.05  # of the harmonics' power
_GRAIN = 0.001  # of the constant's power: what the square cells add to a nearly round template


def centroids(drawn: Tensor) -> Tensor:
    """(kinds, channels, side, side) templates less the background -> (kinds, 2) points of the unit disc."""
    side, weights = drawn.shape[-1], drawn.square().sum(1).flatten(1)
    points = lattice(side, side, drawn).flatten(0, 1) * (2 / side)
    return weights @ points / (weights.sum(1, keepdim=True) + 1e-12)


def folds(drawn: Tensor, centres: Tensor, polar: Tensor) -> Tensor:
    """(kinds,) orders of symmetry about the centres: the greatest whose multiples hold nearly all angular harmonics.

    `polar` is (rings, angles, 2) points of the unit disc.
    """
    half, zeros = drawn.shape[-1] / 2, drawn.new_zeros(len(drawn))
    rings = Frame(centres * half, zeros + half, zeros).crop(drawn, polar)
    power = (torch.fft.rfft(rings).abs().square() * polar[:, :1].norm(dim=-1)).sum((1, 2))
    constant, power = power[:, :1], power[:, 1:]
    orders, waves = (torch.arange(1, count + 1, device=power.device) for count in (_MOST_FOLDS, power.shape[1]))
    stray = power @ (waves[:, None] % orders != 0).to(power)
    return (orders * (stray <= _STRAY_SHARE * power.sum(1, keepdim=True) + _GRAIN * constant)).amax(1)
