"""A score added to runs that were trained without it."""

import json
import shutil

import pytest
from support import history, results, train

import disent
from disent.cli import main
from disent.runs.folder import Run


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("sweep")
    for seed in (0, 1):
        train(home / f"seed-{seed}", "data=sprites", "data.size=32", "steps=2", f"seed={seed}")
    return home


@pytest.fixture
def sweep(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "sweep")


@pytest.mark.slow
def test_saved_scores_join_the_runs_own_and_are_compared(sweep):
    run, command = sweep / "seed-1", ["evaluate", str(sweep), "--metrics", "sap", "--jobs", "1"]
    before, alone = results(run), disent.evaluate(run, metrics=["sap"], audit=False).scores
    assert main(command) == 0
    assert results(run) == before
    assert main([*command, "--save"]) == 0
    assert results(run)["scores"] == history(run)[-1]["scores"] == before["scores"] | alone
    assert results(run)["per_factor"]["mig"] == before["per_factor"]["mig"]
    assert disent.compare(sweep).runs.set_index("seed")["sap"][1] == pytest.approx(alone["sap"])


def test_a_run_that_cannot_be_scored_stops_no_other(sweep, capsys):
    Run(sweep / "seed-0").update_results(status="running")
    assert main(["evaluate", str(sweep), "--metrics", "irs", "--jobs", "1", "--save", "--json"]) == 1
    printed = json.loads(capsys.readouterr().out)
    assert "let it finish" in printed["errors"]["seed-0"]
    assert printed["scores"]["seed-1"]["irs"] == results(sweep / "seed-1")["scores"]["irs"]
    assert "irs" not in results(sweep / "seed-0")["scores"]


@pytest.mark.parametrize("other", [{"seed": 3}, {"train_rows": 50}, {"exclude": ["x"]}, {"exact": True}])
def test_scores_of_another_sample_are_not_saved(other, sweep):
    before = results(run := sweep / "seed-0")
    with pytest.raises(disent.DisentError, match="saved"):
        disent.evaluate(run, metrics=["mig"], audit=False, save=True, **other)
    assert results(run) == before
