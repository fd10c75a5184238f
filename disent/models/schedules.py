"""Weights that are constant or follow a named schedule."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from disent.errors import DisentError, check_integer, check_number, unknown

Weight = float | Mapping[str, Any]

# (start, end, progress from 0 to 1) -> value
SHAPES: dict[str, Callable[[float, float, float], float]] = {
    "linear": lambda start, end, t: start + (end - start) * t,
    "geometric": lambda start, end, t: start * (end / start) ** t,
    "cosine": lambda start, end, t: end + (start - end) * (1 + math.cos(math.pi * t)) / 2,
}
_KEYS = ("schedule", "start", "end", "steps", "after", "until")


@dataclass(unsafe_hash=True)
class Schedule:
    """Moves from `start` to `end` between the shares `after` and `until` of `steps`, and is level outside them.

    >>> beta = Schedule.of("beta", {"schedule": "linear", "start": 100, "end": 4, "steps": 1000, "until": 0.5})
    >>> beta(0), beta(250), beta(900)
    (100.0, 52.0, 4.0)
    """

    start: float
    end: float
    schedule: str = "linear"
    steps: int | None = 1  # None until training pins it
    after: float = 0.0
    until: float = 1.0
    dial = None  # during a step that a GPU may replay: (that step, its value as a tensor)

    @classmethod
    def of(cls, name: str, weight: Weight) -> "Schedule":
        """Check a config's value. A plain number is constant."""
        if not isinstance(weight, Mapping):
            value = check_number(name, weight)
            return cls(value, value)
        for key in weight:
            if key not in _KEYS:
                raise unknown(f"key in the schedule of {name}:", key, _KEYS)
        if weight.get("schedule") not in list(SHAPES):
            raise unknown(f"{name}.schedule", weight.get("schedule"), SHAPES)
        start, end = (check_number(f"{name}.{key}", weight.get(key)) for key in ("start", "end"))
        after = check_number(f"{name}.after", weight.get("after", 0), 0, 1)
        until = check_number(f"{name}.until", weight.get("until", 1), 0, 1)
        if after >= until:
            raise DisentError(f"{name}.after ({after:g}) must be less than {name}.until ({until:g})")
        if weight["schedule"] == "geometric" and min(start, end) == 0:
            raise DisentError(f"the geometric schedule of {name} cannot start or end at 0")
        steps = check_integer(f"{name}.steps", weight["steps"]) if "steps" in weight else None
        return cls(start, end, weight["schedule"], steps, after, until)

    def to_weight(self) -> Weight:
        return self.start if self.constant else {key: value for key, value in asdict(self).items() if value is not None}

    @property
    def constant(self) -> bool:
        return self.start == self.end

    def __call__(self, step: int) -> float:
        if self.dial is not None and self.dial[0] == step:
            return self.dial[1]
        if self.steps is None and step:
            raise DisentError("this schedule needs steps, since no Trainer has told it how long training is")
        progress = (step / (self.steps or 1) - self.after) / (self.until - self.after)
        return SHAPES[self.schedule](self.start, self.end, min(max(progress, 0.0), 1.0))
