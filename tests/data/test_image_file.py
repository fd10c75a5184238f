import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from disent.data import ImageFile
from disent.errors import DisentError

RNG = np.random.default_rng(0)
RGB = RNG.integers(256, size=(24, 3, 16, 32), dtype=np.uint8)
GREY = RGB[:, :1]
GRID = np.stack(np.unravel_index(RNG.permutation(24), (4, 6)), axis=1)


@pytest.fixture
def load(tmp_path):
    def build(arrays, **options):
        np.savez(tmp_path / "mine.npz", **(arrays if isinstance(arrays, dict) else {"images": arrays}))
        return ImageFile(tmp_path / "mine.npz", **{"size": None, **options})

    return build


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (RGB, RGB),
        (RGB.transpose(0, 2, 3, 1), RGB),
        (np.asfortranarray(RGB), RGB),
        (GREY, GREY),
        (GREY[:, 0], GREY),
        (GREY[:, 0, :, :, None], GREY),
        (RGB.astype(">i8"), RGB),
        (RGB.astype(np.float32), RGB),
        (RGB / 255, RGB),
        ((RGB / 255).astype(np.float16), RGB),
        (RGB / 127.5 - 1, RGB),
        (RGB.astype(np.uint16) * 257, RGB),
        (GREY > 99, (GREY > 99) * 255),
        ((GREY > 99).astype(np.uint8), (GREY > 99) * 255),
    ],
)
def test_every_convention_gives_the_same_images(load, everything, saved, expected):
    assert np.array_equal(everything(load(saved)), expected)


@pytest.mark.parametrize("colour", [GREY, RGB])
@pytest.mark.parametrize("background", [0, 1])
def test_alpha_is_laid_over_the_background(load, everything, colour, background):
    alpha = GREY[::-1] / 255
    images = everything(load(np.concatenate([colour, GREY[::-1]], axis=1), background=background, alpha=True))
    assert np.abs(images - (colour * alpha + 255 * background * (1 - alpha))).max() < 0.51


@pytest.mark.parametrize("size", [8, [32, 48]])
def test_resizing_agrees_with_pillow(load, everything, size):
    height, width = np.resize(size, 2)
    expected = Image.fromarray(GREY[0, 0]).resize((width, height), Image.Resampling.BILINEAR)
    assert np.abs(everything(load(GREY, size=size, fit="stretch"))[0, 0] - np.asarray(expected)).max() <= 1


@pytest.mark.parametrize("images", [GREY // 16, GREY / 250, GREY / 64 - 2, GREY / 255 - 0.1, GREY.astype(int) * 16])
def test_an_unusual_range_is_asked_for_not_guessed(load, everything, images):
    with pytest.raises(DisentError, match="pixel_range"):
        load(images)
    low, high = float(images.min()), float(images.max())
    found = everything(load(images, pixel_range=[low, high]))
    assert np.abs(found - 255 * ((images - low) / (high - low))).max() < 0.51


def test_a_given_range_clips(load, everything):
    assert np.array_equal(everything(load(GREY, pixel_range=[0, 1])), (GREY > 0) * 255)


def test_without_factors_there_are_still_batches_and_pictures(load, capsys):
    dataset = load({"pictures": RGB, "angle": np.arange(24)})
    assert not dataset.factor_names and dataset.factors(np.arange(5)).shape == (5, 0)
    assert set(dataset.sample(1000, np.random.default_rng(0))) == set(range(24))
    assert len(dataset.examples(64)) == 64
    assert "data.factors_key=[angle]" in capsys.readouterr().err


def test_factors_come_from_an_array_with_its_names(load):
    factors = np.column_stack([GRID, np.ones(24), np.linspace(0, 1, 24)])
    arrays = {"images": RGB, "factors": factors, "factor_names": ["a", "b", "constant", "c"]}
    dataset = load(arrays, kinds={"B": "periodic"})
    assert (dataset.factor_names, dataset.kinds) == (["a", "b", "c"], ["ordered", "periodic", "continuous"])
    assert np.array_equal(dataset.factors(np.array([3, 1])), factors[[3, 1]][:, [0, 1, 3]])
    assert load(arrays, factor_names=list("wxyz"), factor_columns=["z", "w"]).factor_names == ["z", "w"]
    assert not load(arrays, factors_key=False).factor_names


def test_factors_come_from_several_hdf5_arrays_with_text(tmp_path):
    with h5py.File(tmp_path / "mine.h5", "w") as file:
        file["train/pictures"], file["shape"], file["x"] = RGB, ["star", "disc"] * 12, GRID[:, 1]
    dataset = ImageFile(tmp_path / "mine.h5", factors_key=["shape", "x"])
    assert (dataset.factor_names, dataset.kinds) == (["shape", "x"], ["categorical", "ordered"])
    assert dataset.factors(np.arange(2)).tolist() == [[1, GRID[0, 1]], [0, GRID[1, 1]]]


def test_factors_come_from_a_table_or_another_file(load, tmp_path):
    (tmp_path / "f.csv").write_text("file;a;b\n" + "".join(f"{a}_{b}.png;{a};{b},5\n" for a, b in GRID))
    np.save(tmp_path / "f.npy", GRID + np.array([0, 0.5]))
    for name in ("f.csv", "f.npy"):
        assert np.array_equal(load(RGB, factors_path=tmp_path / name).factors(np.arange(24)), GRID + np.array([0, 0.5]))


def test_an_unclear_table_asks_for_a_setting_that_settles_it(load, tmp_path):
    (path := tmp_path / "f.csv").write_text("a;b\n" + "".join(f"{a};1,{b}25\n" for a, b in GRID))
    with pytest.raises(DisentError, match=r"data\.decimal"):
        load(RGB, factors_path=path)
    assert load(RGB, factors_path=path, decimal=",").factors(np.arange(24))[:, 1].min() == 1.025


@pytest.mark.parametrize("respelled", ["Café", "café."])
def test_a_label_spelled_two_ways_is_two_classes_only_on_request(load, respelled):
    arrays = {"images": RGB, "labels": [respelled, "café", "inn"] * 8}
    with pytest.raises(DisentError, match="spell them alike"):
        load(arrays)
    assert len(np.unique(load(arrays, kinds={"labels": "categorical"}).factors(np.arange(24)))) == 3


@pytest.mark.parametrize("rows", [24, 23])
def test_a_pool_is_each_row_once_shuffled(load, rows):
    dataset = load({"images": RGB[:rows], "factors": GRID[:rows]})
    pool = dataset.pool(1000, np.random.default_rng(0)).tolist()
    assert pool != sorted(pool) == list(range(rows))
    assert len(set(dataset.pool(20, np.random.default_rng(0)))) == 20


def test_a_full_grid_in_any_order_can_be_held_out(load):
    dataset = load({"images": RGB, "factors": GRID * 10}, factor_names=["a", "b"], hold_out=[{"a": [0, 2]}])
    rng = np.random.default_rng(0)
    for items in (dataset.sample(100, rng), dataset.pool(100, rng)):
        assert set(dataset.factors(items)[:, 0]) == {30}
    assert len(dataset.pool(100, rng, independent=True)) == 24


def test_part_of_a_grid_cannot(load):
    arrays = {"images": RGB[1:], "factors": GRID[1:]}
    with pytest.raises(DisentError, match="23 images are not one for each combination of a 4 × b 6"):
        load(arrays, factor_names=["a", "b"], correlate=[["a", "b", 0.5]])
    with pytest.raises(DisentError, match="independent needs a full grid"):
        load(arrays).pool(10, np.random.default_rng(0), independent=True)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        (np.where(np.arange(24)[:, None, None, None] == 7, np.nan, RGB), {}, r"image 7 \(from 0\).*NaN"),
        (RGB.reshape(24, -1), {}, r"has shape \(24, 1536\).*reshape it"),
        (RGB[0].transpose(1, 2, 0), {}, r"has shape \(16, 32, 3\)"),
        (RGB[:0], {}, r"has shape \(0, "),
        (np.zeros((24, 8, 8, 8)), {}, "first or last; set data.axes=nchw or nhwc"),
        (RGB.astype(object), {}, "never unpickled"),
        (np.concatenate([0 * RGB, GREY], axis=1), {"alpha": True}, "blank.*data.background=1"),
        ({"train": RGB, "test": RGB}, {}, "more than one array of images.*train"),
        ({"flat": RGB.reshape(24, -1)}, {}, r"no array of images.*it holds flat \(24, 1536\).*reshape it"),
        (RGB, {"images_key": "image"}, "did you mean 'images'"),
        ({"images": RGB, "factors": GRID[:20]}, {}, "24 images.*20 rows"),
        ({"images": RGB, "factors": GRID.astype(object)}, {}, "unpickling"),
        ({"images": RGB, "factors": GRID}, {"factor_names": ["a"]}, "2 columns but 1 names"),
        ({"images": RGB, "factors": GRID}, {"kinds": {"factors_0": "round"}}, "unknown kind"),
        (RGB, {"kinds": ["ordered"]}, "no factors were given"),
        (RGB, {"hold_out": [{"a": 0}]}, "have no factors"),
        (RGB, {"size": "big"}, "size"),
        (RGB, {"fit": "cut"}, "choose from: stretch, crop, pad"),
        (RGB, {"alpha": "no"}, "true, false or null"),
        (RGB, {"axes": "nxyc"}, "a letter for each axis"),
        (RGB, {"axes": "nhw"}, "names 3 axes"),
        (RGB, {"pixel_range": [1, 0]}, "black, white"),
    ],
)
def test_bad_input_names_its_cause(load, cache, arrays, options, message):
    with pytest.raises(DisentError, match=message):
        load(arrays, **options)
    assert not list(cache.rglob("*.bin*"))


@pytest.mark.parametrize("damage", [lambda b: b[:5000], lambda b: b[:20_000] + b"????" + b[20_004:], lambda b: b""])
def test_a_damaged_file_is_named(tmp_path, damage):
    np.savez(path := tmp_path / "mine.npz", images=RGB)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DisentError, match=r"mine\.npz"):
        ImageFile(path)


def test_the_path_is_required_and_is_a_file(tmp_path):
    with pytest.raises(DisentError, match=r"needs data\.path"):
        ImageFile(None)
    Image.fromarray(GREY[0, 0]).save(tmp_path / "a.png")
    for path in (tmp_path, tmp_path / "a.png"):
        with pytest.raises(DisentError, match="data=folder"):
            ImageFile(path)


def test_images_and_labels_come_from_torch_files_and_parquet(tmp_path, everything):
    torch.save({"images": torch.tensor(RGB), "labels": torch.tensor(GRID)}, tmp_path / "mine.pt")
    pd.DataFrame(GRID, columns=["a", "b"]).to_parquet(tmp_path / "f.parquet")
    for options in ({}, {"factors_path": tmp_path / "f.parquet"}):
        dataset = ImageFile(tmp_path / "mine.pt", size=None, **options)
        assert np.array_equal(everything(dataset), RGB) and np.array_equal(dataset.factors(np.arange(24)), GRID)


def test_half_written_images_are_noticed(tmp_path, load, capsys):
    load(np.concatenate([RGB, 0 * RGB]))
    assert "written to its end" in capsys.readouterr().err
    with h5py.File(tmp_path / "mine.h5", "w") as file:
        file.create_dataset("images", RGB.shape, "u1", chunks=(5, 3, 16, 32))[:12] = RGB[:12]
    with pytest.raises(DisentError, match="never written"):
        ImageFile(tmp_path / "mine.h5")


def test_a_table_in_another_order_is_joined_by_identity_or_refused(load, tmp_path):
    arrays, path = {"images": RGB, "ids": 3 * np.arange(24)}, tmp_path / "f.csv"
    table = pd.DataFrame({"id": arrays["ids"], "a": GRID[:, 0]}).sort_values("a")
    table.to_csv(path, index=False)
    assert np.array_equal(load(arrays, factors_path=path).factors(np.arange(24)), GRID[:, :1])
    table[["a"]].to_csv(path)
    with pytest.raises(DisentError, match=r"data\.pair_by=index"):
        load(RGB, factors_path=path)
    assert np.array_equal(load(RGB, factors_path=path, pair_by="index").factors(np.arange(24)), GRID[:, :1])


def test_a_gap_is_unlabelled_and_leaves_no_grid(load):
    dataset = load({"images": RGB, "factors": (factors := np.where(GRID == 5, np.nan, GRID))})
    np.testing.assert_array_equal(dataset.factors(np.arange(24)), factors)
    assert set(dataset.sample(1000, np.random.default_rng(0))) == set(range(24))
    with pytest.raises(DisentError, match="some images are unlabelled"):
        dataset.require_grid("this")


@pytest.mark.parametrize("options", [{}, {"group_column": "slide"}, {"factor_columns": ["a"]}])
def test_a_nuisance_is_a_factor_wherever_it_is_kept(load, options):
    arrays = {"images": RGB, "factors": GRID, "factor_names": ["a", "b"], "slide": np.arange(24) % 8}
    dataset = load(arrays, condition="slide", **options)
    assert (dataset.factor_names[-1], dataset.kinds[-1]) == ("slide", "categorical")
    assert dataset.table.to_dict("list") == {"a": [*GRID[:, 0]], "b": [*GRID[:, 1]], "slide": [*arrays["slide"]]}
    assert load(arrays, condition="slide", kinds={"slide": "ordered"}, **options).kinds[-1] == "ordered"
