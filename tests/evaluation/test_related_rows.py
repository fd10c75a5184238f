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
from disent.data import ImageFolder, TorchDataset
from disent.evaluation.selection import examples_and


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
    items = list(zip(subjects["images"], subjects["factors"], strict=True))
    leaky, apart = (
        disent.evaluate(lambda x: x.flatten(1)[:, :8], TorchDataset(items, groups=groups), ["dci"]).scores
        for groups in (None, subjects["subject"])
    )
    assert leaky["dci_informativeness"] > 0.95
    assert apart["dci_informativeness"] < 0.7


@pytest.mark.slow
def test_an_export_keeps_the_groups_and_a_changed_test_share_is_noted(subjects, tmp_path, capsys):
    np.savez(file := tmp_path / "faces.npz", **subjects)
    data = ["data=file", f"data.path={file}", "data.size=16", f"data.cache_dir={tmp_path}", "data.group_column=subject"]
    run = train(tmp_path / "run", *data, "data.test_share=0.2", "metrics=[purity_coverage,r2]")
    scored(capsys, "evaluate", run, "--export", tmp_path / "codes.npz")
    assert len(np.unique(np.load(tmp_path / "codes.npz")["groups"])) == 32
    assert scored(capsys, "score", tmp_path / "codes.npz", "--metrics=purity_coverage,r2")["scores"] == pytest.approx(
        results(run)["scores"]
    )
    assert disent.compare(run, metrics=["purity_coverage"]).study.headline == "purity_coverage"

    assert "drawn anew" not in str(scored(capsys, "evaluate", run, "--distribution=held_out")["notes"])
    np.savez(file, **{key: array[1:] for key, array in subjects.items()})
    assert "drawn anew" in str(scored(capsys, "evaluate", run, "--distribution=held_out")["notes"])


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
    np.savez("z.npz", codes=codes, names=names)
    assert "different orders" in refusal(capsys, "score", "--codes=z.npz", "--factors=y.csv")
    np.savez("z.npz", codes=codes, filenames=names.astype(object))
    assert "was not checked" in str(
        scored(capsys, "score", "--codes=z.npz", "--factors=y.csv", "--metrics=mig")["notes"]
    )


def test_a_dim_sixteen_bit_image_is_read_as_in_training(tmp_path):
    (folder := tmp_path / "images").mkdir()
    for peak in (200, 3000, 65535):
        Image.fromarray(np.linspace(0, peak, 256).astype(np.uint16).reshape(16, 16)).save(folder / f"{peak}.png")
    data = ImageFolder(folder, size=16, cache_dir=tmp_path / "cache")
    for peak in (200, 3000):
        image = examples_and(folder / f"{peak}.png", data, np.random.default_rng(0), torch.device("cpu"))[0]
        assert image.max().item() == pytest.approx(peak / 65535, abs=1 / 255)
