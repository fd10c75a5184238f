import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disent.errors import DisentError, check_number
from disent.models.autoencoder import Autoencoder
from disent.models.latents import Encoding, Latent
from disent.models.pose.frames import float32_math
from disent.models.pose.network import Geometry, Pose
from disent.models.pose.posterior import PosePosterior
from disent.models.schedules import Weight

_WARMUP = {"schedule": "geometric", "start": 10, "end": 1, "until": 0.7}
_MERGE = {"schedule": "linear", "start": 0, "end": 8, "after": 0.3, "until": 0.4}
# Not sooner: the first templates are noisy, and under a sharp posterior all but the least noisy would fall out of use.
_SHARPEN = {"schedule": "linear", "start": 0, "end": 1, "after": 0.1, "until": 0.2}
_LR_SCALE = 150  # a template's logits travel much further than a network's weights
# The curvature of each loss in a pixel. Bernoulli's, 1 / p (1 − p), is about 8 across an edge.
_PRECISIONS = {"bernoulli": 8.0, "gaussian": 2.0}
_CLEAR = 0.2  # the squared contrast below which an object is faint


class PoseVAE(Autoencoder):
    """β · KL, for images of one object, of one of a few kinds, moved, resized and turned.

    β is also the posterior's temperature. `merge` is the price of a nat of entropy in the kinds' use: a kind that
    saves less reconstruction than that falls out of use. While it is 0, every kind has the same chance.

    A faint object, as in heavy noise, leaves a kind little to save. With `sharpen` at 1, the posterior weighs its
    pixels as if it were clear. At 0 the price falls with the contrast instead, so that faint kinds are not merged.
    """

    network: Pose
    _geometry: Geometry | None = None  # the posterior's, during `reconstruct`, to save working it out again

    def __init__(
        self,
        network: Pose | Mapping[str, Any],
        beta: Weight = 1.0,
        merge: Weight = _MERGE,
        warmup: Weight = _WARMUP,
        likelihood: str = "bernoulli",
        sharpen: Weight = _SHARPEN,
        **options: Any,
    ) -> None:
        if likelihood not in list(_PRECISIONS):
            raise DisentError(f"the pose model takes the likelihood {' or '.join(_PRECISIONS)}, not {likelihood!r}")
        super().__init__(network, likelihood=likelihood, warmup=warmup, **options)
        if not isinstance(self.network, Pose):
            raise DisentError(f"the pose model needs the pose network, not {type(self.network).__name__}")
        self.beta, self.merge = self.schedule("beta", beta), self.schedule("merge", merge)
        if min(self.beta.start, self.beta.end, self._warmup.start, self._warmup.end) == 0:
            raise DisentError("beta and warmup must be above 0: they are the temperature of the pose model's posterior")
        self.sharpen, self._precision = self.schedule("sharpen", sharpen), _PRECISIONS[likelihood]
        check_number("sharpen", max(self.sharpen.start, self.sharpen.end), 0, 1)

    @cached_property
    def latent_space(self) -> list[Latent]:
        return self.network.latent_space

    def posterior(self, images: Tensor) -> PosePosterior:
        images = images.to(self.network.prior.shares.dtype)
        if images.element_size() < 4:
            raise DisentError("the pose model's weights need 32 bits: use the precision bf16-mixed or 32-true")
        learn = self.training and torch.is_grad_enabled()  # so that `encode` changes nothing, in either mode
        beta, merge = self.beta(self.step) * (self.warmup_share() if learn else 1), self.merge(self.step)
        sharpen = self.sharpen(self.step)
        with torch.no_grad():
            clearness = (self.network.squared_contrast() / _CLEAR).clamp(1e-3, 1)
        # The q that minimises reconstruction + β · KL + merge · entropy has the kinds' prior to this power.
        # In a replayed step the weights are tensors, so this multiplies where it would branch.
        power = clearness ** (2 - 2 * sharpen) * (1 + merge / beta) * (merge > 0)
        precision = self._precision / beta / clearness**sharpen
        return PosePosterior(self.network, images, precision, power, self._batch_mean if learn else None)

    def decode_logits(self, z: Tensor) -> Tensor:
        with float32_math(z):
            return self.network.draw(z.to(self.dtype), self._geometry or self.network.geometry()).logit(1e-6)

    def reconstruct(self, q: Any) -> Tensor:
        z, self._geometry = q.z, getattr(q, "geometry", None)  # in this order: sampling updates the prior
        try:
            return self.decode_logits(z)
        finally:
            self._geometry = None

    def closest_equivalent(self, code: np.ndarray, to: np.ndarray) -> np.ndarray:
        """A symmetric kind looks the same at several angles."""
        names, turned = [latent.name for latent in self.network.latent_space], code.copy()
        if self.network.angle:
            angle, kind = names.index("angle"), int(code[0]) if "kind" in names else 0
            arc = 2 * math.pi / int(self.network.geometry().folds[kind])
            turned[angle] = (code[angle] + arc * round((to[angle] - code[angle]) / arc)) % (2 * math.pi)
        return turned

    def regularizer(self, q: Encoding) -> Tensor:
        return self.beta(self.step) * q.kl

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "lr_scale": _LR_SCALE}]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if self.step and self.sharpen.steps is None:  # these weights were trained without it
            self.sharpen = self.schedule("sharpen", 0)

    def _batch_mean(self, values: Tensor) -> Tensor:
        return values.mean(0) if self._trainer is None else self.trainer.strategy.reduce(values.mean(0))
