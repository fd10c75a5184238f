"""Failures measured with the companion code of Joshi et al. (shrutij01/identifiability-guard), and ours beside them.

Their values are means of five seeds from their saved results, or means of many draws from their generators.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from disent.metrics import make_sample, run_metrics
from disent.stress.cases import Case, case

RHOS, KEPT = (0, 0.5, 0.9, 0.99), (9, 7, 5, 3, 1)
DRAWS = {"mcc": 100, "mig": 30, "r2": 10, "dci": 10}
TRAIN_SHARE = 0.8  # their DCI trains on 160 of 200 rows, and their R² on 800 of 1,000


@dataclass(frozen=True)
class Claim:
    failure: str
    key: str
    setting: str
    cases: list[Case]
    theirs: tuple[float, ...]
    within: float

    @property
    def metric(self) -> str:
        return self.key.split("_")[0]

    def measure(self) -> list[float]:
        """Our mean for each case."""
        return [float(np.mean([self._score(one, seed) for seed in range(DRAWS[self.metric])])) for one in self.cases]

    def _score(self, one: Case, seed: int) -> float:
        sample = make_sample(**one.draw(seed), train_rows=int(TRAIN_SHARE * one.rows))
        return run_metrics(sample, self.metric).scores[self.key]


def claims() -> Iterator[Claim]:
    pearson, dci = "mcc_pearson", "dci_disentanglement"

    setting, cases = "ρ = 0, .5, .9, .99", [case("correlated", "mixed", 2000, rho=rho) for rho in RHOS]
    yield Claim("correlation inflates MCC", pearson, setting, cases, (0.668, 0.732, 0.861, 0.942), 0.03)
    cases = [case("correlated", "scaled", rho=rho) for rho in RHOS]
    yield Claim("correlation deflates MIG", "mig", setting, cases, (0.94, 0.89, 0.65, 0.34), 0.04)

    failure, setting = "dropped factors go unseen", "9, 7, 5, 3, 1 of 10 kept"
    yield Claim(failure, pearson, setting, _dropped("independent", 200), (1, 1, 1, 1, 1), 0.04)
    yield Claim(failure, "r2", setting, _dropped("independent", 1000), (0.9, 0.7, 0.5, 0.3, 0.1), 0.04)
    yield Claim(failure, dci, setting, _dropped("independent", 200), (0.86, 0.59, 0.35, 0.15, 0), 0.04)
    cases = _dropped("correlated", 1000)
    yield Claim("correlation hides the drop", "r2", setting, cases, (0.94, 0.82, 0.69, 0.54, 0.30), 0.04)

    cases = [case("independent", "wide_mixed", 200, ratio=ratio) for ratio in (1, 2, 5, 10)]
    yield Claim("width inflates DCI", dci, "m/d = 1, 2, 5, 10", cases, (0.28, 0.51, 0.69, 0.79), 0.08)
    cases = [case("independent", "wide_mixed", 2000, ratio=ratio) for ratio in (2, 5, 10)]
    yield Claim("width inflates MCC", pearson, "m/d = 2, 5, 10", cases, (0.739, 0.799, 0.833), 0.03)
    cases = [case("independent", "spread", 200, ratio=ratio) for ratio in (2, 3, 5, 10)]
    yield Claim("spread codes deflate MCC", pearson, "m/d = 2, 3, 5, 10", cases, (0.92, 0.84, 0.76, 0.67), 0.05)

    cases = [case("independent", "gaussian_noise", rows, d=10, ratio=5) for rows in (20, 100, 200, 1000)]
    yield Claim("noise scores above 0", pearson, "n = 20, 100, 200, 1000", cases, (0.539, 0.251, 0.175, 0.079), 0.02)
    cases = [case("independent", "scaled", rows) for rows in (40, 200, 1000)]
    yield Claim("few rows deflate MIG", "mig", "n = 40, 200, 1000", cases, (0.33, 0.74, 0.94), 0.05)


def _dropped(distribution: str, rows: int) -> list[Case]:
    return [case(distribution, "dropped", rows, d=10, keep=keep) for keep in KEPT]
