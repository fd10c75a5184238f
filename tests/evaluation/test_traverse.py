"""Pictures of a model whose pixels are its latents, so that every tile can be read back as a code."""

import io
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import disent
from disent import models
from disent.cli import main
from disent.data import ImageFolder, Sprites
from disent.evaluation import encoders
from disent.plots import grids

FEW = {"train_rows": 300, "test_rows": 100}
SCALE = torch.tensor([360.0, 4, 10, 1, 1])


class Stripes:
    """Five stripes, each as bright as one latent is large. The last is always black."""

    latent_space = (
        models.Periodic("angle", 360),
        models.Categorical("class"),
        models.Quantized("level"),
        models.Continuous("free"),
        models.Continuous("dead"),
    )

    def encode(self, images):
        codes = images[:, 0, 0, ::4] * SCALE
        return torch.cat([codes[:, :3].round(), codes[:, 3:]], dim=1)

    def decode(self, codes):
        return (codes / SCALE).repeat_interleave(4, 1)[:, None, None].expand(-1, 1, 20, -1)


def stripes(*codes):
    return Stripes().decode(torch.tensor(codes, dtype=torch.float32))


RANDOM = np.random.default_rng(0)
DATA = torch.utils.data.TensorDataset(
    stripes(*([RANDOM.integers(360), RANDOM.integers(4), RANDOM.choice([0, 3, 10]), x, 0] for x in RANDOM.random(400)))
)
A, B = stripes([340, 0, 0, 0.2, 0], [20, 3, 10, 1, 0])


def read(picture):
    """(rows, columns, latents) codes, and the rows' names."""
    tiles, labels = grids.cut_tiles(picture)
    pixels = np.asarray(grids.mosaic(tiles).convert("L")) / 255
    rows = pixels[40::82]
    codes = np.stack([rows[:, 8 + 16 * latent :: 82] for latent in range(5)], axis=-1) * SCALE.numpy()
    return codes, [lines[0] for lines in labels]


@pytest.fixture
def written(monkeypatch):
    """Every line of text that is drawn."""
    lines, write = [], grids._write

    def record(picture, label, *args, **kwargs):
        lines.extend(label.lines)
        write(picture, label, *args, **kwargs)

    monkeypatch.setattr(grids, "_write", record)
    return lines


def test_each_kind_of_latent_goes_its_own_way():
    codes, names = read(disent.traverse(Stripes(), DATA, A, to=B, **FEW)["interpolation"])
    assert names == ["all latents", "angle", "class", "level", "free"]
    assert codes[0, [0, -1]] == pytest.approx(Stripes().encode(torch.stack([A, B])).numpy(), abs=1)
    angle, kind, level, free, _ = codes[0, 1:-1].T
    assert angle == pytest.approx([340, 345, 350, 355, 0, 5, 10, 15, 20], abs=1)
    assert kind.round().tolist() == [0] * 5 + [3] * 4
    assert level.round().tolist() == [0, 0, 3, 3, 3, 3, 10, 10, 10]
    assert free == pytest.approx(np.linspace(0.2, 1, 9), abs=0.01)
    for latent, row in enumerate(codes[1:, 1:-1]):
        expected = np.tile(codes[0, 1], (9, 1))
        expected[:, latent] = codes[0, 1:-1, latent]
        assert row == pytest.approx(expected)


def test_an_angle_takes_the_short_way_in_either_direction():
    angle = models.Periodic("a")
    assert angle.interpolate(0.1, 2 * math.pi - 0.3, np.empty(0), 3) == pytest.approx(
        np.mod([0.1, -0.1, -0.3], 2 * math.pi)
    )
    assert angle.interpolate(3, 1, np.empty(0), 3) == pytest.approx([3, 2, 1])


def test_swaps_exchange_the_chosen_latents_alone_and_together():
    codes, _ = read(disent.traverse(Stripes(), DATA, A, to=B, latents=["free", 1], **FEW)["swaps"])
    assert codes[0][:, [1, 3]] == pytest.approx(np.array([[0, 0.2], [0, 0.2], [0, 1], [3, 0.2], [3, 1]]), abs=0.02)
    assert codes[1][:, [1, 3]] == pytest.approx(np.array([[3, 1], [3, 1], [3, 0.2], [0, 1], [0, 0.2]]), abs=0.02)
    assert codes[:, :, 0] == pytest.approx(np.array([[340] * 5, [20] * 5]), abs=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("latents", "rows"),
    [
        (None, "angle class level free"),
        ("active", "angle class level free"),
        ("all", "angle class level free dead"),
        ("4, angle,0", "dead angle"),
        (np.array([3]), "free"),
        (0, "angle"),
    ],
)
def test_inactive_latents_fold_into_a_line_unless_some_are_chosen(latents, rows, written):
    assert read(disent.traverse(Stripes(), DATA, latents=latents, **FEW)["grid"])[1] == rows.split()
    assert ("1 inactive, not shown: dead" in written) == (latents is None)


def test_a_file_is_resized_and_made_grey(tmp_path):
    Image.new("RGB", (50, 90), (255, 0, 0)).save(tmp_path / "red.png")
    Image.fromarray(np.full((8, 8), 65535 // 2, np.uint16)).save(tmp_path / "deep.png")
    dark = Image.new("L", (5, 5), 10)
    for image, grey in [(tmp_path / "red.png", 0.299), (str(tmp_path / "deep.png"), 0.5), (dark, 10 / 255)]:
        pictures = disent.traverse(Stripes(), DATA, image, **FEW)
        assert read(pictures["grid"])[0][0, :, 3] == pytest.approx(grey, abs=0.005)
        assert read(pictures["reconstructions"])[0][0, 0, 3] == pytest.approx(grey, abs=0.005)


def test_a_file_of_the_training_folder_gives_the_pixels_that_training_saw(tmp_path):
    (tmp_path / "images").mkdir()
    for number in range(12):
        Image.fromarray(RANDOM.integers(256, size=(45, 33, 2), dtype=np.uint8)).save(
            tmp_path / f"images/{number:02}.png"
        )
    data = ImageFolder(tmp_path / "images", size=20, background=1, cache_dir=tmp_path / "cache")
    by_file = disent.traverse(Stripes(), data, tmp_path / f"images/{data.examples(1)[0]:02}.png", **FEW)
    assert by_file.files == disent.traverse(Stripes(), data, 0, **FEW).files


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": "nowhere.png"}, "no file nowhere.png"),
        ({"image": __file__}, "is not a picture"),
        ({"to": -1}, "to must be a whole number"),
        ({"to": 10**7}, "at most 1,000,000"),
        ({"image": torch.zeros(3, 20, 20)}, r"shape \(1, 20, 20\), not \(3, 20, 20\)"),
        ({"image": np.full((20, 20), 7.0)}, "spans 7 to 7"),
        ({"latents": "5"}, "unknown latent '5'.*0 to 4"),
        ({"latents": "angel"}, "did you mean 'angle'"),
        ({"latents": []}, "no latent was chosen"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(disent.DisentError, match=message):
        disent.traverse(Stripes(), DATA, **options, **FEW)


@pytest.mark.slow
def test_the_command_captions_a_run_and_leaves_its_own_pictures_alone(tmp_path, written, capsys):
    data, scoring = Sprites(32), FEW | {"audit": False}
    model = models.BetaVAE(network=models.Small(data.shape, 3), beta=2.5)
    run = disent.train(model, data, 2, ["mig", "dci"], tmp_path / "run", seed=7, batch_size=4, scoring=scoring)
    own = run.traversal.read_bytes()
    Image.new("L", (32, 32), 200).save(tmp_path / "grey.png")
    written.clear(), capsys.readouterr()
    assert (
        main(["traverse", str(run.folder), "--image", str(tmp_path / "grey.png"), "--to", "0", "--latents", "2,0"]) == 0
    )
    files = list(map(Path, capsys.readouterr().out.splitlines()))
    assert {file.parent for file in files} == {run.pictures / "image-grey-png_to-0_latents-2-0"}
    assert {"grid.png", "interpolation.png", "swaps.png"} < {file.name for file in files}
    assert any(line.endswith("β=2.5 on sprites, seed 7, step 2") for line in written)
    assert f"MIG {run.scores['mig']:.2f} · DCI disentanglement {run.scores['dci_disentanglement']:.2f}" in written
    assert "A is grey.png, and B is example 0." in written
    assert run.traversal.read_bytes() == own
    assert disent.traverse(run)["grid"].tobytes() == Image.open(io.BytesIO(own)).tobytes()


@pytest.mark.parametrize("spread", [0.1, 2 * math.log(0.1)])
def test_a_second_array_is_read_as_standard_deviations_or_log_variances(spread):
    q = encoders.encode(lambda images: (torch.zeros(2, 1), torch.full((2, 1), spread)), torch.zeros(2, 1, 4, 4))
    assert q.kl.item() == pytest.approx((0.01 - 1) / 2 - math.log(0.1))
