from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from disent.errors import DisentError
from disent.models.aligning import Alignment, Axes, Merge, best_rotation, find_curves
from disent.models.autoencoder import Autoencoder
from disent.models.latents import Encoding, Gaussian, Latent, Posterior

_TURNS = (0.3, 0.5, 0.7)  # shares of a fit: late enough for the factors to be learnt, and early enough to adapt


class VAE(Autoencoder):
    """Kingma and Welling, 2014: reconstruction + KL. Most other models change only its `regularizer`.

    With `align`, its axes are solved for three times in a fit, and pairs of latents on a curve are merged at the end.
    `posterior` and `decode_logits` stay on the Gaussians, and `infer` and `generate` are on the merged latents.
    """

    axes: Axes | None
    alignment: Alignment | None = None  # what `disent.align` found
    _turn_steps: tuple[int, ...] = ()
    _last_step = -1

    @cached_property
    def latent_space(self) -> list[Latent]:
        if self.axes is not None:
            return self.axes.latent_space()
        return [Gaussian(f"z{index}") for index in range(self.network.latents)]

    def posterior(self, images: Tensor) -> Posterior:
        outputs = self.network.encoder(images.to(self.dtype)).float()
        if self.axes is None:
            return Posterior(*outputs.chunk(2, dim=1))
        if self.training and torch.is_grad_enabled():
            self.axes.remember(outputs)
        return self.axes.posterior(*outputs.chunk(2, dim=1))

    def decode_logits(self, z: Tensor) -> Tensor:
        return super().decode_logits(self.unturned(z))

    def unturned(self, z: Tensor) -> Tensor:
        """Latents on the network's own axes, which a turn leaves alone. A helper network should be given these."""
        return z if self.axes is None else self.axes.unturned(z)

    def infer(self, images: Tensor) -> Encoding:
        return self.posterior(images) if self.axes is None else self.axes.merge(self.posterior(images))

    def generate(self, codes: Tensor) -> Tensor:
        return self.decode_logits(codes if self.axes is None else self.axes.unmerge(codes))

    def make_alignable(self) -> None:
        if self.axes is None:
            self.axes = Axes(self.network.latents).to(self.device)

    def set_curves(self, curves: list[Merge]) -> None:
        assert self.axes is not None
        self.axes.set_curves(curves)
        vars(self).pop("latent_space", None)

    def fisher_images(self, z: Tensor) -> Tensor:
        return self.likelihood.fisher(self.decode_logits(z.to(self.device)).float().sigmoid())

    def check_turnable(self) -> None:
        """A subclass that reaches the network by a way of its own would be left on the old axes."""
        assert self.axes is not None
        images, rotation = torch.full((2, *self.network.shape), 0.5, device=self.device), self.axes.rotation
        codes, logits = [], []
        with self.evaluating():
            for self.axes.rotation in (-rotation, rotation):
                codes.append(self.posterior(images).codes)
                logits.append(self.decode_logits(codes[-1] + self.axes.rotation[0]))
        same = torch.allclose(codes[0], -codes[1], 1e-2, 1e-4) and torch.allclose(logits[0], logits[1], 1e-2, 1e-2)
        if not same or type(self).latent_space is not VAE.latent_space:
            raise DisentError(
                f"{type(self).__name__} cannot be aligned: its posterior and decode_logits must go through VAE's, "
                "and its latents must be VAE's"
            )

    def on_train_start(self) -> None:
        if self.axes is not None:
            self.axes.heads = None  # after `disent align`, the variances can now adapt to the new axes
            self.set_curves([])  # training will move the codes off them
            self.check_turnable()
            steps, first = self.steps_of_fit(), self.step - self.trainer.global_step
            if not 0 < steps < float("inf"):
                raise DisentError("aligning needs the Trainer's max_steps, since this one has no known end")
            self._turn_steps = tuple(first + int(share * steps) for share in _TURNS) if self.align else ()
            self._last_step = first + int(steps)

    def finish_step(self) -> None:
        super().finish_step()
        if self.align and self._last_step < 0:
            raise DisentError(f"to be aligned, {type(self).__name__}.on_train_start must call super().on_train_start()")
        if self.axes is not None and self.step in self._turn_steps:
            rotation = self._solve(best_rotation, independence=self.align != "objective").rotation
            self.axes.turn(rotation, training=True)
        if self.step == self._last_step:
            self.set_curves(self._solve(find_curves))

    def _solve(self, solver: Any, **options: Any) -> Any:
        """Rank 0 solves for all, from its own posteriors, which are the ones that a checkpoint holds."""
        assert self.axes is not None
        with self.evaluating():
            solves = self.global_rank == 0
            solution = solver(self.fisher_images, *self.axes.remembered(), **options) if solves else None
        return self.trainer.strategy.broadcast(solution)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        modes = [(module, module.training) for module in self.modules()]
        self.eval()
        try:
            # A compiled network would be compiled anew for each size of batch.
            with torch.no_grad(), torch.random.fork_rng(devices=[]), torch.compiler.set_stance("force_eager"):
                yield
        finally:
            for module, mode in modes:
                module.training = mode

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        """The weights bring their own axes, or none, whatever this model had."""
        start = f"{prefix}axes."
        own = {key.removeprefix(start): value for key, value in state_dict.items() if key.startswith(start)}
        if own or self.axes is not None:
            self.axes = Axes.like(own, self.network.latents).to(self.device).train(self.training)
            vars(self).pop("latent_space", None)
            state_dict.update({} if own else self.axes.state_dict(prefix=start))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
