import json
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from disent.cli import main
from disent.data import Dataset, Sprites
from disent.data.torch_dataset import build_dataset
from disent.errors import DisentError
from disent.utils.components import arguments, build

CONFIGS = Path(__file__).parents[2] / "configs" / "data"
IMAGES = np.random.default_rng(0).integers(256, size=(30, 20, 30, 3), dtype=np.uint8)


def preset(name):
    config = yaml.safe_load((CONFIGS / f"{name}.yaml").read_text())
    return {key: value for key, value in config.items() if key != "recipe"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dsprites_file", "64x64.npz: 404 Client Error"),
        ("shapes3d", "3dshapes.h5: 404 Client Error"),
        ("mpi3d", "mpi3d_toy.npz: 404 Client Error"),
        ("cars3d", "analogy-data.tar.gz: 404 Client Error"),
        ("file", "needs data.path"),
        ("folder", "needs data.path"),
    ],
)
def test_each_config_gets_as_far_as_looking_for_its_images(name, message):
    with pytest.raises(DisentError, match=message):
        build("data", preset(name), Dataset)


@pytest.mark.parametrize("name", ["dsprites", "sprites", "scenes"])
def test_drawn_data_records_its_renderer_from_a_config_and_from_python(name):
    config = preset(name)
    in_python = type(build("data", config, Dataset))()
    assert arguments(in_python)["renderer_version"] == config["renderer_version"]


def train(*overrides):
    common = ["steps=2", "batch_size=4", "data.size=[16,32]", "metrics=[mig]", "scoring.audit=false", "run_dir=run"]
    assert main(["train", "experiment=textbook", "trainer.accelerator=cpu", "val_every=2", *common, *overrides]) == 0
    assert Path("run/traversals/grid.png").is_file()
    return json.loads(Path("run/results.json").read_text())


@pytest.mark.slow
def test_a_folder_with_a_table_trains_and_is_scored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    for i, image in enumerate(IMAGES):
        Image.fromarray(image).save(f"images/{i}.png")
    Path("f.csv").write_text("file,shape,x\n" + "".join(f"{i}.png,{'abc'[i % 3]},{i % 4}\n" for i in range(30)))
    assert 0 <= train("data=folder", "data.path=images", "data.factors_path=f.csv")["scores"]["mig"] <= 1


@pytest.mark.slow
def test_a_file_without_factors_trains_and_says_what_is_skipped(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("mine.npz", IMAGES)
    assert train("data=file", "data.path=mine.npz")["scores"] == {}
    assert "no known factors" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["dsprites", "sprites", "scenes"])
def test_factors_can_be_pinned_or_conditioned_on(name):
    config = preset(name) | {"pin": ["scale"], "pin_labels": 9}
    data = build_dataset(config | {"condition": "shape"})
    assert (data.pin, data.pin_labels, data.condition) == (["scale"], 9, ["shape"])
    for condition, cause in [("shap", "did you mean 'shape'"), ("scale", "named twice")]:
        with pytest.raises(DisentError, match=cause):
            build_dataset(config | {"condition": condition})


class Dots(torch.utils.data.Dataset):
    def __len__(self):
        return 9

    def __getitem__(self, index):
        return {"image": torch.zeros(8, 8), "x": index}


def test_a_users_class_need_not_know_of_pins():
    assert build_dataset({"_target_": f"{__name__}.Dots", "pin": ["x"]}).pin == ["x"]


def test_only_code_known_to_be_pure_promises_to_use_no_randomness():
    class Renamed(Sprites):
        pass

    class Noisy(Sprites):
        def images(self, items, rng, device):
            return super().images(items, rng, device) * rng.random()

    assert not Sprites().images_use_rng and not Renamed().images_use_rng
    assert Sprites(style="color").images_use_rng and Noisy().images_use_rng
