import pytest
import torch
import torch.nn.functional as F

from disent import DisentError, models
from disent.models.networks.layers import NarrowConvTranspose, Unpatch

NETWORKS = [models.Small, models.Broadcast, models.Gated, models.Locatello]


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("shape", [(1, 64, 64), (3, 32, 32), (3, 128, 128), (4, 16, 48)])
def test_networks_adapt_to_the_image(network, shape):
    model = models.VAE(network(shape, latents=7))
    codes = model.encode(torch.rand(2, *shape))
    images = model.decode(codes)
    assert (codes.shape, images.shape) == ((2, 7), (2, *shape))
    assert 0 <= images.min() <= images.max() <= 1


@pytest.mark.parametrize("network", NETWORKS)
def test_an_unsupported_shape_is_refused(network):
    with pytest.raises(DisentError, match=r"multiples of 16.* 28 × 28"):
        network((1, 28, 28))


def test_the_published_network_has_the_published_layers():
    def layer(inputs, outputs, kernel=1):
        return inputs * outputs * kernel**2 + outputs

    network = models.Locatello((1, 64, 64))
    encoder = [(1, 32, 4), (32, 32, 4), (32, 64, 2), (64, 64, 2), (1024, 256), (256, 10), (256, 10)]
    decoder = [(10, 256), (256, 1024), (64, 64, 4), (64, 32, 4), (32, 32, 4), (32, 1, 4)]
    for part, layers in [(network.encoder, encoder), (network.decoder, decoder)]:
        assert sum(p.numel() for p in part.parameters()) == sum(layer(*sizes) for sizes in layers)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_fast_layers_equal_torchs(channels):
    torch.manual_seed(0)
    x, layer = torch.randn(2, 48, 5, 7), NarrowConvTranspose(48, channels)
    torch.testing.assert_close(layer(x), F.conv_transpose2d(x, layer.weight, layer.bias, stride=2, padding=1))
    assert torch.equal(Unpatch(4)(x[:, : 16 * channels]), F.pixel_shuffle(x[:, : 16 * channels], 4))


def test_encode_and_decode_name_what_they_cannot_take():
    model = models.VAE(models.Small((1, 64, 64)))
    with pytest.raises(DisentError, match=r"shape \(n, 1, 64, 64\)"):
        model.encode(torch.zeros(2, 64, 64))
    with pytest.raises(DisentError, match="span 255 to 255"):
        model.encode(torch.full((2, 1, 64, 64), 255, dtype=torch.uint8))
    with pytest.raises(DisentError, match=r"shape \(n, 10\)"):
        model.decode(torch.zeros(10))
