import math
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disent.errors import check_integer, check_number
from disent.models.autoencoder import Autoencoder
from disent.models.latents import Encoding, Latent, Quantized
from disent.models.schedules import Weight


class Quantization(Encoding):
    """Each of the encoder's `outputs` snapped to the `nearest` of its latent's values, straight through."""

    def __init__(self, outputs: Tensor, values: Tensor) -> None:
        index = (outputs[:, :, None] - values).abs().argmin(2)
        self.outputs, self.nearest = outputs, values.T.gather(0, index)
        super().__init__(self.nearest.detach() + (outputs - outputs.detach()))  # in this order the sum is exact


class QLAE(Autoencoder):
    """Hsu et al., 2023: a deterministic autoencoder whose latents each take one of a few learnt values. It has no KL.

    `weight` is on the paper's scale, where reconstruction is a mean over pixels. `weight_decay` is AdamW's, whatever
    the optimiser, and spares biases and the values.
    """

    def __init__(self, values: int = 10, weight: Weight = 0.01, weight_decay: float = 0.1, **options: Any) -> None:
        super().__init__(**options)
        even = torch.linspace(-0.5, 0.5, check_integer("values", values, 2))
        self.values = nn.Parameter(even.repeat(self.network.latents, 1))
        self.weight, self.weight_decay = self.schedule("weight", weight), check_number("weight_decay", weight_decay)

    @cached_property
    def latent_space(self) -> list[Latent]:
        return [Quantized(f"z{index}") for index in range(self.network.latents)]

    def posterior(self, images: Tensor) -> Quantization:
        return Quantization(super().posterior(images).codes, self.values.float())

    def regularizer(self, q: Quantization) -> Tensor:
        self.terms["loss/quantization"] = quantization = F.mse_loss(q.nearest, q.outputs.detach())
        commitment = F.mse_loss(q.outputs, q.nearest.detach())
        return self.weight(self.step) * math.prod(self.network.shape) * (quantization + commitment)

    @torch.no_grad()
    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for parameter in self.network.parameters():
            if parameter.ndim > 1:
                parameter.mul_(1 - optimizer.param_groups[0]["lr"] * self.weight_decay)
