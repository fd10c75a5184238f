"""Generalisation, with encoders whose scores are known by construction."""

import json
import math

import numpy as np
import pytest
import torch
from support import refusal, results, train

import disent
from disent.cli import main
from disent.data import DSprites, GridDataset, Sprites
from disent.evaluation import Evaluator
from disent.factors import Factor, FactorSpace
from disent.metrics import METRICS
from disent.models import BetaVAE, Broadcast

CORNER = [{"a": [0, 1], "b": [0, 1]}]
ROWS = {"train_rows": 900, "test_rows": 600}


class Digits(GridDataset):
    """An image's pixels are its classes, in hundredths. Scores leave out the factor that only makes rows differ."""

    space, shape = FactorSpace(Factor("a", 4), Factor("b", 4), Factor("c", 3), Factor("copy", 90)), (1, 1, 4)

    def render(self, classes):
        return classes.reshape(-1, 1, 1, 4) / 100


def encoder(when_unseen):
    """Exact, but in the corner that is held out."""

    def encode(images):
        codes = (100 * images.flatten(1)[:, :3]).round()
        return torch.where((codes[:, :2] < 2).all(1, keepdim=True), when_unseen(codes), codes)

    return encode


def score(encode, metrics, hold_out=CORNER, distribution="held_out"):
    evaluator = Evaluator(Digits(hold_out=hold_out), metrics, distribution=distribution, exclude=["copy"], **ROWS)
    return evaluator.score(evaluator.encode(encode))


def test_the_pool_is_seen_rows_and_then_each_held_out_point_at_most_once():
    regions = [{"x": [0, 15], "y": [0, 15]}, {"x": [8, 23], "y": [8, 23]}]  # 448 positions, of which 64 are in both
    seen, held = np.split(Evaluator(DSprites(hold_out=regions), [], distribution="held_out").items[:, 3:], [10_000])

    def inside(xy):
        return np.array([(xy < 16).all(1), ((xy >= 8) & (xy < 24)).all(1)])

    assert len(held) == 5000 and inside(held).any(0).all() and not inside(seen).any()
    assert inside(held).all(0).mean() == pytest.approx(64 / 448, abs=0.015)
    small = Evaluator(DSprites(hold_out=[{"x": 0, "y": 0}]), [], distribution="held_out").items[10_000:]
    assert len(small) == len(np.unique(small, axis=0)) == 3 * 6 * 40


def test_an_encoder_that_is_right_only_where_it_was_trained_scores_as_noise_does():
    noisy, names = encoder(lambda codes: 3 * torch.rand(codes.shape)), ["factor_vae", "mig", "dci", "mcc", "r2"]
    held, mixed = (score(noisy, names, distribution=name).scores for name in ("held_out", "independent"))
    assert held["mig"] < 0.02 and held["mcc_pearson"] < 0.1 and held["dci_disentanglement"] < 0.05
    assert held["r2"] < 0 and held["factor_vae_score"] < 0.6
    # The trees round a uniform code on [0, 3] to the nearest class.
    assert held["dci_informativeness"] == pytest.approx((1 / 4 + 1 / 4 + 1 / 3) / 3, abs=0.04)
    assert mixed["mig"] > 0.5 and mixed["dci_informativeness"] > 0.8


def test_an_encoder_that_generalises_scores_one():
    found = score(encoder(lambda codes: codes), ["beta_vae", "factor_vae", "mig", "dci", "mcc", "r2", "explicitness"])
    assert found.scores == pytest.approx(dict.fromkeys(found.scores, 1), abs=0.02)


def test_r2_is_the_held_out_error_over_the_seen_variance():
    found = score(encoder(lambda codes: codes + torch.tensor([0.5, 0, 2])), ["r2", "mcc"])
    variance_of_a = np.cov([0, 1, 2, 3], aweights=[2, 2, 4, 4], ddof=0)
    expected = {"a": 1 - 0.25 / variance_of_a, "b": 1, "c": 1 - 4 / (2 / 3)}
    assert found.per_factor["r2"] == pytest.approx(expected, rel=0.06)
    assert found.scores["mcc_pearson"] == pytest.approx(1)  # a shift shows only beside the seen rows
    assert found.notes[:2] == [
        "Fitted on 900 seen rows and tested on 600 held-out ones: r2.",
        "From the 600 held-out rows alone: mcc_pearson, mcc_spearman.",
    ]


def test_a_factor_with_one_held_out_value_is_predicted_but_not_described():
    found = score(encoder(lambda codes: codes), list(METRICS), hold_out=[{"a": 0, "b": [0, 1]}])
    assert found.per_factor["r2"]["a"] == found.per_factor["dci_informativeness"]["a"] == pytest.approx(1)
    assert math.isnan(found.per_factor["mig"]["a"]) and found.scores["mig"] == pytest.approx(1, abs=0.01)
    assert np.isnan(found.matrices["dci_importance"]).all(0).tolist() == [True, False, False]
    assert found.reasons["factor_vae_score"] == "the held-out rows hold a single value of a"
    assert found.notes[1].endswith("does not vary there: a.")


def test_a_value_that_was_never_seen_cannot_be_classified():
    found = score(encoder(lambda codes: codes), ["dci", "r2"], hold_out=[{"a": 3}])
    assert found.per_factor["dci_informativeness"] == {"a": 0, "b": 1, "c": 1}
    assert found.scores["r2"] == pytest.approx(1)
    assert any("held out whole" in note for note in found.notes)


def test_the_audit_judges_the_held_out_rows():
    noisy = encoder(lambda codes: 3 * torch.rand(codes.shape))
    options = {"metrics": ["mig"], "distribution": "held_out", "exclude": ["copy"], **ROWS}
    checked = disent.evaluate(noisy, Digits(hold_out=CORNER), **options)
    assert {"missing_factors", "at_chance"} <= {finding.kind for finding in checked.findings}
    assert checked.perfect["mig"] == pytest.approx(1, abs=0.01)


def test_reconstruction_and_kl_are_of_the_held_out_images():
    """A decoder that is sure of black loses 5 more nats for each lit pixel, and a large sprite has more of those."""
    counts = {"shape": 1, "scale": 2, "orientation": 1, "x": 4, "y": 4}
    data = Sprites(32, counts, hold_out=[{"scale": 1}])
    model = BetaVAE(network=Broadcast(data.shape))
    model.decode_logits = lambda z: torch.full((len(z), *data.shape), -5.0)
    evaluator = Evaluator(data, [], distribution="held_out", train_rows=50, test_rows=50)
    found = evaluator.diagnose(model, evaluator.encode(model))
    small, large = (data.render(torch.from_numpy(items)) for items in np.split(evaluator.items, [50]))
    for key, images in [("reconstruction_seen", small), ("reconstruction", large)]:
        assert found[key] == pytest.approx(
            1024 * math.log1p(math.exp(-5)) + 5 * images.sum().item() / len(images), rel=1e-4
        )
    assert found["kl"] == pytest.approx(model.posterior(large).kl.item(), rel=1e-4)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    held = ["data.hold_out=[{x:[0,15],y:[0,15]}]", "scoring.distribution=held_out", "metrics=[mig,r2]"]
    return train(tmp_path_factory.mktemp("held") / "run", "data=sprites", "data.size=32", *held)


def evaluated(capsys, *arguments):
    capsys.readouterr()
    assert main([*map(str, arguments), "--json", "--no-audit"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.slow
def test_a_run_its_evaluation_and_its_export_agree(run, tmp_path, capsys):
    logged, again = results(run), evaluated(capsys, "evaluate", run, "--export", tmp_path / "codes.npz")
    assert logged["settings"]["distribution"] == "held_out" and "reconstruction_seen" in logged["diagnostics"]
    assert (again["scores"], again["diagnostics"]) == (logged["scores"], logged["diagnostics"])
    exported = evaluated(capsys, "score", tmp_path / "codes.npz", "--metrics", "mig,r2")["scores"]
    assert exported == {key: logged["scores"][key] for key in ("mig", "r2")}
    assert not any("may have seen" in note for note in again["notes"])
    other = evaluated(capsys, "evaluate", run, "data.hold_out=[{shape:1}]")
    assert "may have seen" in other["notes"][0]


@pytest.mark.slow
def test_a_clean_run_is_scored_on_noisy_sprites_with_its_own_hold_out(run, capsys):
    found = evaluated(capsys, "evaluate", run, "data=sprites", "data.size=32", "data.style=noisy")
    noisy, model = Sprites(32, style="noisy", hold_out=[{"x": [0, 15], "y": [0, 15]}]), disent.load(run)
    evaluator = Evaluator(noisy, ["mig", "r2"], distribution="held_out", train_rows=200, test_rows=100)
    by_hand = evaluator.score(evaluator.encode(lambda images: model.encode(images.mean(1, keepdim=True))))
    assert found["scores"] == pytest.approx(by_hand.scores) and found["scores"] != results(run)["scores"]
    assert "mean of the data's three channels" in found["notes"][0]
    assert disent.traverse(run, noisy)["animation"].n_frames > 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["data=dsprites"], "takes images of shape (1, 32, 32), but the data has (1, 64, 64)"),
        (["data.hold_out=[]"], "set data.hold_out"),
        (["data.stile=noisy"], "did you mean 'style'"),
        (["data=noisy"], "noisy_dsprites"),
        (["seed=1"], "seed=1 cannot be used here"),
        (["--exact", "--metrics", "factor_vae"], "cannot keep to held-out rows"),
    ],
)
def test_refusals(run, capsys, arguments, cause):
    assert cause in refusal(capsys, "evaluate", run, *arguments)


@pytest.mark.slow
def test_runs_scored_on_different_distributions_are_not_pooled(run, tmp_path):
    same = ["data=sprites", "data.size=32", "data.hold_out=[{x:[0,15],y:[0,15]}]", "metrics=[mig,r2]"]
    found = disent.compare(run, train(tmp_path / "seen", *same, "seed=1"))
    assert [study.name for study in found.studies] == [
        f"sprites scoring.distribution={name}" for name in ("held_out", "training")
    ]
    assert "held out of training" in disent.compare(run).verdict
