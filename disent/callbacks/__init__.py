"""Lightning callbacks. `Scores` is public and works with any module that has an `encode`; the rest serve runs."""

from disent.callbacks.scores import Scores

__all__ = ["Scores"]
