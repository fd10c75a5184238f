"""Several datasets, choosing weights on some seeds, and what the variance is due to."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reports.made_runs import config, model, write_run, write_seeds

import disent
from disent.cli import main
from disent.reports.groups import group_records
from disent.reports.latex import latex_table
from disent.reports.leaderboard import leaderboards
from disent.reports.methods import variance_shares
from disent.reports.records import Record

PROTOTYPE = Path(__file__).parents[2] / "data" / "study" / "prototype.csv"
SPRITES = config()["data"]
LOW, HIGH = [0.10, 0.11, 0.12], [0.50, 0.52, 0.54]


def own_file(path, fingerprint="abc"):
    return {"name": "file", "_target_": "disent.data.ImageFile", "path": path, "fingerprint": fingerprint}


def rows_of(comparison):
    return {row.label: [*map(str, row.cells)] for row in leaderboards(comparison.verdicts)[0].rows}


def test_each_dataset_has_its_own_column_and_verdict(tmp_path, capsys, no_drawing):
    recipe = {"data": own_file("/home/me/cells.npz"), "lr": 0.5}
    write_seeds(tmp_path / "a", {"mig": LOW})
    write_seeds(tmp_path / "b", {"mig": HIGH}, model=model("mine", gamma=2))
    write_seeds(tmp_path / "c", {"mig": np.add(HIGH, 0.4)}, model=model(beta=1, align=True), **recipe)
    write_seeds(tmp_path / "d", {"mig": np.add(LOW, 0.6)}, model=model("mine", gamma=2), **recipe)
    comparison = disent.compare(tmp_path)
    assert rows_of(comparison) == {
        "beta_vae": ["0.920 ± 0.020 (β=1, aligned)", "0.110 ± 0.010 (β=4)"],
        "mine γ=2": ["0.710 ± 0.010", "0.520 ± 0.020"],
    }
    assert [len(verdict.tests) for verdict in comparison.verdicts] == [1, 1]
    assert set(comparison.runs["setting"]) == set(comparison.summary["setting"]) >= {"mine γ=2 on cells.npz"}

    assert main(["compare", str(tmp_path)]) == 0
    latex = latex_table(comparison.verdicts).replace("\n% ", " ")
    assert r"{{MIG}} & $n$ & {cells.npz} & {dsprites} \\" in latex
    assert [line.index("mathbf") > line.rindex("&") for line in latex.splitlines() if "mathbf" in line] == [False, True]
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text(encoding="utf-8"), latex):
        assert all(f"has the highest mean, {mean}" in " ".join(text.split()) for mean in ("0.920", "0.520"))
    assert {file.name for file in (tmp_path / "figures").iterdir()} == {
        f"{name}-mig-by-setting.pdf" for name in ("cells_npz", "dsprites")
    }


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        (
            {},
            {"data": SPRITES | {"correlate": [["x", "y"]]}},
            ['dsprites data.correlate=[["x", "y"]]', "dsprites data.correlate=[]"],
        ),
        ({}, {"scoring": config()["scoring"] | {"seed": 1}}, ["dsprites scoring.seed=0", "dsprites scoring.seed=1"]),
        (
            {"data": own_file("/a/x")},
            {"data": own_file("/b/x", "z")},
            ["x data.fingerprint=abc", "x data.fingerprint=z"],
        ),
        ({"data": own_file("/a/x")}, {"data": own_file("/moved/x")}, [""]),
        ({}, {"data": own_file("/a/x"), "results": {"status": "pending"}}, [""]),
    ],
)
def test_what_counts_as_another_dataset(tmp_path, first, second, names):
    write_run(tmp_path / "a", **first)
    write_run(tmp_path / "b", seed=1, **second)
    comparison = disent.compare(tmp_path)
    assert [study.name for study in comparison.studies] == names
    assert len(comparison.runs) == 2


@pytest.fixture(scope="module")
def tuning(tmp_path_factory):
    """β = 1 is lucky on the first two seeds, and β = 4 is better on the rest and over all."""
    folder = tmp_path_factory.mktemp("tuning")
    write_seeds(folder / "1", {"mig": [0.5, 0.5, *LOW], "error": [1] * 5}, beta=1)
    write_seeds(folder / "4", {"mig": [0.4, 0.4, *HIGH], "error": [2] * 5}, beta=4)
    for strength, level in [(1, 0.2), (2, 0.3)]:
        for seed in range(5):
            about = {"about": {"error": {"higher_is_better": False}}}
            scores = {"mig": level + seed / 100, "error": level}
            write_run(folder / f"m{strength}-{seed}", scores, about, seed=seed, model=model("mine", strength=strength))
    return folder


def test_some_seeds_choose_each_weight_and_the_others_are_reported(tuning, tmp_path, no_drawing):
    comparison = disent.compare(tuning, select_on=[0, 1])
    assert rows_of(comparison) == {
        "beta_vae β=1": ["0.110 ± 0.010", "1.000 ± 0.000"],
        "mine strength=2": ["0.330 ± 0.010", "0.300 ± 0.000"],
    }
    assert comparison.runs["status"].value_counts().to_dict() == {"selection": 14, "finished": 6}
    assert set(comparison.runs.dropna(subset="mig")["seed"]) == {2, 3, 4}
    assert "chosen by MIG on seeds 0 and 1" in comparison.verdict
    assert "left out" not in comparison.verdict
    assert comparison.variance.equals(disent.compare(tuning).variance)
    assert comparison.save(tmp_path).read_text(encoding="utf-8").count(">chosen<") == 2


def test_the_first_metric_chooses_in_its_own_direction(tuning):
    assert list(rows_of(disent.compare(tuning, metrics="error", select_on=range(2)))) == [
        "beta_vae β=1",
        "mine strength=1",
    ]


@pytest.mark.parametrize(
    ("seeds", "cause"),
    [("0,7", "no finished run has the seed 7"), ("0,1,2,3,4", "no seed is left"), ("-1", "at least 0")],
)
def test_seeds_that_cannot_choose_are_refused(tuning, capsys, seeds, cause):
    assert main(["compare", str(tuning), f"--select-on={seeds}"]) == 1
    assert cause in capsys.readouterr().err


def shares_of(table, keys):
    records = []
    for row in table.to_dict("records"):
        settings = {"model.name": row["objective"], "model.weight": float(row["weight"])}
        records.append(
            Record(None, "", "", seed=row["seed"], settings=settings, values={key: row[key] for key in keys})
        )
    return variance_shares(group_records(records)[0], keys)


def test_the_variance_is_parted_as_it_was_made(monkeypatch):
    monkeypatch.setattr("disent.reports.groups.add_agreement", lambda _: "no codes")
    rng, table = np.random.default_rng(0), pd.MultiIndex.from_product([range(2), range(200), range(2)]).to_frame()
    table.columns = ["objective", "weight", "seed"]
    table["noise"] = rng.normal(size=800)
    table["made"] = (2 * table["objective"] - 1) + 2**0.5 * (-1) ** table["weight"] + table["noise"]
    table["lucky"] = (-1) ** table["weight"] + (-1) ** table["seed"]  # two seeds of ±1 have a variance of 2
    shares = shares_of(table, ["made", "noise", "lucky"])
    assert shares.loc["lucky"].tolist() == pytest.approx([0, 1 / 3, 2 / 3])
    assert shares.loc["made"].tolist() == pytest.approx([0.25, 0.5, 0.25], abs=0.04)
    assert shares.at["noise", "seed"] > 0.9  # a plain R² would give the weight half


def test_the_variance_of_the_prototypes_study_is_as_it_was_reported(monkeypatch):
    monkeypatch.setattr("disent.reports.groups.add_agreement", lambda _: "no codes")
    shares = shares_of(pd.read_csv(PROTOTYPE), ["mig", "dci_disentanglement", "factor_vae_score"])
    assert (100 * shares.cumsum(axis=1)).round().iloc[:, :2].values.tolist() == [[31, 60], [54, 71], [37, 48]]
