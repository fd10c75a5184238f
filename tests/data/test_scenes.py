import colorsys
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

from disent import DisentError
from disent.cli import main
from disent.data import DataModule, Scenes, Shapes3D
from disent.data.scenes import dataset
from disent.data.scenes.ray_casting import Room, View

FRAMES = Path(__file__).parents[3] / "shared" / "reference" / "shapes3d_frames.npz"
STEPS, FIRST = np.array([0.1, 0.1, 0.1, 0.5 / 7, 1, 60 / 14]), np.array([0, 0, 0, 0.75, 0, -30])


def write(path, images, classes):
    """In the layout of 3dshapes.h5, whose labels are values rather than classes."""
    with h5py.File(path, "w") as file:
        file.create_dataset("images", data=images, compression="gzip")
        file["labels"] = FIRST + STEPS * classes
    return str(path)


def test_the_grid_is_that_of_3d_shapes():
    scenes = Scenes()
    assert (len(scenes), scenes.space.sizes) == (480_000, [10, 10, 10, 8, 4, 15])
    assert dict(zip(scenes.factor_names, scenes.kinds, strict=True)) == Shapes3D.factor_kinds


def test_a_sphere_covers_the_area_that_perspective_gives_it():
    room = Room(ambient=1, lamp=0, spot=0)  # the object's light is then its silhouette
    centre = np.array([room.camera_distance, room.camera_height - room.sphere_centre])
    opening, tilt = np.arcsin(room.sphere_radius / np.linalg.norm(centre)), np.arctan2(centre[1], centre[0])
    ellipse = np.pi * np.sin(opening) ** 2 * np.cos(opening) / (np.cos(tilt) ** 2 - np.sin(opening) ** 2) ** 1.5
    area = View(room, 17).layers("sphere", 1)[4].sum()
    assert area == pytest.approx(ellipse * (32 / room.half_view) ** 2, rel=0.01)


def test_the_first_example_has_three_hues(tmp_path):
    classes = np.indices([3, 3, 3, 1, 1, 2]).reshape(6, -1).T
    images = np.random.default_rng(0).integers(256, size=(len(classes), 8, 8, 3), dtype=np.uint8)
    official = Shapes3D(write(tmp_path / "s.h5", images, classes))
    assert [len(set(data.examples(4)[0, :3])) for data in (Scenes(), official)] == [3, 3]


def test_another_renderer_version_is_refused():
    with pytest.raises(DisentError, match="renderer_version is 7, but this release draws scenes with version 1"):
        Scenes(renderer_version=7)


@pytest.mark.slow
@pytest.mark.skipif(not FRAMES.exists(), reason="the published frames are outside data, kept in ../shared/reference")
def test_matches_published_frames_that_the_fit_did_not_use():
    frames = np.load(FRAMES)
    labelled = frames["source"] == "labelled"
    drawn = Scenes().render(frames["factors"][labelled]).permute(0, 2, 3, 1).numpy()
    errors = np.square(drawn - frames["images"][labelled] / 255)[:, 1:-1, 1:-1].mean(axis=(1, 2, 3))
    assert -10 * np.log10(errors.mean()) > 35 and -10 * np.log10(errors.max()) > 30


@pytest.mark.slow
def test_each_part_has_its_hue_and_every_view_differs():
    scenes = Scenes()
    image = scenes.render([[2, 5, 9, 7, 0, 7]])[0]
    hues = [colorsys.rgb_to_hsv(*image[:, row, column].tolist())[0] for row, column in [(58, 4), (25, 4), (40, 32)]]
    assert hues == pytest.approx([0.2, 0.5, 0.9], abs=0.03)  # a bright floor saturates, which shifts its hue
    assert (255 * image[:, 2, 2]).tolist() == [153, 226, 249]
    views = scenes.render(scenes.space.classes(np.arange(480)))
    assert len({view.numpy().tobytes() for view in views}) == 480
    assert torch.equal(views, (255 * views).round().byte() / 255)


@pytest.mark.slow
def test_the_pixels_change_only_with_the_renderer_version():
    images = Scenes(renderer_version=1).render(Scenes.space.classes(np.arange(0, 480_000, 4801))).double()
    moments = [images.mean(), images.diff(dim=2).square().mean(), images.diff(dim=3).square().mean()]
    assert moments == pytest.approx([0.5578574, 0.0082622, 0.0024911], abs=2e-6)


@pytest.mark.slow
def test_the_code_for_gpus_draws_the_same_pixels(monkeypatch):
    scenes = Scenes()
    classes = scenes.space.sample(50, np.random.default_rng(0))
    on_cpu = scenes.render(classes)
    assert scenes.render(torch.from_numpy(classes).to("meta")).shape == (50, 3, 64, 64)
    assert scenes.render(classes[:0]).shape == (0, 3, 64, 64)
    monkeypatch.setattr(dataset, "_paint_on_cpu", dataset._paint)
    with torch.autocast("cpu"):
        levels = 255 * (scenes.render(classes) - on_cpu).abs()
    assert levels.max() < 1.01 and (levels > 0).float().mean() < 1e-3  # a sum in another order may round the other way


@pytest.mark.slow
def test_pairs_follow_a_correlation_and_avoid_a_held_out_region():
    scenes = Scenes(correlate=[["floor_hue", "wall_hue", 1.0]], hold_out=[{"wall_hue": [0, 8]}])
    first, second = next(DataModule(scenes, 16, pairs=True).batches(range(1)))
    assert first.shape == (8, 3, 64, 64) and not torch.equal(first, second)
    pixels = torch.cat([first, second])[:, :, [25, 60], 4].mT.flatten(0, 1)
    assert [colorsys.rgb_to_hsv(*pixel)[0] for pixel in pixels.tolist()] == pytest.approx([0.9] * 32, abs=0.03)


@pytest.mark.slow
def test_check_finds_rows_by_their_labels_and_measures_a_known_error(tmp_path, capsys):
    classes = Scenes.space.sample(40, np.random.default_rng(0))
    classes[0] = [1, 2, 3, 4, 2, 5]
    images = Scenes().render(classes).mul(255).round().byte().permute(0, 2, 3, 1).numpy().copy()
    images[0, :4, :, 0] -= 51  # a fifth of white, in a 48th of the values
    path = write(tmp_path / "3dshapes.h5", images, classes)
    assert main(["data", "check", path, "--json"]) == 0
    result, lowest = json.loads(capsys.readouterr().out), 10 * np.log10(25 * 48)
    expected = {"images": 40, "identical_images": 39, "psnr": lowest + 10 * np.log10(40), "lowest_psnr": lowest}
    assert result["scores"] == pytest.approx(expected) and result["official"] is False
    assert [row["psnr"] is not None for row in result["by_shape"].values()] == [False, False, True, False]
    assert main(["data", "check", path]) == 0
    assert "floor_hue 1, wall_hue 2, object_hue 3, scale 4, shape 2, orientation 5" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": np.zeros((2, 64, 64, 3), "u1"), "labels": np.ones((2, 6))}, "floor_hue has 10 evenly spaced"),
        ({"images": np.zeros((2, 32, 32, 3), "u1"), "labels": np.zeros((2, 6))}, "(n, 64, 64, 3)"),
        ({"pictures": np.zeros((2, 64, 64, 3), "u1")}, "neither as dSprites"),
    ],
)
def test_check_names_what_is_wrong_with_a_file(tmp_path, capsys, arrays, cause):
    np.savez(tmp_path / "other.npz", **arrays)
    assert main(["data", "check", str(tmp_path / "other.npz")]) == 1
    assert cause in capsys.readouterr().err
