"""The error that users see, and checks that raise it."""

import math
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral, Real


class DisentError(ValueError):
    """Bad input. The message names the cause, and the command prints it without a traceback."""


def unknown(what: str, name: object, valid: Iterable[str]) -> DisentError:
    """The error for a name that is not among the valid ones.

    >>> print(unknown("metric", "mgi", ["mig", "dci"]))
    unknown metric 'mgi' (did you mean 'mig'?); choose from: mig, dci
    """
    valid = list(valid)
    close = get_close_matches(str(name), valid, n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return DisentError(f"unknown {what} {name!r}{hint}; choose from: {', '.join(valid)}")


def check_integer(name: str, value: object, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise DisentError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def check_number(name: str, value: object, minimum: float = 0.0, maximum: float = math.inf) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and minimum <= number <= maximum:
            return number
    limits = f"of at least {minimum:g}" if maximum == math.inf else f"from {minimum:g} to {maximum:g}"
    raise DisentError(f"{name} must be a number {limits}, not {value!r}")


def check_format(what: object, found: int, newest: int) -> None:
    if found > newest:
        raise DisentError(f"{what} has format {found}, but this disent reads up to {newest}: upgrade it")


def check_betas(name: str, value: object) -> tuple[float, ...]:
    """The decay rates of an optimiser's two moments."""
    if not isinstance(value, Sequence) or len(value) != 2:
        raise DisentError(f"{name} must be two numbers, such as [0.9, 0.99], not {value!r}")
    return tuple(check_number(name, beta, 0, 0.99999) for beta in value)
