"""The base of every model: an ordinary LightningModule, made of a network, its latents and an objective."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disent.conditions import Condition, usual_values, with_labels
from disent.errors import DisentError
from disent.models.checkpointing import SavedModule
from disent.models.conditioning import Conditioning
from disent.models.latents import Continuous, Encoding, Latent
from disent.models.likelihoods import make_likelihood
from disent.models.networks import Network
from disent.models.networks.base import ALL_PIXELS
from disent.models.optimization import OptimizerChoice, make_optimizer, optimizer_spec
from disent.models.schedules import Weight


class Autoencoder(SavedModule):
    """Reconstruction + `warmup` · `regularizer`. As it stands, its latents are plain numbers and nothing is added.

    `lr` and `warmup` are numbers or schedules. `optimizer` is a class, a `functools.partial` of one, or a config.
    `align` solves for a Gaussian model's axes during training: True, or "objective" not to assume independent factors.
    """

    least_batch = 1  # objectives that compare the images of a batch need more
    uses_labels = False  # whether a run's batches are (images, factors)
    uses_pairs = False  # whether they are (images, partners)
    changed: int | Sequence[int] | None = None  # how many factors differ in a pair; None leaves that to the data
    conditioning: Conditioning | None
    replayable = True  # its step depends on Python only through its schedules, so a GPU may replay it

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "replayable" not in vars(cls):  # a class vouches for its own code only
            cls.replayable = cls.__module__.startswith("disent.")

    def __init__(
        self,
        network: Network | Mapping[str, Any],
        lr: Weight = 1e-3,
        likelihood: str = "bernoulli",
        optimizer: OptimizerChoice = None,
        warmup: Weight = 1.0,
        align: bool | str = False,
    ) -> None:
        super().__init__(network, optimizer_spec(optimizer))
        self.likelihood = make_likelihood(likelihood, self.network.shape)
        self.terms: dict[str, Tensor] = {}  # the latest batch's scalars, by the name that they are logged under
        self.lr = self.schedule("lr", lr)
        self._warmup = self.schedule("warmup", warmup)
        if self.lr.constant and self.lr.start == 0:
            raise DisentError("lr must be above 0")
        if warmup == 1:
            del self.schedules["warmup"]  # nothing to log
        self._follows_lr = False
        self.register_module("axes", None)  # what aligning adds
        self.register_module("conditioning", None)
        self.align = align

    @property
    def align(self) -> bool | str:
        return self._align

    @align.setter
    def align(self, how: bool | str) -> None:
        if not isinstance(how, bool) and how != "objective":
            raise DisentError(f"align must be true, false or objective, not {how!r}")
        if how:
            self.make_alignable()
        self._align = how

    def make_alignable(self) -> None:
        raise DisentError(f"{type(self).__name__} cannot be aligned: only a model whose latents are all Gaussian can")

    def attribute_for(self, name: str, value: Any) -> tuple[str, Any]:
        if name == "likelihood":
            return name, make_likelihood(value, self.network.shape).to(self.device)
        if name == "warmup":
            return "_warmup", self.schedule(name, value)
        return super().attribute_for(name, value)

    @property
    def conditions(self) -> Sequence[Condition]:
        """What the decoder is told beside the code. A batch then ends with their values."""
        return () if self.conditioning is None else self.conditioning.conditions

    def condition_on(self, conditions: Sequence[Condition]) -> None:
        self.conditioning = Conditioning(self.network, conditions).to(self.device)

    def given(self, values: Any) -> AbstractContextManager[None]:
        """Within it the decoder is told these (n or 1, conditions) values. Elsewhere it is told the usual ones."""
        return nullcontext() if self.conditioning is None else self.conditioning.given(values)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        """The weights bring their conditions."""
        if (record := state_dict.get(f"{prefix}conditioning.record")) is not None:
            if self.conditioning is None:
                self.condition_on(Conditioning.read(record))
            elif record.tolist() != self.conditioning.record.tolist():
                raise DisentError("these weights were trained on other classes or values of data.condition")
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    @cached_property
    def latent_space(self) -> list[Latent]:
        """One for each column of the code."""
        return [Continuous(f"z{index}") for index in range(self.network.latents)]

    def posterior(self, images: Tensor) -> Encoding:
        return Encoding(self.network.encoder(images.to(self.dtype)).float()[:, : self.network.latents])

    def decode_logits(self, z: Tensor) -> Tensor:
        """(n, latents) -> (n, channels, height, width)."""
        inputs = z if self.conditioning is None else self.conditioning(z)
        return self.network.decoder(inputs.to(self.dtype))

    def infer(self, images: Tensor) -> Encoding:
        """With a column for each of `latent_space`. It is the `posterior`, unless aligning has merged some latents."""
        return self.posterior(images)

    def generate(self, codes: Tensor) -> Tensor:
        """The logits of `infer`'s codes."""
        return self.decode_logits(codes)

    def closest_equivalent(self, code: np.ndarray, to: np.ndarray) -> np.ndarray:
        """Of the (latents,) codes that decode as `code` does, the closest to `to`. An interpolation ends there."""
        return code

    def reconstruct(self, q: Any) -> Tensor:
        """The logits that the loss sees. A discrete latent may train through a relaxed sample in place of `q.z`."""
        return self.decode_logits(q.z)

    def regularizer(self, q: Any) -> Tensor:
        """What is added to the reconstruction loss. `q` is what `posterior` returned."""
        return q.kl

    def side_loss(self, q: Any) -> Tensor | float:
        """The loss of a helper network, such as a discriminator. It must not reach the encoder."""
        return 0.0

    def forward(self, images: Tensor, *others: Any) -> Tensor:
        """A batch's loss. `others` are its labels or its paired images, for a subclass that wants them."""
        return self.batch_loss(self.posterior(images), images)

    def loss_of(self, batch: Any) -> Tensor:
        """`forward` on a batch's members. With conditions, the last goes to the decoder instead."""
        members = list(unpack(batch))
        with self.given(members.pop() if self.conditions else None):
            return self.forward(*members)

    def batch_loss(self, q: Encoding, images: Tensor) -> Tensor:
        """Its parts stay on the device in `terms`, so that a step never waits for a GPU."""
        if self.conditioning is not None and self.conditioning.values is None:
            raise DisentError("this model's loss needs each image's conditions: call loss_of on a DataModule's batch")
        with self.network.drawing(self.step) if self.training else nullcontext(ALL_PIXELS) as pixels:
            logits = self.reconstruct(q)
        with torch.autocast(images.device.type, enabled=False):  # sums of thousands of terms need float32
            reconstruction = self.likelihood(logits.float(), images.float(), pixels)
            share, regularizer = self.warmup_share(), self.regularizer(q)
            loss = reconstruction + share * regularizer
            self.terms |= {"loss/total": loss, "loss/reconstruction": reconstruction}
            self.terms |= {"loss/kl": q.kl} if q.has_kl else {}
            loss = loss + self.side_loss(q)
        self.terms = {name: value.detach() for name, value in self.terms.items()}
        return loss

    def warmup_share(self) -> float:
        """The regularizer's weight at this step. Validation always charges it in full."""
        return self._warmup(self.step) if self.training else 1.0

    def training_step(self, batch: Any, batch_idx: int = 0) -> Tensor:
        loss = self.loss_of(batch)
        if self._trainer is not None and self.trainer.log_every_n_steps:  # type: ignore[attr-defined]
            self.log_terms(loss)
        return loss

    def log_terms(self, loss: Tensor) -> None:
        weights = {f"weights/{name}": schedule(self.step) for name, schedule in self.schedules.items()}
        if not self._follows_lr:
            weights["weights/lr"] = self.trainer.optimizers[0].param_groups[0]["lr"]
        has_bar = self.trainer.progress_bar_callback is not None  # Lightning reads a bar's value back at every step
        for name, value in ({"loss/total": loss.detach()} | self.terms | weights).items():
            self.log(name, value, prog_bar=has_bar and name == "loss/total")

    def validation_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        self._log_means("validation", batch)

    def test_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        self._log_means("test", batch)

    def predict_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        return self.encode(unpack(batch)[0])

    def _log_means(self, stage: str, batch: Any) -> None:
        images, loss = unpack(batch)[0], self.loss_of(batch)
        terms = {"loss/total": loss} | self.terms
        names = {"loss/total": "loss", "loss/reconstruction": "reconstruction", "loss/kl": "kl"}
        means = {f"{stage}/{short}": terms[name] for name, short in names.items() if name in terms}
        self.log_dict(means, batch_size=len(images), sync_dist=True)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups. The first follows `lr`, as does any with an `lr_scale` to multiply it by."""
        return [{"params": list(self.parameters())}]

    def configure_optimizers(self) -> Any:
        # Lightning cannot clip the gradients of a fused optimiser under mixed precision.
        trainer = self._trainer
        fused = not (trainer and trainer.gradient_clip_val and "mixed" in trainer.precision)
        self._follows_lr = not self.lr.constant
        rate = (lambda: self.lr(self.step)) if self._follows_lr else self.lr.start
        return make_optimizer(self.optimizer_config, self.parameter_groups(), rate, fused)

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        self.finish_step()

    def on_train_batch_end(self, *_: Any) -> None:
        if not self.automatic_optimization:  # Lightning then never calls `optimizer_step`
            self.finish_step()

    def on_train_start(self) -> None:
        self.begin_fit(self.steps_of_fit(), first=self.step - self.trainer.global_step)

    def begin_fit(self, steps: float, first: int = 0) -> None:
        """Before a fit, new or resumed, that runs from `self.step == first` for `steps`. It needs no Trainer."""

    def finish_step(self) -> None:
        self.step += 1
        if self.solve_due():  # rank 0 solves for all, from its own state, which is the one that a checkpoint holds
            solution = self.solve() if self.global_rank == 0 else None
            self.adopt(solution if self._trainer is None else self.trainer.strategy.broadcast(solution))

    def solve_due(self) -> bool:
        """Whether something, such as a turn of the axes, must be solved for before the next step."""
        return False

    def solve(self) -> Any:
        """It changes nothing, and its result can be pickled, so a copy of the model in another process may call it."""

    def adopt(self, solution: Any) -> None:
        """Take on what `solve` returned, in place."""

    @torch.no_grad()
    def encode(self, images: Any) -> Tensor:
        """(n, channels, height, width) images in [0, 1] -> (n, latents) codes; for a VAE, the posterior means."""
        if torch.compiler.is_exporting():  # a graph can hold neither the checks nor the chunks
            return self.infer(images).codes
        images = self._batch("images", images, self.network.shape)
        if not len(images):
            return images.new_zeros(0, len(self.latent_space))
        if not (images.min() >= 0 and images.max() <= 1):
            raise DisentError(f"images must lie in [0, 1], but these span {images.min():g} to {images.max():g}")
        return torch.cat([self.infer(chunk).codes for chunk in images.split(256)])

    @torch.no_grad()
    def decode(self, codes: Any, condition: Mapping[str, Any] | None = None) -> Tensor:
        """(n, latents) codes -> (n, channels, height, width) mean images in [0, 1].

        A `condition` such as {"subject": 3} has a label for all the codes, or one for each.
        """
        if torch.compiler.is_exporting():
            return self.generate(codes).float().sigmoid()
        codes, images = self._batch("codes", codes, (len(self.latent_space),)), []
        values = with_labels(usual_values(self.conditions, len(codes)), self.conditions, condition)
        for chunk, told in zip(codes.split(256), torch.from_numpy(values).split(256), strict=True):
            with self.given(told) if condition else nullcontext():
                images.append(self.generate(chunk).float().sigmoid())
        return torch.cat(images).contiguous()

    def _batch(self, name: str, values: Any, shape: tuple[int, ...]) -> Tensor:
        batch = torch.as_tensor(values, dtype=torch.float32, device=self.device)
        if batch.shape[1:] != shape:
            raise DisentError(f"{name} must have shape (n, {', '.join(map(str, shape))}), not {tuple(batch.shape)}")
        return batch


def unpack(batch: Any) -> tuple[Any, ...]:
    """`images` or `(images, ...)` as the arguments of `forward`."""
    members = tuple(batch) if isinstance(batch, tuple | list) else (batch,)
    if not isinstance(members[0], Tensor):
        raise DisentError(f"a batch must be images or (images, ...), not {type(members[0]).__name__}")
    return members
