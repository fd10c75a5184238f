"""A known nuisance, such as a subject or a batch, that a decoder is told so that the latents need not hold it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from disent.errors import DisentError, unknown
from disent.utils.text import tidy


@dataclass(frozen=True)
class Condition:
    """A class or a number. Its *value* is the place of the class among `classes`, or the number; NaN is unknown."""

    name: str
    usual: float  # the commonest class or the mean, for codes that come with no value
    classes: Sequence[str] = ()  # that training saw
    counts: Sequence[int] = ()  # of each class's training images
    untrained: Sequence[str] = ()  # that fell wholly into the test share, and so count as unknown
    low: float = 0.0  # the range of a number in training
    high: float = 1.0

    def label(self, value: float) -> str:
        return "unknown" if math.isnan(value) else self.classes[int(value)] if self.classes else f"{value:g}"

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """(rows,) values, evenly from the classes or the range."""
        return rng.integers(len(self.classes), size=rows) if self.classes else rng.uniform(self.low, self.high, rows)

    def values(self, labels: Iterable[Any], strict: bool = False) -> np.ndarray:
        """Of labels as a table has them, where a gap is None or NaN. With `strict` an untrained class is refused.

        >>> Condition("dose", 0, ["5", "20", "+"]).values([20.0, "+", None, "05"]).tolist()
        [1.0, 2.0, nan, 0.0]
        """
        places = {tidy(label): math.nan for label in self.untrained if not strict}
        places |= {tidy(label): place for place, label in enumerate(self.classes)}
        numbers = {_number(label): place for label, place in places.items()}

        def value(label: Any) -> float:
            text, number = tidy(str(label)), _number(label)
            if label is None or not text or (math.isnan(number) and isinstance(label, float | np.floating)):
                return math.nan
            if not self.classes:
                if not math.isfinite(number):
                    raise DisentError(f"{self.name} is a number, not {text!r}")
                return number
            for spelling in (text, text.removeprefix("'")):  # a CSV file guards "+" with an apostrophe
                if spelling in places:
                    return places[spelling]
            if math.isnan(number) or number not in numbers:
                raise self._unseen(f"{label:.15g}" if isinstance(label, float) else text)
            return numbers[number]

        return np.array([value(label) for label in labels], np.float32)

    def _unseen(self, label: str) -> DisentError:
        near = [*get_close_matches(label, self.classes, 3), *self.classes[:5]]
        return DisentError(
            f"the decoder was never trained on {self.name} {label!r}. It knows {len(self.classes):,} classes, "
            f"such as {', '.join(list(dict.fromkeys(near))[:5])}"
        )


def usual_values(conditions: Sequence[Condition], rows: int = 1) -> np.ndarray:
    """(rows, conditions)."""
    return np.tile(np.array([one.usual for one in conditions], np.float32), (rows, 1))


def with_labels(values: np.ndarray, conditions: Sequence[Condition], labels: Mapping[str, Any] | None) -> np.ndarray:
    """(rows, conditions) values, with those that `labels` names replaced: by one label, or by one for each row."""
    values, names = values.copy(), [one.name for one in conditions]
    for name, label in (labels or {}).items():
        if not names:
            raise DisentError(f"this model cannot be told {name}: it was trained without data.condition")
        if name not in names:
            raise unknown("condition", name, names)
        column = names.index(name)
        chosen = conditions[column].values(np.ravel(label).tolist(), strict=True)
        if len(chosen) not in (1, len(values)):
            raise DisentError(f"{name} needs one label or {len(values):,}, not {len(chosen):,}")
        values[:, column] = chosen
    return values


def _number(label: Any) -> float:
    try:
        return float(label)
    except (TypeError, ValueError):
        return math.nan
