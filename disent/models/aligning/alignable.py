"""The part of a Gaussian model that solves for its axes."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, cast

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from disent.errors import DisentError
from disent.models.aligning.alignment import Alignment
from disent.models.aligning.axes import Axes
from disent.models.aligning.curves import find_curves
from disent.models.aligning.labelled import Labelled
from disent.models.aligning.pins import Pin, make_pin
from disent.models.aligning.rotation import Decode, Turn, best_rotation, turned_by
from disent.models.autoencoder import Autoencoder
from disent.models.latents import Encoding, Latent, Posterior

_TURNS = (0.3, 0.5, 0.7)  # shares of a fit: late enough for the factors to be learnt, and early enough to adapt
_PINNING = 0.15  # the share at which the labels first choose the pins' axes
_PULL = 300.0  # the weight of the pins' squared error; at a tenth of it, pins on faces drift away


class _Detaching(TorchFunctionMode):
    """Lets a model be copied although it has kept something of its last step, with that step's history."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **kwargs or {})


class Alignable(Autoencoder):
    """With `align`, its axes are turned three times in a fit, and latents that lie on a curve are merged at the end.

    Pins take the first latents, and labels choose those axes. Aligning then turns only the others.
    `posterior` and `decode_logits` stay on the Gaussians, and `infer` and `generate` are on the merged latents.
    """

    axes: Axes | None
    alignment: Alignment | None = None  # what `disent.align` found
    _solve_steps: tuple[int, ...] = ()

    @cached_property
    def latent_space(self) -> list[Latent]:
        return (self.axes or Axes(self.network.latents)).latent_space()

    def on_axes(self, q: Posterior) -> Posterior:
        """The network's posterior, on the model's axes."""
        return q if self.axes is None else self.axes(q)

    def unturned(self, z: Tensor) -> Tensor:
        """Latents on the network's own axes, which a turn leaves alone. A helper network should be given these."""
        return z if self.axes is None else self.axes.unturned(z)

    def decode_logits(self, z: Tensor) -> Tensor:
        return super().decode_logits(self.unturned(z))

    def infer(self, images: Tensor) -> Encoding:
        return self.posterior(images) if self.axes is None else self.axes.merge(self.posterior(images))

    def generate(self, codes: Tensor) -> Tensor:
        return self.decode_logits(codes if self.axes is None else self.axes.unmerge(codes))

    def fisher_images(self, z: Tensor) -> Tensor:
        return self.likelihood.fisher(self.decode_logits(z.to(self.device)).float().sigmoid())

    def make_alignable(self) -> None:
        self.axes = self.axes or Axes(self.network.latents).to(self.device)

    @property
    def pins(self) -> Sequence[Pin]:
        return () if self.axes is None else self.axes.pins

    def pin_to(self, factors: Sequence[tuple[str, str, float, Sequence[str]]], images: Tensor, labels: Tensor) -> None:
        """Give each factor, a (name, kind, period, class names), a latent. `labels` is (images, factors), NaN a gap."""
        self.make_alignable()
        assert self.axes is not None
        if not self.pins:
            pins: list[Pin] = []
            for factor, values in zip(factors, labels.float().T, strict=True):
                pins.append(make_pin(*factor, values[~values.isnan()], sum(len(pin.taken) for pin in pins)))
            if (needed := pins[-1].taken[-1] + 1) > self.network.latents:
                raise DisentError(
                    f"these pins take {needed} latents, with two for an angle, but network.latents is "
                    f"{self.network.latents}: raise it"
                )
            if taken := {pin.name for pin in pins} & {f"z{index}" for index in range(needed, self.network.latents)}:
                raise DisentError(
                    f"the factor {min(taken)} cannot be pinned, as another latent has that name: rename it"
                )
            self.axes.set_pins(pins)
            vars(self).pop("latent_space", None)
        self.labelled_images = Labelled(images, labels).to(self.device)

    def loss_of(self, batch: Any) -> Tensor:
        loss = super().loss_of(batch)
        if not (self.training and self.pins and hasattr(self, "labelled_images")):
            return loss
        assert self.axes is not None and self.axes.pull is not None
        self.axes.eval()  # so that it does not remember the labelled images
        error = self.labelled_images.error(self._gaussians, self.pins)
        self.axes.train()
        self.terms["loss/pins"] = error.detach()
        return loss + _PULL * self.warmup_share() * self.axes.pull * error

    def _gaussians(self, images: Tensor) -> Posterior:
        return cast("Posterior", self.posterior(images))

    def begin_fit(self, steps: float, first: int = 0) -> None:
        super().begin_fit(steps, first)
        if self.axes is not None:
            self.adopt(Alignment(Turn.none(self.network.latents)))  # training will move the codes off any curves
            self.check_turnable()
            if not 0 < steps < math.inf:
                raise DisentError("aligning needs the Trainer's max_steps, since this one has no known end")
            shares = [*[_PINNING] * bool(self.pins), *(_TURNS if self.align or self.pins else ()), 1]
            self._solve_steps = tuple(first + int(share * steps) for share in shares)

    def solve_due(self) -> bool:
        if (self.align or self.pins) and not self._solve_steps:
            raise DisentError(f"to be aligned, {type(self).__name__}.on_train_start must call super().on_train_start()")
        return self.step in self._solve_steps

    @torch.no_grad()
    def solve(self) -> Alignment:
        twin = self.cpu_copy()
        assert twin.axes is not None
        decode: Decode = twin.fisher_images
        (mean, log_var), fixed = twin.axes.remembered(), twin.axes.pinned
        turn, pins = Turn.none(self.network.latents), []
        if self.step == self._solve_steps[-1]:
            return Alignment(turn, find_curves(decode, mean, log_var, range(fixed)) if self.align or not fixed else [])
        if fixed and hasattr(twin, "labelled_images"):
            pins = list(twin.pins)
            rotation = twin.labelled_images.rotation(twin._gaussians, pins, suit_to=None if twin.axes.pull else mean)
            turn = replace(turn, rotation=rotation)
            decode, mean, log_var = turned_by(rotation, decode, mean, log_var)
        if self.align:
            others = best_rotation(decode, mean, log_var, self.align != "objective", fixed)
            turn = replace(others, rotation=turn.rotation @ others.rotation)
        return Alignment(turn, pins=pins)

    def adopt(self, solution: Alignment, training: bool = True) -> None:
        assert self.axes is not None
        self.axes.adopt(solution, training)
        vars(self).pop("latent_space", None)

    def cpu_copy(self) -> Self:
        """In float32 and evaluation mode, so that a solution is the same wherever and however the model trains."""
        with _Detaching():
            twin = copy.deepcopy(self)
        return twin.cpu().float().eval()

    @torch.no_grad()
    def check_turnable(self) -> None:
        """A subclass that reaches the network by a way of its own would be left on the old axes."""
        twin, images, codes, logits = self.cpu_copy(), torch.full((2, *self.network.shape), 0.5), [], []
        assert twin.axes is not None
        for _ in range(2):
            twin.axes.rotation.neg_()
            codes.append(twin.posterior(images).codes)
            logits.append(twin.decode_logits(codes[-1] + twin.axes.rotation[0]))
        same = torch.allclose(codes[0], -codes[1], 1e-2, 1e-4) and torch.allclose(logits[0], logits[1], 1e-2, 1e-2)
        if not same or type(self).latent_space is not Alignable.latent_space:
            raise DisentError(
                f"{type(self).__name__} cannot be aligned: its posterior and decode_logits must go through VAE's, "
                "and its latents must be VAE's"
            )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        """The weights bring their own axes, or none, whatever this model had."""
        start = f"{prefix}axes."
        own = {key.removeprefix(start): value for key, value in state_dict.items() if key.startswith(start)}
        if own or self.axes is not None:
            self.axes = Axes.like(own, self.network.latents).to(self.device).train(self.training)
            vars(self).pop("latent_space", None)
            state_dict.update({} if own else self.axes.state_dict(prefix=start))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
