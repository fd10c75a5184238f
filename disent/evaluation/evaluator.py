"""From a model to scores: one pool of images is encoded once, and every metric shares it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from disent.auditing import Audit, audit
from disent.data import Dataset, GridDataset
from disent.errors import DisentError, check_integer, unknown
from disent.metrics import Report, make_sample, resolve_metrics, run_metrics
from disent.metrics.base import Progress
from disent.metrics.interventions import vote_scores
from disent.metrics.udr import MIN_KL
from disent.models import VAE, Posterior

TRAINING_METRICS = ("beta_vae", "factor_vae", "mig", "dci", "mcc", "r2", "purity_coverage")
_DISTRIBUTIONS = ("training", "independent")
_VOTE_SCORES = ("beta_vae_score", "factor_vae_score")
_RECONSTRUCTED_ROWS = 2000


@dataclass
class Pool:
    codes: np.ndarray  # (rows, latents)
    posterior: Posterior | None  # for an encoder that has variances

    @property
    def kl(self) -> np.ndarray | None:
        """(latents,) nats."""
        return None if self.posterior is None else self.posterior.kl_terms.mean(0).clamp(min=0).numpy()


class Evaluator:
    """Its images depend on the dataset and on `seed` alone, so scores differ only where models do."""

    def __init__(
        self,
        dataset: Dataset,
        metrics: Sequence[Any] = TRAINING_METRICS,
        *,
        train_rows: int = 10_000,
        test_rows: int = 5_000,
        seed: int = 0,
        distribution: str = "training",
        exclude: Sequence[str] = (),
    ) -> None:
        if distribution not in _DISTRIBUTIONS:
            raise unknown("scoring.distribution", distribution, _DISTRIBUTIONS)
        self.dataset, self.distribution, self.exclude = dataset, distribution, exclude
        self.seed = check_integer("scoring.seed", seed, 0)
        chosen = resolve_metrics(metrics) if metrics else []
        self.metrics, self.skipped = (chosen, []) if dataset.factor_names else ([], chosen)
        rows = check_integer("scoring.train_rows", train_rows, 2) + check_integer("scoring.test_rows", test_rows, 2)
        self.items = dataset.pool(rows, np.random.default_rng(seed), independent=distribution == "independent")
        self.train_rows = train_rows * len(self.items) // rows  # a small dataset keeps the proportion
        if self.metrics:
            make_sample(**self.inputs(Pool(np.zeros((len(self.items), 1)), None)))  # refuse now, not after training

    def encode(self, model: nn.Module) -> Pool:
        with frozen(model):
            parts = [_encode(model, images) for images in self._images(self.items, device_of(model))]
        means = torch.cat([mean for mean, _ in parts])
        log_vars = [log_var for _, log_var in parts if log_var is not None]
        return Pool(means.numpy(), Posterior(means, torch.cat(log_vars)) if log_vars else None)

    def inputs(self, pool: Pool) -> dict[str, Any]:
        """The arguments that `disent.score` and `disent.audit` share."""
        return {
            "codes": pool.codes,
            "factors": self.dataset.factors(self.items),
            "factor_names": self.dataset.factor_names,
            "kinds": self.dataset.kinds,
            "exclude": self.exclude,
            "kl": pool.kl,
            "seed": self.seed,
            "train_rows": self.train_rows,
        }

    def score(self, pool: Pool, progress: Progress | None = None) -> Report:
        if not self.metrics:
            return Report([], [])
        report = run_metrics(make_sample(**self.inputs(pool)), self.metrics, progress=progress)
        report.settings["distribution"] = self.distribution
        return report

    def audit(self, pool: Pool, report: Report, progress: Progress | None = None) -> Audit:
        return audit(**self.inputs(pool), metrics=self.metrics, report=report, perfect=True, progress=progress)

    def diagnose(self, model: VAE, pool: Pool) -> dict[str, Any]:
        """What needs no labels. `reconstruction` is the distortion and `kl` the rate, in nats an image."""
        assert pool.posterior is not None and pool.kl is not None
        items, total = self.items[:_RECONSTRUCTED_ROWS], 0.0
        with frozen(model):
            for images in self._images(items, model.device):
                logits = model.network.decoder(model.posterior(images).z)
                total += model.likelihood(logits, images).item() * len(images)
        return {
            "reconstruction": total / len(items),
            "kl": float(pool.kl.sum()),
            "active": int((pool.kl > MIN_KL).sum()),
            "total_correlation": pool.posterior.gaussian_total_correlation().item(),
            "kl_per_latent": pool.kl.tolist(),
        }

    def intervene(self, model: VAE, progress: Progress | None = None) -> dict[str, float]:
        """The two vote scores by true interventions on the whole grid, rather than by regrouping the pool."""
        if not isinstance(self.dataset, GridDataset):
            raise DisentError("true interventions need a dataset with an image for every combination of factors")
        wanted = [key for metric in self.metrics for key in metric.keys if key in _VOTE_SCORES]
        if not wanted:
            raise DisentError("true interventions are for the metrics beta_vae and factor_vae, and neither is chosen")
        if self.exclude:
            raise DisentError("true interventions vote on every factor, but this run's scoring.exclude leaves some out")
        space, rng = self.dataset.space, np.random.default_rng(self.seed)
        # The protocol asks for 2.9 million codes, four times as many as dSprites has images: encode each once.
        known: dict[int, np.ndarray] = {}

        def encode(classes: np.ndarray) -> np.ndarray:
            rows = space.index(classes).tolist()
            if new := [row for row in dict.fromkeys(rows) if row not in known]:
                batches = self._images(space.classes(np.array(new)), model.device, rng)
                known.update(zip(new, torch.cat([_encode(model, x)[0] for x in batches]).numpy(), strict=True))
            return np.array([known[row] for row in rows])

        with frozen(model):
            scores = vote_scores(encode, space, seed=self.seed, progress=progress)
        return {key: scores[key] for key in wanted}

    def _images(
        self, items: np.ndarray, device: torch.device, rng: np.random.Generator | None = None
    ) -> Iterator[Tensor]:
        rng = rng or np.random.default_rng(self.seed)
        for start in range(0, len(items), 128):
            yield self.dataset.images(items[start : start + 128], rng, device)


def scoring_options(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config["scoring"].items() if key != "audit"}


def device_of(model: nn.Module) -> torch.device:
    return next((parameter.device for parameter in model.parameters()), torch.device("cpu"))


@contextmanager
def frozen(model: nn.Module) -> Iterator[None]:
    """Evaluation mode with repeatable noise, leaving the model's modes and training's random stream as they were."""
    device, modes = device_of(model), [(module, module.training) for module in model.modules()]
    others = [] if device.type == "cpu" else [device]
    with torch.no_grad(), torch.random.fork_rng(others, device_type=device.type):
        seed_device(device, 0)
        model.eval()
        try:
            yield
        finally:
            for module, mode in modes:
                module.training = mode


def seed_device(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` for the CPU and this device alone, which is quick enough to call at every step."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


def _encode(model: Any, images: Tensor) -> tuple[Tensor, Tensor | None]:
    """Means and any log-variances, on the CPU, from the forms that an `encode` commonly returns."""
    output = model.posterior(images) if isinstance(model, VAE) else model.encode(images)
    if isinstance(output, Posterior):
        output = output.mean, output.log_var
    elif isinstance(output, torch.distributions.Distribution):
        output = output.mean, output.variance.log()
    parts = list(output) if isinstance(output, tuple | list) else [output]
    if len(parts) not in (1, 2) or not all(isinstance(part, Tensor) and part.shape == parts[0].shape for part in parts):
        raise DisentError("encode must return codes, a pair of means and log-variances, or a torch distribution")
    mean, *rest = (part.reshape(len(images), -1).float().cpu() for part in parts)
    return mean, rest[0] if rest else None
