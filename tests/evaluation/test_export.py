"""Exported files, loaded as someone without disent would load them."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

import disent
from disent import DisentError, models
from disent.conditions import Condition
from disent.models.aligning.curves import _curve_around_a_hole

SHAPE = (1, 16, 16)
IMAGES = torch.rand(5, *SHAPE, generator=torch.Generator().manual_seed(0))
SECRET = 0.123456


def turned_and_merged(network):
    """With a rotation, a ring and a condition, and weights that make each of them matter."""
    torch.manual_seed(0)
    model = models.BetaVAE(network=network(SHAPE, 4), align=True).eval()
    model.condition_on([Condition("batch", 0, ["a", "b"], [50, 50])])
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    angles = torch.linspace(0, 2 * torch.pi, 513)[1:]
    model.axes.rotation.copy_(torch.linalg.qr(torch.randn(4, 4))[0])
    ring = torch.stack([angles.cos(), angles.sin()], 1)
    model.axes.set_curves([_curve_around_a_hole(ring, torch.tensor([1, 3]), torch.full((2,), 0.01))])
    model.axes.recent.fill_(SECRET)
    return model


def holds_nothing_private(content):
    places = [str(Path(disent.__file__).parent), str(Path(torch.__file__).parent)]
    return not any(secret in content for secret in [*map(str.encode, places), np.float32(SECRET).tobytes() * 4])


@pytest.mark.slow
def test_onnxruntime_gives_the_models_own_codes_and_images(tmp_path):
    runtime, model = pytest.importorskip("onnxruntime"), turned_and_merged(models.Palette)
    paths = disent.export(model, tmp_path / "model.onnx")
    assert [path.name for path in paths] == ["model.onnx", "model.decoder.onnx"]
    encoder, decoder = (runtime.InferenceSession(path) for path in paths)
    (codes,) = encoder.run(["codes"], {"images": IMAGES.numpy()})
    np.testing.assert_allclose(codes, model.encode(IMAGES), atol=1e-4)
    (images,) = decoder.run(["images"], {"codes": codes, "conditions": np.float32([[1], [0], [1], [1], [0]])})
    np.testing.assert_allclose(images, model.decode(codes, {"batch": list("babba")}), atol=1e-4)
    about = json.loads(encoder.get_modelmeta().custom_metadata_map["disent.json"])
    assert about["latents"][1] == {"name": "z1_z3", "kind": "periodic", "period": 2 * np.pi}
    assert about["conditions"] == [{"name": "batch", "classes": ["a", "b"]}]
    assert all(holds_nothing_private(path.read_bytes()) for path in paths)


@pytest.mark.slow
def test_torch_loads_a_pt2_file_for_any_number_of_rows(tmp_path):
    model, extra = turned_and_merged(models.Gated), {"disent.json": ""}
    paths = disent.export(model, tmp_path / "model.pt2")
    encoder, decoder = (torch.export.load(path, extra_files=extra).module() for path in paths)
    for images in (IMAGES[:1], IMAGES.repeat(60, 1, 1, 1)):
        assert torch.allclose(codes := encoder(images), model.encode(images), atol=1e-4)
        assert torch.allclose(decoder(codes, torch.ones(len(codes), 1)), model.decode(codes, {"batch": "b"}), atol=1e-4)
    assert json.loads(extra["disent.json"])["images"]["shape"] == list(SHAPE)
    for archive in map(zipfile.ZipFile, paths):
        assert all(holds_nothing_private(archive.read(name)) for name in archive.namelist())


class Branching(models.VAE):
    def posterior(self, images):
        return super().posterior(images if images.mean() > 0.5 else 1 - images)


class Unlike(models.VAE):
    def posterior(self, images):
        q = super().posterior(images)
        return models.Posterior(q.mean + 0.01 * torch.compiler.is_exporting(), q.log_var)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "cause"), [(Branching, "no graph could be made"), (Unlike, "differ from the run's")])
def test_a_model_that_cannot_be_exported_says_so_and_writes_nothing(kind, cause, tmp_path):
    with pytest.raises(DisentError, match=f"{kind.__name__} cannot be exported.*{cause}"):
        disent.export(kind(models.Small(SHAPE, 2)), tmp_path / "model.pt2")
    assert not list(tmp_path.iterdir())


def test_no_file_is_replaced_and_other_formats_are_refused(tmp_path):
    (tmp_path / "model.decoder.pt2").write_text("mine")
    for name, cause in [("model.pt2", "decoder.pt2 exists already"), ("model.pt", r"end in \.onnx or \.pt2")]:
        with pytest.raises(DisentError, match=cause):
            disent.export(models.VAE(models.Small(SHAPE)), tmp_path / name)
