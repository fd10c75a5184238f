"""Map where each metric misleads, on codes whose quality is known by construction. The names below are public."""

from disent.stress.cases import case
from disent.stress.distributions import DISTRIBUTIONS
from disent.stress.encoders import ENCODERS, Encoder
from disent.stress.suite import Results, run

__all__ = ["DISTRIBUTIONS", "ENCODERS", "Encoder", "Results", "case", "run"]
