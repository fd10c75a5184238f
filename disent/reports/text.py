"""Wording shared by the terminal, the figures and the page."""

import math
import re

MOST_NAMED = 5  # settings in one sentence
SPREAD = "Mean ± standard deviation over seeds."
_FOLDERS = re.compile(r"""(?<![^\s"'(\[=])(?:[A-Za-z]:|~|\.\.)?[\\/]+(?:[^\\/":]*[^\\/":\s][\\/]+)+(?=[^\s"])""")


def without_folders(text: str) -> str:
    r"""A report is sent to others, so a path that leads out of the project keeps only its last part.

    >>> without_folders(r'cannot copy /home/some one/x.npy to C:\Users\me\y.npy: ["../../me/z", "data/x"], 1/2')
    'cannot copy x.npy to y.npy: ["z", "data/x"], 1/2'
    """
    return _FOLDERS.sub("", text)


def shorten(text: str, most: int) -> str:
    """Cut the middle, since labels tend to differ at their ends.

    >>> shorten("beta_vae β=4 lr=0.001", 12)
    'beta_v…0.001'
    """
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def decimal(value: float, like: float | None = None) -> str:
    """Three decimals for a score, fewer for nats. A spread takes the precision of its mean.

    >>> decimal(0.21349), decimal(54.321), decimal(0.26, like=54.321), decimal(math.nan)
    ('0.213', '54.3', '0.3', '–')
    """
    if not math.isfinite(value):
        return "–"
    size = abs(value if like is None else like)
    return f"{value:.3g}" if abs(value) >= 1e6 else f"{value:z.{3 if size <= 1 else 2 if size < 10 else 1}f}"
