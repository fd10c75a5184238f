import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from disent.errors import DisentError, check_integer, check_number
from disent.models.autoencoder import Autoencoder
from disent.models.latents import Categorical, Encoding, Gaussian, Latent, Posterior
from disent.models.schedules import Weight

_CAPACITY = {"schedule": "linear", "start": 0, "end": 40}
_CLASS_CAPACITY = {"schedule": "linear", "start": 0, "end": 1}


class JointPosterior(Encoding):
    """Gaussians and then classes. `relaxed` is `z` with each class as a Gumbel-softmax sample."""

    def __init__(self, gaussians: Posterior, logits: Sequence[Tensor], temperature: float) -> None:
        classes = torch.stack([one.argmax(1) for one in logits], dim=1).float()
        class_kl = torch.stack([Categorical.kl(one) for one in logits], dim=1)
        super().__init__(
            torch.cat([gaussians.mean, classes], dim=1),
            torch.cat([gaussians.z, classes], dim=1),
            torch.cat([gaussians.kl_terms, class_kl], dim=1),
        )
        self.relaxed = torch.cat([gaussians.z, *(F.gumbel_softmax(one, temperature) for one in logits)], dim=1)
        self.gaussian_kl, self.class_kl = gaussians.kl, class_kl.sum(1).mean()


class JointVAE(Autoencoder):
    """Dupont, 2018: Gaussian latents beside categorical ones, and γ · |KL − capacity| for each of the two sorts.

    Every class takes one of the network's latents, and the rest are Gaussian. `capacity` is in nats, and
    `class_capacity` is a share of the most that the classes can hold.
    """

    def __init__(
        self,
        classes: int | Sequence[int] = (3,),
        gamma: Weight = 150.0,
        capacity: Weight = _CAPACITY,
        class_capacity: Weight = _CLASS_CAPACITY,
        temperature: float = 0.67,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        sizes = classes if isinstance(classes, list | tuple) and classes else [classes]
        self.classes = [check_integer("the number of classes", size, 2) for size in sizes]
        self.gaussians = self.network.latents - sum(self.classes)
        if self.gaussians < 1:
            raise DisentError(
                f"each class takes one of the network's latents: set network.latents to {sum(self.classes)} plus the "
                f"number of Gaussians, not to {self.network.latents}"
            )
        self.gamma, self.capacity = self.schedule("gamma", gamma), self.schedule("capacity", capacity)
        self.class_capacity = self.schedule("class_capacity", class_capacity)
        check_number("class_capacity, a share,", max(self.class_capacity.start, self.class_capacity.end), 0, 1)
        self.temperature = check_number("temperature", temperature, 0.01)

    @cached_property
    def latent_space(self) -> list[Latent]:
        classes = [Categorical(f"c{index}") for index in range(len(self.classes))]
        return [*(Gaussian(f"z{index}") for index in range(self.gaussians)), *classes]

    def posterior(self, images: Tensor) -> JointPosterior:
        outputs, log_var = self.network.encoder(images.to(self.dtype)).float().chunk(2, dim=1)
        mean, *logits = outputs.split([self.gaussians, *self.classes], dim=1)
        return JointPosterior(Posterior(mean, log_var[:, : self.gaussians]), logits, self.temperature)

    def decode_logits(self, z: Tensor) -> Tensor:
        columns = [z[:, : self.gaussians]]
        for number, size in zip(z[:, self.gaussians :].T, self.classes, strict=True):
            columns.append(number.round().clamp(0, size - 1)[:, None] == torch.arange(size, device=z.device))
        return super().decode_logits(torch.cat(columns, dim=1))

    def reconstruct(self, q: JointPosterior) -> Tensor:
        return super().decode_logits(q.relaxed) if self.training else self.decode_logits(q.z)

    def regularizer(self, q: JointPosterior) -> Tensor:
        self.terms["loss/class_kl"] = q.class_kl
        class_nats = self.class_capacity(self.step) * math.log(math.prod(self.classes))
        distance = (q.gaussian_kl - self.capacity(self.step)).abs() + (q.class_kl - class_nats).abs()
        return self.gamma(self.step) * distance
