"""What a metric is: a function from a `Sample` to a `Result`, with what a reader needs to know of each score."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from disent.errors import DisentError
from disent.metrics.sample import Sample

Range = tuple[float, float]
UNIT: Range = (0.0, 1.0)
UNBOUNDED: Range = (-math.inf, math.inf)
AT_MOST_ONE: Range = (-math.inf, 1.0)  # held-out R² and its like: worse than a constant guess is negative

Progress = Callable[[str, float], None]  # called with what is running, and the share of all the work that is done


class Undefined(Exception):
    """Raised by a metric that cannot apply to a sample. Its scores become NaN, with this message as the reason."""


def one_in(factors: int) -> float:
    """The chance level of a score that has to name one of the factors."""
    return 1 / factors


@dataclass(frozen=True)
class About:
    """What a reader needs to know of one score.

    `chance` is what useless codes score with unlimited rows, as a number or a function of the number of factors,
    and `perfect` is the ideal. Either is None where it depends on the data; the audit measures both.
    """

    title: str
    meaning: str = ""  # the question that the score asks, in one line
    range: Range = UNIT
    chance: float | Callable[[int], float] | None = 0.0
    perfect: float | None = 1.0
    higher_is_better: bool = True

    def chance_level(self, factors: int) -> float | None:
        """`chance` as a number, for data with so many factors."""
        return self.chance(factors) if callable(self.chance) else self.chance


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
    """A function of a sample, with the facts that `@metric` declares."""

    name: str
    function: Callable[[Sample], Result | float]
    about: Mapping[str, About]  # by score key
    source: str = ""
    min_rows: int = 0
    predictive: tuple[str, ...] = ()  # the keys that are fitted on the training rows and measured on the test rows
    quick: bool = False  # it takes under a second at the published sizes, so every validation can afford it
    version: int = 1  # raised when the definition changes, since scores of different versions are not comparable
    gaps: bool = False  # it scores each factor on the rows that have it; others get the rows that have every label

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.about)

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
    scores: Mapping[str, About],
    *,
    source: str = "",
    higher_is_better: bool = True,
    min_rows: int = 0,
    predictive: Sequence[str] = (),
    quick: bool = False,
    version: int = 1,
    gaps: bool = False,
) -> Callable[[Callable[[Sample], Result | float]], Metric]:
    """Declare a function's score keys, each with an `About`. The metric takes the function's name.

    `predictive` names the keys that are fitted on the training rows and measured on the test rows. A `quick` metric
    takes under a second on 15,000 rows, and runs at every validation. Raise `version` when the definition changes.
    `higher_is_better=False` holds for all the keys, whatever their `About`s say.
    With `gaps` it may be given missing labels, and can use `Sample.by_factor`; otherwise it gets fully labelled rows.

    >>> @metric({"active_codes": About("Active codes", range=(0, math.inf))})
    ... def active(sample):
    ...     return (sample.spread > 0.05).sum()
    >>> active.name, active.keys
    ('active', ('active_codes',))
    """
    for key, about in scores.items():
        if not isinstance(about, About):
            raise DisentError(f"the score {key!r} must be described by a disent.metrics.About, not by {about!r}")
    if not higher_is_better:
        scores = {key: replace(about, higher_is_better=False) for key, about in scores.items()}
    tested = tuple(key for key in scores if key in predictive)
    return lambda function: Metric(function.__name__, function, scores, source, min_rows, tested, quick, version, gaps)
