import pytest
import torch
import torch.nn.functional as F

from disent import DisentError, models
from disent.models.likelihoods import bernoulli


def test_a_glimpse_follows_what_it_is_centred_on():
    torch.manual_seed(0)
    encoder, images = models.Gated((2, 64, 128)).encoder, torch.rand(1, 2, 64, 128)
    moved = encoder.glimpse(images.roll((5, -12), (2, 3)), torch.tensor([[5 / 32, -12 / 64]]))
    torch.testing.assert_close(moved, encoder.glimpse(images, torch.zeros(1, 2)))


@pytest.mark.parametrize("side", [16, 32, 64, 128])
def test_a_glimpse_is_torchs_antialiased_resize_of_the_middle(side):
    torch.manual_seed(0)
    encoder, images = models.Gated((3, side, side)).encoder, torch.rand(2, 3, side, side)
    expected = F.interpolate(images, size=32, mode="bilinear", antialias=True)[..., 8:24, 8:24]
    torch.testing.assert_close(encoder.glimpse(images, torch.zeros(2, 2)), expected)


@pytest.mark.parametrize("scale", [0.1, 5, 200])
def test_the_quick_cross_entropy_equals_torchs(scale):
    torch.manual_seed(0)
    logits, images = (scale * torch.randn(3, 2, 16, 16)).requires_grad_(), torch.rand(3, 2, 16, 16)
    ours, torchs = bernoulli(logits, images), F.binary_cross_entropy_with_logits(logits, images, reduction="sum") / 3
    torch.testing.assert_close(ours, torchs, rtol=1e-6, atol=0)
    assert torch.equal(*(torch.autograd.grad(loss, logits)[0] for loss in (ours, torchs)))
    with pytest.raises(DisentError, match="the decoder gives"):
        bernoulli(logits, images[:, :1])
