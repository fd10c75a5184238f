"""Lightning callbacks, each usable alone in a plain Trainer and with anybody's module."""

from disent.callbacks.scores import Scores
from disent.callbacks.seeding import SeedEachStep
from disent.callbacks.traversals import Traversals

__all__ = ["Scores", "SeedEachStep", "Traversals"]
