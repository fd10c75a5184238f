"""From an encoder to a pool of codes, and from that to scores and pictures."""

from disent.evaluation.evaluator import Evaluator

__all__ = ["Evaluator"]
