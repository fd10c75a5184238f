"""UDR, recurring latents, users' names for them, and traversals from a given image."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from reports.made_runs import config, furnish, study_of, write_run

import disent
from disent.cli import main
from disent.data import Sprites
from disent.metrics.udr import similarities, udr
from disent.models import BetaVAE, Small
from disent.reports.agreement import udr_estimate
from disent.reports.featured import Featured
from disent.reports.statistics import estimate

FACTORS = np.random.default_rng(0).uniform(-1, 1, (300, 3))
ONE_LATENT = [FACTORS[:, :1]] * 3


def turned(*angles):
    """Codes for each seed: the first two factors turned by its angle, and the third as it is."""
    return [FACTORS @ [[np.cos(a), -np.sin(a), 0], [np.sin(a), np.cos(a), 0], [0, 0, 1]] for a in angles]


def write_setting(folder, beta, seeds, explained=0.8, scores=None):
    runs = []
    for seed, codes in enumerate(seeds):
        results = {"diagnostics": {"reconstruction": 20.0 * beta + seed, "explained": explained}}
        data = config()["data"] | {"name": "file", "path": "/home/me/cells.npz"}
        runs.append(write_run(folder / f"{beta}-{seed}", scores or {}, results, seed=seed, beta=beta, data=data))
        runs[-1].write_codes(codes, np.ones(codes.shape[1]))
    return runs


def test_without_factors_the_verdict_goes_by_agreement_and_shows_ties(tmp_path, capsys, no_drawing):
    scattered = turned(0, 0.3, 0.6, 0.95, 1.25)
    write_setting(tmp_path, 1, scattered, explained=0.9)
    write_setting(tmp_path, 4, turned(0, 0.01, 0.02, 0, 0.01))
    write_setting(tmp_path, 8, turned(0, 0.04, 0.01, 0, 0.01))
    assert main(["compare", str(tmp_path)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "Seeds agree most on their latents for β=4 (UDR 0." in printed
    assert "80% of the variance explained). Tied with it, as far as these seeds can show: β=8 (" in printed
    assert "They agree less for β=1 (" in printed
    assert printed.index("no number says which setting is best") < printed.index("agree most")
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert runs["udr"][:5].tolist() == pytest.approx(udr(scattered, [np.ones(3)] * 5))
    assert {"udr", "explained"} <= set(pd.read_csv(tmp_path / "summary.csv")["score"])
    assert "<h1>Comparing β on cells.npz</h1>" in (tmp_path / "report.html").read_text()


def test_collapsed_settings_agree_best_and_are_passed_over(tmp_path):
    write_setting(tmp_path, 1, turned(0, 0.1, 0.2))
    write_setting(tmp_path, 4, [FACTORS[:, :2]] * 3, explained=0.3)
    write_setting(tmp_path, 8, ONE_LATENT)
    comparison = disent.compare(tmp_path)
    assert comparison.runs.groupby("setting")["udr"].mean().idxmin() == "β=1"
    _, first, second, third, *_ = comparison.verdicts[0].summary()
    assert first.startswith("UDR can judge only β=1")
    assert second == "β=4 has collapsed, so its UDR does not count: it explains 30% of the variance, and β=1 80%."
    assert third.endswith("its seeds use fewer than two latents.")


def test_too_few_seeds_name_no_setting_by_reconstruction(tmp_path):
    for beta in (1, 4):
        runs = write_setting(tmp_path, beta, turned(0, 0, 0))
        runs[0].codes_file.write_bytes(b"broken")
    verdict = disent.compare(tmp_path).verdict
    assert "no UDR: it needs 3 seeds, and 2 have readable codes" in verdict
    assert "β=" not in verdict
    with pytest.raises(disent.DisentError, match="no setting has a UDR: it needs 3 seeds"):
        disent.compare(tmp_path, metrics="udr")
    assert "β=1 has the lowest mean" in disent.compare(tmp_path, metrics="reconstruction").verdict


def test_udr_can_be_asked_for_beside_labels(tmp_path):
    write_setting(tmp_path, 1, turned(0, 0.5, 1), scores={"mig": 0.5})
    write_setting(tmp_path, 4, turned(0, 0, 0), scores={"mig": 0.1})
    assert "udr" in disent.compare(tmp_path).runs
    comparison = disent.compare(tmp_path, metrics="udr")
    assert comparison.studies[0].main_scores == ["udr", "explained"]
    assert "agree most on their latents for β=4" in comparison.verdict


def test_the_interval_of_udr_is_the_jackknife_over_seeds():
    seeds = turned(0, 0.1, 0.5)
    left_out = [udr(seeds[:i] + seeds[i + 1 :], [np.ones(3)] * 2).mean() for i in range(3)]
    scores = udr(seeds, [np.ones(3)] * 3)
    jackknife = estimate(3 * scores.mean() - 2 * np.array(left_out))
    found = udr_estimate(estimate(scores))
    assert (found.mean, found.margin, found.std) == pytest.approx((scores.mean(), jackknife.margin, scores.std(ddof=1)))


def test_an_angle_and_a_class_agree_wherever_their_zero_lies():
    angle, kind = np.pi * FACTORS[:, 0], np.digitize(FACTORS[:, 1], [-0.3, 0.3])
    codes = [np.c_[angle, kind], np.c_[(2 - angle) % (2 * np.pi), (kind + 1) % 3]]
    alike = similarities(codes, [[1, 1]] * 2, [["periodic", "categorical"]] * 2)[0, 1]
    assert alike.diagonal() == pytest.approx([1, 1])
    assert udr(codes, [[1, 1]] * 2)[0] < 0.5


def test_each_latent_says_how_many_seeds_have_it_under_the_users_name(tmp_path):
    first, _, mixed = turned(0, 0, np.pi / 4)
    runs = write_setting(tmp_path, 4, [first, -np.exp(first[:, ::-1]), mixed])
    furnish(runs[2], mixed[:, 1:]).write_latent_names({"z1": "smile"})
    comparison = disent.compare(tmp_path)
    assert comparison.latents.groupby("seed")["recurs"].agg(list).tolist() == [[2, 2, 3], [3, 2, 2], [1, 3]]
    assert comparison.latents.dropna()[["seed", "latent", "name", "seeds"]].values.tolist() == [[2, "z1", "smile", 3]]
    [(_, shown, mosaic)] = Featured(comparison.studies[0]).traversals
    assert (shown.seed, mosaic.rows) == (2, [("z0 ~ scale", "1/3"), ("smile", "3/3")])

    runs[2].names_file.write_text("[")
    assert "names.yaml of 4-2 cannot be read" in next(study_of(tmp_path).warnings())


@pytest.mark.slow
def test_traversals_start_from_a_given_image(tmp_path, capsys, no_drawing):
    data, scoring = Sprites(size=32), {"train_rows": 40, "test_rows": 20, "audit": False}
    model = BetaVAE(network=Small(data.shape, latents=2))
    run = disent.train(model, data, 2, ["mig"], tmp_path / "run", batch_size=4, val_every=2, scoring=scoring)
    Image.new("L", (32, 32), 255).save(image := tmp_path / "white.png")
    [(_, _, mosaic)] = Featured(study_of(tmp_path), image).traversals
    expected = disent.traverse(run, image=image).traversals[0].tiles[0, 0]
    assert np.asarray(mosaic.tiles)[:64:2, :64:2, 0] == pytest.approx(255 * expected, abs=0.5)
    assert mosaic.strips()[0][2] in disent.compare(run, image=image).save(tmp_path / "out").read_text()

    assert main(["compare", str(tmp_path), "--image", "nowhere.png"]) == 1
    assert "there is no file nowhere.png" in capsys.readouterr().err
    assert not (tmp_path / "runs.csv").exists()
