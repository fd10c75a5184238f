"""The pose model: its geometry against torch's, its bound against quadrature, and what it learns from new outlines."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from lightning.pytorch import Trainer
from PIL import Image, ImageDraw
from torch.distributions import Categorical, Normal, kl_divergence

from disent.errors import DisentError
from disent.models import VAE, Pose, PoseVAE, Small
from disent.models.pose.frames import Frame, lattice
from disent.models.pose.locator import Locator

ARROW = [(-0.9, -0.2), (0.2, -0.2), (0.2, -0.6), (1, 0), (0.2, 0.6), (0.2, 0.2), (-0.9, 0.2)]


def regular(corners):
    return [(math.cos(2 * math.pi * i / corners), math.sin(2 * math.pi * i / corners)) for i in range(corners)]


def draw(outline, x=0.0, y=0.0, radius=8.0, angle=0.0, size=32):
    """(1, size, size), by Pillow and so independently of the model's own warps."""
    points = (np.array(outline) @ [1, 1j] * radius * np.exp(1j * angle) + x + 1j * y + size / 2 * (1 + 1j)) * 8 - 0.5
    sheet = Image.new("F", (8 * size, 8 * size))
    ImageDraw.Draw(sheet).polygon([(point.real, point.imag) for point in points], 1.0)
    return torch.tensor(np.array(sheet.reduce(8)))[None]


def objects(rows, seed):
    """Triangles and arrows, and their (rows, 5) kind, x, y, radius and angle."""
    factors = np.random.default_rng(seed).uniform((0, -5, -5, 6, 0), (2, 5, 5, 10, 2 * math.pi), (rows, 5))
    factors[:, 0] //= 1
    return torch.stack([draw([regular(3), ARROW][int(kind)], *pose) for kind, *pose in factors]), factors


def fit(images, steps, **network):
    torch.manual_seed(0)
    model = PoseVAE(Pose(tuple(images.shape[1:]), **network))
    model.pin_schedules(steps)
    optimizer = model.configure_optimizers()
    for _ in range(steps):
        optimizer.zero_grad()
        model(images[torch.randint(len(images), (16,))]).backward()
        optimizer.step()
        model.step += 1
    return model.eval()


@pytest.fixture(scope="module")
def trained():
    """On dark objects against a light background."""
    return fit(0.9 - 0.8 * objects(300, 0)[0], 150, kinds=5)


@pytest.mark.slow
def test_a_frame_turns_clockwise_and_moves_by_pixels():
    template = torch.rand(1, 1, 8, 8)
    frame = Frame(torch.tensor([[3.0, -2.0]]), torch.tensor([4.0]), torch.tensor([math.pi / 2]))
    placed = frame.place(template, lattice(16, 20))
    torch.testing.assert_close(placed, F.pad(template.rot90(-1, (2, 3)), (9, 3, 2, 6)))
    torch.testing.assert_close(frame.crop(placed, lattice(8, 8) / 4), template)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "noise"), [(32, 0), (64, 0.15), (100, 0), (128, 0.15)])
def test_the_locator_finds_a_disc(size, noise):
    torch.manual_seed(0)
    radii = torch.tensor([0.1, 0.2]) * size
    discs = torch.stack([draw(regular(60), size / 5, -size / 8, float(radius), size=size) for radius in radii])
    found = Locator()(0.7 - 0.5 * discs + noise * torch.randn_like(discs))
    torch.testing.assert_close(found.centre, torch.tensor([[size / 5, -size / 8]] * 2), atol=0.5, rtol=0)
    torch.testing.assert_close(found.radius, radii / 2**0.5, atol=0, rtol=0.12)  # a disc's radius of gyration


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 48, 80), (1, 130, 70)])
def test_the_compiled_loops_equal_the_plain_formulas(shape):
    """Nothing is fused in float64, where a warp that needs a gradient gathers, and any other is torch's own."""
    torch.manual_seed(0)
    images = F.interpolate(torch.rand(4, shape[0], 5, 5) ** 8, shape[1:]) + 0.05 * torch.rand(4, *shape)
    fused, plain = (Locator().to(dtype)(images.to(dtype)).pack() for dtype in (torch.float32, torch.float64))
    torch.testing.assert_close(fused, plain.float(), atol=2e-3, rtol=0)

    frames, points, outer = 20 * torch.randn(4, 4), torch.randn(9, 7, 2), torch.randn(4, shape[0], 9, 7)
    expected = Frame.unpack(frames.double()).crop(images.double(), points.double()).float()
    gradients = []
    for dtype in (torch.float32, torch.float64):
        crops = Frame.unpack(frames.to(dtype)).crop(images.requires_grad_().to(dtype), points.to(dtype)).float()
        torch.testing.assert_close(crops, expected, atol=1e-4, rtol=0)
        gradients.append(torch.autograd.grad(crops, images, outer))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)


@pytest.mark.slow
def test_faint_kinds_are_told_apart_and_their_copies_are_merged():
    """Heavy noise leaves an object a small part of the pixels' range."""
    images, factors = objects(300, 0)
    torch.manual_seed(0)
    images = 0.6 - 0.22 * images
    kinds = fit(images + 0.03 * torch.randn_like(images), 150, kinds=5).encode(images)[:, 0].tolist()
    assert len(set(kinds)) == len(set(zip(kinds, factors[:, 0], strict=True))) == 2


@pytest.mark.slow
def test_an_interpolation_turns_a_symmetric_kind_the_short_way(trained):
    start, end = trained.encode(0.9 - 0.8 * draw(regular(3))[None]).numpy().repeat(2, 0)
    start[4], end[4] = 0.05, 2 * math.pi / 3 - 0.05
    assert trained.closest_equivalent(end, start)[4] == pytest.approx(2 * math.pi - 0.05, abs=1e-5)


def test_symmetry_is_found_about_a_templates_own_centre():
    outlines = [ARROW, [(-1, -0.4), (1, -0.4), (1, 0.4), (-1, 0.4)], *map(regular, (3, 4, 5, 6))]
    drawn = torch.stack([draw(outline, 1.5, -1, 11, 0.3) for outline in outlines])
    network = Pose((1, 32, 32))
    assert network.encoder.folds(drawn, network.decoder.centroids(drawn)).tolist() == [1, 2, 3, 4, 5, 6]


def test_it_learns_the_kinds_and_poses_of_new_images(trained):
    images, factors = objects(100, 1)
    images = 0.9 - 0.8 * images
    codes = trained.encode(images)
    assert [latent.name for latent in trained.latent_space] == ["kind", "x", "y", "scale", "angle"]
    assert len(codes[:, 0].unique()) == len(set(zip(codes[:, 0].tolist(), factors[:, 0], strict=True))) == 2
    for column, truth in [(1, factors[:, 1]), (2, factors[:, 2]), (3, np.log(factors[:, 3]))]:
        assert np.corrcoef(codes[:, column], truth)[0, 1] > 0.98
    for kind, folds in enumerate((3, 1)):
        angles, truth = (values[factors[:, 0] == kind, 4] for values in (codes.numpy(), factors))
        waves = np.exp(1j * folds * (angles - truth))
        assert np.abs(np.angle(waves / waves.mean(), deg=True)).mean() / folds < 2
        assert 0.8 < angles.max() * folds / (2 * math.pi) <= 1
    assert (trained.decode(codes) - images).abs().mean() < 0.01


def test_the_kls_are_those_of_the_distribution_that_is_sampled(trained):
    torch.manual_seed(0)
    faint = (0.9 - 0.8 * objects(1, 2)[0]).expand(1500, -1, -1, -1)
    model = PoseVAE(trained.network, beta=40, merge=0).eval()  # hot, so that the kind is in doubt
    q = model.posterior(faint)
    table, match, shares = q.log_q[0].exp(), q.sampled, trained.network.prior.shares
    kinds = table.sum(1)
    assert kinds.max() < 0.9
    torch.testing.assert_close(q.z[:, 0].long().bincount(minlength=5) / 1500, kinds, atol=0.04, rtol=0)

    gaussian = Normal(match.mean, (match.log_var / 2).exp())
    noise = (q.z[:, 1:4] - gaussian.mean[:, :3]) / gaussian.stddev[:, :3]
    assert abs(noise.mean()) < 0.05 and abs(noise.std() - 1) < 0.05
    rest = kl_divergence(gaussian, Normal(0.0, 1.0))
    cells = kinds @ kl_divergence(Categorical(table), Categorical(torch.ones(64)))
    kind = (kinds * (kinds / shares).log()).sum().expand(1500, 1)
    expected = torch.cat([kind, rest[:, :3], cells + rest[:, 3:]], 1)
    torch.testing.assert_close(q.kl_terms, expected, atol=1e-3, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("angle", [True, False])
def test_the_loss_bounds_the_likelihood_closely(angle):
    """Against the sum over kinds and a fine grid of angles, or of x and y."""
    outlines = [regular(3), ARROW]
    turns, shifts = np.random.default_rng(0).uniform(-1, 1, (2, 60)) * [[math.pi * angle], [1 - angle]]
    rows = zip(outlines * 30, shifts, shifts[::-1], turns, strict=True)
    images = 0.1 + 0.8 * torch.stack([draw(outline, x, y, 8, turn) for outline, x, y, turn in rows])
    model = PoseVAE(fit(images, 40, kinds=2, position=not angle, scale=False, angle=angle).network, merge=1e-9).eval()
    if angle:
        poses, log_prior = torch.arange(360.0)[:, None].deg2rad(), -math.log(360)
    else:
        poses = torch.cartesian_prod(*[torch.linspace(-3, 3, 25)] * 2)
        log_prior = Normal(0.0, 1.0).log_prob(poses).sum(1) + 2 * math.log(0.25)
    with torch.no_grad():
        logits = torch.stack([model.decode_logits(F.pad(poses, (1, 0), value=kind)).flatten(1) for kind in (0, 1)])
        for image in images[:2]:
            joint = logits @ image.flatten() - F.softplus(logits).sum(2) + log_prior
            exact = (joint + model.network.prior.shares.log()[:, None]).logsumexp((0, 1))
            gap = exact + model(image.expand(200, -1, -1, -1))
            assert -0.15 < gap < 1  # 200 samples leave a standard error of 0.05


@pytest.mark.slow
def test_tint_and_backdrop_are_latents_and_not_kinds():
    torch.manual_seed(0)
    masks = torch.stack([draw(ARROW, radius=10, angle=angle) for angle in range(100)])
    tints, backdrops = 0.5 + 0.45 * torch.rand(100, 3, 1, 1), 0.3 * torch.rand(100, 3, 1, 1)
    images = backdrops + masks * (tints - backdrops)
    model = fit(images, 60, kinds=1, backdrop=True)
    names = [latent.name for latent in model.latent_space]
    assert names[4:] == ["tint_r", "tint_g", "tint_b", "backdrop_r", "backdrop_g", "backdrop_b"]
    codes, truths = model.encode(images), torch.cat([tints, backdrops], 1).flatten(1)
    assert torch.cat([codes[:, 4:], truths], 1).T.corrcoef().diagonal(6).min() > 0.93
    assert (model.decode(codes) - images).abs().mean() < 0.01


@pytest.mark.slow
def test_a_content_latent_learns_a_change_of_shape():
    widths = np.linspace(0.4, 0.7, 60)
    boxes = [[(-1, -width), (1, -width), (1, width), (-1, width)] for width in widths]
    images = torch.stack([draw(box, radius=9, angle=angle) for angle, box in enumerate(boxes)])
    codes = fit(images, 80, kinds=1, content=1).encode(images)
    assert abs(np.corrcoef(codes[:, -1], widths)[0, 1]) > 0.95


@pytest.mark.parametrize(
    ("shape", "options", "names"),
    [
        ((1, 32, 32), {"position": False}, "kind scale angle"),
        ((1, 28, 28), {"scale": False, "content": 2}, "kind x y angle content0 content1"),
        ((1, 48, 80), {"angle": False, "tint": True, "backdrop": True}, "kind x y scale tint backdrop"),
        ((3, 128, 128), {"kinds": 1}, "x y scale angle tint_r tint_g tint_b"),
        ((3, 64, 64), {"position": False, "scale": False, "angle": False, "tint": False}, "kind"),
    ],
)
def test_every_switch_and_size_trains_on_empty_and_full_images(shape, options, names):
    torch.manual_seed(0)
    model = PoseVAE(Pose(shape, **{"kinds": 3} | options))
    assert [latent.name for latent in model.latent_space] == names.split()
    for images in (torch.zeros(1, *shape), torch.stack([torch.zeros(shape), torch.ones(shape), torch.rand(shape)])):
        model.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(images)
        loss.backward()
        assert loss.isfinite() and all(parameter.grad.isfinite().all() for parameter in model.parameters())
        decoded = model.decode(model.encode(images))
        assert decoded.shape == images.shape and decoded.isfinite().all()
    assert model.decode(model.encode(images[:0])).shape == (0, *shape)


def test_an_empty_image_decodes_to_the_background(trained):
    empty = torch.full((1, 1, 32, 32), 0.9)
    assert (trained.decode(trained.encode(empty)) - empty).abs().sum() < 10  # an object is about 60


def test_precision_changes_nothing(trained):
    images = 0.9 - 0.8 * objects(8, 3)[0]
    codes = trained.encode(images)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(trained.encode(images), codes)
    double = PoseVAE(Pose((1, 32, 32), kinds=5), merge=8).double()
    double.load_state_dict(trained.state_dict())
    torch.testing.assert_close(double.decode(double.encode(images)), trained.decode(codes), atol=0.05, rtol=0)
    with pytest.raises(DisentError, match="bf16-mixed"):
        double.bfloat16().encode(images)


def test_encoding_in_training_mode_changes_nothing():
    model = PoseVAE(Pose((1, 32, 32), kinds=2))
    before = {name: value.clone() for name, value in model.state_dict().items()}
    model.encode(objects(4, 0)[0])
    torch.testing.assert_close(dict(model.state_dict()), before, atol=0, rtol=0)


def test_a_step_reads_no_value_back_and_stays_on_its_device(monkeypatch):
    """A tensor on the meta device has no values, and cannot be mixed with one on the CPU."""
    monkeypatch.setattr(
        torch, "autocast", lambda *_, **__: torch.enable_grad() if torch.is_grad_enabled() else torch.no_grad()
    )
    model = PoseVAE(Pose((3, 32, 32), kinds=2, content=1, backdrop=True)).to("meta")
    model(torch.empty(4, 3, 32, 32, device="meta")).backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


def test_a_checkpoint_holds_the_prior(tmp_path):
    images = objects(32, 0)[0]
    model = PoseVAE(Pose((1, 32, 32), kinds=3))
    trainer = Trainer(max_steps=4, accelerator="cpu", barebones=True)
    trainer.fit(model, torch.utils.data.DataLoader(images, 8))
    trainer.save_checkpoint(tmp_path / "pose.ckpt")
    loaded = PoseVAE.load_from_checkpoint(tmp_path / "pose.ckpt")
    assert torch.equal(loaded.decode(loaded.encode(images)), model.decode(model.encode(images)))
    unsharpened = torch.load(tmp_path / "pose.ckpt")
    del unsharpened["schedule_steps"]["sharpen"], unsharpened["hyper_parameters"]["sharpen"]
    torch.save(unsharpened, tmp_path / "pose.ckpt")
    assert (loaded.sharpen(4), PoseVAE.load_from_checkpoint(tmp_path / "pose.ckpt").sharpen(4)) == (1, 0)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Pose((1, 32, 32), kinds=0), "kinds must be"),
        (lambda: Pose((1, 32, 32), content=17), "content must be"),
        (lambda: Pose((1, 32, 32), angle="no"), "angle must be true or false"),
        (lambda: Pose((1, 32, 32), kinds=1, position=False, scale=False, angle=False), "no latents"),
        (lambda: PoseVAE(Pose((1, 32, 32)), beta=0), "above 0"),
        (lambda: PoseVAE(Pose((1, 32, 32)), sharpen=2), "from 0 to 1"),
        (lambda: PoseVAE(Pose((1, 32, 32)), likelihood="relative"), "bernoulli or gaussian"),
        (lambda: PoseVAE(Small((1, 32, 32))), "needs the pose network"),
        (lambda: VAE(Pose((1, 32, 32))).encode(torch.zeros(1, 1, 32, 32)), "model=pose_vae"),
    ],
)
def test_bad_settings_are_named(build, message):
    with pytest.raises(DisentError, match=message):
        build()
