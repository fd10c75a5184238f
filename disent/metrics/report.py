"""The scores of one sample, with everything needed to read and repeat them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from disent.errors import DisentError
from disent.metrics.base import Metric, Result
from disent.utils.files import plain

FORMAT = 1


@dataclass
class Report:
    """What `disent.score` returns: the `scores` by key, with their `reasons`, `notes` and values `per_factor`."""

    code_names: list[str]
    factor_names: list[str]
    scores: dict[str, float] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)  # score key -> why it is NaN
    notes: list[str] = field(default_factory=list)
    per_factor: dict[str, dict[str, float]] = field(default_factory=dict)  # score key -> factor name -> value
    matrices: dict[str, np.ndarray] = field(default_factory=dict, repr=False)  # each (codes, factors)
    settings: dict[str, Any] = field(default_factory=dict, repr=False)  # the sample's; a metric's under its name
    about: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)  # score key -> title, version, notes…

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold: NaN and an unbounded end of a range become None."""
        return dict(plain({"format": FORMAT, **asdict(self)}))

    def _add(self, metric: Metric, result: Result, warnings: Sequence[str] = ()) -> None:
        """`warnings` are the sample's, which bear on every score."""
        if undeclared := [key for key in result.scores if key not in metric.about]:
            raise DisentError(
                f"metric {metric.name!r} returned {undeclared[0]!r}, but its score keys are {', '.join(metric.keys)}; "
                "declare them with @disent.metrics.metric"
            )
        for key in metric.keys:
            value = math.nan if key in result.reasons else float(result.scores.get(key, math.nan))
            if not math.isfinite(value):
                self.reasons[key] = result.reasons.get(key, f"{metric.name} gave no finite value")
                value = math.nan
            self.scores[key] = value
            about = metric.about[key]
            self.about[key] = {
                "metric": metric.name,
                "title": about.title,
                "meaning": about.meaning,
                "range": about.range,
                "higher_is_better": about.higher_is_better,
                "source": metric.source,
                "version": metric.version,
                "notes": list(dict.fromkeys([*warnings, *result.notes])),
            }
        for key, values in result.per_factor.items():
            self.per_factor[key] = dict(zip(self.factor_names, map(float, values), strict=True))
        self.matrices.update({name: np.array(matrix) for name, matrix in result.matrices.items()})
        self.settings[metric.name] = result.settings
        self.notes += [note for note in result.notes if note not in self.notes]
