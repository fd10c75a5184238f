"""Known nuisances: blobs on a background whose grey is their batch's."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Trainer
from support import refusal, results, train

import disent
from disent import DisentError, models
from disent.cli import main
from disent.conditions import Condition
from disent.data import DataModule, ImageFile, Sprites
from disent.data.conditions import condition_values, give_conditions
from disent.evaluation.leakage import _predict
from disent.plots.grids import cut_tiles

GREYS = {"+": 20, "B": 90, "c 1": 160}
ROWS = 120
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"batch": np.resize(list(GREYS), ROWS), "x": RANDOM.uniform(4, 12, ROWS).round(2)})
BLOBS = 90 * np.exp(-((np.arange(16) - TABLE["x"].to_numpy()[:, None, None]) ** 2) / 8).repeat(16, axis=1)
PIXELS = (BLOBS + TABLE["batch"].map(GREYS).to_numpy()[:, None, None]).astype(np.uint8)
IMAGES = torch.from_numpy(PIXELS[:, None] / np.float32(255))
THREE = [Condition("batch", 1, list(GREYS), [40, 40, 40]), Condition("age", 40, low=20, high=60)]


def files(folder, table=TABLE):
    np.save(folder / "blobs.npy", PIXELS)
    table.to_csv(folder / "blobs.csv", index=False)
    return {
        "path": folder / "blobs.npy",
        "factors_path": folder / "blobs.csv",
        "size": 16,
        "cache_dir": folder / "cache",
    }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("batches")
    data = [f"data.{key}={value}" for key, value in files(home).items()]
    settings = ["experiment=images", "steps=120", "batch_size=16", "network.width=16", "model.align=false"]
    settings += ["model.beta=1000", "lr.start=4e-2"]  # the latents are too dear to hold the batch
    return train(home / "run", "data=file", *data, "data.condition=[batch]", *settings)


def backgrounds(images):
    return 255 * np.asarray(images)[:, 0].min(axis=2).mean(axis=1)


@pytest.mark.slow
def test_the_decoder_draws_the_batch_that_it_is_told(run):
    frame = disent.encode(run)
    assert backgrounds(disent.decode(run, frame)) == pytest.approx(backgrounds(IMAGES), abs=20)
    moved = [backgrounds(disent.decode(run, frame, condition={"batch": batch})).mean() for batch in GREYS]
    assert moved == pytest.approx(list(GREYS.values()), abs=20)
    edited = disent.decode(run, frame.assign(batch="c 1"))
    assert torch.equal(edited, disent.load(run).decode(frame.iloc[:, 1:4].to_numpy(), {"batch": "c 1"}))


def test_errors_and_explained_are_those_under_each_images_own_batch(run):
    model, frame = disent.load(run), disent.encode(run)
    errors = (model.decode(model.encode(IMAGES), {"batch": TABLE["batch"]}) - IMAGES).square().mean((1, 2, 3)).numpy()
    np.testing.assert_allclose(frame["reconstruction_error"], errors, rtol=1e-3)
    held = frame["held_out"].to_numpy()
    total = (IMAGES[held] - IMAGES[~held].mean(0)).square().mean().item()
    assert results(run)["diagnostics"]["explained"] == pytest.approx(1 - errors[held].mean() / total, abs=1e-3)


def test_a_condition_is_not_scored_but_its_leakage_is_reported(run, capsys):
    found = results(run)
    assert list(found["per_factor"]["mig"]) == ["x"]
    assert found["diagnostics"]["conditions"]["batch"]["chance"] == pytest.approx(1 / 3, abs=0.05)
    assert main(["evaluate", str(run), "--no-audit"]) == 0
    assert "They predict batch with an accuracy of" in capsys.readouterr().out


def test_pictures_follow_the_condition(run):
    pictures = disent.traverse(run, image=0, condition={"batch": "+"}, latents="all")
    shown, labels = cut_tiles(pictures["conditions"])
    assert [lines[-1] for lines in labels] == ["image", "decoded", *GREYS]
    assert backgrounds(shown[1]) == pytest.approx(backgrounds(shown[0]), abs=20)
    assert backgrounds(pictures.traversals[0].tiles) == pytest.approx(GREYS["+"], abs=20)


def test_a_table_makes_the_round_trip_and_an_unseen_class_is_refused(run, tmp_path, capsys):
    table = tmp_path / "codes.csv"
    assert main(["encode", str(run), "--out", str(table)]) == 0
    assert torch.allclose(disent.decode(run, table), disent.decode(run, disent.encode(run)), atol=1e-6)
    table.write_text(table.read_text().replace('"B"', '"D"'))
    assert "never trained on batch 'D'" in refusal(capsys, "decode", run, table, "--out", tmp_path / "out")
    assert "batch 'E'" in refusal(capsys, "decode", run, "--samples", 1, "--condition", "batch=E")
    assert not (tmp_path / "out").exists()
    with pytest.raises(DisentError, match="needs each row's batch"):
        disent.decode(run, np.zeros((1, 3)))
    shouted = pd.DataFrame({"Z0": [0], "Z1": 0, "Z2": 0, "Batch": " c  1"})
    assert torch.equal(disent.decode(run, shouted), disent.decode(run, [0, 0, 0], condition={"batch": "c 1"}))


def test_new_images_need_their_condition_only_for_the_error(run):
    own, bare = disent.encode(run).iloc[:1], disent.encode(run, PIXELS[:1])
    np.testing.assert_allclose(bare.iloc[:, 1:4], own.iloc[:, 1:4], atol=1e-5)
    assert bare["reconstruction_error"].isna().all()
    told = disent.encode(run, PIXELS[:1], condition={"batch": "+"})
    assert told["reconstruction_error"][0] == pytest.approx(own["reconstruction_error"][0], rel=1e-3)


@pytest.mark.parametrize("network", [models.Small, models.Locatello, models.Gated, models.Palette])
def test_conditioning_changes_no_image_at_first_and_comes_back_with_the_weights(network):
    model, codes = models.VAE(network((1, 16, 16), 3)).eval(), torch.randn(2, 3)
    before = model.decode(codes)
    model.condition_on(THREE)
    assert torch.allclose(model.decode(codes, {"batch": ["+", None], "age": 25}), before, atol=1e-6)
    for parameter in model.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    copy = models.VAE(network((1, 16, 16), 3)).eval()
    copy.load_state_dict(model.state_dict())
    for change in ({"batch": "+"}, {"age": 25}):
        assert torch.equal(copy.decode(codes, change), model.decode(codes, change))
        assert not torch.equal(copy.decode(codes, change), copy.decode(codes))


def test_a_decoder_that_cannot_take_a_condition_says_so_and_stays_whole():
    model = models.PoseVAE(models.Pose((1, 16, 16), kinds=2))
    with pytest.raises(DisentError, match="Pose cannot take"):
        model.condition_on(THREE)
    assert not model.conditions


@pytest.mark.parametrize("kind", [models.AdaGVAE, partial(models.JointVAE, classes=[2])])
def test_a_plain_trainer_gives_each_image_its_own_condition(kind):
    data, told = Sprites(32, condition=["shape"]), []
    model = kind(network=models.Small(data.shape, 4))
    model.network.decoder.register_forward_pre_hook(lambda _, inputs: told.append(inputs[0][:, 4:]))
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    module = DataModule(data, 8)
    Trainer(max_steps=1, limit_val_batches=0, accelerator="cpu", **quiet).fit(model, module)
    batch = next(module.batches(range(1)))
    assert told[-1].argmax(1).tolist() == batch[-1][:, 0].tolist()
    assert model.uses_pairs or batch[-1][:, 0].tolist() == batch[1][:, 0].tolist()
    with pytest.raises(DisentError, match="needs each image's conditions"):
        model(*batch[:-1])


def test_classes_are_matched_by_label_in_other_data(tmp_path):
    data = ImageFile(**files(tmp_path, TABLE.replace({"batch": {"+": "B"}})))
    assert condition_values(THREE[:1], data, np.arange(3))[:, 0].tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    ("column", "options", "cause"),
    [
        (TABLE["batch"], {"hold_out": [{"batch": "B"}]}, "'B' is held out whole"),
        ([f"s{row % 80}" for row in range(ROWS)], {}, "learn them by heart"),
    ],
)
def test_a_condition_that_cannot_be_learnt_is_refused(column, options, cause, tmp_path):
    data = ImageFile(**files(tmp_path, TABLE.assign(batch=column)), condition=["batch"], **options)
    with pytest.raises(DisentError, match=cause):
        give_conditions(models.VAE(models.Small(data.shape)), data)


def test_leakage_has_its_closed_form_values():
    classes, noise = RANDOM.integers(2, size=3000).astype(float), RANDOM.standard_normal((3000, 2))
    apart = noise + np.outer(classes, [2, 0])  # the best rule is right Φ(1) of the time
    assert _predict(apart, classes, True)["predicted"] == pytest.approx(0.841, abs=0.02)
    assert _predict(noise, classes, True)["predicted"] == pytest.approx(0.5, abs=0.03)
    assert _predict(noise, (noise.prod(1) > 0).astype(float), True)["predicted"] > 0.95  # no line finds this
    assert _predict(noise, noise[:, 0] + RANDOM.standard_normal(3000), False)["predicted"] == pytest.approx(
        0.5, abs=0.04
    )
