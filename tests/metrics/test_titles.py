import pickle
import subprocess
import sys

import numpy as np
import pytest

import disent
from disent.metrics import About, about, metric, resolve_metrics
from disent.metrics.registry import built_in

FACTORS = np.random.default_rng(0).integers(0, 4, size=(120, 2))


@metric({"spread": About("Spread", "how wide are the codes?", (0, 9), higher_is_better=False)}, version=3)
def spread(sample):
    return sample.spread.mean()


def test_every_built_in_score_has_a_title_and_asks_a_question():
    described = [about(key) for each in built_in().values() for key in each.keys]
    assert all(one.meaning.endswith("?") for one in described)
    assert len({one.title for one in described}) == len(described)


def test_a_users_title_direction_and_version_travel_with_the_report():
    recorded = disent.score(codes=FACTORS, factors=FACTORS, metrics=[pickle.loads(pickle.dumps(spread))]).to_dict()
    found = about("spread", recorded["about"])
    assert (found.title, found.meaning, found.higher_is_better) == ("Spread", "how wide are the codes?", False)
    assert recorded["about"]["spread"]["version"] == 3
    assert about("spread").title == "spread"


@pytest.mark.parametrize("given", ["mig, r2", "mig,r2,", ["mig, r2"], (" mig", "r2")])
def test_metric_lists_may_be_text(given):
    assert [each.name for each in resolve_metrics(given)] == ["mig", "r2"]


def test_each_score_lists_the_notes_that_bear_on_it():
    report = disent.score(codes=FACTORS[:, :1], factors=FACTORS, metrics="r2, mcc")
    few, matched = (next(note for note in report.notes if part in note) for part in ("too few", "matches only"))
    assert report.about["r2"]["notes"] == [few]
    assert report.about["mcc_pearson"]["notes"] == [few, matched]


@pytest.mark.slow
def test_asking_for_a_title_imports_nothing_heavy():
    code = "import sys, disent.metrics; print({'torch', 'scipy', 'pandas', 'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_direction_can_be_declared_for_the_whole_metric():
    lower = metric({"width": About("Width")}, higher_is_better=False)(spread.function)
    recorded = disent.score(codes=FACTORS, factors=FACTORS, metrics=[lower]).to_dict()
    assert about("width", recorded["about"]).higher_is_better is False
