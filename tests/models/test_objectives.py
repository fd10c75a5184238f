"""Each objective against a value worked out with SciPy, NumPy or a closed form."""

import math

import numpy as np
import pytest
import torch
from scipy import integrate, special, stats

from disent import DisentError, models
from disent.models import Posterior
from disent.models.beta_tcvae import total_correlation
from disent.models.schedules import Schedule

RNG = np.random.default_rng(0)
MEAN, STD = RNG.normal(size=(5, 3)), RNG.uniform(0.3, 1.2, size=(5, 3))
KL = np.mean((-np.log(STD) + (STD**2 + MEAN**2) / 2 - 0.5).sum(1))


def make(model, latents=3, **options):
    torch.manual_seed(0)
    return model(network=models.Small((1, 16, 16), latents), **options)


def posterior(mean=MEAN, std=STD):
    return Posterior(torch.tensor(mean).float(), torch.tensor(2 * np.log(std)).float())


def test_kl_is_summed_over_latents_and_averaged_over_the_batch():
    normal = torch.distributions.Normal
    outside = torch.distributions.kl_divergence(normal(torch.tensor(MEAN), torch.tensor(STD)), normal(0, 1))
    assert outside.sum(1).mean().item() == pytest.approx(KL)
    assert make(models.VAE).regularizer(posterior()).item() == pytest.approx(KL, rel=1e-5)
    assert make(models.BetaVAE, beta=7).regularizer(posterior()).item() == pytest.approx(7 * KL, rel=1e-5)


def test_samples_have_the_posterior_mean_and_spread():
    torch.manual_seed(0)
    z = posterior(np.full((20_000, 1), 2.0), np.full((20_000, 1), 0.5)).z
    assert [z.mean().item(), z.std().item()] == pytest.approx([2, 0.5], abs=0.01)


def test_likelihoods_are_summed_over_pixels_and_averaged_over_the_batch():
    logits, images = RNG.normal(size=(4, 1, 16, 16)), RNG.integers(0, 2, size=(4, 1, 16, 16))
    p = special.expit(logits)
    expected = {
        "bernoulli": -stats.bernoulli(p).logpmf(images).sum() / 4,
        "gaussian": -stats.norm(p, 0.5**0.5).logpdf(images).sum() / 4 - 256 * math.log(math.pi) / 2,
    }
    for name, value in expected.items():
        loss = make(models.VAE, likelihood=name).likelihood(torch.tensor(logits), torch.tensor(images).double())
        assert loss.item() == pytest.approx(value)


def test_annealed_vae_charges_the_distance_from_a_rising_capacity():
    model = make(models.AnnealedVAE, capacity={"schedule": "linear", "start": 0, "end": 25, "steps": 100})
    for model.step, capacity in [(0, 0), (40, 10), (500, 25)]:
        assert model.regularizer(posterior()).item() == pytest.approx(1000 * abs(KL - capacity), rel=1e-5)


@pytest.mark.parametrize(("model", "added", "on_diagonal"), [(models.DIPVAEI, 0, 10), (models.DIPVAEII, 1, 1)])
def test_dip_vae(model, added, on_diagonal):
    c = np.cov(MEAN.T, bias=True) + added * np.diag((STD**2).mean(0))
    penalty = sum(on_diagonal * (c[i, i] - 1) ** 2 if i == j else c[i, j] ** 2 for i in range(3) for j in range(3))
    assert make(model, weight=5).regularizer(posterior()).item() == pytest.approx(KL + 5 * penalty, rel=1e-5)


def test_beta_tcvae():
    q = posterior()
    densities = [stats.norm(MEAN, STD).pdf(z) for z in q.z.numpy()]  # each (posteriors, latents)
    tc = np.mean([np.log(d.prod(1).mean() / d.mean(0).prod()) for d in densities])
    assert make(models.BetaTCVAE, beta=6).regularizer(q).item() == pytest.approx(KL + 5 * tc, rel=1e-4)


def test_box_vae_charges_the_kl_from_its_prior_above_that_of_an_unused_latent():
    def kl(mean, std):  # but for the prior's normaliser, which cancels
        q = stats.norm(mean, std)
        z = np.linspace(mean - 10 * std, mean + 10 * std, 2001)
        return integrate.simpson(q.pdf(z) * (q.logpdf(z) + z**4 / 12), x=z)

    expected = (np.vectorize(kl)(MEAN, STD) - kl(0, 1)).sum(1).mean()
    assert make(models.BoxVAE, beta=3).regularizer(posterior()).item() == pytest.approx(3 * expected, rel=1e-4)
    assert kl(0, 1) < min(kl(0, 0.95), kl(0, 1.05), kl(0.05, 1))


def correlated(rho, rows):
    """A posterior whose samples are a standard Gaussian pair with this correlation."""
    between = np.array([[0.7, rho], [rho, 0.7]])
    means = np.random.default_rng(rows).multivariate_normal([0, 0], between, rows)
    return posterior(means, np.full((rows, 2), 0.3**0.5))


@pytest.mark.slow
@pytest.mark.parametrize("rho", [0.0, 0.65])
def test_every_logged_total_correlation_is_near_the_closed_form(rho):
    expected = pytest.approx(-0.5 * math.log(1 - rho**2), abs=0.05)
    model = make(models.FactorVAE, latents=2, gamma=3, discriminator_width=32, discriminator_layers=2)
    assert correlated(rho, 10_000).gaussian_total_correlation().item() == expected
    assert total_correlation(correlated(rho, 1500)).item() == expected

    optimizer = torch.optim.Adam(model.discriminator.parameters(), 3e-3)
    for step in range(300):
        optimizer.zero_grad()
        model.side_loss(correlated(rho, 1000 + step)).backward()
        optimizer.step()
    q = correlated(rho, 10_000)
    assert ((model.regularizer(q) - q.kl) / 3).item() == expected
    assert model.terms["loss/tc_estimate"].item() == expected


def test_each_factor_vae_loss_reaches_its_own_network_only():
    model, images = make(models.FactorVAE), torch.rand(8, 1, 16, 16)
    for loss, moved, still in [
        (model.regularizer, model.network.encoder, model.discriminator),
        (model.side_loss, model.discriminator, model.network),
    ]:
        model.zero_grad()
        loss(model.posterior(images)).backward()
        assert all(p.grad is not None for p in moved.parameters())
        assert all(p.grad is None for p in still.parameters())


@pytest.mark.parametrize("model", [models.BetaVAE, models.FactorVAE, models.BetaTCVAE, models.DIPVAEII])
def test_mixed_precision_keeps_losses_in_float32(model):
    model, images = make(model), torch.rand(8, 1, 16, 16)
    with torch.autocast("cpu", torch.bfloat16):
        assert model.network.encoder(images).dtype == torch.bfloat16
        loss = model(images)
    assert {value.dtype for value in [loss, *model.terms.values()]} == {torch.float32}


@pytest.mark.parametrize("model", [models.BoxVAE, models.FactorVAE, models.BetaTCVAE, models.DIPVAEI])
def test_a_step_assumes_no_device_and_reads_nothing_back(model):
    """Meta tensors have no values, so `.item()` or a branch on one raises, as does mixing in a CPU tensor."""
    model = make(model).to("meta")
    q = model.posterior(torch.empty(8, 1, 16, 16, device="meta"))
    loss = model.network.decoder(q.z).sum() + model.regularizer(q) + model.side_loss(q)
    loss.backward()
    assert {p.grad.device.type for p in model.parameters()} == {"meta"}


@pytest.mark.parametrize(("shape", "quarter"), [("linear", 12.25), ("geometric", 8), ("cosine", 8.5 + 7.5 * 0.5**0.5)])
def test_schedules(shape, quarter):
    beta = Schedule.of("beta", {"schedule": shape, "start": 16, "end": 1, "steps": 100, "after": 0.1, "until": 0.5})
    assert [beta(step) for step in (0, 10, 20, 50, 999)] == pytest.approx([16, 16, quarter, 1, 1])


@pytest.mark.parametrize(
    ("weight", "cause"),
    [
        ({"start": 1, "end": 2}, "beta.schedule"),
        ({"schedule": "linear", "start": 1, "ends": 2}, "did you mean 'end'"),
        ({"schedule": "linear", "start": 1, "end": -2}, "beta.end"),
        ({"schedule": "geometric", "start": 0, "end": 2}, "cannot start or end at 0"),
        (float("nan"), "beta must be a number"),
    ],
)
def test_bad_weights_are_named(weight, cause):
    with pytest.raises(DisentError, match=cause):
        Schedule.of("beta", weight)
