"""What `disent.score` accepts, and how it refuses the rest."""

import json

import numpy as np
import pandas as pd
import pytest

import disent
from disent import DisentError
from disent.metrics import About, Result, Undefined, make_sample, metric, run_metrics, score_keys

rng = np.random.default_rng(0)
FACTORS = rng.integers(0, [3, 5], size=(120, 2))
CODES = (8 * (FACTORS @ [[1, 0.3, 0], [0, 1, 0.2]] + rng.normal(0, 0.3, size=(120, 3)))).round() / 8  # fits bfloat16
WORDS = np.array(["ellipse", "heart", "square"])[FACTORS[:, 0]]


def score(**changes):
    return disent.score(**{"codes": CODES, "factors": FACTORS, "metrics": ["mig", "mcc", "r2"], **changes})


def spoilt(array, value, dtype=float):
    array = array.astype(dtype)
    array[7, 1] = value
    return array


def test_tensors():
    torch = pytest.importorskip("torch")
    codes = torch.tensor(CODES, requires_grad=True)
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    for form in [codes.bfloat16(), list(codes), *(codes.to(device) for device in devices)]:
        assert score(codes=form, factors=torch.tensor(FACTORS), kl=codes[0]).scores == score().scores


def test_frames_lists_and_text():
    codes = pd.DataFrame(CODES, columns=list("abc")).convert_dtypes()
    frame = score(codes=codes, factors=pd.DataFrame({"shape": WORDS, "x": FACTORS[:, 1]}))
    assert (frame.code_names, frame.settings["kinds"]) == (list("abc"), {"shape": "categorical", "x": "ordered"})
    mixed = [[word, x] for word, x in zip(WORDS.tolist(), FACTORS[:, 1].tolist(), strict=True)]
    for report in [frame, score(codes=CODES.tolist(), factors=mixed), score(factors=np.array(mixed, dtype="S"))]:
        assert report.scores == score().scores


def test_an_ordered_categorical_keeps_its_order():
    sizes = pd.Series(pd.Categorical.from_codes(FACTORS[:, 0], ["small", "medium", "x-large"], ordered=True))
    assert score(factors=sizes).scores == score(exclude=[1]).scores


def test_guessed_kinds_and_suspect_labels_are_reported():
    factors = pd.DataFrame({"shape": ["haert", *WORDS[1:]], "scale": FACTORS[:, 1] / 10, "id": np.arange(120)})
    notes = " ".join(score(factors=factors).notes)
    assert "shape categorical, scale ordered, id continuous" in notes and "'haert'" in notes
    assert not any("guessed" in note or "labels" in note for note in score(kinds="ordered").notes)


def test_an_excluded_factor_is_not_checked():
    assert score(factors=spoilt(FACTORS, np.inf), exclude="f1").scores == score(factors=FACTORS[:, 0]).scores


def test_input_is_not_changed_or_frozen():
    codes = np.asfortranarray(CODES)
    score(codes=codes)
    assert codes.flags.writeable and np.array_equal(codes, CODES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"codes": spoilt(CODES, np.nan)}, "codes has NaN.* at row 7, column 1"),
        ({"codes": spoilt(CODES, "x", object)}, "'x', which is not a number, at row 7, column 1"),
        ({"factors": spoilt(FACTORS, -np.inf)}, "factors has infinity at row 7, column 1"),
        ({"factors": spoilt(FACTORS, "?", str)}, r"'\?' among numbers.* at row 7"),
        ({"factors": [None, 3, *WORDS[2:]]}, "a number among text labels at row 1"),
        ({"factors": ["Heart", *WORDS[1:]]}, "both 'Heart' and 'heart'"),
        ({"factors": [*FACTORS[:9, 0], *[None] * 111]}, "too few rows have labels"),
        ({"codes": np.ma.masked_less(CODES, 0)}, "masked"),
        ({"codes": CODES * 1j}, "real numbers"),
        ({"codes": CODES[:-1]}, "same number of rows"),
        ({"codes": CODES.T}, "codes looks transposed"),
        ({"factors": FACTORS.T}, "factors looks transposed"),
        ({"codes": CODES.T, "factors": FACTORS.T}, "both look transposed"),
        ({"codes": CODES[:, :2].T, "factors": FACTORS.T}, "both look transposed"),
        ({"codes": np.dstack([CODES, CODES])}, r"shape \(120, 3, 2\)"),
        ({"codes": "codes.npy"}, "single str"),
        ({"codes": [[1, 2], [3]]}, "differ in length"),
        ({"codes": pd.DataFrame(CODES), "factors": pd.DataFrame(FACTORS)[::-1]}, "different orders"),
        ({"codes": CODES[:5], "factors": FACTORS[:5]}, "too few rows"),
        ({"metrics": ["beta_vae"]}, "too few rows: beta_vae needs at least 192"),
        ({"metrics": ["mgi"]}, "choose from: beta_vae, factor_vae, mig"),
        ({"metrics": ["mcc_pearson"]}, "a score of the metric 'mcc'"),
        ({"metrics": ["numpy.no_such_metric"]}, "cannot import"),
        ({"metrics": []}, "no metric"),
        ({"metrics": [3]}, "neither"),
        ({"metrics": [lambda _: 1, lambda _: 2]}, "two of the metrics"),
        ({"kinds": ["ordered"]}, "1 entries for 2 factors"),
        ({"kinds": {"f0": "ordinal"}}, "unknown kind"),
        ({"factors": WORDS, "kinds": "ordered"}, "no order"),
        ({"factors": np.arange(120), "kinds": "categorical"}, "no two rows share"),
        ({"exclude": ["colour"]}, "unknown factor 'colour'"),
        ({"exclude": [0, 1]}, "no factor is left"),
        ({"factor_names": ["a", "a"]}, "more than one column named 'a'"),
        ({"train_rows": 120}, "leave at least 2"),
        ({"seed": -1}, "seed"),
        ({"kl": [1, 2]}, "each of the 3 codes"),
        ({"codes": np.broadcast_to(0.0, (10**8, 1))}, "rows is past the limit"),
        ({"codes": np.broadcast_to(0.0, (120, 10**5))}, "columns is past the limit"),
        ({"codes": np.zeros(4000), "factors": np.arange(4000) // 2, "kinds": "ordered"}, "classes is past the limit"),
    ],
)
def test_bad_arguments_name_the_cause(changes, message):
    with pytest.raises(DisentError, match=message):
        score(**changes)


def test_by_default_a_metric_with_too_few_rows_is_reported_and_the_rest_run():
    seen = []
    report = score(metrics=None, progress=lambda name, done: seen.append(done))
    assert list(report.scores) == score_keys() and seen == sorted(seen) and seen[-1] == 1
    assert set(report.reasons) == {"beta_vae_score", "factor_vae_score"}
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["scores"]["beta_vae_score"] is None


def test_own_metrics(tmp_path, monkeypatch):
    (tmp_path / "own_metric.py").write_text("def width(sample):\n    return sample.codes.shape[1]\n")
    monkeypatch.syspath_prepend(tmp_path)

    @metric({"low": About("Low"), "high": About("High")})
    def never(sample):
        raise Undefined("not today")

    report = score(metrics=["own_metric.width", never, "own_metric.width"])
    assert report.scores["width"] == 3 and report.reasons == {"low": "not today", "high": "not today"}
    with pytest.raises(DisentError, match="declare them"):
        score(metrics=lambda _: Result({"surprise": 1}))
    with pytest.raises(DisentError, match="must be described by"):
        metric({"share": (0, 1)})


def test_derived_samples_start_with_no_stale_statistics():
    sample, chosen = make_sample(codes=CODES, factors=FACTORS), ["mig", "mcc", "r2"]
    assert run_metrics(sample, chosen).scores == score().scores
    assert run_metrics(sample.with_codes(CODES[::-1, :2]), chosen).scores == score(codes=CODES[::-1, :2]).scores
    part = sample.with_rows(np.arange(50), np.arange(50, 90))
    assert run_metrics(part, chosen).scores == score(codes=CODES[:90], factors=FACTORS[:90], train_rows=50).scores
