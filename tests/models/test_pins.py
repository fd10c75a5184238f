"""Pins on models whose images show the factors, and whose codes are a known turn of them."""

import copy
import math

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from support import same
from torch import nn

import disent
from disent import DisentError, models
from disent.callbacks import SeedEachStep
from disent.data import DataModule, GridDataset
from disent.data.pins import divide_labelled, give_pins
from disent.evaluation import Evaluator
from disent.evaluation.pins import check_pins
from disent.factors import Factor, FactorSpace

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

TURN = torch.linalg.qr(torch.randn(7, 7, generator=torch.Generator().manual_seed(1)))[0]
STRENGTHS = torch.tensor([1.0, 0.7, 0.5, 0.5, 0.8, 0.3, 0.0])
PINNED = ["hue", "x", "shape"]


def paint(values):
    return (values * STRENGTHS).view(-1, 1, 1, 7)


class Dials(GridDataset):
    """Each pixel holds a factor, or the hue's cosine or sine. The shapes stand in another order than their numbers."""

    space = FactorSpace(
        Factor("x", 12),
        Factor("y", 12),
        Factor("hue", 10, "periodic"),
        Factor("shape", 3, "categorical"),
        Factor("size", 12),
    )
    shape = (1, 1, 7)
    class_names = {"shape": ["disc", "heart", "square"]}  # noqa: RUF012

    def render(self, classes):
        (x, y, _, _, size), angle = (classes.T - 5.5) / 3.45, 2 * math.pi * classes[:, 2] / 10 + 1
        shape = torch.tensor([0, 1.22, -1.22])[classes[:, 3]]
        return paint(torch.stack([x, y, 1.41 * angle.cos(), 1.41 * angle.sin(), shape, size, 0 * x], dim=1)).sigmoid()


class Turned(models.Network):
    def __init__(self, shape=Dials.shape, latents=7):
        super().__init__(shape, latents)
        self.encoder, self.decoder = nn.Linear(7, 14), nn.Linear(7, 7, bias=False)
        self.encoder.register_forward_pre_hook(lambda _, images: images[0].logit().flatten(1))
        self.decoder.register_forward_hook(lambda _, __, logits: logits.view(-1, *shape))
        reading = (STRENGTHS.diag().pinverse() @ TURN).T
        self.encoder.weight.data = torch.cat([reading, torch.zeros(7, 7)])
        self.encoder.bias.data = torch.cat([torch.zeros(7), torch.linspace(-4, -5, 7)])
        self.decoder.weight.data = STRENGTHS[:, None] * TURN


def fit(model, data, steps=10, saving=(), **options):
    quiet = dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False)
    quiet |= {"enable_checkpointing": bool(saving), "limit_val_batches": 0}
    trainer = lightning.Trainer(max_steps=steps, accelerator="cpu", callbacks=[SeedEachStep(), *saving], **quiet)
    trainer.fit(model, DataModule(data, 256), **options)
    return model


def some(rows=500):
    classes = Dials.space.sample(rows, np.random.default_rng(1))
    return Dials().render(torch.tensor(classes)), torch.tensor(classes).float()


@pytest.fixture(scope="module")
def pinned():
    return fit(models.BetaVAE(network=Turned(), lr=1e-6), Dials(pin=PINNED, pin_labels=200))


def test_a_number_a_class_and_an_angle_are_read_under_their_names_and_in_their_units(pinned):
    assert [(one.name, one.kind) for one in pinned.latent_space[:4]] == [
        ("hue", "periodic"),
        ("x", "continuous"),
        ("shape", "categorical"),
        ("z4", "continuous"),
    ]
    assert (pinned.latent_space[0].period, pinned.latent_space[2].classes) == (10, ("disc", "heart", "square"))
    images, classes = some()
    hue, x, shape = pinned.encode(images)[:, :3].T
    assert ((hue - classes[:, 2] + 5) % 10 - 5).abs().max() < 0.3
    assert (x - classes[:, 0]).abs().mean() < 0.4
    assert torch.equal(shape, classes[:, 3])
    torch.testing.assert_close(pinned.decode(pinned.encode(images)), images, atol=0.04, rtol=0)


def test_the_check_is_on_other_images_and_sees_a_pin_that_slipped(pinned):
    data = Dials(pin=PINNED, pin_labels=200)
    checks = check_pins(pinned, data)
    assert [(one["used"], one["checked"], one["measure"]) for one in checks.values()] == [
        (200, 2000, measure) for measure in ("mean cosine", "correlation", "accuracy")
    ]
    assert min(one["holds"] for one in checks.values()) > 0.99
    slipped = copy.deepcopy(pinned)
    slipped.axes.rotation.copy_(slipped.axes.rotation.roll(3, 1))
    assert all(one["holds"] < one["chance"] + 0.1 for one in check_pins(slipped, data).values())


@pytest.mark.slow
def test_aligning_turns_only_the_other_latents(pinned):
    images, classes = some()
    in_training = fit(models.BetaVAE(network=Turned(), lr=1e-6, align=True), Dials(pin=PINNED, pin_labels=200))
    afterwards = disent.align(pinned, Dials())
    torch.testing.assert_close(afterwards.encode(images)[:, :3], pinned.encode(images)[:, :3])

    def worst_match(model):
        both = torch.cat([classes[:, [0, 1, 4]], model.encode(images)[:, 1:]], dim=1)
        return both.T.corrcoef()[:3, 3:].abs().amax(1).min()

    assert worst_match(pinned) < 0.95
    assert min(worst_match(in_training), worst_match(afterwards)) > 0.99


def test_the_weights_alone_bring_the_pins_and_not_the_labelled_images(pinned):
    fresh = models.BetaVAE(network=Turned())
    fresh.load_state_dict(pinned.state_dict())
    assert fresh.latent_space == pinned.latent_space
    assert same(fresh.state_dict(), pinned.state_dict())
    assert torch.equal(fresh.encode(some()[0]), pinned.encode(some()[0]))
    assert not any("labelled" in key for key in pinned.state_dict())


def test_the_pull_starts_once_the_labels_have_chosen_the_axes_and_no_buffer_moves():
    model, images = models.BetaVAE(network=Turned()), some()[0]
    give_pins(model, Dials(pin=PINNED, pin_labels=50))
    model.begin_fit(20)
    addresses, pulls = [buffer.data_ptr() for buffer in model.buffers()], []
    for _ in range(5):
        pulls.append(bool(model.loss_of(images) > model.terms["loss/total"]))
        model.finish_step()
    assert pulls == [False] * 3 + [True] * 2
    assert addresses == [buffer.data_ptr() for buffer in model.buffers()]


@pytest.mark.slow
def test_it_resumes_exactly(tmp_path):
    data, saving = (
        Dials(pin=PINNED, pin_labels=50),
        ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=4, save_top_k=-1),
    )
    whole = fit(models.BetaVAE(network=Turned()), data, saving=[saving])
    resumed = fit(models.BetaVAE(network=Turned()), data, ckpt_path=tmp_path / "step=4.ckpt")
    assert same(whole.state_dict(), resumed.state_dict())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["AdaGVAE", "BetaTCVAE", "DIPVAEII", "FactorVAE"])
def test_every_gaussian_model_takes_pins(name):
    data = Dials(pin=["y"], pin_labels=100)
    assert check_pins(fit(getattr(models, name)(network=Turned(), lr=1e-6), data, 4), data)["y"]["holds"] > 0.95


class Gaps(Dials):
    """x is known for one image in six, and y for one in 432."""

    def factors(self, items):
        values = items.astype(float)
        values[items[:, 4] > 1, 0] = np.nan
        values[(items[:, [0, 3, 4]] != (0, 0, 5)).any(1), 1] = np.nan
        return values


def test_a_rare_label_is_not_crowded_out_and_each_factor_keeps_some_back():
    data = Gaps(pin=["x", "y"], pin_labels=100)
    used, others = (~np.isnan(data.factors(items)[:, :2]) for items in divide_labelled(data))
    assert used.sum(0).tolist() == [50, 50]
    assert others.sum(0).min() > 10
    data.pin_labels = 10**6
    used, others = (~np.isnan(data.factors(items)[:, :2]) for items in divide_labelled(data))
    np.testing.assert_allclose(others.sum(0) / used.sum(0), 0.25, atol=0.02)


def test_no_score_is_computed_on_an_image_that_a_pin_used():
    data = Dials(pin=["x"], pin_labels=2000)
    used, pool = ({*data.rows_of(one)} for one in (divide_labelled(data).used, Evaluator(data, ["mig"]).items))
    assert (len(used), used & pool) == (2000, set())
    assert len(used & {*data.rows_of(Evaluator(Dials(), ["mig"]).items)}) > 100


def test_what_cannot_be_pinned_says_so(pinned):
    for model, data, reason in [
        (models.QLAE(network=Turned()), Dials(pin=["x"]), "QLAE cannot take data.pin"),
        (models.VAE(models.Small((1, 16, 16), 3)), Dials(pin=PINNED), "take 4 latents"),
        (models.VAE(Turned()), Dials(pin=["x"], pin_labels=1), "without two different labels"),
        (pinned, Dials(), r"set 'data.pin=\[hue,x,shape\]'"),
    ]:
        with pytest.raises(DisentError, match=reason):
            give_pins(model, data)
