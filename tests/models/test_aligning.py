"""The solver against closed forms, curves against shapes that are and are not rings, and aligning inside a Trainer."""

import copy
import math
import pickle

import lightning
import pytest
import torch
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import ModelCheckpoint
from support import same
from torch import nn

import disent
from disent import DisentError, models
from disent.callbacks import SeedEachStep
from disent.data import DataModule, Sprites
from disent.models.aligning import Alignment, Axes, Turn, best_rotation, find_curves
from disent.models.aligning.evidence import halves
from disent.models.aligning.kinds import find_kinds
from disent.models.aligning.paths import Path

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

ROWS = 2048
SPRITES = Sprites(32)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def orthogonal(size):
    return torch.linalg.qr(torch.randn(size, size))[0]


def linear_vae(strengths, codes, beta=2.0):
    """Its decoder stretches each factor by its strength, and its axes are `turn` away. Each variance is at its best."""
    turn = orthogonal(len(strengths))
    weights = turn.T * torch.tensor(strengths) @ orthogonal(20)[: len(strengths)]
    log_var = -(1 + weights.square().sum(1) / beta).log()
    return turn, (lambda z: z @ weights, codes @ turn, log_var.expand(codes.shape))


def degrees_off(matrix):
    """From the nearest signed permutation."""
    assert sorted(matrix.abs().argmax(0).tolist()) == list(range(len(matrix)))
    return math.degrees(matrix.abs().amax(0).min().clamp(max=1).acos())


def test_it_finds_a_linear_decoders_rotation_and_the_nats_that_it_saves():
    strengths = [0.0, 1.0, 2.0, 4.0, 9.0, 20.0]
    turn, vae = linear_vae(strengths, torch.randn(ROWS, 6))
    found = best_rotation(*vae, independence=False)
    assert degrees_off(turn @ found.rotation) < 0.3
    torch.testing.assert_close(found.rotation @ found.rotation.T, torch.eye(6))
    least = sum(0.5 * math.log(1 + strength**2 / 2) for strength in strengths)  # Hadamard's inequality, with equality
    assert found.kl == pytest.approx(-0.5 * vae[2][0].sum().item() - least, abs=0.005)
    assert found.entropy == 0


def test_only_independence_breaks_a_tie():
    turn, vae = linear_vae([5.0, 5.0, 5.0], (torch.rand(ROWS, 3) - 0.5) * 12**0.5)
    assert degrees_off(turn @ best_rotation(*vae).rotation) < 2
    assert best_rotation(*vae, independence=False).kl == pytest.approx(0, abs=1e-4)


def test_axes_that_are_right_keep_their_numbers_and_signs():
    codes, strengths = torch.rand(ROWS, 3), torch.tensor([3.0, 1.0, 9.0])
    found = best_rotation(lambda z: z * strengths, codes, -(1 + strengths**2).log().expand(ROWS, 3))
    torch.testing.assert_close(found.rotation, torch.eye(3), atol=0.02, rtol=0)
    assert abs(found.kl) < 0.01


def correlated(rho):
    gaussians = torch.randn(ROWS, 2) @ torch.linalg.cholesky(torch.tensor([[1, rho], [rho, 1]]), upper=True)
    return (torch.special.ndtr(gaussians) - 0.5) * 12**0.5


@pytest.mark.parametrize("rho", [0.3, 0.55, 0.8, 0.95])
def test_right_axes_stay_however_their_factors_are_correlated(rho):
    found = best_rotation(lambda z: 5 * z, correlated(rho), torch.full((ROWS, 2), -4.6))
    assert degrees_off(found.rotation) < 2


def test_a_tie_in_gaussian_codes_is_not_broken_by_their_noise():
    turns = [best_rotation(lambda z: 5 * z, torch.randn(ROWS, 2), torch.full((ROWS, 2), -4.6)) for _ in range(10)]
    assert sum(degrees_off(turn.rotation) > 0.1 for turn in turns) <= 1


def test_independence_does_not_overrule_the_decoder():
    diagonals = (torch.rand(ROWS, 2) - 0.5) @ torch.tensor([[1.0, 1.0], [-1.0, 1.0]]) * 6**0.5
    log_var = torch.full((ROWS, 2), -4.6)
    assert degrees_off(best_rotation(lambda z: 5 * z, diagonals, log_var).rotation) > 43
    assert degrees_off(best_rotation(lambda z: torch.tensor([5, 7]) * z, diagonals, log_var).rotation) < 0.1


def test_independence_does_not_hold_a_model_on_axes_that_its_decoder_rejects():
    turn = torch.tensor([[1.0, 1.0], [-1.0, 1.0]]) / 2**0.5  # the codes are uncorrelated, and the factors are not
    decode, log_var = lambda z: torch.tensor([5, 7]) * (z @ turn.T), torch.full((ROWS, 2), -4.6)
    assert degrees_off(turn @ best_rotation(decode, correlated(0.9) @ turn, log_var).rotation) < 1


def test_copies_of_a_row_are_never_both_fitted_to_and_checked_on():
    codes = torch.randn(50, 2)[torch.randint(50, (ROWS,))]
    fitted, checked = ({*codes[rows, 0].tolist()} for rows in halves(codes))
    assert (len(fitted), len(checked), fitted & checked) == (25, 25, set())


def on_circle(angles, radius=1.4):
    return radius * torch.stack([angles.cos(), angles.sin()], dim=1)


def curves_of(points, noise=0.1, decode=lambda z: z):
    codes = torch.cat([points[:, :1], torch.randn(ROWS, 1), points[:, 1:]], dim=1)
    return codes, find_curves(decode, codes, torch.full_like(codes, 2 * math.log(noise)))


ANGLES = {
    "ring": (lambda: 2 * math.pi * torch.rand(ROWS), "periodic"),
    "ten hues": (lambda: 2 * math.pi * torch.randint(10, (ROWS,)) / 10, "periodic"),
    "half a ring": (lambda: math.pi * torch.rand(ROWS), "continuous"),
    "nearly a ring": (lambda: 1.85 * math.pi * torch.rand(ROWS), "continuous"),
    "fifteen views": (lambda: 4 * torch.randint(15, (ROWS,)) / 14, "continuous"),
}


@pytest.mark.parametrize("name", ANGLES)
def test_a_curve_becomes_one_latent_that_keeps_the_order_and_decodes(name):
    angles, kind = ANGLES[name][0](), ANGLES[name][1]
    points = on_circle(angles) @ torch.tensor([[1.0, 0.3], [0.0, 0.7]]) + 0.2 + 0.02 * torch.randn(ROWS, 2)
    codes, curves = curves_of(points)
    axes = Axes(3)
    axes.set_curves(curves)
    assert [(latent.name, latent.kind) for latent in axes.latent_space()] == [("z0_z2", kind), ("z1", "continuous")]
    q = models.Posterior(codes, torch.full_like(codes, -5))
    merged = axes.merge(q)
    assert (axes.unmerge(merged.codes) - codes).square().mean().sqrt() < 0.025
    torch.testing.assert_close(merged.kl, q.kl)
    if kind == "periodic":
        assert torch.polar(torch.ones(ROWS), merged.codes[:, 0] - angles).mean().abs() > 0.99
        torch.testing.assert_close(*axes.unmerge(torch.tensor([[1e-6, 0.0], [2 * math.pi - 1e-6, 0.0]])))
    else:
        assert torch.stack([merged.codes[:, 0], angles]).corrcoef()[0, 1] > 0.98


def test_an_arc_may_bend_towards_the_mean_of_its_codes():
    views = torch.randint(15, (ROWS,))
    half = torch.tensor(
        [[0, -0.3], [0.25, -0.4], [0.5, -0.6], [0.8, -0.9], [1.2, -0.8], [1.6, 0], [1.5, 0.9], [1.3, 1.7]]
    )
    shape = torch.cat([half.flip(0)[:-1] * torch.tensor([-1, 1]), half])  # as a camera's 15 angles were learnt
    codes, (curve,) = curves_of(shape[views] + 0.03 * torch.randn(ROWS, 2))
    assert not curve.closed
    merged = curve.encode(codes)[:, 0]
    assert torch.stack([merged[views == view].mean() for view in range(15)]).diff().sign().sum().abs() == 14


def clusters(centres):
    return centres[torch.randint(len(centres), (ROWS,))] + 0.02 * torch.randn(ROWS, 2)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.05, 0.8])
def test_there_is_no_curve_in_gaussian_or_uniform_codes_or_a_grid_and_no_ring_in_clusters(noise):
    grids = [torch.cartesian_prod(torch.arange(a), torch.arange(b)) * 2.0 for a, b in [(2, 2), (2, 3), (3, 3), (2, 8)]]
    for points in [
        torch.randn(ROWS, 2),
        correlated(0.0),
        correlated(0.8),
        *map(clusters, [*grids, torch.randn(20, 2)]),
    ]:
        assert curves_of(points, noise)[1] == []
    scattered = [1.5 * torch.randn(count, 2) for count in (2, 3, 4, 5, 6, 8, 10, 20) for _ in range(4)]
    polygons = [on_circle(2 * math.pi * torch.arange(count) / count) for count in (3, 4, 5)]
    for points in map(clusters, scattered + polygons):
        faint = points.std(0).min() < 5 * noise
        assert all(faint and isinstance(curve, Path) for curve in curves_of(points, noise)[1])


@pytest.mark.parametrize("agree", [0.5, 0.8])
@pytest.mark.parametrize("blur", [0.1, 0.17, 0.25])
def test_two_noisy_binary_factors_stay_two_latents(agree, blur):
    first = torch.rand(ROWS) < 0.5
    factors = torch.stack([first, first ^ (torch.rand(ROWS) > agree)], dim=1).float()
    assert curves_of((factors - 0.5 + blur * torch.randn(ROWS, 2)) / 0.53, noise=0.5)[1] == []


def test_classes_that_spilt_into_a_second_latent_become_one():
    shapes, shape = torch.tensor([[-1.5, 0], [-0.1, -1], [0.1, 1], [1.5, 0]]), torch.randint(4, (ROWS,))
    codes = shapes[shape] + 0.08 * torch.randn(ROWS, 2)  # the first latent alone confuses the middle two
    axes = Axes(2)
    axes.set_curves(find_curves(lambda z: z, codes, 2 * torch.tensor([0.2, 0.6]).log().expand(ROWS, 2)))
    axes = Axes.like(axes.state_dict(), 2)
    assert [(latent.name, latent.kind) for latent in axes.latent_space()] == [("z0_z1", "continuous")]
    merged = axes.merge(models.Encoding(codes)).codes
    centres = torch.stack([merged[shape == one].mean() for one in range(4)])
    assert torch.equal((merged - centres).abs().argmin(1), shape)
    assert (axes.unmerge(merged) - codes).square().mean().sqrt() < 0.1


def test_a_ring_that_the_latest_codes_have_left_is_not_merged():
    radii = 1.4 + torch.rand(ROWS, 1) * (torch.arange(ROWS)[:, None] > 0.8 * ROWS)
    assert curves_of(on_circle(2 * math.pi * torch.rand(ROWS), radii), noise=0.22)[1] == []


def test_a_ring_whose_radius_changes_the_image_is_kept_as_two_latents():
    points = on_circle(2 * math.pi * torch.rand(ROWS), 1.1 + 0.6 * torch.rand(ROWS, 1))
    assert curves_of(points, noise=0.05)[1] == []

    def angle_only(z):
        return nn.functional.normalize(z[:, [0, 2]])

    assert len(curves_of(points, noise=0.05, decode=angle_only)[1]) == 1


def kinds_of(points, noise=0.3, decode=lambda z: z):
    """Beside a sharp latent that is a factor of its own."""
    codes = torch.cat([torch.rand(len(points), 1), points], dim=1)
    log_var = 2 * torch.tensor([0.01] + [noise] * points.shape[1]).log().expand(codes.shape)
    return models.Posterior(codes, log_var), find_kinds(decode, codes, log_var, [])


def wound(kind, angles):
    """Kind 0 goes once round one plane. Kind 1 goes twice round that plane, and three times round another."""
    first = torch.cat([on_circle(angles, 2.2), torch.zeros(len(angles), 2)], dim=1)
    return torch.where(kind[:, None] == 0, first, torch.cat([on_circle(2 * angles, 1), on_circle(3 * angles, 2)], 1))


def test_separate_rings_become_a_kind_and_an_angle():
    kind, angles = torch.randint(2, (1056,)), 2 * math.pi * torch.rand(1056)
    q, found = kinds_of(wound(kind, angles) + 0.05 * torch.randn(1056, 4))
    axes = Axes(5)
    axes.set_curves(found)
    axes = Axes.like(axes.state_dict(), 5)
    assert [latent.kind for latent in axes.latent_space()] == ["continuous", "categorical", "periodic"]
    merged = axes.merge(q)
    assert torch.equal(merged.codes[:, 1], kind.float()) or torch.equal(merged.codes[:, 1], 1.0 - kind)
    for rows in (kind == 0, kind == 1):  # each ring has a zero and a direction of its own
        errors = torch.stack([merged.codes[rows, 2] + sign * angles[rows] for sign in (-1, 1)])
        assert torch.polar(torch.ones_like(errors), errors).mean(1).abs().max() > 0.98
    assert (axes.unmerge(merged.codes) - q.mean).square().mean().sqrt() < 0.1
    torch.testing.assert_close(merged.kl, q.kl)
    torch.testing.assert_close(
        axes.unmerge(merged.codes + torch.tensor([0, 0, 2 * math.pi])), axes.unmerge(merged.codes)
    )


def test_there_are_no_kinds_in_blobs_or_where_the_images_would_not_survive():
    kind = torch.randint(2, (1056,))
    blobs = [
        3 * torch.randn(count, 3)[torch.randint(count, (1056,))] + 0.1 * torch.randn(1056, 3) for count in (2, 3, 8)
    ]
    for points in [torch.randn(1056, 3), 3.5 * torch.rand(1056, 3), *blobs]:
        assert kinds_of(points)[1] == []
    thick = wound(kind, 2 * math.pi * torch.rand(1056)) + 0.1 * torch.randn(1056, 4)
    assert (len(kinds_of(thick, noise=0.3)[1]), kinds_of(thick, noise=0.03)[1]) == (1, [])


class Linear(models.Network):
    def __init__(self, shape=SPRITES.shape, latents=3):
        super().__init__(shape, latents)
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), 2 * latents))
        self.decoder = nn.Sequential(nn.Linear(latents, math.prod(shape)), nn.Unflatten(1, shape))


def make(model=models.BetaVAE, **options):
    torch.manual_seed(0)
    return model(network=Linear(), lr=0.01, **{"align": True} | options)


def fit(model, *callbacks, ckpt_path=None, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "limit_val_batches": 0}
    quiet["enable_checkpointing"] = any(isinstance(one, ModelCheckpoint) for one in callbacks)
    options = {"max_steps": 10, "accelerator": "cpu", "callbacks": [SeedEachStep(), *callbacks]} | quiet | options
    lightning.Trainer(**options).fit(model, DataModule(SPRITES, 32), ckpt_path=ckpt_path)
    return model


def test_a_turn_changes_neither_the_images_nor_what_the_discriminator_says():
    model, images, turn = make(models.FactorVAE), torch.rand(5, *SPRITES.shape), orthogonal(3)
    z, before = model.encode(images), copy.deepcopy(model)
    model.adopt(Alignment(Turn(turn, 0, 0)))
    torch.testing.assert_close(model.encode(images), z @ turn)
    torch.testing.assert_close(model.decode(z @ turn), before.decode(z))
    for each, sample in [(before, z), (model, z @ turn)]:
        q = each.posterior(images)
        q.z = sample
        each.regularizer(q)
    torch.testing.assert_close(model.terms["loss/tc_estimate"], before.terms["loss/tc_estimate"])


@pytest.mark.slow
def test_it_turns_three_times_and_resumes_exactly(tmp_path):
    whole = fit(make(models.FactorVAE), ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1))
    rotations = [disent.load(tmp_path / f"step={step}.ckpt").axes.rotation for step in range(1, 11)]
    assert [step + 2 for step in range(9) if not torch.equal(*rotations[step : step + 2])] == [3, 5, 7]
    for step in (4, 5):
        resumed = fit(make(models.FactorVAE), ckpt_path=tmp_path / f"step={step}.ckpt")
        assert same(whole.state_dict(), resumed.state_dict())


def test_it_needs_no_trainer_and_adopts_in_place_what_a_copy_solved():
    model, due = make(), []
    model.begin_fit(10)
    addresses = [buffer.data_ptr() for buffer in model.buffers()]
    for model.step in range(1, 11):
        model(torch.rand(64, *SPRITES.shape))
        if model.solve_due():
            due.append(model.step)
            solution, before = pickle.loads(pickle.dumps(model.cpu_copy().solve())), copy.deepcopy(model.state_dict())
            assert torch.equal(solution.turn.rotation, model.solve().turn.rotation)
            assert same(before, model.state_dict())
            model.adopt(solution)
    assert due == [3, 5, 7, 10]
    assert not torch.equal(model.axes.rotation, torch.eye(3))
    assert addresses == [buffer.data_ptr() for buffer in model.buffers()]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["AdaGVAE", "BetaTCVAE", "DIPVAEII", "FactorizedSupport"])
def test_every_gaussian_model_turns(name):
    assert not torch.equal(fit(make(getattr(models, name)), max_steps=4).axes.rotation, torch.eye(3))


@pytest.mark.parametrize("precision", ["bf16-mixed", "bf16-true", "64-true"])
def test_the_rotation_stays_exact_in_any_precision(precision):
    rotation = fit(make(align="objective"), precision=precision).axes.rotation
    assert not torch.equal(rotation, torch.eye(3))
    torch.testing.assert_close(rotation @ rotation.T, torch.eye(3))


class SaveRotation(Callback):
    def __init__(self, folder):
        self.folder = folder

    def on_train_batch_end(self, trainer, module, *_):
        if module.step == 3:  # before DDP's next broadcast of buffers could hide a difference
            torch.save(module.axes.rotation, self.folder / f"{trainer.global_rank}.pt")


@pytest.mark.slow
def test_all_ranks_turn_alike(tmp_path):
    fit(make(), SaveRotation(tmp_path), strategy="ddp_fork", devices=2)
    first, second = (torch.load(tmp_path / f"{rank}.pt", weights_only=True) for rank in (0, 1))
    assert torch.equal(first, second)
    assert not torch.equal(first, torch.eye(3))


class Bypassing(models.VAE):
    def decode_logits(self, z):
        return self.network.decoder(z)


class Forgetful(models.VAE):
    def on_train_start(self):
        pass


def test_what_cannot_be_aligned_says_so():
    for model, options in [(models.QLAE, {}), (models.JointVAE, {"classes": 2}), (models.Autoencoder, {})]:
        with pytest.raises(DisentError, match=f"{model.__name__} cannot be aligned"):
            make(model, **options)
    with pytest.raises(DisentError, match="Bypassing cannot be aligned"):
        fit(make(Bypassing))
    with pytest.raises(DisentError, match="must call super"):
        fit(make(Forgetful))
    with pytest.raises(DisentError, match="true, false or objective"):
        make(align="yes")


def test_a_model_that_keeps_its_last_posterior_can_be_aligned():
    class Keeping(models.VAE):
        def regularizer(self, q):
            self.seen = [q, q.kl]
            return q.kl

    model, images = Keeping(network=models.Small((1, 16, 16), 3), align=True), torch.rand(4, 1, 16, 16)
    model(images).backward()
    twin = model.cpu_copy()
    assert torch.equal(twin.encode(images), model.encode(images))
    assert (twin.seen[1], twin.seen[1].requires_grad) == (model.seen[1], False)
