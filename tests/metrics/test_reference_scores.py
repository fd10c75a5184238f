"""Each metric against the authors' own implementations, on the arrays in data/reference."""

import json
from pathlib import Path

import numpy as np
import pytest

import disent
from disent.factors import Factor, FactorSpace
from disent.metrics.dci import reduce_importance
from disent.metrics.interventions import vote_scores

FOLDER = Path(__file__).parents[2] / "data" / "reference"
SCORES = json.loads((FOLDER / "scores.json").read_text())
VOTES = json.loads((FOLDER / "vote_scores.json").read_text())
SIZES = np.array([3, 6, 40, 32, 32])
SPACE = FactorSpace(*(Factor(f"f{index}", int(size)) for index, size in enumerate(SIZES)))


def tolerance(key):
    return 0.02 if key.startswith("dci") else 0.005 if key in ("sap", "explicitness") or "info_" in key else 1e-5


def check(name, split, whole):
    """The references fitted `split` on the first 10,000 rows and tested on the rest, and gave `whole` those alone."""
    with np.load(FOLDER / f"{name}.npz") as file:
        codes, factors = file["codes"], file["factors"]
    first = disent.score(codes=codes, factors=factors, metrics=split, train_rows=10000)
    second = disent.score(codes=codes[:10000], factors=factors[:10000], metrics=whole)
    for key, value in (first.scores | second.scores).items():
        assert value == pytest.approx(SCORES[name][key], abs=tolerance(key)), key
    return first.matrices | second.matrices


@pytest.mark.parametrize("name", SCORES)
def test_closed_form_scores_match(name):
    matrices = check(name, "r2", "mig, modularity, irs, mcc")
    np.testing.assert_allclose(matrices["mutual_information"], SCORES[name]["mutual_information"], atol=1e-7)


@pytest.mark.slow
def test_fitted_scores_match():
    matrices = check("trained_aligned", "dci, sap, explicitness", "infomec")
    np.testing.assert_allclose(matrices["dci_importance"], SCORES["trained_aligned"]["dci_importance"], atol=0.03)


@pytest.mark.parametrize("name", SCORES)
def test_dci_reduction_is_exact(name):
    for key, value in reduce_importance(np.array(SCORES[name]["dci_importance"])).scores.items():
        assert value == pytest.approx(SCORES[name][key], abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(VOTES)[1::2])
def test_vote_scores_match(name):
    case, rng = VOTES[name], np.random.default_rng(1)

    def encode(classes):
        codes = (classes - (SIZES - 1) / 2) / np.sqrt((SIZES**2 - 1) / 12) @ case["weights"]
        return codes + case["noise_std"] * rng.standard_normal(codes.shape, dtype=np.float32)

    expected = {key: np.mean(case[key]) for key in ("beta_vae_score", "factor_vae_score")}
    assert vote_scores(encode, SPACE) == pytest.approx(expected, abs=0.02)
    pool = SPACE.sample(15000, rng)
    regrouped = disent.score(codes=encode(pool), factors=pool, metrics=["beta_vae", "factor_vae"])
    assert regrouped.scores == pytest.approx(expected, abs=0.04)
    assert not any("dependent" in note for note in regrouped.notes)
