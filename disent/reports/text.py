"""Wording shared by the terminal, the figures and the page."""

import math

from disent.metrics.base import Range

INTERVALS = "Mean ± half its 95% interval over seeds, or [the interval] cut to the values that are possible."


def shorten(text: str, most: int) -> str:
    """Cut the middle, since labels tend to differ at their ends.

    >>> shorten("beta_vae β=4 lr=0.001", 12)
    'beta_v…0.001'
    """
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def decimal(value: float, like: float | None = None) -> str:
    """Three decimals for a score, fewer for nats. An interval takes the precision of its mean.

    >>> decimal(0.21349), decimal(54.321), decimal(0.26, like=54.321), decimal(math.nan)
    ('0.213', '54.3', '0.3', '–')
    """
    if not math.isfinite(value):
        return "–"
    size = abs(value if like is None else like)
    return f"{value:.3g}" if abs(value) >= 1e6 else f"{value:z.{3 if size <= 1 else 2 if size < 10 else 1}f}"


def interval(mean: float, margin: float, limits: Range) -> str:
    """What follows a mean. An interval that reaches past the values that are possible is cut there.

    >>> interval(0.35, 0.1, (0, 1)), interval(0.35, 1.29, (0, 1)), interval(0.09, 0.258, (0, 1))
    ('± 0.100', '[0, 1]', '[0, 0.348]')
    """
    if math.isnan(margin):
        return ""
    (lowest, highest), low, high = limits, mean - margin, mean + margin
    if (lowest <= low and high <= highest) or not lowest <= mean <= highest:
        return f"± {decimal(margin, like=mean)}"
    start = f"{lowest:g}" if low < lowest else decimal(low, like=mean)
    return f"[{start}, {f'{highest:g}' if high > highest else decimal(high, like=mean)}]"
