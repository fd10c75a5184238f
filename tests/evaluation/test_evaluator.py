"""What a run's validation adds to the scores of arrays."""

import numpy as np
import pytest
import torch

import disent
from disent.data import Sprites
from disent.evaluation import Evaluator
from disent.evaluation.explained import Explained
from disent.models import BetaVAE, Small
from disent.runs.results import Diagnostics
from disent.runs.verdict import reconstruction_summary

DATA, FEW = Sprites(32), {"train_rows": 400, "test_rows": 200}


def untrained(seed=0):
    torch.manual_seed(seed)
    return BetaVAE(network=Small(DATA.shape, 3))


def test_one_evaluator_scores_each_model_as_its_codes_alone_are_scored():
    evaluator = Evaluator(DATA, ["beta_vae", "factor_vae"], **FEW)
    for seed in range(2):
        weights = torch.randn(32 * 32, 4, generator=torch.Generator().manual_seed(seed)) / 10
        pool = evaluator.encode(lambda images, weights=weights: images.flatten(1) @ weights)
        assert evaluator.score(pool).scores == disent.score(**evaluator.inputs(pool), metrics=evaluator.metrics).scores
        alone = disent.metrics.attribute(disent.metrics.make_sample(**evaluator.inputs(pool)))
        assert evaluator.attribution(pool) == alone.to_dict()


@pytest.mark.slow
def test_a_model_that_explains_nothing_has_no_labels_and_no_latents_in_use():
    model, evaluator = untrained(), Evaluator(DATA, ["mig"], **FEW)
    pool = evaluator.encode(model)
    found = evaluator.attribution(pool)
    assert np.max(found["shares"]) > 0.2 and found["labels"] == [None] * 3
    assert "of no use yet" in reconstruction_summary(Diagnostics(**evaluator.diagnose(model, pool)))


@pytest.mark.slow
def test_mig_aligned_is_the_mig_after_aligning_and_only_an_unaligned_model_has_it():
    model, evaluator = untrained(), Evaluator(DATA, ["mig"], **FEW)
    reports = []
    for each in (model, disent.align(model, DATA)):
        reports.append(evaluator.score(pool := evaluator.encode(each)))
        evaluator.add_aligned_mig(each, pool, reports[-1])
    assert reports[1].scores == {"mig": pytest.approx(reports[0].scores["mig_aligned"], abs=0.002)}


def test_pca_is_fitted_to_as_many_large_images_as_small_ones():
    assert [len(Explained(Sprites(size), 0, 128).seen) for size in (32, 128)] == [4000, 4000]
