import math
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.path import Path as Polygon

from disent import DisentError
from disent.data import DSprites, Sprites
from disent.data.sprites import outlines

FRAMES = Path(__file__).parents[3] / "shared" / "reference" / "dsprites_frames.npz"
CPU = torch.device("cpu")


def by_geometry(shape, scale, orientation, x, y, size):
    """The published geometry at every pixel, in float64, with the heart as a polygon."""
    s, t = 0.5 + 0.1 * scale, 2 * math.pi * orientation / 39
    pixels = (np.arange(size) + 0.5) * 64 / size
    dx, dy = np.meshgrid(pixels - (16 + 32 * x / 31), pixels - (16 + 32 * y / 31))
    u, v = (dx * math.cos(t) - dy * math.sin(t)) / s, (dx * math.sin(t) + dy * math.cos(t)) / s
    if shape == 0:
        return np.maximum(abs(u), abs(v)) < 9.6
    if shape == 1:
        return (u / 12.76) ** 2 + (v / 7.22) ** 2 < 1
    a = np.linspace(0, 2 * math.pi, 1000)
    height = -0.662 * (13 * np.cos(a) - 5 * np.cos(2 * a) - 2 * np.cos(3 * a) - np.cos(4 * a)) - 1.437
    inside = np.hypot(u, v) < 14
    inside[inside] = Polygon(np.c_[9.6 * np.sin(a) ** 3, height]).contains_points(np.c_[u[inside], v[inside]])
    return inside


@pytest.mark.skipif(not FRAMES.exists(), reason="the published frames are outside data, kept in ../shared/reference")
def test_matches_the_published_frames():
    frames = np.load(FRAMES)
    drawn = DSprites().render(torch.from_numpy(frames["classes"]))[:, 0].numpy()
    assert (drawn != frames["imgs"]).sum() <= 0.002 * frames["imgs"].sum()


@pytest.mark.parametrize("size", [32, 64, 128])
def test_matches_the_geometry_anywhere_on_the_grid(size):
    sprites = Sprites(size)
    corners = [[0, 5, 5, x, y] for x in (0, 31) for y in (0, 31)]  # the furthest reach
    classes = np.concatenate([sprites.space.sample(40, np.random.default_rng(0)), corners])
    expected = np.stack([by_geometry(*row, size) for row in classes])
    drawn = sprites.render(torch.from_numpy(classes))
    assert drawn.shape == (44, 1, size, size)
    assert drawn.dtype == torch.float32
    assert (drawn[:, 0].numpy() != expected).sum() <= 0.0005 * expected.sum()


@pytest.mark.parametrize("size", [32, 64, pytest.param(128, marks=pytest.mark.slow)])
def test_the_code_for_gpus_draws_the_same_pixels(size, monkeypatch):
    sprites = Sprites(size)
    classes = sprites.space.sample(500, np.random.default_rng(0))
    on_cpu = sprites.render(classes)
    assert sprites.render(torch.from_numpy(classes).to("meta")).device.type == "meta"
    monkeypatch.setattr(outlines, "_paint_on_cpu", outlines._paint)
    assert torch.equal(sprites.render(classes), on_cpu)


def test_the_grid_is_numbered_as_in_the_official_file():
    space = DSprites().space
    assert space.count == 737_280
    assert space.classes(np.array([1, 32, 737_279])).tolist() == [[0, 0, 0, 0, 1], [0, 0, 0, 1, 0], [2, 5, 39, 31, 31]]


@pytest.mark.parametrize(
    ("classes", "cause"),
    [
        ([[3, 0, 0, 0, 0]], "shape has classes 0 to 2"),
        ([[0, 0, 0, -1, 0]], "x has classes 0 to 31"),
        ([[0, 0, 0, 0, 0, 0]], r"shape \(n, 5\)"),
        ([[0.5, 0, 0, 0, 0]], "integers"),
    ],
)
def test_classes_outside_the_grid_are_refused(classes, cause):
    with pytest.raises(DisentError, match=cause):
        DSprites().render(torch.tensor(classes))


def test_the_pixels_change_only_with_the_renderer_version():
    images = DSprites(renderer_version=1).render(DSprites().space.classes(np.arange(0, 737_280, 7411)))
    assert images.sum().item() == pytest.approx(17527, abs=3)  # a pixel on an outline may round either way


def test_classes_have_names():
    names = Sprites(counts={"orientation": 4}, fixed={"shape": 2}).class_names
    assert names == {"shape": ["heart"], "orientation": ["0°", "90°", "180°", "270°"]}


def test_no_classes_give_no_images():
    assert DSprites().render(torch.zeros(0, 5, dtype=torch.long)).shape == (0, 1, 64, 64)


@pytest.mark.slow
def test_tint_and_noise_are_repeatable_nuisances():
    items = DSprites().sample(200, np.random.default_rng(0))
    mask = DSprites().render(items).expand(-1, 3, -1, -1) == 1
    color, noisy = (DSprites(style).images(items, np.random.default_rng(1), CPU) for style in ("color", "noisy"))
    tints = color.amax((2, 3))
    assert (color[~mask] == 0).all()
    assert 0.5 <= tints.min() < 0.52 and 0.98 < tints.max() <= 1
    assert (noisy[mask] == 1).all()
    assert noisy[~mask].std().item() == pytest.approx(12**-0.5, abs=0.002)
    assert torch.equal(noisy, DSprites("noisy").images(items, np.random.default_rng(1), CPU))


def test_counts_span_the_same_ranges_and_fixed_factors_are_not_scored():
    sprites = Sprites(counts={"scale": 2, "x": 2}, fixed={"shape": 2, "orientation": 7})
    assert sprites.factor_names == ["scale", "x", "y"]
    assert sprites.factors(np.array([[0, 1, 0, 1, 9]])).tolist() == [[1, 1, 9]]
    assert torch.equal(sprites.render([[0, 1, 0, 1, 9]]), DSprites().render([[2, 5, 7, 31, 9]]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"renderer_version": 2}, "draws sprites with version 1"),
        ({"size": 48}, "32, 64 or 128"),
        ({"counts": {"shape": 4}}, "square, ellipse, heart"),
        ({"counts": {"scael": 4}}, "did you mean 'scale'"),
        ({"fixed": {"x": 32}}, "classes 0 to 31"),
        ({"style": "colour"}, "did you mean 'color'"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(DisentError, match=cause):
        Sprites(**options)
