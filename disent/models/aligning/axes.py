"""What aligning adds to a model: a rotation between its network and its latents, and curves read off those."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from disent.models.aligning.curves import Curve, Merge, times
from disent.models.aligning.kinds import Kinds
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
        axes.set_curves([(Kinds if "knots" in own else Curve)(**own) for own in in_order])
        return axes

    def set_curves(self, curves: Sequence[Merge]) -> None:
        self.curves: Sequence[Merge] = nn.ModuleList(curves).to(self.rotation.device)  # type: ignore[assignment]
        dropped = {index for curve in curves for index in curve.taken if index not in curve.places}
        self.kept = [index for index in range(len(self.rotation)) if index not in dropped]

    def turn(self, rotation: Tensor, training: bool) -> None:
        """In training each variance stays with its latent's number, and adapts. Afterwards it must turn too."""
        rotation = rotation.to(self.rotation.device)
        self.rotation = self.rotation @ rotation
        self.heads = None if training else rotation if self.heads is None else self.heads @ rotation

    def remember(self, outputs: Tensor) -> None:
        self.recent = torch.cat([self.recent[len(outputs) :], outputs[-ROWS:].detach()])

    def remembered(self) -> tuple[Tensor, Tensor]:
        """Means and log-variances, on the CPU."""
        q = self.posterior(*self.recent[self.recent.any(1) & self.recent.isfinite().all(1)].chunk(2, dim=1))
        return q.mean.cpu(), q.log_var.cpu()

    def posterior(self, mean: Tensor, log_var: Tensor) -> Posterior:
        """The network's, on these axes. A turned Gaussian is not diagonal: `log_var` is then of its marginals."""
        q = Posterior(times(mean, self.rotation), log_var)
        if self.heads is None:
            return q
        turned = Posterior(q.mean, times(q.log_var.exp(), self.heads.square()).log())
        turned.z = q.mean + times(q.z - q.mean, self.heads)
        return turned

    def unturned(self, z: Tensor) -> Tensor:
        """What the network's decoder takes."""
        return times(z, self.rotation.T)

    def merge(self, q: Encoding) -> Encoding:
        """Each curve in place of the latents that it takes, with the KL of them all."""
        if self.heads is None and not self.curves:
            return q
        codes, z, kl = q.codes.clone(), q.z.clone(), q.kl_terms.clone()
        for curve in self.curves:
            codes[:, curve.places], z[:, curve.places] = curve.encode(q.codes), curve.encode(q.z)
            kl[:, curve.places] = curve.share(q.kl_terms[:, curve.taken].sum(1))
        return Encoding(codes[:, self.kept], z[:, self.kept], kl[:, self.kept] if q.has_kl else None)

    def unmerge(self, codes: Tensor) -> Tensor:
        z = codes.new_zeros(len(codes), len(self.rotation), dtype=torch.float32)
        z[:, self.kept] = codes.float()
        for curve in self.curves:
            z[:, curve.taken] = curve.decode(z[:, curve.places])
        return z

    def latent_space(self, kind: type[Latent] = Gaussian) -> list[Latent]:
        latents = {index: kind(f"z{index}") for index in self.kept}
        for curve in self.curves:
            latents |= zip(curve.places, curve.latents(kind), strict=True)
        return list(latents.values())

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """It follows its model to a device, but stays in float32: a rounded rotation is no rotation."""
        return super()._apply(lambda tensor: tensor.to(fn(tensor).device), recurse)
