"""Anybody's model on new axes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from disent.models.aligning.alignment import Alignment
from disent.models.aligning.axes import Axes
from disent.models.aligning.merge import times
from disent.models.latents import Continuous, Encoding, Gaussian, Latent, Posterior


class Aligned(nn.Module):
    """`model`, which it shares and never changes, with `encode` and `decode` on the latents that `alignment` found.

    `read` is (model, images) -> an `Encoding`, and `write` is (model, codes) -> images.
    """

    def __init__(
        self,
        model: Any,
        read: Callable[[Any, Tensor], Encoding],
        write: Callable[[Any, Tensor], Tensor],
        alignment: Alignment,
        gaussian: bool,
    ) -> None:
        super().__init__()
        self.model, self.read, self.write, self.alignment, self.gaussian = model, read, write, alignment, gaussian
        self.axes = Axes(len(alignment.turn.rotation))
        self.axes.adopt(alignment, training=False)

    @property
    def latent_space(self) -> list[Latent]:
        return self.axes.latent_space(Gaussian if self.gaussian else Continuous)

    def infer(self, images: Tensor) -> Encoding:
        q, device = self.read(self.model, images), self.axes.rotation.device
        if isinstance(q, Posterior):
            return self.axes.merge(self.axes(Posterior(q.mean.to(device), q.log_var.to(device))))
        return self.axes.merge(Encoding(times(q.codes.to(device), self.axes.rotation)))

    @torch.no_grad()
    def encode(self, images: Tensor) -> Tensor:
        """Images -> (n, latents) codes; for a VAE, the posterior means."""
        return self.infer(images).codes

    @torch.no_grad()
    def decode(self, codes: Any) -> Tensor:
        """(n, latents) codes -> what the model's own `decode` gives."""
        codes = torch.as_tensor(codes, device=self.axes.rotation.device)
        return self.write(self.model, self.axes.unturned(self.axes.unmerge(codes)))
