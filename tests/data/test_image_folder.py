import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from disent.data import ImageFolder
from disent.errors import DisentError

PICTURE = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)


@pytest.fixture
def folder(tmp_path):
    """Twelve images in two sub-folders. Image i is filled with 20 i."""
    for i in range(12):
        (tmp_path / "images" / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (16, 16), 20 * i).save(tmp_path / "images" / "ab"[i % 2] / f"{i:03}.png")
    return tmp_path / "images"


def table(folder, name=lambda i: f"{i:03}.png", rows=(7, 3, 11, 0, 5, 1, 9, 2, 10, 4, 8, 6), header="file,level,side"):
    path = folder.parent / "factors.csv"
    path.write_text("\n".join([header, *(f"{name(i)},{20 * i},{['left', 'right'][i % 2]}" for i in rows)]))
    return path


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("file", lambda i: f"{'ab'[i % 2]}/{i:03}.png"),
        ("id", lambda i: f"./{'ab'[i % 2]}/{i:03}"),
        ("", lambda i: f"C:\\data\\images\\{'ab'[i % 2]}\\{i:03}.png"),
        ("file", lambda i: f"{i:03}.PNG"),
        *((heading, lambda i: f"{i:03}") for heading in ("file", "", "id")),
    ],
)
def test_each_row_stays_with_its_image(folder, everything, heading, name):
    dataset = ImageFolder(folder, factors_path=table(folder, name, header=f"{heading},level,side"), size=None)
    assert (dataset.factor_names, dataset.kinds) == (["level", "side"], ["continuous", "categorical"])
    levels = everything(dataset)[:, 0, 0, 0]
    assert np.array_equal(dataset.factors(np.arange(12)), np.column_stack([levels, levels // 20 % 2]))


def test_an_image_without_a_row_is_unlabelled_or_on_request_left_out(folder, everything):
    path = table(folder, rows=range(11, 0, -1))
    dataset, listed = ImageFolder(folder, factors_path=path), ImageFolder(folder, factors_path=path, listed_only=True)
    levels = everything(dataset)[:, 0, 0, 0]
    np.testing.assert_array_equal(dataset.factors(np.arange(12))[:, 0], [np.nan, *levels[1:]])
    assert set(dataset.sample(500, np.random.default_rng(0))) == set(range(12))
    assert listed.factors(np.arange(len(listed)))[:, 0].tolist() == everything(listed)[:, 0, 0, 0].tolist()
    assert listed.file_names == dataset.file_names[1:]
    assert dataset.table[1:].to_dict("list") == listed.table.to_dict("list") and list(listed.table) == ["level", "side"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": range(13)}, r"no image for '012.png' \(data row 13\)"),
        ({"rows": [*range(12), 4]}, "data rows 5 and 13 both name a/004.png"),
        ({"name": lambda i: f"other{i}.png"}, "no column names the images.*file_column"),
    ],
)
def test_a_bad_row_is_named(folder, options, message):
    with pytest.raises(DisentError, match=message):
        ImageFolder(folder, factors_path=table(folder, **options))


def test_a_name_in_two_sub_folders_is_not_guessed(folder):
    Image.new("L", (16, 16)).save(folder / "b" / "000.png")
    with pytest.raises(DisentError, match=r"could be a/000\.png or b/000\.png"):
        ImageFolder(folder, factors_path=table(folder))


def test_two_columns_that_name_images_need_a_choice(folder, everything):
    path = table(folder, lambda i: f"{i:03}.png,{11 - i:03}.png", header="file,pair,level,side")
    with pytest.raises(DisentError, match="the columns file, pair all name"):
        ImageFolder(folder, factors_path=path)
    dataset = ImageFolder(folder, factors_path=path, file_column="Pair", factor_columns=["level"])
    assert np.array_equal(dataset.factors(np.arange(12))[:, 0], 220 - everything(dataset)[:, 0, 0, 0])


@pytest.mark.parametrize("length", [0, 20, 300])
def test_a_damaged_image_is_named(folder, cache, length):
    Image.fromarray(PICTURE).save(path := folder / "b" / "torn.png")
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(DisentError, match=r"b/torn\.png"):
        ImageFolder(folder)
    assert not list(cache.rglob("*.bin*"))


def test_all_the_broken_files_are_listed_together(folder):
    Image.fromarray(PICTURE).save(path := folder / "whole.png")
    for number in range(7):  # some fail at their headers, and some only when they are decoded
        (folder / f"torn{number}.png").write_bytes(path.read_bytes()[: 60 * number])
    with pytest.raises(DisentError, match="7 files cannot be read:" + "".join(f"\n.*torn{n}.png.*" for n in range(7))):
        ImageFolder(folder)


def test_a_disc_stays_round_whatever_the_shape_of_its_image(tmp_path, everything):
    for height, width in [(64, 128), (128, 64)]:
        y, x = np.mgrid[:height, :width] + 0.5
        Image.fromarray(np.hypot(y - height / 2, x - width / 2) < 24).save(tmp_path / f"{height}.png")
    discs = everything(ImageFolder(tmp_path))[:, 0] > 127
    assert discs.any(1).sum(1).tolist() == discs.any(2).sum(1).tolist() == [24, 24]


def test_modes_depths_and_sizes_can_be_mixed(tmp_path, everything):
    palette = Image.new("P", (5, 5), 1)
    palette.putpalette([0, 0, 0, 10, 20, 30])
    cases = {
        "a.png": (Image.new("L", (40, 9), 77), [77] * 3),
        "b.png": (Image.new("1", (16, 16), 1), [255] * 3),
        "c.png": (Image.new("RGBA", (3, 70), (200, 100, 50, 51)), [40, 20, 10]),
        "d.png": (Image.new("LA", (16, 16), (200, 51)), [40] * 3),
        "e.png": (Image.new("I;16", (16, 16), 100 * 257), [100] * 3),
        "f.gif": (palette, [10, 20, 30]),
        "g.JPG": (Image.new("RGB", (300, 200), (128, 128, 128)), [128] * 3),
        "h.tif": (Image.new("CMYK", (16, 16), (255, 0, 255, 0)), [0, 255, 0]),
        "i.tif": (Image.new("F", (16, 16), 0.2), [51] * 3),
    }
    for name, (image, _) in cases.items():
        image.save(tmp_path / name)
    (tmp_path / "._a.png").write_bytes(b"macOS keeps attributes here")
    images = everything(ImageFolder(tmp_path, size=[16, 32], fit="stretch"))
    assert images.shape == (9, 3, 16, 32)
    assert (images == np.array([colour for _, colour in cases.values()])[:, :, None, None]).all()
    with pytest.raises(DisentError, match=r"b\.png has size \(16, 16\) but .*a\.png has \(9, 40\)"):
        ImageFolder(tmp_path, size=None)


def test_a_photograph_is_turned_upright(tmp_path, everything):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise to view
    Image.fromarray(PICTURE).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(everything(ImageFolder(tmp_path, size=None))[0], np.rot90(PICTURE, -1).transpose(2, 0, 1))


def test_masks_of_0_and_1_are_black_and_white(tmp_path, everything):
    Image.fromarray(mask := PICTURE[..., 0] % 2).save(tmp_path / "a.png")
    assert np.array_equal(everything(ImageFolder(tmp_path, size=None)), [[255 * mask]])


def test_edited_and_added_images_are_noticed(folder, everything):
    ImageFolder(folder)
    Image.new("L", (16, 16), 33).save(folder / "a" / "000.png")
    assert everything(ImageFolder(folder))[0].max() == 33
    Image.new("L", (16, 16)).save(folder / "new.png")
    assert len(ImageFolder(folder)) == 13


def test_links_are_followed_once(folder, tmp_path):
    (tmp_path / "view").mkdir()
    (tmp_path / "view" / "link").symlink_to(folder)
    (folder / "a" / "up").symlink_to(folder)
    assert len(ImageFolder(tmp_path / "view")) == 12
    (folder / "gone.png").symlink_to(tmp_path / "absent.png")
    with pytest.raises(DisentError, match=r"gone\.png"):
        ImageFolder(folder)


def test_a_folder_without_images_is_refused(tmp_path):
    np.save(tmp_path / "all.npy", PICTURE)
    with pytest.raises(DisentError, match=r"holds no images.*all\.npy.*data=file"):
        ImageFolder(tmp_path)
    with pytest.raises(DisentError, match="there is no folder"):
        ImageFolder(tmp_path / "absent")


@pytest.mark.parametrize("name", ["other{}.jpg", "photo {}", "{}00"])
def test_a_saved_index_does_not_stand_in_for_names_that_match_nothing(folder, name):
    path = folder.parent / "factors.csv"
    pd.DataFrame({"file": [name.format(11 - i) for i in range(12)], "side": np.arange(12) % 2}).to_csv(path)
    with pytest.raises(DisentError, match="no column names the images"):
        ImageFolder(folder, factors_path=path, factor_columns=["side"])


def test_a_workbook_names_the_images(folder, everything):
    pd.read_csv(table(folder)).to_excel(path := folder.parent / "factors.xlsx")
    dataset = ImageFolder(folder, factors_path=path)
    assert np.array_equal(dataset.factors(np.arange(12))[:, 0], everything(dataset)[:, 0, 0, 0])


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_grey_tiff_is_turned_upright(tmp_path, everything, compression):
    exif, grey = Image.Exif(), PICTURE[:8, :, 0]
    exif[0x0112] = 6
    Image.fromarray(grey).save(tmp_path / "a.tif", exif=exif, compression=compression)
    assert np.array_equal(everything(ImageFolder(tmp_path, size=None))[0, 0], np.rot90(grey, -1))


def test_no_picture_is_skipped_in_silence(folder, capsys):
    Image.fromarray(PICTURE).save(folder / "a.jfif", "JPEG")
    Image.fromarray(PICTURE).save(folder / "a.avif")
    (folder / "a.heic").touch()
    assert len(ImageFolder(folder)) == 14
    assert "left out: 1 .heic" in capsys.readouterr().err


@pytest.mark.parametrize(("deep", "given"), [("f4", None), ("i4", None), ("u2", [0, 4080])])
def test_each_depth_has_its_own_range(tmp_path, everything, deep, given):
    Image.fromarray(grey := PICTURE[..., 0]).save(tmp_path / "a.png")
    Image.fromarray(grey.astype(deep) * (16 if given else 1)).save(tmp_path / "b.tif")
    assert (everything(ImageFolder(tmp_path, size=None, pixel_range=given))[:, 0] == grey).all()
    if given:
        with pytest.raises(DisentError, match=r"16-bit images.*pixel_range"):
            ImageFolder(tmp_path)


@pytest.mark.parametrize("inside", ["runs", "."])
def test_the_pictures_of_runs_and_reports_are_not_data(folder, inside):
    before = ImageFolder(folder).fingerprint()
    shutil.copytree(Path(__file__).parents[1] / "released/format_1/factor", folder / inside, dirs_exist_ok=True)
    shutil.copytree(Path(__file__).parents[1] / "released/format_1/sweep", folder / "sweep")
    Image.fromarray(PICTURE).save(folder / "sweep" / "scores.png")
    assert ImageFolder(folder).fingerprint() == before
