"""What a metric is: a function from a `Sample` to a `Result`, with its range, direction and source."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pkgutil import resolve_name
from typing import Any

import numpy as np

from disent.metrics.sample import Sample

Range = tuple[float, float]
UNIT: Range = (0.0, 1.0)
AT_MOST_ONE: Range = (-math.inf, 1.0)  # held-out R² and its like: worse than a constant guess is negative

Progress = Callable[[str, float], None]  # called with what is running, and the share of all the work that is done


class Undefined(Exception):
    """Raised by a metric that cannot apply to a sample. Its scores become NaN, with this message as the reason."""


@dataclass
class Result:
    """What one metric found. A score that is undefined goes in `reasons` instead of `scores`."""

    scores: dict[str, float]
    matrices: dict[str, np.ndarray] = field(default_factory=dict)  # each (codes, factors)
    per_factor: dict[str, np.ndarray] = field(default_factory=dict)  # score key -> (factors,)
    settings: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    function: Callable[[Sample], Result | float]
    ranges: Mapping[str, Range]  # score key -> (lowest, highest)
    source: str = ""
    higher_is_better: bool = True
    min_rows: int = 0
    predictive: tuple[str, ...] = ()  # the keys that are fitted on the training rows and measured on the test rows

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.ranges)

    def __reduce__(self) -> tuple[Any, ...]:
        """A decorated function's name leads to its Metric, so pickle could not find the function by it."""
        module, name = (getattr(self.function, key, "") for key in ("__module__", "__name__"))
        if getattr(sys.modules.get(module), name, None) is self:
            return resolve_name, (f"{module}:{name}",)
        return Metric, tuple(getattr(self, item.name) for item in fields(self))

    def __call__(self, sample: Sample) -> Result:
        result = self.function(sample)
        return result if isinstance(result, Result) else Result({self.keys[0]: float(result)})


def metric(
    ranges: Mapping[str, Range],
    *,
    source: str = "",
    higher_is_better: bool = True,
    min_rows: int = 0,
    predictive: Sequence[str] = (),
) -> Callable[[Callable[[Sample], Result | float]], Metric]:
    """Declare a function's score keys and their ranges. The metric takes the function's name.

    >>> @metric({"active_codes": (0, math.inf)})
    ... def active(sample):
    ...     return (sample.spread > 0.05).sum()
    >>> active.name, active.keys
    ('active', ('active_codes',))
    """
    facts = dict(ranges), source, higher_is_better, min_rows, tuple(key for key in ranges if key in predictive)
    return lambda function: Metric(function.__name__, function, *facts)
