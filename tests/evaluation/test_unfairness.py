"""Unfairness from images: a run, or any encoder, intervenes through its dataset."""

import numpy as np
import pytest
import torch
from support import results, train

import disent
from disent.data import ImageFile, Sprites

ROWS = {"train_rows": 200, "test_rows": 100}


def centroid(images):
    moments = torch.stack([images.sum((1, axis)) @ torch.arange(32.0) for axis in (2, 3)], dim=1)
    return (moments / images.sum((1, 2, 3))[:, None]).numpy()


def test_images_give_the_score_of_their_factors(tmp_path):
    rng = np.random.default_rng(0)
    factors = rng.permutation(np.indices((4, 5, 20)).reshape(3, -1).T * [3, 7, 2])
    images = np.zeros((400, 16, 16), np.uint8)
    images[:, 0, :3] = factors
    mixture, seen = np.array([[1, 0], [0.5, 1], [0, 0.25]]), []

    def encoder(batch):
        seen.append(np.round(255 * batch[:, 0, 0, :3].numpy()))
        return seen[-1] @ mixture

    def evaluate(rows):
        np.savez(tmp_path / f"{rows}.npz", images=images[:rows], factors=factors[:rows])
        return disent.evaluate(encoder, ImageFile(tmp_path / f"{rows}.npz", size=None), ["unfairness"], **ROWS)

    found, pool = evaluate(400).scores, np.concatenate(seen)[:300]
    arguments = {"codes": pool @ mixture, "factors": pool, "encode": lambda rows: rows @ mixture, "train_rows": 200}
    assert found == disent.score(**arguments, metrics="unfairness").scores
    assert found["unfairness"] > 0
    assert "needs true interventions" in evaluate(399).report.reasons["unfairness"]


def test_held_out_rows_cannot_be_intervened_on():
    data = Sprites(32, fixed={"shape": 0, "scale": 0, "orientation": 0}, hold_out=[{"x": [0, 1], "y": [0, 1]}])
    checked = disent.evaluate(centroid, data, ["unfairness"], distribution="held_out", **ROWS)
    assert "cannot keep to held-out rows" in checked.report.reasons["unfairness"]


@pytest.mark.slow
def test_a_run_logs_both_scores_and_evaluate_repeats_them(tmp_path):
    small = ["data=sprites", "data.size=32", "+data.fixed={orientation:0,x:0,y:0}"]
    logged = results(run := train(tmp_path / "run", *small, "metrics=[downstream,unfairness]"))
    assert not logged["about"]["unfairness"]["higher_is_better"]
    again = disent.evaluate(run).scores
    assert all(again[key] == pytest.approx(logged["scores"][key]) for key in ("downstream_100", "unfairness"))
