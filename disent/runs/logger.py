"""A run's TensorBoard events."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import TensorBoardLogger
from torch.utils.tensorboard.summary import hparams

from disent.metrics import in_order
from disent.runs.config import Config
from disent.runs.settings import flatten, without_paths
from disent.runs.title import data_title, is_aligned

_MEASURES = ("explained", "reconstruction", "kl", "step")  # the tab keeps an extended run's first `steps`
_SHOWN_ELSEWHERE = ("model.beta", "model.gamma", "model.align", "lr")


class RunLogger(TensorBoardLogger):
    """Writes straight into the run's folder, so that TensorBoard's legend shows the run's name."""

    def __init__(self, folder: Path, step: int) -> None:
        # purge_step hides what a killed run logged after its last checkpoint. TensorBoard ignores the first such
        # mark, so a new run leaves one too.
        super().__init__(folder, name="", version="", purge_step=step + 1, flush_secs=10)

    @property
    def log_dir(self) -> str:
        return self.save_dir  # as it is: Lightning would expand a $ or ~ in it

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        super().log_metrics({tag: value for tag, value in metrics.items() if tag != "epoch"}, step)

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """The HParams tab needs the score keys as well: see `declare`."""

    def declare(self, config: Config, score_keys: Sequence[str]) -> None:
        """Fill the HParams tab. It takes its columns from one run, so all runs give the same keys and types."""
        tags = [f"metrics/{key}" for key in in_order(score_keys)] + [f"validation/{key}" for key in _MEASURES]
        for summary in hparams(_columns(config), dict.fromkeys(tags, 0.0)):
            self.experiment._get_file_writer().add_summary(summary)

    def save(self) -> None:
        """config.yaml stands in for Lightning's hparams.yaml."""

    def finalize(self, status: str) -> None:
        """The audit is still to come, and a second writer would purge the first one's events."""

    def close(self) -> None:
        super().finalize("closed")


def _columns(config: Config) -> dict[str, Any]:
    def number(weight: Any, at: str = "end") -> float:
        value = weight.get(at) if isinstance(weight, Mapping) else weight
        return float(value) if isinstance(value, int | float) else 0.0  # a user's model may take anything

    rest = {"model": config.model, "data": config.data, "lr": config.lr, "trainer": config.trainer.others}
    others = {"optimizer": config.optimizer["name"]} | {
        key: value
        for key, value in flatten(without_paths(rest)).items()
        if not key.endswith((".name", "._target_")) and key not in _SHOWN_ELSEWHERE
    }
    return {  # the tab starts with the first five in the alphabet
        "beta": number(config.model.get("beta", 1)),
        "gamma": number(config.model.get("gamma", 0)),
        "model": str(config.model["name"]),
        "network": str(config.network["name"]),
        "seed": float(config.seed),
        "setup.aligned": "yes" if is_aligned(config.to_dict()) else "no",
        "setup.batch_size": float(config.batch_size),
        "setup.lr": max(number(config.lr, "start"), number(config.lr)),
        "setup.data": data_title(config.to_dict()),
        "setup.latents": number(config.network.get("latents", 10)),
        "setup.other": " ".join(f"{key}={value}" for key, value in others.items() if value not in (None, [])),
    }
