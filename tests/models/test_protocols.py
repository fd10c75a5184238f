"""Ada-GVAE, JointVAE, QLAE and factorised support, each against a value worked out with SciPy, NumPy or torch's own."""

import copy
import functools
import itertools
import math

import lightning
import numpy as np
import pytest
import torch
from scipy import spatial, special, stats
from torch import distributions, nn

from disent import DisentError, models
from disent.models import Posterior, factorized_support

SHAPE = (1, 2, 2)


class Linear(models.Network):
    def __init__(self, shape=SHAPE, latents=4):
        super().__init__(shape, latents)
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(4, 2 * latents))
        self.decoder = nn.Sequential(nn.Linear(latents, 4), nn.Unflatten(1, shape))


def make(model, latents=4, **options):
    torch.manual_seed(0)
    return model(network=Linear(SHAPE, latents), **options)


def images(rows, seed=0):
    return torch.tensor(np.random.default_rng(seed).random((rows, *SHAPE))).float()


def encoded(model, x):
    return model.network.encoder(x).detach().double().numpy()


def reconstruction(model, z, x):
    layer, x = model.network.decoder[0], x.flatten(1).numpy()
    p = special.expit(z @ layer.weight.detach().numpy().T + layer.bias.detach().numpy())
    return -(x * np.log(p) + (1 - x) * np.log1p(-p)).sum(1).mean()


def normal_kl(mean, variance, other_mean=0.0, other_variance=1.0):
    q, p = (
        distributions.Normal(torch.tensor(m), torch.tensor(v).sqrt())
        for m, v in [(mean, variance), (other_mean, other_variance)]
    )
    return distributions.kl_divergence(q, p).numpy()


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("average", ["gvae", "ml_vae"])
def test_ada_gvaes_loss_pair_by_pair(average, symmetric):
    model, x = make(models.AdaGVAE, beta=3, average=average, symmetric=symmetric), images(80)
    model.network.encoder[1].weight.data *= 6  # variances then differ enough for the KL's direction to matter
    mean, log_var = np.split(encoded(model, x), 2, axis=1)
    variance, changed = np.exp(log_var), []
    for a, b in zip(range(40), range(40, 80), strict=True):
        delta = normal_kl(mean[a], variance[a], mean[b], variance[b])
        delta = delta + symmetric * normal_kl(mean[b], variance[b], mean[a], variance[a])
        shared = np.flatnonzero(delta < (delta.min() + delta.max()) / 2)
        changed.append(4 - len(shared))
        for cells in (np.s_[[a, b], latent] for latent in shared):
            if average == "gvae":
                mean[cells], variance[cells] = mean[cells].mean(), variance[cells].mean()
            else:
                mean[cells] = np.average(mean[cells], weights=1 / variance[cells])
                variance[cells] = stats.hmean(variance[cells])
    torch.manual_seed(1)
    z = mean + variance**0.5 * torch.randn(80, 4).numpy()  # each image has its own noise
    expected = reconstruction(model, z, x) + 3 * normal_kl(mean, variance).sum(1).mean()
    torch.manual_seed(1)
    assert model(x[:40], x[40:]).item() == pytest.approx(expected, rel=1e-5)
    assert model.terms["pairs/changed_latents"].item() == pytest.approx(np.mean(changed))


@pytest.mark.parametrize("average", ["gvae", "ml_vae"])
def test_ada_gvae_on_twins_and_on_extreme_variances(average):
    model, twins = make(models.AdaGVAE, average=average), Posterior(torch.ones(2, 4), -torch.ones(2, 4))
    assert torch.equal(model.share(twins).kl_terms, twins.kl_terms)
    log_var = torch.tensor([[-99.0, 99, -99, 0], [99, -99, -99, 0]], requires_grad=True)
    model.share(Posterior(torch.eye(2, 4), log_var)).kl.backward()
    assert log_var.grad.isfinite().all()


@pytest.mark.parametrize("others", [(), (torch.zeros(3, 5),)])
def test_ada_gvae_refuses_batches_without_partners(others):
    with pytest.raises(DisentError, match="partners"):
        make(models.AdaGVAE)(images(3), *others)


def test_joint_vaes_loss_in_evaluation_and_its_capacities():
    rising = {"schedule": "linear", "start": 0, "steps": 100}
    options = {"capacity": rising | {"end": 8}, "class_capacity": rising | {"end": 1}}
    model, x = make(models.JointVAE, 7, classes=[3, 2], gamma=5, **options).eval(), images(6)
    model.network.encoder[1].weight.data *= 6
    mean, first, second, log_var, _ = np.split(encoded(model, x), [2, 5, 7, 9], axis=1)
    gaussian_kl = normal_kl(mean, np.exp(log_var)).sum(1).mean()
    class_kl = sum(stats.entropy(special.softmax(a, 1), np.ones_like(a), axis=1).mean() for a in (first, second))
    for model.step, share in [(0, 0), (25, 0.25), (500, 1)]:
        torch.manual_seed(1)
        z = mean + np.exp(log_var / 2) * torch.randn(6, 2).numpy()
        z = np.hstack([z, np.eye(3)[first.argmax(1)], np.eye(2)[second.argmax(1)]])
        distance = abs(gaussian_kl - 8 * share) + abs(class_kl - math.log(6) * share)
        torch.manual_seed(1)
        assert model(x).item() == pytest.approx(reconstruction(model, z, x) + 5 * distance, rel=1e-5)
    assert np.allclose(model.encode(x), np.column_stack([mean, first.argmax(1), second.argmax(1)]))
    assert [latent.kind for latent in model.latent_space] == ["continuous"] * 2 + ["categorical"] * 2


def test_joint_vae_trains_through_samples_of_the_concrete_distribution():
    model, x = make(models.JointVAE, 3, classes=2, gamma=0), images(1)
    logits, q = encoded(model, x)[0, 1:3], model.posterior(x.expand(5000, *SHAPE))
    # Of two classes, the log-odds of a sample are logistic about those of the posterior, over the temperature.
    odds = (q.relaxed[:, 1] / q.relaxed[:, 2]).log().detach().numpy()
    assert stats.kstest(odds, stats.logistic((logits[0] - logits[1]) / 0.67, 1 / 0.67).cdf).pvalue > 0.01
    model(x).backward()
    assert (model.network.encoder[1].bias.grad[1:3] != 0).all()


def test_qlaes_loss_and_gradients():
    model, x = make(models.QLAE, values=5, weight=0.3), images(6)
    outputs, grid = encoded(model, x)[:, :4], np.array([-0.5, -0.25, 0, 0.25, 0.5])
    index = np.digitize(outputs, (grid[1:] + grid[:-1]) / 2)
    codes, error = grid[index], outputs - grid[index]
    assert np.array_equal(model.encode(x), codes)
    per_pixel = reconstruction(model, codes, x) / 4 + 0.3 * 2 * np.mean(error**2)  # as the paper states it
    loss = model(x)
    assert loss.item() == pytest.approx(4 * per_pixel, rel=1e-5)
    assert "loss/kl" not in model.terms

    loss.backward()
    pull = 4 * 0.3 * 2 * error / error.size
    on_values = [np.bincount(index[:, latent], -pull[:, latent], 5) for latent in range(4)]
    assert np.allclose(model.values.grad, on_values, atol=1e-6), "reconstruction does not move the values"
    through = model.decode(codes).flatten(1).sub(x.flatten(1)) @ model.network.decoder[0].weight.detach() / 6
    assert np.allclose(model.network.encoder[1].bias.grad[:4], (through.numpy() + pull).sum(0), atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_qlae_with_adam_takes_the_steps_of_adamw_without_decay_on_biases_and_values():
    model, batches = make(models.QLAE, lr=0.05, weight_decay=0.7), [images(6, seed) for seed in range(4)]
    twin = copy.deepcopy(model)
    groups = [
        {
            "params": [p for name, p in twin.named_parameters() if name.endswith("weight") == decays],
            "weight_decay": rate,
        }
        for decays, rate in [(True, 0.7), (False, 0)]
    ]
    optimizer = torch.optim.AdamW(groups, 0.05)
    for batch in batches:
        optimizer.zero_grad()
        twin(batch).backward()
        optimizer.step()
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    lightning.Trainer(accelerator="cpu", max_epochs=1, **quiet).fit(model, iter(batches))
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


def scipy_hausdorff(points):
    return spatial.distance.directed_hausdorff(list(itertools.product(*points.T)), points)[0] ** 2


@pytest.mark.parametrize("at_once", [2**20, 2000])
def test_factorized_support_sums_squared_hausdorff_distances(at_once, monkeypatch):
    monkeypatch.setattr(factorized_support, "_AT_ONCE", at_once)
    mean = np.random.default_rng(0).normal(size=(11, 4))
    distances = [scipy_hausdorff(mean[:, pair]) for pair in itertools.combinations(range(4), 2)]
    q, kl = Posterior(torch.tensor(mean), torch.zeros(11, 4)), (mean**2).sum(1).mean() / 2
    model = make(models.FactorizedSupport, beta=2, gamma=7)
    assert model.regularizer(q).item() == pytest.approx(2 * kl + 7 * sum(distances))
    some = make(models.FactorizedSupport, beta=0, gamma=1, latent_pairs=5)
    left_out = {round(sum(distances) - some.regularizer(q).item(), 6) for _ in range(60)}
    assert sorted(left_out) == pytest.approx(sorted(distances), abs=1e-5)


def test_factorized_support_detaches_nothing_and_minds_the_support_alone():
    x, y = torch.randn(2, 3, 9, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(factorized_support.hausdorff, (x.requires_grad_(), y.requires_grad_()))
    diagonal = [[0.0, 0.0], [3.0, 3.0]] * 20
    assert factorized_support.hausdorff(*torch.tensor(diagonal).T[:, None]) == 9
    assert factorized_support.hausdorff(*torch.tensor([*diagonal, [0, 3], [3, 0]]).T[:, None]) == 0


PROTOCOLS = [models.AdaGVAE, models.JointVAE, models.QLAE, models.FactorizedSupport]


def loss_of(model, x):
    return model(*x.chunk(2)) if model.uses_pairs else model(x)


@pytest.mark.parametrize("model", PROTOCOLS)
def test_a_step_assumes_no_device_and_reads_nothing_back(model, monkeypatch):
    """Meta tensors have no values, so `.item()` or a branch on one raises, as does mixing in a CPU tensor."""
    monkeypatch.setattr(torch, "autocast", functools.partial(lambda real, _, **kw: real("cpu", **kw), torch.autocast))
    model = make(model).to("meta")
    loss_of(model, torch.empty(8, *SHAPE, device="meta")).backward()
    model.on_before_optimizer_step(torch.optim.SGD(model.parameters()))
    assert {p.grad.device.type for p in model.parameters()} == {"meta"}


@pytest.mark.parametrize("model", PROTOCOLS)
def test_losses_stay_in_float32_at_any_precision(model):
    mixed, low = make(model), make(model).to(torch.bfloat16)
    with torch.autocast("cpu", torch.bfloat16):
        losses = [loss_of(mixed, images(8))]
    losses += [loss_of(low, images(8)), loss_of(low.eval(), images(8)), *mixed.terms.values(), *low.terms.values()]
    assert {loss.dtype for loss in losses} == {torch.float32}


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (models.AdaGVAE, {"average": "mlvae"}, "did you mean 'ml_vae'"),
        (models.AdaGVAE, {"symmetric": "no"}, "true or false"),
        (models.JointVAE, {"classes": [2, 2]}, "network.latents to 4 plus"),
        (models.JointVAE, {"classes": []}, "number of classes"),
        (models.JointVAE, {"classes": [1]}, "at least 2"),
        (models.JointVAE, {"class_capacity": 1.1}, "a share"),
        (models.JointVAE, {"temperature": 0}, "temperature"),
        (models.QLAE, {"values": 1}, "values must be"),
        (models.FactorizedSupport, {"latents": 1}, "at least 2"),
    ],
)
def test_bad_settings_are_named(model, options, cause):
    with pytest.raises(DisentError, match=cause):
        make(model, **options)
