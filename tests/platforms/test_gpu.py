"""Skipped without a GPU, unless DISENT_TEST_DEVICE=cpu asks for a rehearsal."""

import os
from functools import partial

import numpy as np
import pytest
import torch
from support import results, saved_step, train

import disent
from disent.cli import main
from disent.evaluation.evaluator import Evaluator
from disent.optimizers import SOAP
from disent.utils.hardware import choose_device, full_precision

DEVICE = torch.device(choose_device(os.environ.get("DISENT_TEST_DEVICE", "auto")))
pytestmark = pytest.mark.skipif(
    DEVICE.type == "cpu" and "DISENT_TEST_DEVICE" not in os.environ, reason="there is no GPU"
)
cuda_only = pytest.mark.skipif(DEVICE.type != "cuda", reason="it is for CUDA")


@pytest.mark.parametrize(
    "options",
    [
        ["model=factor_vae"],
        ["model=pose_vae", "trainer.deterministic=true"],
        ["experiment=fast", "trainer.precision=bf16-mixed"],
        pytest.param(["model=factor_vae", "trainer.precision=16-mixed"], marks=cuda_only),
    ],
    ids=" ".join,
)
def test_training_and_resuming(options, tmp_path, request):
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    train(tmp_path, *options, f"trainer.accelerator={DEVICE.type}")
    assert results(tmp_path)["device"] == DEVICE.type
    assert main(["train", f"resume={tmp_path}", "steps=9"]) == 0
    assert saved_step(tmp_path) == 9
    places = set()
    checkpoint = tmp_path / "checkpoints" / "last.ckpt"
    torch.load(checkpoint, lambda storage, place: places.add(place) or storage, weights_only=True)
    assert places == {"cpu"}


def test_sprites_are_those_of_the_cpu():
    data, rng = disent.data.DSprites(), np.random.default_rng(0)
    items = data.sample(256, rng)
    assert (data.images(items, rng, DEVICE).cpu() != data.render(items)).sum() <= 0.0005 * data.render(items).sum()


@pytest.mark.parametrize("network", ["Small", "Broadcast", "Gated", "Locatello"])
def test_codes_and_gradients_are_those_of_the_cpu(network):
    """TF32 would miss the codes' tolerance, and so would other noise in the pool."""
    torch.manual_seed(0)
    data, found = disent.data.DSprites(style="noisy"), []
    model = disent.models.Autoencoder(getattr(disent.models, network)(data.shape))
    evaluator, images = Evaluator(data, [], train_rows=64, test_rows=64), data.render(data.examples(16))
    for device in ("cpu", DEVICE):
        codes = evaluator.encode(model.to(device)).codes
        with full_precision():
            gradients = torch.autograd.grad(model(images.to(device)), model.parameters(), materialize_grads=True)
        found.append((codes, torch.cat([gradient.flatten().cpu() for gradient in gradients]).numpy()))
    for expected, got, tolerance in zip(*found, (2e-5, 1e-3), strict=True):
        assert np.linalg.norm(got - expected) <= tolerance * np.linalg.norm(expected)


@cuda_only
@pytest.mark.parametrize(
    ("model", "network", "optimizer"),
    [("FactorVAE", "Small", None), ("BetaVAE", "Gated", partial(SOAP, basis_every=1)), ("PoseVAE", "Pose", None)],
    ids=["adam", "soap", "pose"],
)
def test_a_step_never_waits_for_the_gpu(model, network, optimizer):
    data, rng = disent.data.DSprites(), np.random.default_rng(0)
    model = getattr(disent.models, model)(getattr(disent.models, network)(data.shape), optimizer=optimizer).to(DEVICE)
    optimizer = model.configure_optimizers()
    try:
        for mode in ("default", "error"):  # the first step uploads tables
            torch.cuda.set_sync_debug_mode(mode)
            model(data.images(data.sample(64, rng), rng, DEVICE)).backward()
            optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
