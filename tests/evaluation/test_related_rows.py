"""Groups, held-out rows and paired files, from a dataset or a file through to the audit."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from support import refusal, results, train

import disent
from disent.cli import main
from disent.data import Dataset, ImageFolder, TorchDataset
from disent.evaluation import Evaluator
from disent.evaluation.selection import read_picture


@pytest.fixture
def subjects():
    """Fifteen noisy pictures each of 40 subjects, whose labels no picture shows."""
    rng, subject = np.random.default_rng(0), np.arange(600) % 40
    images = rng.integers(0, 240, (40, 16, 16))[subject] + rng.integers(0, 16, (600, 16, 16))
    return {"images": images.astype(np.uint8), "factors": rng.integers(0, 2, (40, 2))[subject], "subject": subject}


def scored(capsys, *arguments):
    capsys.readouterr()
    assert main([*map(str, arguments), "--json", "--no-audit"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_datasets_groups_stay_on_one_side_of_the_split(subjects):
    noise = np.random.default_rng(0).integers(0, 100, subjects["images"].shape, np.uint8)  # too much for repeats
    items = list(zip(subjects["images"] // 2 + noise, subjects["factors"], strict=True))
    leaky, apart = (
        disent.evaluate(lambda x: x.flatten(1)[:, :24], TorchDataset(items, groups=groups), ["dci"], audit=False).scores
        for groups in (None, subjects["subject"])
    )
    assert leaky["dci_informativeness"] > 0.8
    assert apart["dci_informativeness"] < 0.7


def test_copies_of_an_image_stay_on_one_side_of_the_split(subjects):
    items = list(zip(subjects["images"][subjects["subject"]], subjects["factors"], strict=True))
    scores = disent.evaluate(lambda x: x.flatten(1)[:, :8], TorchDataset(items), ["dci"], audit=False).scores
    assert scores["dci_informativeness"] < 0.7


class Frames(Dataset):
    """Each image is one row of numbers."""

    def __init__(self, pixels, labels):
        self.pixels, self.labels, self.shape = torch.tensor(pixels).float(), labels, (1, 1, pixels.shape[1])
        self.factor_names = [f"f{j}" for j in range(labels.shape[1])]

    def __len__(self):
        return len(self.labels)

    def sample(self, rows, rng):
        return rng.permutation(len(self))[:rows]

    def images(self, items, rng, device):
        return self.pixels[items, None, None]

    def factors(self, items):
        return self.labels[items]


def test_frames_that_drift_are_split_in_blocks():
    walks = np.random.default_rng(0).normal(size=(2000, 9)).cumsum(axis=0)
    found = disent.evaluate(lambda x: x.flatten(1), Frames(walks[:, 3:], walks[:, :3]), ["coverage"], audit=False)
    assert found.scores["coverage"] < 0.2 and "blocks" in found.report.notes[0]


def test_the_pool_finds_every_one_of_a_few_labels_and_too_few_are_no_error():
    pixels = np.random.default_rng(0).random((5000, 2))
    labels, options = pixels.copy(), {"audit": False, "train_rows": 200, "test_rows": 100}
    labels[60:, 1] = np.nan
    found = disent.evaluate(lambda x: x.flatten(1), Frames(pixels, labels), ["r2"], **options)
    assert found.report.settings["labelled_rows"]["f1"] == 60 and found.scores["r2"] == pytest.approx(1)
    labels[5:] = np.nan
    evaluator = Evaluator(Frames(pixels, labels), ["r2"])
    assert not evaluator.metrics and "too few rows have labels" in evaluator.notes[0]
    assert not Evaluator(Frames(pixels, labels * np.nan), ["r2"]).metrics


@pytest.mark.slow
def test_an_export_keeps_the_groups(subjects, tmp_path, capsys):
    np.savez(file := tmp_path / "faces.npz", **subjects)
    data = ["data=file", f"data.path={file}", "data.size=16", f"data.cache_dir={tmp_path}", "data.group_column=subject"]
    run = train(tmp_path / "run", *data, "data.test_share=0.2", "data.split=position", "metrics=[coverage,r2]")
    scored(capsys, "evaluate", run, "--export", tmp_path / "codes.npz")
    assert len(np.unique(np.load(tmp_path / "codes.npz")["groups"])) == 32
    assert scored(capsys, "score", tmp_path / "codes.npz", "--metrics=coverage,r2")["scores"] == pytest.approx(
        results(run)["scores"]
    )


@pytest.mark.parametrize("groups", [3, 5, 8])
def test_a_perfect_code_in_few_groups_is_not_at_chance(groups):
    rng = np.random.default_rng(groups)
    factors = rng.normal(size=(1500, 3))
    codes = factors + 0.05 * rng.normal(size=factors.shape)
    checked = disent.audit(codes=codes, factors=factors, metrics=["r2", "mcc"], groups=np.arange(1500) % groups)
    assert checked.chance["mcc_pearson"] < 0.1
    assert "at_chance" not in [finding.kind for finding in checked.findings]


def test_a_subjects_age_is_a_measurement():
    rng, subject = np.random.default_rng(0), np.arange(1500) % 60
    factors = np.column_stack([rng.uniform(20, 80, 60).round(1), np.arange(60) % 3])[subject]
    report = disent.score(
        codes=factors + 0.05 * rng.normal(size=(1500, 2)), factors=factors, groups=subject, metrics="dci"
    )
    assert list(report.settings["kinds"].values()) == ["continuous", "ordered"]
    assert report.scores["dci_informativeness"] > 0.97


def test_a_held_out_outlier_keeps_its_row_number():
    factors = np.random.default_rng(0).normal(size=(1500, 2))
    codes = factors.copy()
    codes[1234, 1] = 900
    checked = disent.audit(codes=codes, factors=factors, metrics=["mcc"], train_rows=1000, held_out=True)
    assert "at row 1234" in next(finding.message for finding in checked.findings if finding.kind == "outliers")


def test_labels_beside_the_codes_and_rows_out_of_order(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, names = np.random.default_rng(0), np.array([f"{row}.png" for row in range(600)])
    factors = pd.DataFrame(rng.integers(0, 4, (600, 2)), columns=["a", "b"])
    codes = pd.DataFrame(rng.normal(size=(600, 2)), columns=["z0", "z1"])
    factors.to_csv("y.csv", index=False)
    codes.join(factors).to_csv("z.csv", index=False)
    assert scored(capsys, "score", "--codes=z.csv", "--factors=y.csv", "--metrics=mig")["scores"]["mig"] < 0.05

    codes.to_parquet("z.parquet")
    factors.sample(frac=1, random_state=0).to_parquet("y.parquet")
    assert "out of order" in refusal(capsys, "score", "--codes=z.parquet", "--factors=y.parquet")
    factors.assign(file=names).sample(frac=1, random_state=0).to_csv("y.csv", index=False)
    np.savez("z.npz", codes=factors, names=names)
    assert scored(capsys, "score", "--codes=z.npz", "--factors=y.csv", "--metrics=r2")["scores"]["r2"] > 0.99


def test_a_dim_sixteen_bit_image_is_read_as_in_training(tmp_path):
    (folder := tmp_path / "images").mkdir()
    for peak in (200, 3000, 65535):
        Image.fromarray(np.linspace(0, peak, 256).astype(np.uint16).reshape(16, 16)).save(folder / f"{peak}.png")
    data = ImageFolder(folder, size=16, cache_dir=tmp_path / "cache")
    for peak in (3000, 65535):
        image = read_picture(folder / f"{peak}.png", data, data.shape)[0]
        assert image.max().item() == pytest.approx(peak / 65535, abs=1 / 255)
