"""Runs that are extended, trained further, moved, or left half made."""

import shutil
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from support import events, refusal, results, train

import disent
from disent.cli import main
from disent.data import ImageFolder, Sprites
from disent.models import BetaVAE
from disent.runs.folder import Run
from disent.runs.moving import locate
from disent.runs.title import run_title
from disent.training.launch import ranks

SMALL = ["data=sprites", "data.size=32", "metrics=[]", "log_every=1", "steps=4"]
FALLING = "lr={schedule: linear, start: 0.008, end: 0}"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    own_length = "model.beta={schedule: linear, start: 2, end: 0, steps: 2}"
    return train(tmp_path_factory.mktemp("finished"), *SMALL, FALLING, own_length, "trainer.gradient_clip_val=70")


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def logged(folder, name):
    return [event.value for event in events(folder).Scalars(f"weights/{name}")]


@pytest.mark.slow
def test_an_extended_run_goes_on_as_a_run_of_its_new_length_would(run):
    assert main(["train", f"resume={run}", "steps=8"]) == 0
    assert logged(run, "lr") == pytest.approx([0.008, 0.006, 0.004, 0.002, 0.004, 0.003, 0.002, 0.001])
    assert logged(run, "beta") == [2, 1, 0, 0, 0, 0, 0, 0]
    assert run_title(Run(run).config()).endswith(", extended")
    assert BetaVAE.load_from_checkpoint(Run(run).checkpoint).lr.steps == disent.load(run).lr.steps == 8


@pytest.mark.slow
@pytest.mark.parametrize("start", [None, 0.002])
def test_a_model_that_is_trained_further_gets_schedules_of_the_new_length(start, finished, tmp_path):
    model = disent.load(finished)
    if start:
        model.lr = {"schedule": "linear", "start": start, "end": 0}
    few = {"train_rows": 40, "test_rows": 20}
    config = disent.train(model, Sprites(32), 2, [], tmp_path, log_every=1, val_every=2, scoring=few).config()
    assert (config["batch_size"], config["trainer"]["gradient_clip_val"]) == (8, 70)
    assert logged(tmp_path, "lr") == pytest.approx([start or 0.008, (start or 0.008) / 2])


@pytest.mark.slow
def test_spawned_ranks_train_an_aligned_model_further_and_the_run_says_so(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(ranks.Ranks, "launched", False)
    monkeypatch.setattr(ranks, "spawn", lambda function, count, *args: function(*args))
    few = {"train_rows": 40, "test_rows": 20}
    run = disent.train(disent.align(finished), Sprites(32), 1, [], tmp_path, batch_size=4, scoring=few)
    assert run.results()["status"] == "finished"
    assert run_title(run.config()).endswith(", aligned and trained further")


@pytest.mark.slow
def test_a_run_that_keeps_only_its_model_opens_but_is_not_extended(finished, tmp_path, capsys):
    run = train(tmp_path, *SMALL, "keep=model")
    assert Run(run).checkpoint.stat().st_size < 0.4 * Run(finished).checkpoint.stat().st_size
    assert disent.load(run).step == 4
    assert main(["train", f"resume={run}"]) == 0
    assert "cannot be extended" in refusal(capsys, "train", f"resume={run}", "steps=5")


@pytest.mark.slow
def test_a_finished_run_can_be_told_to_keep_only_its_model(run, finished):
    assert main(["train", f"resume={run}", "keep=model"]) == 0
    assert Run(run).checkpoint.stat().st_size < 0.4 * Run(finished).checkpoint.stat().st_size


@pytest.mark.slow
def test_aligning_that_fails_leaves_no_run(run, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch, "save", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        disent.align(run, out=tmp_path / "aligned")
    assert list(tmp_path.iterdir()) == [run]

    half_made = Run(tmp_path / "half")
    half_made.folder.mkdir()
    half_made.write_config(Run(run).config() | {"origin": {"how": "aligned", "step": 4}})
    assert "never saved them" in refusal(capsys, "train", f"resume={half_made.folder}")


@pytest.mark.slow
def test_a_run_finds_images_that_moved_with_it_or_is_told_where_they_are(tmp_path, capsys):
    (photos := tmp_path / "project" / "photos").mkdir(parents=True)
    for number, image in enumerate(np.random.default_rng(0).integers(256, size=(20, 16, 16), dtype="u1")):
        Image.fromarray(image).save(photos / f"{number}.png")
    train(photos.parent / "runs" / "a", "data=folder", f"data.path={photos}", "data.size=16", "steps=1")
    project = photos.parent.rename(tmp_path / "renamed")
    run = project / "runs" / "a"
    assert main(["train", f"resume={run}", "steps=2"]) == 0

    elsewhere = (project / "photos").rename(tmp_path / "pictures")
    assert "data.path=" in refusal(capsys, "train", f"resume={run}", "steps=3")
    disent.align(run, out=tmp_path / "aligned", data_path=elsewhere)
    assert Run(tmp_path / "aligned").config()["data"]["path"] == str(elsewhere)
    assert main(["train", f"resume={run}", "steps=3", f"data.path={elsewhere}"]) == 0
    assert (results(run)["step"], Run(run).config()["data"]["path"]) == (3, str(elsewhere))
    data = ImageFolder(elsewhere.rename(tmp_path / "third"), size=16)
    assert disent.train("beta_vae", data, 4, resume=run).model.step == 4


@pytest.mark.slow
def test_a_model_loads_with_its_class_from_a_folder_that_moved_with_it(run, tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "moved_model.py").write_text("from disent.models import BetaVAE\nclass Moved(BetaVAE): ...")
    saved = torch.load(Run(run).checkpoint)
    saved["config"]["model"]["_target_"], saved["config"]["config_dir"] = "moved_model.Moved", "/gone/project/mine"
    torch.save(saved, Run(run).checkpoint)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert type(disent.load(run)).__name__ == "Moved"


def test_a_path_is_found_by_the_longest_end_of_it_that_exists(tmp_path):
    for folder in ("runs/a", "runs/train", "cats/train"):
        (tmp_path / folder).mkdir(parents=True)
    assert locate(r"C:\Users\someone\cats\train", tmp_path / "runs" / "a") == str(tmp_path / "cats" / "train")
    assert locate("/nowhere/dogs", tmp_path / "runs" / "a") == "/nowhere/dogs"
