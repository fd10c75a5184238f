"""What `disent.train` returns."""

from dataclasses import dataclass, field
from typing import Any

from disent.data import Dataset
from disent.models import Autoencoder
from disent.runs.folder import Run


@dataclass(frozen=True)
class TrainedRun(Run):
    """A run's `folder`, with the objects that were trained in it."""

    model: Autoencoder = field(repr=False, compare=False)
    dataset: Dataset = field(repr=False, compare=False)
    metrics: list[Any] = field(repr=False, compare=False)

    @property
    def scores(self) -> dict[str, float]:
        """Of the last step. An undefined score is NaN."""
        return self.read_results().scores
