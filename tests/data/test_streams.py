"""New images are given the very pixels that they would have had in training."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from torch.utils.data import TensorDataset

from disent.data import ImageFolder, Sprites, TorchDataset
from disent.data.streams import all_images, open_images
from disent.data.torch_dataset import build_dataset
from disent.errors import DisentError

RGBA = np.random.default_rng(0).integers(256, size=(20, 12, 18, 4), dtype=np.uint8)
RGB = RGBA[..., :3]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def whole(stream):
    batches = list(stream.batches(7))
    assert [len(batch) for batch in batches] == [7] * (stream.rows // 7) + [stream.rows % 7] * bool(stream.rows % 7)
    return torch.cat(batches)


def write_folder(folder, images):
    folder.mkdir(parents=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{number:02}.png")
    return folder


@pytest.mark.parametrize("options", [{"alpha": True, "background": 0.5}, {"fit": "crop", "alpha": False}])
def test_any_form_of_the_training_images_gives_the_same_pixels(tmp_path, options):
    spec = {"_target_": "disent.data.ImageFolder", "path": str(write_folder(tmp_path / "cells", RGBA)), "size": 8}
    dataset = build_dataset(spec := spec | options | {"test_share": 0.25})
    own = all_images(dataset)
    assert own.name == "cells" and own.identity == ("file", [f"{number:02}.png" for number in range(20)])
    assert np.flatnonzero(~own.unseen).tolist() == dataset.training_rows().tolist()
    np.savez("new.npz", pictures=RGBA)
    channels_first = torch.tensor(RGBA).permute(0, 3, 1, 2)
    for new in ("cells", "new.npz", RGBA, channels_first, TensorDataset(channels_first)):
        stream = open_images(new, spec, dataset.shape)
        assert torch.equal(whole(stream), whole(own)) and stream.unseen is None
    assert stream.identity == ("row", range(20))
    for one in ("cells/03.png", Image.fromarray(RGBA[3])):
        assert torch.equal(whole(open_images(one, dataset, dataset.shape))[0], whole(own)[3])


def moved_away(images, **options):
    """The config that a run on these images would store, once they are gone."""
    np.save("old.npy", images)
    spec = {"_target_": "disent.data.ImageFile", "path": "old.npy", "size": None, **options}
    spec |= build_dataset(spec).findings()
    Path("old.npy").unlink()
    return spec


def test_new_images_get_the_black_and_white_that_the_run_stored():
    spec = moved_away(RGB.astype("u2") * 257)
    assert whole(open_images(RGB.astype("u2") * 8, spec, (3, 12, 18))).max() == pytest.approx(8 / 255)
    for other_depth in (RGB, RGB / 255):
        assert torch.equal(whole(open_images(other_depth, spec, (3, 12, 18))), torch.tensor(RGB).movedim(3, 1) / 255)


@pytest.mark.parametrize(
    ("old", "given", "new"),
    [(1, None, 255), (1, None, 4095), (1, None, 1.5), (255, None, 1), (3, [0, 2], 255), (4095, [0, 4095], 1)],
)
def test_images_on_another_scale_than_the_runs_are_refused(old, given, new):
    spec = moved_away(RGB / 255 * old, pixel_range=given)
    assert whole(open_images(RGB / 255 * old, spec, (3, 12, 18))).max() == 1
    with pytest.raises(DisentError, match=f"from 0 to {new}, but the run read 0 as black"):
        whole(open_images(RGB / 255 * new, spec, (3, 12, 18)))


def test_a_run_that_stored_no_range_asks_its_images_if_they_are_there(tmp_path):
    spec = {"_target_": "disent.data.ImageFolder", "path": str(write_folder(tmp_path / "a", RGB)), "size": 8}
    expected = whole(all_images(ImageFolder("a", size=8, fit="crop")))
    with pytest.raises(DisentError, match="255 as white"):
        whole(open_images(RGB % 2, spec, (3, 8, 8)))
    shutil.move("a", "b")
    assert torch.equal(whole(open_images("b", spec | {"fit": "crop"}, (3, 8, 8))), expected)


def test_a_torchvision_datasets_transform_is_applied_to_new_files(tmp_path):
    write_folder(tmp_path / "faces/all", RGB)
    crop = {"_target_": "torchvision.transforms.CenterCrop", "size": 8}
    spec = {"_target_": "torchvision.datasets.ImageFolder", "root": "faces", "transform": crop}
    dataset = TorchDataset(torchvision.datasets.ImageFolder("faces", torchvision.transforms.CenterCrop(8)))
    own = all_images(dataset)
    assert (own.name, own.file_names[1], own.unseen.any()) == ("faces", "all/01.png", False)
    assert torch.equal(whole(own), torch.tensor(RGB[:, 2:10, 5:13]).permute(0, 3, 1, 2) / 255)
    for like in (spec, dataset):
        assert torch.equal(whole(open_images("faces", like, dataset.shape)), whole(own))


def test_a_drawn_grid_is_listed_in_order_and_takes_new_images(capsys):
    sprites = Sprites(32, counts={"scale": 1, "orientation": 1, "x": 2, "y": 2}, hold_out=[{"shape": 2}])
    own = all_images(sprites)
    assert own.unseen.tolist() == [False] * 8 + [True] * 4
    assert torch.equal(whole(own), sprites.render(torch.tensor(sprites.space.classes(np.arange(12)))))
    assert torch.equal(whole(open_images(whole(own).byte(), sprites, sprites.shape)), whole(own))
    red = np.full((1, 9, 9, 3), [255, 0, 0], "u1")
    assert whole(open_images(red, sprites, sprites.shape)) == pytest.approx(torch.full((1, 1, 32, 32), 0.299))
    assert "resized to the model's 32 × 32" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ("absent", "there is no file absent"),
        (np.ones((3, 6, 9, 9)), "6 channels, but the model takes 3"),
        (RGB / 64 - 2, "unclear; scale them"),
        (np.where(np.arange(20)[:, None, None, None] == 9, np.nan, RGB), "image 9 .*NaN"),
        (TensorDataset(torch.randn(9, 3, 8, 8)), "do not normalise"),
    ],
)
def test_bad_input_names_its_cause(images, message):
    with pytest.raises(DisentError, match=message):
        whole(open_images(images, None, (3, 8, 8)))
