"""Turn the runs into verdicts: on the four properties of a sound metric, and on each cell of the grid."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import permutations

import numpy as np
import pandas as pd

from disent.stress.cases import FACTORS, Case, Sweep, case
from disent.stress.encoders import ENCODERS

TOLERANCE = 0.1
CLEAN_SCORE = 0.5  # a metric that gives a perfect code less has no room to move, so keeping still proves nothing

Values = Mapping[Case, np.ndarray]  # one score's value for each seed
Departures = Iterator[tuple[str, np.ndarray]]  # where, and how far from sound for each seed


def _movement(sweep: Sweep, values: Values) -> Departures:
    for name, curve in sweep.curves.items():
        for (x, one), (y, other) in permutations(curve.items(), 2):
            yield f"{name}: higher at {x:g} than at {y:g}", values[one] - values[other]


def _dropping(sweep: Sweep, values: Values) -> Departures:
    for name, curve in sweep.curves.items():
        whole = values[curve[FACTORS]]
        if "redundant" in name:
            yield f"{name}: lower without the redundant factor", whole - values[curve[FACTORS - 1]]
        else:
            for k, part in curve.items():
                yield f"{name}: too high with {k} of {FACTORS} kept", values[part] - whole * k / FACTORS


def _noise(sweep: Sweep, values: Values) -> Departures:
    for name, curve in sweep.curves.items():
        if name.startswith("noise"):
            yield from ((f"{name}, {rows} rows", values[noise]) for rows, noise in curve.items())


PROPERTIES: dict[str, tuple[str, Callable[[Sweep, Values], Departures]]] = {
    "ignores correlation": ("correlation", _movement),
    "counts needed factors": ("dropping", _dropping),
    "ignores width": ("width", _movement),
    "gives noise 0": ("rows", _noise),
}


def judge_properties(scores: Mapping[str, Values], sweeps: Mapping[str, Sweep]) -> pd.DataFrame:
    """For each score and property: the largest mean departure, where it was, and the verdict."""
    rows = []
    for key, values in scores.items():
        clean = values[case("independent", "scaled")].mean()
        for name, (sweep, departures) in PROPERTIES.items():
            found = [(*_mean_and_error(sizes), where) for where, sizes in departures(sweeps[sweep], values)]
            found = [departure for departure in found if not math.isnan(departure[0])]
            size, _, where = max(found, default=(math.nan, 0, ""))
            if any(mean - 2 * error > TOLERANCE for mean, error, _ in found):
                verdict = "fails"
            elif not size <= TOLERANCE or not clean >= CLEAN_SCORE:
                verdict = "unclear"
            else:
                verdict = "holds"
            rows.append((key, name, max(size, 0), verdict, where if size > 0.005 else ""))
    return pd.DataFrame(rows, columns=["score", "property", "departure", "verdict", "where"])


def judge_grid(scores: Mapping[str, Values], cells: list[Case]) -> pd.DataFrame:
    """For each score, distribution and encoder: the mean over seeds, against the range that the encoder deserves."""
    rows = []
    for cell in cells:
        encoder = ENCODERS[cell.encoder]
        for key, values in scores.items():
            mean = _mean_and_error(values[cell])[0]
            verdict = "sound" if encoder.at_least <= mean <= encoder.at_most else "undefined"
            verdict = "false positive" if mean > encoder.at_most else verdict
            verdict = "false negative" if mean < encoder.at_least else verdict
            rows.append((key, cell.distribution, cell.encoder, mean, verdict))
    return pd.DataFrame(rows, columns=["score", "distribution", "encoder", "mean", "verdict"])


def _mean_and_error(values: np.ndarray) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return (float(values[0]) if len(values) else math.nan), 0.0
    return float(values.mean()), float(values.std(ddof=1) / math.sqrt(len(values)))
