"""The variational autoencoder. Every other model changes only its `regularizer`."""

from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from disent.errors import DisentError, unknown
from disent.models.likelihoods import LIKELIHOODS
from disent.models.networks import Network
from disent.models.posterior import Posterior
from disent.models.schedules import Schedule, Weight


class VAE(LightningModule):
    """Kingma and Welling, 2014: reconstruction + KL."""

    least_batch = 1  # objectives that compare the images of a batch need more

    def __init__(self, network: Network, lr: Weight = 1e-3, likelihood: str = "bernoulli") -> None:
        super().__init__()
        if likelihood not in list(LIKELIHOODS):
            raise unknown("likelihood", likelihood, LIKELIHOODS)
        self.network, self.likelihood = network, LIKELIHOODS[likelihood]
        self.step = 0  # batches trained on: the axis of schedules, logs and checkpoints
        self.terms: dict[str, Tensor] = {}  # the latest batch's scalars, by TensorBoard tag
        self.schedules: dict[str, Schedule] = {}
        self.lr = self.schedule("lr", lr)
        if self.lr.constant and self.lr.start == 0:
            raise DisentError("lr must be above 0")

    def regularizer(self, q: Posterior) -> Tensor:
        """What is added to the reconstruction loss."""
        return q.kl

    def side_loss(self, q: Posterior) -> Tensor | float:
        """The loss of a helper network, such as a discriminator. It must not reach the encoder."""
        return 0.0

    def schedule(self, name: str, weight: Weight) -> Schedule:
        """Check a weight and have it logged. Call the result with `self.step`."""
        self.schedules[name] = Schedule.of(name, weight)
        return self.schedules[name]

    def posterior(self, images: Tensor) -> Posterior:
        return Posterior(*self.network.encoder(images).float().chunk(2, dim=1))

    def forward(self, images: Tensor) -> Tensor:
        """A batch's loss. Its parts stay on the device in `terms`, so that a step never waits for a GPU."""
        q = self.posterior(images)
        logits = self.network.decoder(q.z)
        with torch.autocast(images.device.type, enabled=False):  # sums of thousands of terms need float32
            reconstruction = self.likelihood(logits.float(), images)
            loss = reconstruction + self.regularizer(q)
            self.terms |= {"loss/total": loss, "loss/reconstruction": reconstruction, "loss/kl": q.kl}
            loss = loss + self.side_loss(q)
        self.terms = {tag: value.detach() for tag, value in self.terms.items()}
        return loss

    def training_step(self, images: Tensor) -> Tensor:
        return self.forward(images)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Adam's groups. The first follows `lr`."""
        return [{"params": list(self.parameters())}]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameter_groups(), lr=self.lr(self.step), fused=True)

    def on_train_batch_start(self, *_: Any) -> None:
        self.trainer.optimizers[0].param_groups[0]["lr"] = self.lr(self.step)

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        self.step += 1

    @torch.no_grad()
    def encode(self, images: Any) -> Tensor:
        """(n, channels, height, width) images in [0, 1] -> (n, latents) posterior means."""
        images = self._batch("images", images, self.network.shape)
        if len(images) and not (images.min() >= 0 and images.max() <= 1):
            raise DisentError(f"images must lie in [0, 1], but these span {images.min():g} to {images.max():g}")
        return torch.cat([self.posterior(chunk).mean for chunk in images.split(256)])

    @torch.no_grad()
    def decode(self, codes: Any) -> Tensor:
        """(n, latents) codes -> (n, channels, height, width) mean images in [0, 1]."""
        codes = self._batch("codes", codes, (self.network.latents,))
        return torch.cat([self.network.decoder(chunk).float().sigmoid() for chunk in codes.split(256)]).contiguous()

    def _batch(self, name: str, values: Any, shape: tuple[int, ...]) -> Tensor:
        batch = torch.as_tensor(values, dtype=torch.float32, device=self.device)
        if batch.shape[1:] != shape:
            raise DisentError(f"{name} must have shape (n, {', '.join(map(str, shape))}), not {tuple(batch.shape)}")
        return batch
