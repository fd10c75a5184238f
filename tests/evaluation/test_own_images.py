"""Images with no factors: their codes, how well they are reconstructed, and galleries of them."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.decomposition import PCA
from support import refusal, results, train

import disent
from disent.cli import main
from disent.data import ImageFile, ImageFolder, Sprites
from disent.evaluation import Evaluator, galleries
from disent.evaluation.explained import Explained
from disent.evaluation.selection import typical_example
from disent.models import Autoencoder, Categorical, Continuous, Small
from disent.plots.grids import cut_tiles, to_rgb
from disent.runs.folder import Run
from disent.runs.results import Diagnostics
from disent.runs.verdict import reconstruction_warning

NAMES = ["=1+1.png", *(f"b/{number:02}.png" for number in range(29))]


def blobs(rows, seed=0):
    centres = np.random.default_rng(seed).uniform(8, 24, (rows, 2, 1, 1))
    distance = ((np.mgrid[:32, :32] - centres) ** 2).sum(axis=1)
    return (255 * np.exp(-distance / 40)).astype(np.uint8)


def as_input(pixels):
    return torch.from_numpy(pixels[:, None] / np.float32(255))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("own")
    (home / "cells" / "b").mkdir(parents=True)
    for name, pixels in zip(NAMES, blobs(30), strict=True):
        Image.fromarray(pixels).save(home / "cells" / name)
    data = ["data=folder", f"data.path={home}/cells", "data.size=32", f"data.cache_dir={home}/cache"]
    return train(home / "run", *data, "data.test_share=0.2")


def held_out_files(run):
    data = ImageFolder(run.parent / "cells", size=32, test_share=0.2, cache_dir=run.parent / "cache")
    return set(np.array(NAMES)[data.unseen(np.arange(30))])


@pytest.mark.slow
def test_every_image_gets_its_own_code_and_error(run):
    frame, model, images = disent.encode(run, batch_size=7), disent.load(run), as_input(blobs(30))
    assert list(frame) == ["file", "z0", "z1", "z2", "reconstruction_error", "held_out"]
    assert list(frame["file"]) == NAMES
    assert set(frame["file"][frame["held_out"]]) == held_out_files(run)
    np.testing.assert_allclose(frame.iloc[:, 1:4], model.encode(images), atol=1e-6)
    errors = (model.decode(model.encode(images)) - images).square().mean((1, 2, 3))
    np.testing.assert_allclose(frame["reconstruction_error"], errors, rtol=1e-4)


def test_new_images_and_other_models_are_encoded(run):
    frame, model = disent.encode(run, blobs(5, 1)), disent.load(run)
    assert list(frame["row"]) == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(frame.iloc[:, 1:4], model.encode(as_input(blobs(5, 1))), atol=1e-6)
    plain = disent.encode(lambda images: images.amax((2, 3)), as_input(blobs(5)))
    assert list(plain) == ["row", "z0"]


@pytest.mark.parametrize("suffix", ["csv", "npz", "parquet"])
def test_the_command_writes_each_format_and_never_over_a_file(suffix, run, tmp_path, capsys):
    out = tmp_path / f"codes.{suffix}"
    assert main(["encode", str(run), str(run.parent / "cells"), "--out", str(out)]) == 0
    if suffix == "npz":
        files, codes = np.load(out)["files"], np.load(out)["codes"]
    else:
        table = getattr(pd, f"read_{suffix}")(out)
        files, codes = table["file"], table[["z0", "z1", "z2"]]
    assert list(files) == ["./" * (suffix == "csv") + NAMES[0], *NAMES[1:]]
    np.testing.assert_allclose(codes, disent.load(run).encode(as_input(blobs(30))), atol=1e-6)
    assert "exists already" in refusal(capsys, "encode", run, "--out", out)


def test_an_export_says_which_image_each_row_is(run, tmp_path, capsys):
    disent.evaluate(run, export=tmp_path / "pool.npz")
    pool, frame = np.load(tmp_path / "pool.npz"), disent.encode(run)
    assert list(pool["files"]) == list(frame["file"][pool["rows"]])
    np.testing.assert_allclose(pool["codes"], frame.iloc[pool["rows"], 1:4], atol=1e-6)
    assert f"{30 - len(held_out_files(run))} scored images, in random order" in capsys.readouterr().err


@pytest.mark.parametrize("share", [0.25, None])
def test_explained_is_scikit_learns_r2_on_the_images_that_it_names(share, tmp_path):
    np.save(tmp_path / "blobs.npy", pixels := blobs(400))
    data = ImageFile(tmp_path / "blobs.npy", size=32, cache_dir=tmp_path, **({"test_share": share} if share else {}))
    model, unseen = Autoencoder(Small(data.shape, latents=4)), data.unseen(np.arange(400))
    seen, tested = (as_input(pixels[rows]) for rows in (~unseen, unseen if share else ~unseen))
    pca, flat = PCA(4, svd_solver="full").fit(seen.flatten(1).numpy()), tested.flatten(1).numpy()
    decoded = model.decode(model.encode(tested)).flatten(1).numpy(), pca.inverse_transform(pca.transform(flat))
    own, linear = (1 - ((flat - one) ** 2).sum() / ((flat - pca.mean_) ** 2).sum() for one in decoded)
    assert Explained(data, 0, 128).measure(model) == {
        "explained": pytest.approx(own, rel=1e-4),
        "explained_pca": pytest.approx(linear, abs=1e-3),
        "explained_on": "held_out" if share else "training",
    }


@pytest.mark.parametrize(
    ("explained", "pca", "network", "data", "words"),
    [
        (0.46, 0.75, "Gated", "ImageFile", "worse than PCA.*experiment=images"),
        (0.79, 0.42, "Pose", "ImageFolder", "unexplained.*one rigid object"),
        (0.50, 0.55, "Palette", "DSprites", "experiment=fast"),
        (0.72, 0.67, "Palette", "ImageFile", None),
        (0.899, 0.901, "Gated", "DSprites", None),
    ],
)
def test_a_poor_reconstruction_comes_with_advice(explained, pca, network, data, words):
    config = {"network": {"_target_": f"disent.models.{network}"}, "data": {"_target_": f"disent.data.{data}"}}
    warning = reconstruction_warning(Diagnostics(explained=explained, explained_pca=pca), config)
    assert warning is None if words is None else pd.Series([warning]).str.contains(words).all()


def test_a_run_without_factors_ends_with_a_verdict_and_its_pictures(run, capsys):
    assert results(run)["diagnostics"]["explained_on"] == "held_out"
    assert main(["train", f"resume={run}"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "of the variance of held-out images; PCA with 3 components" in said
    assert "worse than PCA" in said
    assert str(run / "traversals" / "extremes.png") in said
    assert (run / "traversals" / "map.png").exists()


class Centre:
    """Its codes are where an image's weight lies, and whether that is in the top half."""

    latent_space = (Continuous("x"), Continuous("y"), Categorical("top"))

    def encode(self, images):
        weights = images[:, 0] / images.sum((1, 2, 3))[:, None, None]
        x, y = ((weights.sum(axis) * torch.arange(32)).sum(1) for axis in (1, 2))
        return torch.stack([x, y, (y < 16).float()], 1)

    def decode(self, codes):
        distance = (torch.arange(32) - codes[:, 0, None, None]) ** 2 + (
            torch.arange(32)[:, None] - codes[:, 1, None, None]
        ) ** 2
        return torch.exp(-distance / 40)


def test_galleries_show_real_images_in_the_order_of_their_codes():
    evaluator = Evaluator(as_input(blobs(600)), [])
    pool, blank, gallery = evaluator.encode(Centre()), galleries.Label([]), galleries.Gallery.of(Centre(), evaluator)

    def codes_in(picture):
        return [Centre().encode(torch.from_numpy(row[:, :1, ::2, ::2])).numpy() for row in cut_tiles(picture)[0]]

    x, bottom, top = codes_in(gallery.extremes(pool, [0, 2], [blank, blank], ""))
    np.testing.assert_allclose(x[:, 0], np.percentile(pool.codes[:, 0], galleries.PERCENTILES), atol=0.1)
    assert (set(bottom[:, 2]), set(top[:, 2])) == ({0}, {1})
    cells = np.array(codes_in(gallery.map(pool, "")))
    assert (np.diff(np.median(cells[..., 0], axis=0)) > 0).all()
    assert (np.diff(np.median(cells[..., 1], axis=1)) < 0).all()  # the highest is at the top


def test_galleries_look_at_every_image_of_ones_own_and_catch_a_blank_frame():
    pixels = blobs(2100)
    pixels[2050], pixels[2070], pixels[2090] = 1, pixels[2070] | pixels[0], 255 * (np.arange(32) > 28)
    gallery = galleries.Gallery.of(Centre(), Evaluator(as_input(pixels), [], train_rows=50, test_rows=50))
    assert 2050 in np.argsort(-gallery.found.surprise(np.ones(3, bool)))[:2]
    assert 2070 in np.argsort(-gallery.found.errors)[:3]
    assert galleries.along(Continuous("x"), gallery.found.codes[:, 0])[0][1][-1] == 2090


def test_a_gallery_calls_a_class_by_its_name():
    codes = np.float32([1, 0, 1, 1])
    for latent, names in [(Categorical("c"), ["class 0", "class 1"]), (Categorical("c", ["a", "b"]), ["a", "b"])]:
        assert [note for note, _ in galleries.along(latent, codes)] == [
            f"{names[0]}, 25% of all",
            f"{names[1]}, 75% of all",
        ]


def test_traversals_start_from_a_typical_image_not_a_faint_or_half_black_one():
    whole = torch.rand(1, 1, 16, 16, generator=torch.Generator().manual_seed(0))
    halves = [whole * (torch.arange(16) < 8), whole * (torch.arange(16) >= 8)]
    data = disent.data.TorchDataset(torch.cat([*halves * 10, torch.full_like(whole, 0.25), whole]))
    number = typical_example(data)
    assert data.examples(number + 1)[number] == 21
    assert typical_example(Sprites(32)) == 0


def test_a_latents_name_reaches_pictures_and_tables(run, capsys):
    assert main(["traverse", str(run), "--name", "z1=width", "--latents", "all"]) == 0
    assert cut_tiles(Image.open(run / "traversals/latents-all/grid.png"))[1][1][0].startswith("width")
    assert list(disent.encode(run))[1:4] == ["z0", "width", "z2"]
    for name, cause in [("z0=width", "both be named width"), ("z9=height", "latent to be named")]:
        assert main(["traverse", str(run), "--name", name]) == 1
        assert cause in capsys.readouterr().err
    assert main(["traverse", str(run), "--name", "z1=z1"]) == 0
    assert Run(run).latent_names() == {}


def test_decode_writes_each_rows_image_under_its_name(run, tmp_path, capsys):
    frame, out = disent.encode(run), tmp_path / "out"
    frame.loc[1, ["file", "z0"]] = "../../escape.jpg", 3.0
    frame[frame.columns[::-1]].to_csv(tmp_path / "edited.csv", sep=";", decimal=",", encoding="utf-8-sig")
    for _ in range(2):
        assert main(["decode", str(run), str(tmp_path / "edited.csv"), "--out", str(out)]) == 0
    written = np.stack([Image.open(out / name) for name in [NAMES[0], "escape.png", *NAMES[2:]]])
    expected = disent.load(run).decode(frame.iloc[:, 1:4].to_numpy())[:, 0]
    np.testing.assert_allclose(written, 255 * expected, atol=0.501)
    assert "did not write" in refusal(capsys, "decode", run, tmp_path / "edited.csv", "--out", run.parent / "cells")
    assert np.array_equal(Image.open(run.parent / "cells" / NAMES[2]), blobs(30)[2])


def test_samples_are_decoded_from_the_prior_and_follow_their_seed(run):
    codes = np.random.default_rng(5).standard_normal((3, 4)).T
    assert torch.allclose(disent.decode(run, samples=4, seed=5), disent.load(run).decode(codes))


@pytest.mark.parametrize(
    ("codes", "cause"),
    [
        (None, "either a table of codes or a number of samples"),
        (np.zeros((2, 4)), r"shape \(n, 3\)"),
        (pd.DataFrame({"z0": [0], "z1": [0]}), "lacks the latent z2"),
        (pd.DataFrame({"z0": [0, 0], "z1": [0, None], "z2": 0}), "in row 2 of the table it is empty"),
        (pd.DataFrame({"z0": ["high"], "z1": 0, "z2": 0}), "it is 'high'"),
    ],
)
def test_bad_codes_are_refused(codes, cause, run):
    with pytest.raises(disent.DisentError, match=cause):
        disent.decode(run, codes)


def test_the_table_has_the_users_own_columns_even_under_a_latents_name(tmp_path):
    np.save(tmp_path / "blobs.npy", blobs(12))
    table = pd.DataFrame({"z1": np.arange(12) % 3 + 0.5, "note": ["=a", None, "b"] * 4})
    table.to_csv(tmp_path / "own.csv", index=False)
    data = ImageFile(tmp_path / "blobs.npy", factors_path=tmp_path / "own.csv", size=16, cache_dir=tmp_path)
    run = disent.train(Autoencoder(Small(data.shape, 2)), data, 1, [], tmp_path / "run", batch_size=2)
    frame = disent.encode(run)
    assert list(frame) == ["row", "z0", "z1", "reconstruction_error", "held_out", "z1_label", "note"]
    assert list(frame["z1_label"]) == list(table["z1"])
    assert list(frame["note"].fillna("")) == ["=a", "", "b"] * 4


def test_pictures_never_replace_the_users_own(run, tmp_path, capsys):
    (tmp_path / "grid.png").write_text("mine")
    assert main(["traverse", str(run), "--out", str(tmp_path)]) == 1
    assert "did not write" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("grid.png", "mine")]


def test_nothing_is_called_held_out_among_images_that_the_run_does_not_know(run, tmp_path):
    np.save(tmp_path / "saved_again.npy", blobs(30) ^ 1)
    data = ImageFile(tmp_path / "saved_again.npy", size=32, test_share=0.2, cache_dir=tmp_path)
    own_split = data.unseen(np.arange(30))
    found = disent.evaluate(run, data)
    assert found.diagnostics["explained_on"] != "held_out" and "No test share" in found.report.notes[0]
    with pytest.raises(disent.DisentError, match="none can be scored as held out"):
        disent.evaluate(run, data, distribution="held_out")
    assert own_split.any() and np.array_equal(data.unseen(np.arange(30)), own_split)


def test_a_run_works_without_its_images_and_is_told_where_they_went(run, tmp_path, capsys):
    before, cells = disent.encode(run), tmp_path / "elsewhere"
    shutil.move(run.parent / "cells", cells)
    try:
        assert "--data PATH" in refusal(capsys, "traverse", run)
        pictures = disent.traverse(run, image=cells / NAMES[1], to=cells / NAMES[2])
        assert {"grid", "interpolation"} < set(pictures)
        np.testing.assert_allclose(
            cut_tiles(pictures["reconstructions"])[0][0][0, 0, ::2, ::2], blobs(30)[1] / 255, atol=1e-6
        )
        pd.testing.assert_frame_equal(disent.encode(run, cells), before.drop(columns="held_out"))
        pd.testing.assert_frame_equal(disent.encode(run, data_path=cells), before)
        assert main(["evaluate", str(run), "--data", str(cells)]) == 0
    finally:
        shutil.move(cells, run.parent / "cells")


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5, 31])
def test_every_channel_shows_in_a_picture(channels):
    alone = to_rgb(np.eye(channels)[..., None, None])[..., 0, 0]
    assert len(np.unique(alone, axis=0)) == channels
    np.testing.assert_allclose(alone.sum(axis=0), 1)
    if channels == 3:
        np.testing.assert_allclose(alone, np.eye(3), atol=1e-12)
