"""Models at several weights: choosing each one's weight fairly, and how much the model, weight and seed matter."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from disent.errors import DisentError
from disent.reports.groups import Group
from disent.reports.records import SELECTION
from disent.reports.settings import differing
from disent.reports.statistics import Estimate, estimate

SOURCES = ["objective", "weight", "seed"]


def by_method(groups: Sequence[Group]) -> list[list[Group]]:
    methods = defaultdict(list)
    for group in groups:
        methods[group.method].append(group)
    return list(methods.values())


def tuned_keys(groups: Sequence[Group]) -> list[str]:
    """Those that differ between the settings of some method."""
    keys = (key for same in by_method(groups) for key in differing([group.settings for group in same]))
    return list(dict.fromkeys(keys))


def on_seeds(group: Group, seeds: Sequence[int], key: str) -> Estimate:
    return estimate(record.value(key) for record in group.records if record.seed in seeds)


def select(groups: Sequence[Group], seeds: Sequence[int], key: str, direction: int) -> list[Group]:
    """Each method's setting with the best mean on the `seeds`, with its other seeds alone."""
    if key in ("udr", ""):
        raise DisentError(
            "choosing a setting on some seeds needs a score that uses labels, or --metrics reconstruction"
        )
    finished = sorted({record.seed or 0 for group in groups for record in group.records})
    if missing := [seed for seed in seeds if seed not in finished]:
        raise DisentError(f"no finished run has the seed {missing[0]}; they have {', '.join(map(str, finished))}")
    chosen = []
    for same in by_method(groups):
        means = {group: direction * on_seeds(group, seeds, key).mean for group in same}
        if not (scored := [group for group in same if not math.isnan(means[group])]):
            raise DisentError(f"{same[0].label} has no value of {key} on the seeds that are to choose its setting")
        if not (candidates := [group for group in scored if any(record.seed not in seeds for record in group.records)]):
            raise DisentError(f"no seed is left to report {same[0].label} on: choose on fewer seeds, or train more")
        best = max(candidates, key=means.__getitem__)
        others = [record for record in best.records if record.seed not in seeds]
        for record in (record for group in same for record in group.records if record not in others):
            why = "its seed served to choose" if record.seed in seeds else f"{best.label} was chosen"
            record.status, record.problem = SELECTION, why
        chosen.append(replace(best, records=others))
    return chosen


def variance_shares(groups: Sequence[Group], keys: Sequence[str]) -> pd.DataFrame:
    """(scores, SOURCES) shares of the variance between runs, as in Table 5 of Locatello et al., 2019."""
    shares = {}
    for key in keys:
        rows = [(str(g.method), g.label, record.seed, record.value(key)) for g in groups for record in g.records]
        runs = pd.DataFrame(rows, columns=["method", "setting", "seed", "value"]).dropna().assign(study=0)
        if 1 < runs["setting"].nunique() < len(runs) and runs["value"].nunique() > 1:
            whole = _variance_within(runs, "study")
            objective = max(1 - _variance_within(runs, "method") / whole, 0)
            both = max(1 - _variance_within(runs, "setting") / whole, objective)
            shares[key] = objective, both - objective, 1 - both
    return pd.DataFrame.from_dict(shares, orient="index", columns=SOURCES)


def _variance_within(runs: pd.DataFrame, column: str) -> float:
    """Half the mean squared gap between two runs that share the column, but not their seed and its luck."""

    def over_pairs(*shared: str) -> np.ndarray:
        values = runs.groupby(list(shared))["value"]
        pairs = values.size() ** 2
        return np.array([(pairs * values.var(ddof=0)).sum(), pairs.sum()])

    gaps, pairs = over_pairs(column) - over_pairs(column, "seed")
    return float(gaps / pairs)
