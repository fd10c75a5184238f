"""The palette network and the relative error: what `experiment=images` is made of."""

import copy
import sys

import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from torch.utils.data import DataLoader

from disent import DisentError, models
from disent.data import DSprites
from disent.models.likelihoods import make_likelihood
from disent.models.moments import Moments
from disent.models.networks.palette import mix, patches


def make(shape, **options):
    torch.manual_seed(0)
    return models.BetaVAE(network=models.Palette(shape, 4, width=8), likelihood="relative", **options)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(1, 28, 20), (3, 64, 64), (5, 33, 70), (2, 5, 130)])
def test_it_takes_any_sides_and_channels(shape):
    model = make(shape)
    images = model.decode(model.encode(torch.rand(2, *shape)))
    assert images.shape == (2, *shape)
    assert 0 < images.min() < images.max() < 1


def test_a_side_past_the_limit_is_refused():
    with pytest.raises(DisentError, match="up to 512, not 513 × 8"):
        models.Palette((1, 513, 8))


@pytest.mark.parametrize("likelihood", ["bernoulli", "relative"])
@pytest.mark.parametrize(("shape", "lattices"), [((2, 28, 20), 1), ((3, 64, 64), 4), ((1, 33, 70), 6)])
@torch.no_grad()
def test_the_steps_lattices_average_to_the_whole_loss(shape, lattices, likelihood):
    network, loss = make(shape).network, make_likelihood(likelihood, shape)
    z, images, losses = torch.randn(3, 4), torch.rand(3, *shape), []
    for step in range(7, 7 + lattices):
        with network.drawing(step) as pixels:
            losses.append(loss(network.decoder(z), images, pixels))
    torch.testing.assert_close(sum(losses) / lattices, loss(network.decoder(z), images))


@torch.no_grad()
def test_no_weights_can_draw_a_seam():
    decoder = make((1, 256, 256)).network.decoder
    decoder.brushes.normal_(std=0.02)
    images = decoder(torch.randn(8, 4))
    for axis in (2, 3):
        jumps = images.diff(dim=axis).abs().movedim(axis, 0).flatten(1).mean(1)
        assert jumps[31::32].mean() < 1.5 * jumps.mean()  # between cells, and anywhere


@pytest.mark.slow
def test_the_fused_mixture_equals_its_formula():
    torch.manual_seed(0)
    inputs = (9 * torch.randn(6, 4, 3, 3, 2, 5)).requires_grad_(), torch.rand(3, 2, 6).requires_grad_()
    outer = torch.randn(3, 2, 8, 15)
    ours, plain = ([y, *torch.autograd.grad(y, inputs, outer)] for y in (mix(*inputs), mix.__wrapped__(*inputs)))
    torch.testing.assert_close(ours, plain)


@pytest.mark.slow
def test_the_fused_patches_equal_their_formula():
    torch.manual_seed(0)
    inputs = {"images": torch.rand(3, 2, 8, 12), "mean": torch.rand(2, 8, 12), "gain": torch.tensor(0.4)}
    torch.testing.assert_close(patches(**inputs), patches.__wrapped__(**inputs))


@pytest.mark.parametrize("noise", [0, 0.05])
def test_it_names_another_recipe_for_a_small_object_on_any_fixed_background(noise):
    network, data, rng = make((1, 64, 64)).network, DSprites(), np.random.default_rng(0)
    sprites, background = data.images(data.sample(32, rng), rng, torch.device("cpu")), torch.rand(1, 64, 64)
    assert "experiment=fast" in network.caveat(sprites + background + noise * torch.randn_like(sprites))
    assert network.caveat(sprites + torch.rand(32, 1, 1, 1) * background) is None  # now the light changes too
    assert network.caveat(background.expand(32, -1, -1, -1)) is None


def test_moments_are_numpys_whatever_the_batches_and_then_stay():
    images, moments = torch.rand(5000, 2, 3, 4) * torch.linspace(0.1, 1, 5000).view(-1, 1, 1, 1), Moments((2, 3, 4))
    for batch in images.split([1, 7, 3000, 1088, 904]):
        moments.observe(batch)
    np.testing.assert_allclose(moments.mean, images[:4096].numpy().mean(0), rtol=1e-4)
    assert moments.variance.item() == pytest.approx(images[:4096].numpy().var(0).mean(), rel=1e-4)


@pytest.mark.parametrize(("shape", "contrast"), [((1, 8, 8), 1), ((3, 40, 24), 0.01)])
def test_the_mean_image_has_the_same_relative_error_at_any_size_and_contrast(shape, contrast):
    images, loss = 0.3 + contrast * 0.5 * torch.rand(50, *shape), make_likelihood("relative", shape)
    mean = images.mean(0).expand_as(images)
    assert loss(mean.logit(), images).item() == pytest.approx(1600, rel=1e-3)
    assert (loss.fisher(mean) - loss.fisher(images)).square().sum().item() / 2 / 50 == pytest.approx(1600, rel=1e-3)


@pytest.mark.slow
def test_a_faint_copy_of_the_data_gives_the_same_loss_and_gradients():
    images, found = torch.rand(16, 3, 12, 12).double() - 0.5, []
    for contrast in (0.1, 0.02):
        model = make((3, 12, 12))
        loss = model(0.5 + contrast * images.float())
        found.append((loss, torch.cat([part.flatten() for part in torch.autograd.grad(loss, model.parameters())])))
    assert found[0][0].item() == pytest.approx(found[1][0].item(), rel=1e-3)
    assert (found[0][1] - found[1][1]).norm() < 0.01 * found[0][1].norm()


@pytest.mark.slow
def test_images_that_are_all_the_same_give_a_finite_loss():
    assert make((1, 8, 8))(torch.zeros(4, 1, 8, 8)).isfinite()


@pytest.mark.slow
def test_a_plain_trainer_measures_only_its_training_images_and_saves_them(tmp_path):
    model, images = make((1, 8, 8)), torch.rand(24, 1, 8, 8) / 5
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    trainer = Trainer(accelerator="cpu", max_epochs=1, **quiet)
    trainer.fit(model, DataLoader(images, 8), DataLoader(5 * images, 8))
    model.encode(5 * images)
    trainer.save_checkpoint(tmp_path / "model.ckpt")
    loaded, more = models.BetaVAE.load_from_checkpoint(tmp_path / "model.ckpt"), torch.rand(8, 1, 8, 8)
    assert loaded.likelihood.weight().item() == pytest.approx(1600 / images.numpy().var(0).sum(), rel=1e-4)
    for each in (loaded, copy.deepcopy(model)):  # both go on from the 24 images
        each.train()(more)
        torch.testing.assert_close(each.network.encoder.moments.mean, torch.cat([images, more]).mean(0))


def _observe_on_rank(rank, store, images):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    moments = Moments(images.shape[1:])
    for batch in images.chunk(2)[rank].split(4):
        moments.observe(batch)
    torch.distributed.destroy_process_group()
    torch.testing.assert_close([moments.mean, moments.variance], [images.mean(0), images.var(0, correction=0).mean()])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks, to spare two imports of torch")
def test_every_rank_has_the_moments_of_all_ranks_images(tmp_path):
    images = torch.rand(16, 1, 4, 4) * torch.linspace(0.1, 1, 16).view(-1, 1, 1, 1)
    torch.multiprocessing.start_processes(_observe_on_rank, (tmp_path / "store", images), 2, start_method="fork")
