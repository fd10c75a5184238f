"""From a model to scores: one pool of images is encoded once, and every metric shares it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disent.auditing import Audit
from disent.auditing.running import audit_sample
from disent.data.torch_dataset import as_dataset
from disent.errors import DisentError, check_integer, unknown
from disent.evaluation import encoders
from disent.evaluation.aligning import aligned_codes
from disent.evaluation.choosing import choose_held_out, choose_pool
from disent.evaluation.encoders import frozen
from disent.evaluation.explained import Explained
from disent.evaluation.images import Images
from disent.evaluation.leakage import leakage
from disent.evaluation.pins import check_pins
from disent.evaluation.pool import Pool
from disent.metrics import TRAINING_METRICS, Report, Sample, about, attribute, make_sample, resolve_metrics, run_metrics
from disent.metrics.base import Progress
from disent.metrics.inputs.limits import TooFewLabels
from disent.metrics.inputs.validation import keep_repeats_together
from disent.metrics.interventions import vote_scores
from disent.metrics.unfairness import unfairness
from disent.models import Autoencoder, Continuous, Encoding
from disent.readers.names import as_list
from disent.runs.verdict import explains_nothing

_DISTRIBUTIONS = ("training", "independent", "held_out")
_VOTE_SCORES = ("beta_vae_score", "factor_vae_score")
_ALIGNED = "mig_aligned"
_UNORDERED = ("categorical", "periodic")
_RECONSTRUCTED_ROWS = 2000


class Evaluator:
    """Its images depend on the dataset and on `seed` alone, so scores differ only where models do.

    With `distribution="held_out"` the first `train_rows` of them are like training's, and the rest were kept from it.
    """

    def __init__(
        self,
        dataset: Any,
        metrics: Sequence[Any] = TRAINING_METRICS,
        *,
        train_rows: int = 10_000,
        test_rows: int = 5_000,
        seed: int = 0,
        distribution: str = "training",
        exclude: Sequence[str] = (),
        batch_size: int = 128,
    ) -> None:
        if distribution not in _DISTRIBUTIONS:
            raise unknown("scoring.distribution", distribution, _DISTRIBUTIONS)
        self.dataset = dataset = as_dataset(dataset)
        self.distribution, self.exclude = distribution, exclude
        if dataset.condition:  # the latents are meant to lack these
            self.exclude = list(dict.fromkeys([*as_list(exclude), *dataset.condition]))
        self.batch_size = check_integer("scoring.batch_size", batch_size)
        self.seed = check_integer("scoring.seed", seed, 0)
        asked = resolve_metrics(metrics) if metrics else []
        self.metrics, self.skipped = (asked, []) if set(dataset.factor_names) - set(dataset.condition) else ([], asked)
        rows = check_integer("scoring.train_rows", train_rows, 2), check_integer("scoring.test_rows", test_rows, 2)
        self.held_out = distribution == "held_out"
        if self.held_out:
            chosen = choose_held_out(dataset, *rows, self.seed)
        else:
            scored = [name for name in dataset.factor_names if self.metrics and name not in as_list(self.exclude)]
            chosen = choose_pool(dataset, *rows, self.seed, distribution == "independent", scored)
        self.items, self.train_rows, self.groups = chosen.items, chosen.train_rows, chosen.groups
        self.notes = list(chosen.notes)  # for every report
        self.images = Images(dataset, self.items, self.seed)
        if self.metrics:  # refuse now, not after training
            blank = Pool([Continuous("z0")], Encoding(torch.zeros(len(self.items), 1)))
            try:
                self._blank = make_sample(**self.inputs(blank))
            except TooFewLabels as reason:
                self.metrics, self.skipped = [], asked
                self.notes.append(f"Nothing is scored, since {reason}.")

    def encode(self, model: Any, names: Mapping[str, str] | None = None) -> Pool:
        """`model` has an `encode`, or is a function of images. `names` replace those that it has for its latents."""
        channels, seen_rows = encoders.image_shape(model, self.dataset.shape)[0], self.train_rows * self.held_out

        def through(function: Callable[[Any, Tensor], Encoding]) -> Encoding:
            with frozen(model):
                encoding = encoders.concatenate(function(model, x) for x in self.images.batches(model, self.batch_size))
                encoding.z  # noqa: B018 - drawn here, where the noise repeats
            return encoding

        encoding = through(encoders.infer)
        pool = Pool(encoders.latent_space(model, encoding, names), encoding, seen_rows=seen_rows)
        if isinstance(model, Autoencoder):
            pool.explain = lambda: self._explained.measure(model)
        if channels != self.dataset.shape[0]:
            how = "the mean of the data's three channels" if channels == 1 else "the data's one channel three times"
            pool.notes.append(f"The model takes {'grey' if channels == 1 else 'RGB'} images, so it was given {how}.")
        if not isinstance(model, Autoencoder) or encoders.overrides_encode(model):
            with frozen(model):
                pool.notes += encoders.guesses(model, next(self.images.batches(model, 2, rows=2)))
        if encoders.overrides_encode(model):
            own = through(encoders.encode)
            pool.overridden = Pool(encoders.latent_space(None, own), own, seen_rows=seen_rows)
        if unfairness in self.metrics and self.dataset.factor_grid is not None:
            pool.scored.encode = partial(self._encode_factors, model)
        return pool

    def inputs(self, pool: Pool) -> dict[str, Any]:
        """The arguments that `disent.score` and `disent.audit` share."""
        return {
            "codes": pool.codes,
            "factors": self.dataset.factors(self.items),
            "code_names": [latent.name for latent in pool.latents],
            "factor_names": self.dataset.factor_names,
            "kinds": self.dataset.kinds,
            "exclude": self.exclude,
            "kl": None if np.isnan(pool.kl).any() else pool.kl,
            "seed": self.seed,
            "train_rows": self.train_rows,
            "held_out": self.held_out,
            "groups": self.groups,
        }

    def sample(self, pool: Pool) -> Sample:
        """Checked once, and shared by the scores, the heat map and the audit."""
        if pool.sample is None:
            pool.sample = make_sample(**self.inputs(pool), encode=pool.encode)
            # A grid's pool draws some images twice, as the published protocol does. Any other repeat is a copy.
            if self.dataset.factor_grid is None and not self.held_out:
                pool.sample = keep_repeats_together(pool.sample)
            pool.sample.share_factor_work(self._blank)
        return pool.sample

    def score(self, pool: Pool, progress: Progress | None = None, quick: bool = False) -> Report:
        """With `quick`, only by the metrics that take under a second."""
        if not (metrics := [metric for metric in self.metrics if metric.quick or not quick]):
            return Report([], [], notes=[*self.notes, *pool.notes])
        report = run_metrics(self.sample(pool.scored), metrics, progress=progress)
        report.settings["distribution"] = self.distribution
        report.notes[:0] = [*self.notes, *pool.notes]
        if odd := [f"{one.name} ({one.kind})" for one in pool.scored.latents if one.kind in _UNORDERED]:
            report.notes.append(f"Scores that fit a line, such as mcc and r2, read {', '.join(odd)} as plain numbers.")
        return report

    def add_aligned_mig(self, model: Any, pool: Pool, report: Report) -> None:
        """Give the report of an unaligned Gaussian model the MIG that it would have with its axes solved."""
        if "mig" in report.scores and (codes := aligned_codes(model, self.dataset, pool.encoding)) is not None:
            sample = self.sample(pool)
            turned = run_metrics(sample.with_codes(codes[sample.row_numbers].astype(float)), "mig")
            report.scores[_ALIGNED] = turned.scores["mig"]
            report.about[_ALIGNED] = turned.about["mig"] | {
                "title": about(_ALIGNED).title,
                "meaning": about(_ALIGNED).meaning,
            }
            if turned.reasons:
                report.reasons[_ALIGNED] = turned.reasons["mig"]
            else:
                report.per_factor[_ALIGNED] = turned.per_factor["mig"]

    def audit(self, pool: Pool, report: Report, progress: Progress | None = None, quick: bool = False) -> Audit:
        sample = self.sample(pool.scored)
        return audit_sample(sample, self.metrics, report=report, perfect=True, progress=progress, quick=quick)

    def attribution(self, pool: Pool) -> dict[str, Any] | None:
        """Which factors each latent follows: its row of the heat map, and its label if the model draws anything."""
        if not self.metrics:
            return None
        found = attribute(self.sample(pool)).to_dict()
        if explains_nothing(pool.explained.get("explained", math.nan)):
            found["labels"] = [None] * len(pool.latents)
        return found

    def diagnose(self, model: Autoencoder, pool: Pool) -> dict[str, Any]:
        """What needs no labels. `reconstruction` is the distortion and `kl` the rate, in nats an image."""
        z, seen = pool.encoding.z, pool.seen_rows
        errors = {"reconstruction": self._reconstruction(model, self.images, z[: seen or None])}
        if self.held_out:
            unseen = Images(self.dataset, self.items[seen:], self.seed)
            with frozen(model):
                batches = unseen.batches(model, self.batch_size, _RECONSTRUCTED_ROWS)
                z = encoders.concatenate(encoders.infer(model, images) for images in batches).z
            errors = {
                "reconstruction": self._reconstruction(model, unseen, z),
                "reconstruction_seen": errors["reconstruction"],
            }
        known: dict[str, Any] = {}
        if self.dataset.condition:
            known["conditions"] = leakage(self.dataset, self.items, pool.codes, pool.active)
        if self.dataset.pin:
            known["pins"] = check_pins(model, self.dataset, self.batch_size)
        return {
            **errors,
            **pool.explained,
            **known,
            "kl": math.nan if np.isnan(pool.kl).all() else float(np.nansum(pool.kl)),
            "active": int(pool.active.sum()),
            "total_correlation": pool.tested.gaussian_total_correlation().item(),
            "kl_per_latent": pool.kl.tolist(),
        }

    @cached_property
    def _explained(self) -> Explained:
        return Explained(self.dataset, self.seed, self.batch_size)

    def intervene(self, model: Any, progress: Progress | None = None) -> dict[str, float]:
        """The two vote scores by true interventions on the whole grid, rather than by regrouping the pool."""
        grid = self.dataset.require_grid("scoring by true interventions (--exact)")
        if self.held_out:
            raise DisentError("true interventions range over the whole grid, so they cannot keep to held-out rows")
        wanted = [key for metric in self.metrics for key in metric.keys if key in _VOTE_SCORES]
        if not wanted:
            raise DisentError("true interventions are for the metrics beta_vae and factor_vae, and neither is chosen")
        if self.exclude:
            raise DisentError("true interventions vote on every factor, but this run's scoring.exclude leaves some out")
        space, rng = grid.space, np.random.default_rng(self.seed)
        # The protocol asks for 2.9 million codes, four times as many as dSprites has images: encode each once.
        known: dict[int, np.ndarray] = {}

        def encode(classes: np.ndarray) -> np.ndarray:
            rows = space.index(classes).tolist()
            if new := [row for row in dict.fromkeys(rows) if row not in known]:
                codes = self._codes(model, grid.items(space.classes(np.array(new))), rng)
                known.update(zip(new, codes, strict=True))
            return np.array([known[row] for row in rows])

        with frozen(model):
            scores = vote_scores(encode, space, seed=self.seed, progress=progress)
        return {key: scores[key] for key in wanted}

    def _encode_factors(self, model: Any, factors: np.ndarray) -> np.ndarray:
        items = self.dataset.items_of(factors)
        assert items is not None
        with frozen(model):
            return self._codes(model, items, [self.seed, 1])

    def _codes(self, model: Any, items: np.ndarray, seed: Any) -> np.ndarray:
        batches = Images(self.dataset, items, seed).batches(model, self.batch_size)
        return torch.cat([encoders.encode(model, images).codes for images in batches]).cpu().numpy()

    def _reconstruction(self, model: Autoencoder, among: Images, z: Tensor) -> float:
        """`z` has samples for the first of the images."""
        z, done, total = z[:_RECONSTRUCTED_ROWS], 0, 0.0
        with frozen(model):
            for images, given in among.with_conditions(model, self.batch_size, len(z)):
                with model.given(given):
                    logits = model.generate(z[done : done + len(images)].to(images.device))
                total += model.likelihood(logits.float(), images).item() * len(images)
                done += len(images)
        return total / done
