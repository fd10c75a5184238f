"""What aligning adds to a model: a rotation between its network and its latents, and curves read off those."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from disent.models.aligning.alignment import Alignment
from disent.models.aligning.curves import Curve
from disent.models.aligning.kinds import Kinds
from disent.models.aligning.merge import Merge, times
from disent.models.aligning.paths import Path
from disent.models.latents import Encoding, Gaussian, Latent, Posterior

ROWS = 2048  # posteriors that the solvers see


class Axes(nn.Module):
    """All its state is in buffers, so a checkpoint restores it. The network and its optimiser never notice a turn."""

    rotation: Tensor  # the network's means -> the latents
    heads: Tensor | None  # the axes of the network's variances -> the latents, while these differ
    recent: Tensor  # (ROWS, 2 · latents) of the encoder's latest outputs in training; zeros at first

    def __init__(self, latents: int) -> None:
        super().__init__()
        self.register_buffer("rotation", torch.eye(latents))
        self.register_buffer("heads", None)
        self.register_buffer("recent", torch.zeros(ROWS, 2 * latents))
        self.set_curves([])

    @classmethod
    def like(cls, state: Mapping[str, Tensor], latents: int) -> Self:
        """With the buffers that `state` can be loaded into."""
        axes, curves = cls(latents), dict[str, dict[str, Tensor]]()
        axes.heads = torch.eye(latents) if "heads" in state else None
        for key, value in state.items():
            if key.startswith("curves."):
                _, number, name = key.split(".")
                curves.setdefault(number, {})[name] = value
        in_order = [curves[number] for number in sorted(curves, key=int)]
        axes.set_curves([(Kinds if "knots" in own else Path if "corners" in own else Curve)(**own) for own in in_order])
        return axes

    def set_curves(self, curves: Sequence[Merge]) -> None:
        self.curves: Sequence[Merge] = nn.ModuleList(curves).to(self.rotation.device)  # type: ignore[assignment]
        dropped = {index for curve in curves for index in curve.taken if index not in curve.places}
        self.kept = [index for index in range(len(self.rotation)) if index not in dropped]

    def adopt(self, alignment: Alignment, training: bool) -> None:
        """In training each variance stays with its latent's number, and adapts. Afterwards it must turn too."""
        rotation = alignment.turn.rotation.to(self.rotation.device)
        self.rotation.copy_(self.rotation.cpu() @ alignment.turn.rotation)  # in place, for a replayed step
        self.heads = None if training else rotation if self.heads is None else self.heads @ rotation
        self.set_curves(alignment.curves)

    def remembered(self) -> tuple[Tensor, Tensor]:
        """The means, on these axes, and log-variances of the latest images in training."""
        mean, log_var = self.recent[self.recent.any(1) & self.recent.isfinite().all(1)].chunk(2, dim=1)
        return times(mean, self.rotation), log_var

    def forward(self, q: Posterior) -> Posterior:
        """The network's posterior on these axes. A turned one is not diagonal: `log_var` is then of its marginals."""
        if self.training and torch.is_grad_enabled():
            latest = torch.cat([q.mean, q.log_var], dim=1).detach()
            self.recent.copy_(torch.cat([self.recent, latest])[-ROWS:])
        if self.heads is None:
            return Posterior(times(q.mean, self.rotation), q.log_var)
        turned = Posterior(times(q.mean, self.rotation), times(q.log_var.exp(), self.heads.square()).log())
        turned.z = turned.mean + times(q.z - q.mean, self.heads)
        return turned

    def unturned(self, z: Tensor) -> Tensor:
        """What the network's decoder takes."""
        return times(z, self.rotation.T)

    def merge(self, q: Encoding) -> Encoding:
        """Each curve in place of the latents that it takes, with the KL of them all."""
        if self.heads is None and not self.curves:
            return q
        kl = self._replace(q.kl_terms, lambda curve, kl: curve.share(kl[:, curve.taken].sum(1))) if q.has_kl else None
        return Encoding(*(self._replace(each, lambda curve, z: curve.encode(z)) for each in (q.codes, q.z)), kl)

    def _replace(self, values: Tensor, merged: Callable[[Merge, Tensor], Tensor]) -> Tensor:
        columns = dict(enumerate(values.unbind(1)))
        for curve in self.curves:
            columns |= zip(curve.places, merged(curve, values).unbind(1), strict=True)
        return torch.stack([columns[index] for index in self.kept], dim=1)

    def unmerge(self, codes: Tensor) -> Tensor:
        columns = dict(zip(self.kept, codes.float().unbind(1), strict=True))
        for curve in self.curves:
            values = torch.stack([columns[index] for index in curve.places], dim=1)
            columns |= zip(curve.taken, curve.decode(values).unbind(1), strict=True)
        return torch.stack([columns[index] for index in range(len(self.rotation))], dim=1)

    def latent_space(self, kind: type[Latent] = Gaussian) -> list[Latent]:
        latents = {index: kind(f"z{index}") for index in self.kept}
        for curve in self.curves:
            latents |= zip(curve.places, curve.latents(kind), strict=True)
        return list(latents.values())

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """It follows its model to a device, but stays in float32: a rounded rotation is no rotation."""
        return super()._apply(lambda tensor: tensor.to(fn(tensor).device), recurse)
