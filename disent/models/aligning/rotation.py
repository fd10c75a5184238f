"""The rotation of the latents that costs the least KL.

With G = JᵀJ the decoder's metric, the best variance of latent i is 1 / (1 + Gᵢᵢ / β), to second order. The loss then
depends on a rotation R only through the nats ½ Σᵢ E log(1 + (RᵀGR)ᵢᵢ / β). Where two directions change the image
equally that leaves a tie, which the sum of the codes' marginal entropies breaks, as in ICA.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import brentq, linear_sum_assignment
from torch import Tensor

from disent.models.aligning.evidence import clearly_positive, halves

Decode = Callable[[Tensor], Tensor]  # (n, latents) codes on the CPU -> images, in the likelihood's Fisher units

_PLACES = 128  # codes at which the metric is measured, to fit and again to check
_STEP = 0.15  # of the differences, about a posterior's width: a derivative would see only the pixels on an edge
_IMAGES_AT_ONCE = 64
_LEAST_ROWS = 32
_ROUNDING = 1e-5  # nats, which decide no tie
_ANGLES = np.linspace(-1, 1, 11, dtype=np.float32)[np.argsort(abs(np.arange(11) - 5))]  # 0 first, so it wins a tie
_REACHES = np.radians([41] * 4 + [20, 20, 10, 10, 5, 5, 2.5, 1.2, 0.6, 0.3]).tolist()  # of the angles, in each sweep


@dataclass(frozen=True)
class Turn:
    """The new codes are `codes @ rotation`. It lowers the criterion's two terms by `kl` and `entropy` nats."""

    rotation: Tensor
    kl: float
    entropy: float

    @classmethod
    def none(cls, latents: int) -> "Turn":
        return cls(torch.eye(latents), 0.0, 0.0)


def best_rotation(decode: Decode, mean: Tensor, log_var: Tensor, independence: bool = True, fixed: int = 0) -> Turn:
    """From (rows, latents) posteriors on the CPU. The first `fixed` axes stay as they are."""
    none = Turn.none(mean.shape[1])
    if mean.shape[1] - fixed < 2 or not mean.isfinite().all() or len(mean.unique(dim=0)) < _LEAST_ROWS:
        return none
    fitted, checked = halves(mean)
    places = np.concatenate([fitted[:_PLACES], checked[:_PLACES]])
    metric = decoder_metric(decode, mean[places])
    if not np.isfinite(metric).all():  # it has diverged, which its loss will show
        return none
    metric *= _precision(metric.diagonal(0, 1, 2), log_var[places].numpy())
    metric, checked_metric = np.split(metric[:, fixed:, fixed:], [len(fitted[:_PLACES])])
    codes, checked_codes = (mean[rows, fixed:].numpy().T for rows in (fitted, checked))
    rotation = _nearest_to_identity(minimize(metric, codes if independence else None))
    rotation = _confirmed(rotation, checked_metric, checked_codes if independence else None)

    kl = _costs(checked_metric, np.eye(len(rotation))) - _costs(checked_metric, rotation)
    turned, noise = rotation.T @ checked_codes, log_var[:, fixed:].exp().mean(0).numpy()
    counted = independence & (np.maximum(checked_codes.var(1), turned.var(1)) > noise)  # not spare
    entropy = _surprises(checked_codes[counted]) - _surprises(turned[counted])
    if not (clearly_positive(kl) or clearly_positive(kl, entropy)):
        return none
    whole = torch.block_diag(torch.eye(fixed), torch.tensor(rotation, dtype=torch.float32))
    return Turn(whole, float(kl.mean()), max(float(entropy.mean()), 0.0))


def turned_by(rotation: Tensor, decode: Decode, mean: Tensor, log_var: Tensor) -> tuple[Decode, Tensor, Tensor]:
    """What a solver is given, on other axes."""
    return (lambda z: decode(z @ rotation.T)), mean @ rotation, (log_var.exp() @ rotation.square()).log()


def _nearest_to_identity(rotation: np.ndarray) -> np.ndarray:
    """The same axes, each with the number and the sign of the old one nearest to it."""
    rotation = rotation[:, linear_sum_assignment(-abs(rotation))[1]]
    return rotation * np.where(rotation.diagonal() < 0, -1, 1)


def _confirmed(rotation: np.ndarray, metric: np.ndarray, codes: np.ndarray | None) -> np.ndarray:
    """Turn each pair of axes back, unless these rows, which the rotation was not fitted to, bear its turn out."""
    for i, j in itertools.combinations(range(len(rotation)), 2):
        angle = np.arctan2(rotation[i, j] - rotation[j, i], rotation[i, i] + rotation[j, j])
        new = rotation[:, [i, j]]
        old = new @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        saved = _costs(metric, old) - _costs(metric, new)
        if clearly_positive(saved - _ROUNDING):
            continue
        tied = not _consistent(-saved)
        if not (tied and codes is not None and clearly_positive(_shapes(old.T @ codes) - _shapes(new.T @ codes))):
            rotation[:, [i, j]] = old
    return rotation


def _consistent(losses: np.ndarray) -> np.ndarray:
    """Whether the decoder's (..., places) losses hold from image to image. If so, independence has no say.

    A trained decoder leans slightly towards whichever axes it had, so their mean alone would forbid most turns.
    """
    return np.asarray(losses.mean(-1) > losses.std(-1) + _ROUNDING)


def _costs(metric: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """(places,) nats, for (latents, some) axes."""
    return 0.5 * np.log1p(np.einsum("ai,nai->ni", axes, metric @ axes).clip(0)).sum(1)


def _surprises(codes: np.ndarray) -> np.ndarray:
    """(axes, rows) -> (rows,) each row's part in the sum of the entropies, from the spacings around it."""
    ordered, ranks, reach = np.sort(codes), codes.argsort().argsort(), int(codes.shape[1] ** 0.5)
    low, high = (ranks - reach).clip(0), (ranks + reach).clip(max=codes.shape[1] - 1)
    spacings = np.take_along_axis(ordered, high, 1) - np.take_along_axis(ordered, low, 1)
    return np.log((spacings + 1e-3) / (high - low)).sum(0)


def _shapes(codes: np.ndarray) -> np.ndarray:
    """The same once standardised: merely to decorrelate two latents is no gain, as their factors may be correlated."""
    return _surprises(codes / (codes.std(1, keepdims=True) + 1e-9))


def decoder_metric(decode: Decode, codes: Tensor) -> np.ndarray:
    """(n, latents, latents) JᵀJ, by central differences."""
    latents, metrics = codes.shape[1], []
    steps = _STEP * torch.stack([torch.eye(latents), -torch.eye(latents)])
    for some in codes.split(max(1, _IMAGES_AT_ONCE // (2 * latents))):
        images = decode((some[:, None, None] + steps).flatten(0, 2)).reshape(len(some), 2, latents, -1)
        jacobian = (images[:, 0] - images[:, 1]) / (2 * _STEP)
        metrics.append(jacobian @ jacobian.mT)
    return torch.cat(metrics).cpu().numpy()


def minimize(metric: np.ndarray, codes: np.ndarray | None) -> np.ndarray:
    """Jacobi's method: turn each pair of axes to the best of a few angles, again and again, with ever finer angles.

    `codes` are (latents, rows). The first sweeps try every angle, so they cannot stall as a gradient does.
    """
    metric, codes = metric.transpose(1, 2, 0).copy(), None if codes is None else codes.copy()
    axes = np.eye(len(metric))
    for reach in _REACHES:
        cos, sin = np.cos(reach * _ANGLES), np.sin(reach * _ANGLES)
        turns = np.stack([cos, sin, -sin, cos], axis=1).reshape(-1, 2, 2)  # (angle, new axis, old axis)
        squares = (turns[..., None] * turns[:, :, None]).reshape(-1, 4)
        for pair in map(list, itertools.combinations(range(len(axes)), 2)):
            diagonals = squares @ metric[np.ix_(pair, pair)].reshape(4, -1)
            nats = 0.5 * np.log1p(diagonals.clip(0)).reshape(len(turns), 2, -1).sum(1)  # (angles, places)
            costs = nats.mean(1)
            if codes is not None:
                ruled_out = _consistent(nats - nats[costs.argmin()])
                costs += _entropies(turns.reshape(-1, 2) @ codes[pair]).reshape(-1, 2).sum(1)
                costs[ruled_out] = np.inf
            if best := costs.argmin():
                axes[pair] = turns[best] @ axes[pair]
                metric[:, pair] = turns[best] @ metric[:, pair]
                metric[pair] = np.tensordot(turns[best], metric[pair], 1)
                if codes is not None:
                    codes[pair] = turns[best] @ codes[pair]
    return axes.T


def _entropies(codes: np.ndarray) -> np.ndarray:
    """(axes, rows) -> (axes,) up to a constant, from the spacings of the sorted values (Vasicek's estimate)."""
    ordered, apart = np.sort(codes), int(2 * codes.shape[1] ** 0.5)
    return np.log(ordered[:, apart:] - ordered[:, :-apart] + 1e-3).mean(1)


def _precision(diagonal: np.ndarray, log_var: np.ndarray) -> float:
    """1 / β, as the factor on the metric that accounts for the posterior's variances.

    So any objective will do, at any point of its warm-up, and with any scale of its reconstruction loss.
    """
    diagonal, nats = diagonal.astype(float), np.clip(-log_var, 1e-3, None).mean()

    def excess(log_factor: float) -> float:
        return np.log1p(np.exp(log_factor) * diagonal).mean() - nats

    return float(np.exp(brentq(excess, -40, 40))) if excess(-40) < 0 < excess(40) else 1.0  # a constant decoder
