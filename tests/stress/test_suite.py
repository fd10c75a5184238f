"""The suite's verdicts on metrics whose behaviour is known, its files, and the published results."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from disent import DisentError, stress
from disent.cli import main
from disent.metrics import About, metric
from disent.stress import published
from disent.stress.cases import case, grid, sweeps
from disent.stress.validity import judge_properties

pytestmark = pytest.mark.slow


@metric({"=<i>$\\one$": About("=<i>$\\one$")})
def always_one(sample):
    return 1.0


def first_code(sample):
    return float(sample.codes[0, 0])


@pytest.fixture(scope="module")
def results():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(published.DRAWS, "r2", 1)
        return stress.run(["r2", always_one], quick=True, jobs=1)


def verdicts(table, key, by):
    return table[table["score"] == key].set_index(by)["verdict"].to_dict()


def test_a_constant_metric_is_steady_and_blind(results):
    assert verdicts(results.properties, always_one.keys[0], "property") == {
        "ignores correlation": "holds",
        "counts needed factors": "fails",
        "ignores width": "holds",
        "gives noise 0": "fails",
    }


def test_the_grid_marks_r2s_known_errors(results):
    cells = verdicts(results.grid, "r2", ["distribution", "encoder"])
    assert [set(names) for names in zip(*cells, strict=True)] == [set(stress.DISTRIBUTIONS), set(stress.ENCODERS)]
    assert len(cells) < len(grid()) == len(stress.DISTRIBUTIONS) * len(stress.ENCODERS)
    assert cells["independent", "scaled"] == cells["independent", "gaussian_noise"] == "sound"
    assert cells["independent", "mixed"] == "false positive"
    assert cells["independent", "warped"] == "false negative"


def test_the_grid_is_the_mean_of_the_runs(results):
    runs = results.runs.query("score == 'r2' and distribution == 'redundant' and encoder == 'warped'")
    (mean,) = results.grid.query("score == 'r2' and distribution == 'redundant' and encoder == 'warped'")["mean"]
    assert runs["value"].nunique() == 2
    assert mean == pytest.approx(runs["value"].mean())


def test_a_departure_within_the_seeds_noise_or_a_score_with_no_range_is_unclear():
    swept = sweeps(quick=True)
    cases = {one for sweep in swept.values() for curve in sweep.curves.values() for one in curve.values()}
    flat = dict.fromkeys(cases, np.zeros(2))
    erratic = dict.fromkeys(cases, np.ones(2)) | {case("correlated", "mixed"): np.array([1.0, 0.4])}
    table = judge_properties({"flat": flat, "erratic": erratic}, swept)
    assert set(verdicts(table, "flat", "property").values()) == {"unclear"}
    assert verdicts(table, "erratic", "property")["ignores correlation"] == "unclear"


def test_the_files_stand_alone_and_keep_names_as_text(results, tmp_path):
    page = results.write(tmp_path).read_text()
    assert "=&lt;i&gt;" in page
    assert "<i>" not in page
    assert page.count("src=") == page.count('src="data:image/png') == 6
    runs = pd.read_csv(tmp_path / "stress.csv")
    assert set(runs["score"]) == {"r2", "'" + always_one.keys[0]}
    assert set(runs["format"]) == {1}


def test_a_users_encoder_and_metric_give_the_same_runs_in_workers(monkeypatch):
    monkeypatch.setitem(stress.ENCODERS, "sevens", stress.Encoder(lambda factors, rng: 0 * factors + 7, at_most=0.1))
    serial, parallel = (stress.run([lambda s: first_code(s)], quick=True, seeds=1, jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(serial.runs, parallel.runs)
    cells = parallel.grid.query("encoder == 'sevens'")
    assert set(zip(cells["mean"], cells["verdict"], strict=True)) == {(7, "false positive")}


def test_a_broken_encoder_is_named(monkeypatch):
    monkeypatch.setitem(stress.ENCODERS, "short", stress.Encoder(lambda factors, rng: factors[:-1]))
    with pytest.raises(DisentError, match=r"encoder 'short'.*same number of rows"):
        stress.run([first_code], quick=True, jobs=1)
    monkeypatch.setitem(stress.ENCODERS, "short", lambda factors, rng: factors)
    with pytest.raises(DisentError, match="must be an Encoder"):
        stress.run([first_code], quick=True, jobs=1)


@pytest.mark.parametrize("claim", list(published.claims()), ids=lambda claim: f"{claim.failure}: {claim.key}")
def test_published_failures_are_reproduced(claim, monkeypatch):
    monkeypatch.setattr(published, "DRAWS", {"mcc": 25, "mig": 10, "r2": 5, "dci": 5})
    ends = replace(claim, cases=[claim.cases[0], claim.cases[-1]])
    assert ends.measure() == pytest.approx([claim.theirs[0], claim.theirs[-1]], abs=claim.within)


def test_the_command_prints_the_map_and_writes_the_page(tmp_path, capsys):
    assert main(["stress", "--quick", "--metrics", "r2", "--seeds", "1", "--jobs", "1", "--out", str(tmp_path)]) == 0
    out, err = capsys.readouterr()
    assert "10 of 10 published values" in out
    assert str(tmp_path / "stress.html") in out
    assert "stress: 100%" in err


@pytest.mark.parametrize(("flags", "message"), [(["--seeds", "0"], "seeds must"), (["--metrics", "mgi"], "'mig'")])
def test_the_command_names_bad_input(flags, message, tmp_path, capsys):
    assert main(["stress", "--out", str(tmp_path), *flags]) == 1
    assert message in capsys.readouterr().err
