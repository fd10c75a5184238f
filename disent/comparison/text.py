"""Wording shared by the terminal, the figures and the page."""

import math


def printable(text: object) -> str:
    r"""Spell out what would steer a terminal or cannot be encoded.

    >>> print(printable("β\x1b[2J"))
    β\x1b[2J
    """
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shorten(text: str, most: int) -> str:
    """Cut the middle, since labels tend to differ at their ends.

    >>> shorten("beta_vae β=4 lr=0.001", 12)
    'beta_v…0.001'
    """
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def decimal(value: float, like: float | None = None) -> str:
    """Three decimals for a score, fewer for nats. An interval takes the precision of its mean.

    >>> decimal(0.21349), decimal(54.321), decimal(0.26, like=54.321), decimal(math.nan)
    ('0.213', '54.3', '0.3', '–')
    """
    if not math.isfinite(value):
        return "–"
    size = abs(value if like is None else like)
    return f"{value:.3g}" if abs(value) >= 1e6 else f"{value:z.{3 if size <= 1 else 2 if size < 10 else 1}f}"
