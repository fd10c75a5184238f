"""Factors that some rows lack: each is scored on the rows that have it."""

import json

import numpy as np
import pandas as pd
import pytest

import disent
from disent.metrics import METRICS

ROWS = 900
rng = np.random.default_rng(0)
FACTORS = np.c_[rng.integers(0, [3, 4], (ROWS, 2)), rng.uniform(0, 3, ROWS)]
CODES = FACTORS @ [[1, 0.2, 0, 0], [0, 1, 0.3, 0], [0, 0, 1, 0]] + rng.normal(0, 0.2, (ROWS, 4))
KNOWN = rng.random((ROWS, 3)) < [1, 0.7, 0.5]
GAPPED = np.where(KNOWN, FACTORS, np.nan)


def test_each_factor_gets_what_it_would_get_alone_on_its_own_rows():
    metrics = "mig, dci, r2, ridge, sap, explicitness, irs, modularity, downstream"
    report = disent.score(codes=CODES, factors=GAPPED, train_rows=600, metrics=metrics)
    rows = KNOWN[:, 1]
    alone = disent.score(codes=CODES[rows], factors=FACTORS[rows, 1], train_rows=rows[:600].sum(), metrics=metrics)
    for key, values in alone.per_factor.items():
        assert report.per_factor[key]["f1"] == pytest.approx(values["f0"]), key
    for name, matrix in alone.matrices.items():
        assert report.matrices[name][:, 1] == pytest.approx(matrix[:, 0]), name
    assert list(report.settings["labelled_rows"].values()) == KNOWN.sum(axis=0).tolist()
    assert any(f"f0 900, f1 {rows.sum()}" in note for note in report.notes)


def test_gaps_at_random_hardly_move_any_score():
    whole, gapped = (
        disent.score(codes=CODES[:, :3], factors=each, metrics=list(METRICS)) for each in (FACTORS, GAPPED)
    )
    assert gapped.scores == pytest.approx(whole.scores, abs=0.07)


def test_rows_with_no_label_change_nothing_and_keep_the_others_numbers():
    codes = np.r_[rng.normal(size=(50, 4)), CODES]
    codes[57, 0] = 1e4
    padded = disent.score(codes=codes, factors=np.r_[np.full((50, 3), np.nan), FACTORS], train_rows=650, metrics="r2")
    assert padded.scores == disent.score(codes=codes[50:], factors=FACTORS, train_rows=600, metrics="r2").scores
    assert any("Row 57 is an outlier" in note for note in padded.notes)
    assert padded.settings["labelled_rows"] == {"f0": ROWS, "f1": ROWS, "f2": ROWS}


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_every_way_to_write_a_gap_reads_the_same(dtype):
    words = pd.Series(np.array(list("abcd"))[FACTORS[:, 1].astype(int)]).astype(dtype).where(KNOWN[:, 1])
    expected = disent.score(codes=CODES, factors=GAPPED[:, 1], metrics="mig").scores
    for factors in (words, words.astype(object).fillna(" ").tolist(), pd.Series(GAPPED[:, 1]).astype("Int64")):
        assert disent.score(codes=CODES, factors=factors, metrics="mig").scores == expected


def test_a_metric_that_knows_nothing_of_gaps_gets_the_fully_labelled_rows():
    def rows(sample):
        return len(sample) + sample.values.sum() * 0

    assert disent.score(codes=CODES, factors=GAPPED, metrics=[rows]).scores == {"rows": KNOWN.all(axis=1).sum()}


def test_factors_that_no_row_has_together_are_scored_and_audited():
    factors = np.where(np.arange(ROWS)[:, None] % 3 == np.arange(3), FACTORS, np.nan)
    factors = np.c_[factors, np.where(np.arange(ROWS) < 5, np.arange(ROWS), np.nan), np.full(ROWS, np.nan)]
    checked = disent.audit(codes=FACTORS, factors=factors, metrics="mcc, r2, factor_vae", perfect=True)
    assert checked.scores == pytest.approx(checked.perfect, abs=0.03) and checked.scores["r2"] == pytest.approx(1)
    assert checked.chance["mcc_pearson"] < 0.15 and checked.report.factor_names == ["f0", "f1", "f2"]
    said = json.dumps(checked.to_dict(), allow_nan=False)
    assert all(part in said for part in ("no label are left out: f4", "10 labels are left out: f3", "only 0 rows"))


def test_held_out_rows_may_have_gaps():
    whole, gapped = (
        disent.audit(codes=CODES, factors=each, metrics="mcc, r2", train_rows=400, held_out=True)
        for each in (FACTORS, GAPPED)
    )
    assert gapped.scores == pytest.approx(whole.scores, abs=0.02)
    untested = np.where((np.arange(ROWS) < 400)[:, None] | [True, True, False], FACTORS, np.nan)
    report = disent.score(codes=CODES, factors=untested, metrics="r2", train_rows=400, held_out=True)
    assert report.reasons == {"r2": "no test row has a label for f2"}
