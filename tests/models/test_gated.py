import importlib
import sys

import pytest
import torch
import torch.nn.functional as F

from disent import DisentError, models
from disent.models.likelihoods import Bernoulli
from disent.models.networks import gated


def glimpse(images, centre):
    return gated.glimpse(centre, images=images, filters=models.Gated(images.shape[1:], width=2).encoder.filters)


@pytest.mark.slow
def test_a_glimpse_follows_what_it_is_centred_on():
    torch.manual_seed(0)
    images = torch.rand(1, 2, 64, 128)
    moved = glimpse(images.roll((5, -12), (2, 3)), torch.tensor([[5 / 32, -12 / 64]]))
    torch.testing.assert_close(moved, glimpse(images, torch.zeros(1, 2)))


@pytest.mark.parametrize("side", [16, 32, 64, 128])
def test_a_glimpse_is_torchs_antialiased_resize_of_the_middle(side):
    torch.manual_seed(0)
    images = torch.rand(2, 3, side, side)
    expected = F.interpolate(images, size=32, mode="bilinear", antialias=True)[..., 8:24, 8:24]
    torch.testing.assert_close(glimpse(images, torch.zeros(2, 2)), expected)


@pytest.mark.parametrize("scale", [0.1, 5, 200])
def test_the_quick_cross_entropy_equals_torchs(scale):
    torch.manual_seed(0)
    logits, images = (scale * torch.randn(3, 2, 16, 16)).requires_grad_(), torch.rand(3, 2, 16, 16)
    bernoulli = Bernoulli((2, 16, 16))
    ours, torchs = bernoulli(logits, images), F.binary_cross_entropy_with_logits(logits, images, reduction="sum") / 3
    torch.testing.assert_close(ours, torchs, rtol=1e-6, atol=0)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in (ours, torchs)), rtol=0, atol=2e-7)
    with pytest.raises(DisentError, match="the decoder gives"):
        bernoulli(logits, images[:, :1])


@pytest.mark.slow
@pytest.mark.parametrize("sides", [(16, 16), (48, 32), (64, 64), (80, 144)])
def test_fused_training_has_the_values_and_gradients_of_the_plain_formulas(sides):
    """Nothing is fused in float64."""
    torch.manual_seed(0)
    network, images, found = models.Gated((2, *sides), width=13), torch.rand(3, 2, *sides), []
    network.encoder.votes.weight.data *= 300  # so that the glimpses differ, and cross the border
    network.decoder.code.weight.data *= 100
    for dtype in (torch.float32, torch.float64):
        codes = network.to(dtype).encoder(images.to(dtype))
        logits = network.decoder(codes[:, :10])
        assert ("Fused" in logits.grad_fn.name()) == (dtype == torch.float32)
        loss = Bernoulli(network.shape)(logits, images.to(dtype))
        found.append([codes, logits, *torch.autograd.grad(loss, network.parameters())])
    for fused, plain in zip(*found, strict=True):
        torch.testing.assert_close(fused.double(), plain, rtol=0, atol=2e-4 * plain.abs().max().item() + 1e-6)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_a_diverged_network_has_no_finite_loss(value):
    for name in ("encoder.votes.bias", "decoder.place.weight", "decoder.paint.bias"):
        model = models.VAE(models.Gated((1, 16, 16), width=4))
        model.network.get_parameter(name).data[:] = value
        assert not model(torch.rand(2, 1, 16, 16)).isfinite()


@pytest.mark.slow
def test_jacobians_and_second_derivatives_work_through_fused_passes():
    torch.manual_seed(0)
    decoder, z, found = models.Gated((1, 16, 16), 3, width=4).decoder, torch.randn(2, 3), []
    for dtype in (torch.float32, torch.float64):
        decoder, z = decoder.to(dtype), z.to(dtype)
        jacobians = [transform(decoder)(z) for transform in (torch.func.jacfwd, torch.func.jacrev)]
        jacobians.append(torch.autograd.functional.jacobian(decoder, z, vectorize=True))
        found.append([*jacobians, torch.autograd.functional.hessian(lambda z: decoder(z).square().sum(), z)])  # noqa: B023
    torch.testing.assert_close(*found, check_dtype=False, rtol=1e-3, atol=1e-4)


def test_an_ensemble_runs_under_vmap_on_shared_images():
    encoders, images = [models.Gated((1, 16, 16), 3, width=4).encoder for _ in range(2)], torch.rand(5, 1, 16, 16)
    weights = torch.func.stack_module_state(encoders)[0]
    together = torch.func.vmap(lambda one: torch.func.functional_call(encoders[0], one, images))(weights)
    torch.testing.assert_close(together, torch.stack([encoder(images) for encoder in encoders]))


@pytest.mark.slow
def test_a_cached_kernel_follows_a_change_in_another_file(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    start = "from disent.utils.jit import compiled\n"
    (tmp_path / "outer.py").write_text(start + "from inner import A, b\n@compiled\ndef total(): return A + b()")
    for a, b in [(1, 10), (2, 10), (2, 20)]:
        (tmp_path / "inner.py").write_text(start + f"A = {a}\n@compiled\ndef b(): return {b}")
        assert importlib.import_module("outer").total() == a + b
        del sys.modules["outer"], sys.modules["inner"]
