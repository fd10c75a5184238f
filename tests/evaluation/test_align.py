"""Aligning afterwards, on models whose images show the factors, and whose codes are a known turn of them."""

import json
import math

import numpy as np
import pytest
import torch
from support import refusal, results, same
from torch import nn
from werkzeug.test import Client

import disent
from disent import DisentError, models
from disent.board.plugin import LatentsPlugin
from disent.cli import main
from disent.data import GridDataset
from disent.evaluation.aligning import aligned_codes
from disent.factors import Factor, FactorSpace

FEW = {"train_rows": 1000, "test_rows": 500}
TURN = torch.linalg.qr(torch.randn(5, 5, generator=torch.Generator().manual_seed(0)))[0]
LOG_VAR = torch.tensor([-6.0, -5.0, -5.5, -7.0, -6.5])


class Swatches(GridDataset):
    """Four pixels hold x, y, and the cosine and sine of a hue."""

    space = FactorSpace(Factor("x", 12), Factor("y", 12), Factor("hue", 10, "periodic"))
    shape = (1, 16, 16)

    def render(self, classes):
        x, y, hue = classes.T
        angle = 2 * math.pi * hue / 10
        values = torch.stack([(x - 5.5) / 3.5, (y - 5.5) / 3.5, 1.4 * angle.cos(), 1.4 * angle.sin(), 0 * angle], dim=1)
        return paint(values).sigmoid()


STRENGTHS = torch.tensor([1.0, 1.0, 0.5, 0.5, 0.0])


def paint(values):
    return nn.functional.pad(values * STRENGTHS, (0, 251)).view(-1, 1, 16, 16)


def turned_codes(images):
    values = images.logit().flatten(1)[:, :4] / STRENGTHS[:4]
    spare = 0.03 * (values @ torch.tensor([[311.0], [523.0], [97.0], [41.0]])).sin()  # as good as noise
    return torch.cat([values, spare], dim=1) @ TURN


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


class Exact(models.Network):
    def __init__(self, shape=Swatches.shape, latents=5):
        super().__init__(shape, latents)
        self.idle = nn.Parameter(torch.zeros(()))  # for an optimiser to hold
        self.encoder = Function(lambda x: torch.cat([turned_codes(x), LOG_VAR.expand(len(x), 5)], dim=1))
        self.decoder = Function(lambda z: paint(z @ TURN.T) + 0 * self.idle)


class Anybodys:
    def __init__(self, scale=None):
        self.scale = scale

    def encode(self, images):
        return (
            self.scale * turned_codes(images) if self.scale else (turned_codes(images), LOG_VAR.expand(len(images), 5))
        )

    def decode(self, codes):
        return paint(codes / (self.scale or 1) @ TURN.T).sigmoid()


def images(rows=200):
    return Swatches().render(torch.tensor(Swatches.space.sample(rows, np.random.default_rng(0))))


@pytest.mark.slow
@pytest.mark.parametrize("make", [lambda: models.Autoencoder(Exact()), Anybodys, lambda: Anybodys(40)])
def test_each_factor_gets_one_latent_and_the_images_stay(make):
    model, x = make(), images()
    aligned = disent.align(model, Swatches())
    assert sorted(latent.kind for latent in aligned.latent_space) == ["continuous"] * 3 + ["periodic"]
    torch.testing.assert_close(aligned.decode(aligned.encode(x)), x, atol=0.005, rtol=0)
    before, after = (disent.evaluate(one, Swatches(), ["mig"], **FEW).scores["mig"] for one in (model, aligned))
    assert (before < 0.3, after > 0.8) == (True, True)
    assert aligned.alignment.fall > 1
    assert "lie on a ring, and are now one periodic latent" in str(aligned.alignment)
    assert "little to gain" not in str(aligned.alignment)
    assert disent.traverse(aligned, Swatches(), **FEW).files


def test_the_kl_is_that_of_the_turned_posteriors_marginals():
    model = models.BetaVAE(network=Exact())
    aligned, x = disent.align(model, Swatches()), images(20)
    assert model.axes is None
    rotation, old = aligned.axes.rotation, model.posterior(x)
    turned = torch.distributions.MultivariateNormal(old.mean @ rotation, rotation.T @ LOG_VAR.exp().diag() @ rotation)
    marginals, prior = torch.distributions.Normal(turned.mean, turned.stddev), torch.distributions.Normal(0, 1)
    expected, (curve,) = torch.distributions.kl_divergence(marginals, prior), aligned.axes.curves
    expected[:, curve.places] = expected[:, curve.taken].sum(1, keepdim=True)
    torch.testing.assert_close(aligned.infer(x).kl_terms, expected[:, aligned.axes.kept])
    q = aligned.posterior(x[:1].repeat(4000, 1, 1, 1))
    torch.testing.assert_close(q.z.T.cov(), turned.covariance_matrix[0], atol=4e-4, rtol=0)


def test_the_codes_of_an_aligned_score_are_those_that_the_command_would_give():
    model, x = models.BetaVAE(network=Exact()), images()
    aligned = disent.align(model, Swatches())
    np.testing.assert_array_equal(aligned_codes(model, Swatches(), model.posterior(x)), aligned.encode(x))
    assert aligned_codes(aligned, Swatches(), aligned.infer(x)) is None


def test_its_weights_carry_the_axes_into_a_model_that_had_none():
    aligned, fresh = disent.align(models.BetaVAE(network=Exact()), Swatches()), models.BetaVAE(network=Exact())
    assert len(fresh.latent_space) == 5
    fresh.load_state_dict(aligned.state_dict())
    assert same(fresh.state_dict(), aligned.state_dict())
    assert fresh.latent_space == aligned.latent_space
    assert torch.equal(fresh.encode(images()), aligned.encode(images()))


@pytest.mark.slow
def test_aligning_twice_says_that_there_was_little_to_gain():
    once = disent.align(models.BetaVAE(network=Exact()), Swatches())
    twice = disent.align(once, Swatches(), kinds=True)
    assert "No kinds were found" in str(twice.alignment)
    assert "little to gain" in str(twice.alignment)
    torch.testing.assert_close(twice.decode(twice.encode(images())), images(), atol=0.005, rtol=0)


class InLogits(Anybodys):
    def decode(self, codes):
        return super().decode(codes).logit()


def test_what_cannot_be_aligned_says_so():
    for model, options, reason in [
        (models.QLAE(network=Exact()), {}, "QLAE cannot be aligned: its latent z0 is quantized"),
        (turned_codes, {}, "has no decode"),
        (models.VAE(models.Small(Swatches.shape, 65)), {}, "2 to 64 latents"),
        (models.VAE(Exact()), {"likelihood": "bernoulli"}, "its own likelihood"),
        (Anybodys(), {"likelihood": "l1"}, "gaussian, bernoulli"),
        (Anybodys(math.nan), {}, "codes are not finite"),
        (InLogits(), {"likelihood": "bernoulli"}, "not from 0 to 1"),
        (models.VAE(Exact()), {"out": "new"}, "not from a model"),
    ]:
        with pytest.raises(DisentError, match=reason):
            disent.align(model, Swatches(), **options)


def train(folder, model, steps=1):
    options = {"batch_size": 256, "scoring": FEW | {"audit": False}, "accelerator": "cpu", "val_every": 100}
    return disent.train(model, Swatches(), steps, ["mig"], folder, **options).folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_has_a_ring_that_wraps(run):
    kinds = [latent["kind"] for latent in results(run)["latents"]]
    assert sorted(kinds) == ["continuous"] * 3 + ["periodic"]
    assert results(run)["scores"]["mig"] > 0.8
    route, ring = Client(LatentsPlugin({"": run}, ".").get_plugin_apps()["/frame"]), kinds.index("periodic")
    asked = [{"run": run.name, "a": {"example": 0}, "moved": {ring: 1 + turns * 2 * math.pi}} for turns in (0, 0.5, 1)]
    start, halfway, end = (route.get(query_string={"q": json.dumps(one)}).json["decoded"] for one in asked)
    assert start == end != halfway


@pytest.mark.slow
def test_the_command_writes_an_ordinary_run_and_leaves_its_parent_alone(tmp_path, capsys):
    parent, child = train(tmp_path / "parent", models.BetaVAE(network=Exact())), tmp_path / "child"
    before = contents(parent)
    assert main(["align", str(parent), "--out", str(child)]) == 0
    assert "The criterion fell by" in capsys.readouterr().out
    assert contents(parent) == before
    assert_has_a_ring_that_wraps(child)
    model = disent.load(child)
    torch.testing.assert_close(model.decode(model.encode(images())), images(), atol=0.005, rtol=0)
    assert model.trained_with["origin"]["run"] == str(parent)
    assert disent.evaluate(child, audit=False).scores == results(child)["scores"]
    assert list(disent.compare(tmp_path).summary.query("score == 'mig'")["seeds"]) == [1, 1]
    assert "already holds a run" in refusal(capsys, "align", parent, "--out", child)
    assert "run's own folder" in refusal(capsys, "align", parent, "--out", parent / "aligned")
    with pytest.raises(DisentError, match="its parent's data"):
        disent.align(parent, disent.data.Sprites(32), out=tmp_path / "other")
    assert "little to gain" in str(disent.align(child, Swatches(), out=tmp_path / "twice").alignment)


@pytest.mark.slow
def test_training_ends_by_merging_a_ring(tmp_path):
    assert_has_a_ring_that_wraps(train(tmp_path, models.BetaVAE(network=Exact(), align=True), steps=10))
