"""A factor's own latent: one or two Gaussians, read in the units of its labels.

Each pin's `decode` turns labels into the places where their images' codes should be.
"""

import json
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from disent.models.aligning.merge import Merge
from disent.models.latents import Categorical, Latent, Measured, Periodic

_RADIUS = math.sqrt(2)  # of the ring that has the prior's variance


class Pin(Merge):
    columns: Tensor
    label: Tensor  # the factor's name in UTF-8, so that the weights alone restore it

    def __init__(self, **state: Tensor) -> None:
        super().__init__(**state)
        self.taken, self.name = self.columns.tolist(), bytes(self.label.tolist()).decode()
        self.places = self.taken[:1]

    def suit(self, codes: Tensor, covariance: Tensor, labels: Tensor, unlabelled: Tensor) -> None:
        """Make any choice that is free, before a pull settles it. Both codes are less the labelled ones' mean."""


class NumberPin(Pin):
    mean: Tensor
    spread: Tensor

    def latents(self, kind: type[Latent]) -> list[Latent]:
        return [Measured(self.name)]

    def encode(self, codes: Tensor) -> Tensor:
        return codes[:, self.columns] * self.spread + self.mean

    def decode(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.spread

    def suit(self, codes: Tensor, covariance: Tensor, labels: Tensor, unlabelled: Tensor) -> None:
        """The prior stands for all images, so correct the few labels' mean and spread by what the codes predict."""
        weights = torch.linalg.solve(covariance, codes.T @ (labels - labels.mean()) / len(codes))
        own, others = codes @ weights, unlabelled @ weights
        self.mean.copy_(labels.mean() + others.mean())
        self.spread.copy_((labels.var(correction=0) - own.var(correction=0) + others.var(correction=0)).sqrt())


class AnglePin(Pin):
    period: Tensor

    def latents(self, kind: type[Latent]) -> list[Latent]:
        return [Periodic(self.name, self.period.item())]

    def encode(self, codes: Tensor) -> Tensor:
        x, y = codes[:, self.columns].split(1, dim=1)
        return torch.atan2(y, x) / (2 * math.pi) % 1 * self.period

    def decode(self, values: Tensor) -> Tensor:
        angle = values / self.period * (2 * math.pi)
        return _RADIUS * torch.cat([angle.cos(), angle.sin()], dim=1)


class ClassPin(Pin):
    """The classes stand evenly along one Gaussian."""

    classes: Tensor
    centres: Tensor  # (classes,)
    words: Tensor  # the factor's text labels, as JSON

    def latents(self, kind: type[Latent]) -> list[Latent]:
        return [Categorical(self.name, tuple(json.loads(bytes(self.words.tolist()))))]

    def encode(self, codes: Tensor) -> Tensor:
        return self.classes[(codes[:, self.columns] - self.centres).abs().argmin(1, keepdim=True)]

    def decode(self, values: Tensor) -> Tensor:
        return self.centres[(values - self.classes).abs().argmin(1, keepdim=True)]

    def suit(self, codes: Tensor, covariance: Tensor, labels: Tensor, unlabelled: Tensor) -> None:
        """Put the classes in the order that the codes already part best: that of Fisher's first discriminant."""
        members = (labels[:, None] == self.classes).float()
        roots = members.sum(0).sqrt()
        between = members.T @ codes / roots[:, None]
        scores = torch.linalg.eigh(between @ torch.linalg.solve(covariance, between.T))[1][:, -1] / roots
        self.centres.copy_(_standardised(scores.argsort().argsort().float(), members))


def make_pin(name: str, kind: str, period: float, words: Sequence[str], labels: Tensor, column: int) -> Pin:
    """On the Gaussians from `column` on, for a factor's (n,) known labels."""
    state = {"label": _as_bytes(name), "columns": torch.tensor([column])}
    if kind == "periodic":
        return AnglePin(**state | {"columns": torch.tensor([column, column + 1])}, period=torch.tensor(period))
    if kind == "categorical":
        classes = labels.unique()
        centres = _standardised(torch.arange(len(classes)).float(), (labels[:, None] == classes).float())
        return ClassPin(**state, classes=classes, centres=centres, words=_as_bytes(json.dumps(words)))
    return NumberPin(**state, mean=labels.mean(), spread=labels.std(correction=0))


def _as_bytes(text: str) -> Tensor:
    return torch.tensor(list(text.encode()), dtype=torch.uint8)


def _standardised(places: Tensor, members: Tensor) -> Tensor:
    of_images = members @ places
    return (places - of_images.mean()) / of_images.std(correction=0)
