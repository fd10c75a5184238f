"""What aligning adds to a model: a rotation between its network and its latents, and pins and curves read off those."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from disent.models.aligning.alignment import Alignment
from disent.models.aligning.curves import Curve
from disent.models.aligning.kinds import Kinds
from disent.models.aligning.merge import Merge, times
from disent.models.aligning.paths import Path
from disent.models.aligning.pins import AnglePin, ClassPin, NumberPin, Pin
from disent.models.latents import Encoding, Gaussian, Latent, Posterior

ROWS = 2048  # posteriors that the solvers see
_MERGES = {  # by a buffer that only this one has
    "pair": Curve,
    "corners": Path,
    "knots": Kinds,
    "spread": NumberPin,
    "period": AnglePin,
    "classes": ClassPin,
}


class Axes(nn.Module):
    """All its state is in buffers, so a checkpoint restores it. The network and its optimiser never notice a turn."""

    rotation: Tensor  # the network's means -> the latents
    heads: Tensor | None  # the axes of the network's variances -> the latents, while these differ
    recent: Tensor  # (ROWS, 2 · latents) of the encoder's latest outputs in training; zeros at first
    order: Tensor | None  # with pins: which of the network's variances each latent has
    pull: Tensor | None  # with pins: 1 once the labels have chosen their axes, and until then 0

    def __init__(self, latents: int) -> None:
        super().__init__()
        self.register_buffer("rotation", torch.eye(latents))
        self.register_buffer("recent", torch.zeros(ROWS, 2 * latents))
        for name in ("heads", "order", "pull"):
            self.register_buffer(name, None)
        self.pins: Sequence[Pin] = nn.ModuleList()  # type: ignore[assignment]
        self.set_curves([])

    @classmethod
    def like(cls, state: Mapping[str, Tensor], latents: int) -> Self:
        """With the buffers that `state` can be loaded into."""
        axes, parts = cls(latents), defaultdict[tuple[str, int], dict[str, Tensor]](dict)
        axes.heads = torch.eye(latents) if "heads" in state else None
        for key, value in state.items():
            if key.startswith(("pins.", "curves.")):
                group, number, name = key.split(".")
                parts[group, int(number)][name] = value
        merges = [_MERGES[min(own.keys() & _MERGES)](**own) for _, own in sorted(parts.items())]
        if pins := [one for one in merges if isinstance(one, Pin)]:
            axes.set_pins(pins)
        axes.set_curves([one for one in merges if not isinstance(one, Pin)])
        return axes

    @property
    def merges(self) -> list[Merge]:
        return [*self.pins, *self.curves]

    @property
    def pinned(self) -> int:
        """How many latents, the first ones, belong to pins."""
        return sum(len(pin.taken) for pin in self.pins)

    def set_pins(self, pins: Sequence[Pin]) -> None:
        device = self.rotation.device
        self.pins = nn.ModuleList(pins).to(device)  # type: ignore[assignment]
        self.order, self.pull = torch.arange(len(self.rotation), device=device), torch.zeros((), device=device)
        self.set_curves([])

    def set_curves(self, curves: Sequence[Merge]) -> None:
        self.curves: Sequence[Merge] = nn.ModuleList(curves).to(self.rotation.device)  # type: ignore[assignment]
        dropped = {index for merge in self.merges for index in merge.taken if index not in merge.places}
        self.kept = [index for index in range(len(self.rotation)) if index not in dropped]

    def adopt(self, alignment: Alignment, training: bool) -> None:
        """In training each latent takes the variance of the nearest old one, which adapts. Afterwards they must turn.

        In training its buffers change in place, so that a replayed step sees them.
        """
        rotation, turn = alignment.turn.rotation, alignment.turn.rotation.to(self.rotation.device)
        self.rotation.copy_(self.rotation.cpu() @ rotation)
        self.heads = None if training else turn if self.heads is None else self.heads @ turn
        if alignment.pins:
            assert self.order is not None and self.pull is not None
            self.order.copy_(self.order.cpu()[linear_sum_assignment(-rotation.T.abs())[1]])
            self.pull.fill_(1)
            for own, solved in zip(self.pins, alignment.pins, strict=True):
                own.load_state_dict(solved.state_dict())
        self.set_curves(alignment.curves)

    def remembered(self) -> tuple[Tensor, Tensor]:
        """The means, on these axes, and log-variances of the latest images in training."""
        mean, log_var = self.recent[self.recent.any(1) & self.recent.isfinite().all(1)].chunk(2, dim=1)
        return times(mean, self.rotation), self._in_order(log_var)

    def _in_order(self, log_var: Tensor) -> Tensor:
        return log_var if self.order is None else log_var.index_select(1, self.order)

    def forward(self, q: Posterior) -> Posterior:
        """The network's posterior on these axes. A turned one is not diagonal: `log_var` is then of its marginals."""
        if self.training and torch.is_grad_enabled():
            latest = torch.cat([q.mean, q.log_var], dim=1).detach()
            self.recent.copy_(torch.cat([self.recent, latest])[-ROWS:])
        if self.heads is None:
            return Posterior(times(q.mean, self.rotation), self._in_order(q.log_var))
        q = Posterior(q.mean, self._in_order(q.log_var))
        turned = Posterior(times(q.mean, self.rotation), times(q.log_var.exp(), self.heads.square()).log())
        turned.z = turned.mean + times(q.z - q.mean, self.heads)
        return turned

    def unturned(self, z: Tensor) -> Tensor:
        """What the network's decoder takes."""
        return times(z, self.rotation.T)

    def merge(self, q: Encoding) -> Encoding:
        """Each pin and curve in place of the latents that it takes, with the KL of them all."""
        if self.heads is None and not self.merges:
            return q
        kl = self._replace(q.kl_terms, lambda merge, kl: merge.share(kl[:, merge.taken].sum(1))) if q.has_kl else None
        codes, z = (self._replace(each, lambda merge, values: merge.encode(values)) for each in (q.codes, q.z))
        return Encoding(codes, z, kl)

    def _replace(self, values: Tensor, merged: Callable[[Merge, Tensor], Tensor]) -> Tensor:
        columns = dict(enumerate(values.unbind(1)))
        for merge in self.merges:
            columns |= zip(merge.places, merged(merge, values).unbind(1), strict=True)
        return torch.stack([columns[index] for index in self.kept], dim=1)

    def unmerge(self, codes: Tensor) -> Tensor:
        columns = dict(zip(self.kept, codes.float().unbind(1), strict=True))
        for merge in self.merges:
            values = torch.stack([columns[index] for index in merge.places], dim=1)
            columns |= zip(merge.taken, merge.decode(values).unbind(1), strict=True)
        return torch.stack([columns[index] for index in range(len(self.rotation))], dim=1)

    def latent_space(self, kind: type[Latent] = Gaussian) -> list[Latent]:
        latents = {index: kind(f"z{index}") for index in self.kept}
        for merge in self.merges:
            latents |= zip(merge.places, merge.latents(kind), strict=True)
        return list(latents.values())

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """It follows its model to a device, but stays in float32: a rounded rotation is no rotation."""
        return super()._apply(lambda tensor: tensor.to(fn(tensor).device), recurse)
