"""Latents describe themselves, so a model of any kinds is trained, scored, drawn and compared with no other change."""

import math

import numpy as np
import pytest
import torch
from scipy import stats
from support import events, results

import disent
from disent import models
from disent.cli import main
from disent.data import Sprites
from disent.plots.grids import cut_tiles, mosaic

FEW = {"train_rows": 300, "test_rows": 100, "audit": False}


class Mixed(models.Autoencoder):
    """An angle, a class, a rounded number and a Gaussian."""

    def __init__(self, **options):
        super().__init__(**options)
        self.latent_space = [
            models.Periodic("angle"),
            models.Categorical("class"),
            models.Quantized("level"),
            models.Gaussian("free"),
        ]

    def posterior(self, images):
        out = self.network.encoder(images)
        free, logits = models.Posterior(out[:, :1], out[:, 1:2]), out[:, 2:5]
        area = images.mean((1, 2, 3))
        rest = torch.stack([out[:, 5] % (2 * math.pi), (area * 1e4).round() % 3, (40 * area).round()], 1)
        kl = torch.stack([area * 0 + 1, models.Categorical.kl(logits) + 1, area * 0, free.kl_terms[:, 0]], 1)
        return models.Encoding(torch.cat([rest, free.mean], 1), torch.cat([rest, free.z], 1), kl)


def test_each_kind_traverses_and_samples_in_its_own_way():
    rng, seen = np.random.default_rng(0), np.array([0.0] * 700 + [5.0] * 299 + [2.0])
    assert models.Categorical("c").traverse(seen, 9).tolist() == [0, 5]
    assert set(models.Quantized("q").sample(seen, 200, rng)) <= {0, 2, 5}
    assert models.Periodic("a", 360).traverse(seen, 4).tolist() == [0, 90, 180, 270]
    assert stats.kstest(models.Periodic("a", 360).sample(seen, 2000, rng), stats.uniform(0, 360).cdf).pvalue > 0.01
    assert stats.kstest(models.Gaussian("z").sample(seen, 2000, rng), "norm").pvalue > 0.01
    assert models.Continuous("z").traverse(np.linspace(0, 1, 1001), 3) == pytest.approx([0.025, 0.5, 0.975])
    p = np.array([0.7, 0.2, 0.1])
    assert models.Categorical.kl(torch.tensor(np.log(p) + 3)).item() == pytest.approx(stats.entropy(p, [1 / 3] * 3))


@pytest.mark.slow
def test_a_model_of_every_kind(tmp_path):
    data = Sprites(32)
    model = Mixed(network=models.Broadcast(data.shape, 4))
    run = disent.train(model, data, 3, ["mig"], tmp_path, batch_size=4, scoring=FEW, accelerator="cpu")
    found = results(tmp_path)
    assert [latent["kind"] for latent in found["latents"]] == ["periodic", "categorical", "quantized", "continuous"]
    angle, _, level, _ = found["diagnostics"]["kl_per_latent"]
    assert (angle, level) == (1, None)
    assert any("angle (periodic), class (categorical)" in note for note in found["notes"])
    assert {tag for tag in events(tmp_path).Tags()["scalars"] if tag.startswith("validation_kl/")} == {
        f"validation_kl/{name}" for name in ("angle", "class", "free")
    }
    # The row of the class has three pictures, and is blank after them.
    row = np.asarray(mosaic(cut_tiles(disent.traverse(run)["grid"])[0]).convert("L"))[66 + 33, 32::66]
    assert (row == 255).tolist() == [False] * 3 + [True] * 6


@pytest.mark.slow
def test_a_model_without_any_kl_is_reported_and_compared(tmp_path, capsys):
    data = Sprites(32)
    for seed in range(3):
        model = models.Autoencoder(models.Broadcast(data.shape, 2))
        options = {"seed": seed, "batch_size": 4, "scoring": FEW, "accelerator": "cpu"}
        disent.train(model, data, 1, ["mig"], tmp_path / str(seed), **options)
    assert results(tmp_path / "0")["diagnostics"]["kl"] is None
    assert not [tag for tag in events(tmp_path / "0").Tags()["scalars"] if "kl" in tag]
    assert main(["evaluate", str(tmp_path / "0")]) == 0
    assert "reconstruction" in capsys.readouterr().out and results(tmp_path / "0")["diagnostics"]["active"] == 2
    assert "No choice" not in disent.compare(tmp_path).save(tmp_path).read_text()


@pytest.mark.slow
def test_a_subclasss_encode_is_what_is_scored(tmp_path):
    class Centroid(models.VAE):
        def encode(self, images):
            moments = torch.stack([images.sum((1, axis)) @ torch.arange(32.0) for axis in (2, 3)], dim=1)
            return moments / images.sum((1, 2, 3))[:, None]

    data, scoring = Sprites(32), FEW | {"exclude": ["shape", "scale", "orientation"]}
    model = Centroid(models.Broadcast(data.shape, 3))
    run = disent.train(model, data, 1, ["mcc"], tmp_path, batch_size=4, scoring=scoring, accelerator="cpu")
    assert run.scores["mcc_pearson"] > 0.99
    assert len(results(tmp_path)["diagnostics"]["kl_per_latent"]) == 3
