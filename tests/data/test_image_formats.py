"""Each format gives the pixels that were written to it, or says what it needs."""

import gzip
import struct
import zipfile
from pathlib import Path

import h5py
import imagecodecs
import mrcfile
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image, ImageOps

from disent.data import ImageFile, ImageFolder
from disent.data.files import axes, custom, decoding, tiffs
from disent.errors import DisentError

RNG = np.random.default_rng(0)
STAINS = RNG.integers(256, size=(12, 6, 10, 14), dtype=np.uint8)
RGB, GREY = STAINS[:, :3], STAINS[:, :1]
LABELS = RNG.integers(3, size=(12, 2))


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


@pytest.fixture
def file(everything):
    return lambda path, **options: everything(ImageFile(path, **{"size": None} | options))


@pytest.fixture
def folder(everything):
    return lambda **options: everything(ImageFolder(".", **{"size": None} | options))


@pytest.mark.parametrize("opener", [open, gzip.open])
def test_idx_files(file, capsys, opener):
    with opener("t-images-idx3-ubyte", "wb") as images, opener("t-labels-idx1-ubyte", "wb") as labels:
        images.write(struct.pack(">4I", 0x803, 12, 10, 14) + GREY.tobytes())
        labels.write(struct.pack(">2I", 0x801, 12) + LABELS[:, 0].astype("u1").tobytes())
    assert np.array_equal(file("t-images-idx3-ubyte"), GREY)
    assert "t-labels-idx1-ubyte" in capsys.readouterr().err
    dataset = ImageFile("t-images-idx3-ubyte", factors_path="t-labels-idx1-ubyte")
    assert dataset.factor_names == ["labels"] and np.array_equal(dataset.factors(np.arange(12)), LABELS[:, :1])


def save_v73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = np.atleast_2d(array).T
            file[name].attrs["MATLAB_class"] = np.bytes_(array.dtype.name)
    with open(path, "r+b") as file:  # noqa: PTH123
        file.write(b"MATLAB 7.3 MAT-file, HDF5 schema 1.00 .".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (GREY[:, 0].transpose(1, 2, 0), GREY),
        (RGB.transpose(2, 3, 1, 0), RGB),
        (RGB.transpose(0, 2, 3, 1), RGB),
        (GREY[:, 0, :, :10], GREY[..., :10]),
    ],
)
def test_matlab_files(everything, capsys, save, saved, expected):
    save("a.mat", {"images": saved, "labels": LABELS, "row": LABELS[:, 0]})
    dataset = ImageFile("a.mat", size=None, factors_key=["labels", "row"])
    assert np.array_equal(everything(dataset), expected)
    assert np.array_equal(dataset.factors(np.arange(12)), LABELS[:, [0, 1, 0]])
    assert "as 12 images of 10 ×" in capsys.readouterr().err


def test_matlab_text_is_labels_and_a_struct_is_refused():
    names = np.array(["cat", "horse"] * 6)
    arrays = {"images": RGB, "chars": names, "cells": names.astype(object), "info": {"a": 1}}
    scipy.io.savemat("a.mat", arrays)
    dataset = ImageFile("a.mat", factors_key=["chars", "cells"])
    assert dataset.class_names == {"chars": ["cat", "horse"], "cells": ["cat", "horse"]}
    with pytest.raises(DisentError, match="'info' is a MATLAB struct"):
        ImageFile("a.mat", factors_key="info")


def test_a_conversion_by_an_earlier_reader_is_not_reused(capsys, monkeypatch):
    np.save("a.npy", RGB)
    ImageFile("a.npy")
    monkeypatch.setattr(custom, "_READER", custom._READER + 1)
    ImageFile("a.npy")
    assert capsys.readouterr().err.count("Converting") == 2


def pillow_pages(path, mode="L", **options):
    first, *rest = (Image.fromarray(image[0]).convert(mode) for image in GREY)
    first.save(path, save_all=True, append_images=rest, **options)


def appended(path):
    for image in GREY:
        tifffile.imwrite(path, image[0], append=True)


def with_thumbnail(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(RGB.transpose(0, 2, 3, 1), photometric="rgb")
        tiff.write(RGB[0, :, ::2, ::2].transpose(1, 2, 0), photometric="rgb", subfiletype=1)


def patched_mrc(path, data, offset, patch):
    mrcfile.write(path, data)
    with open(path, "r+b") as file:  # noqa: PTH123
        file.seek(offset)
        file.write(patch)


def imagej(path, images, axes, **options):
    ramp = np.tile(np.arange(256, dtype="u2") * 257, (3, 1))
    tifffile.imwrite(path, images, imagej=True, colormap=ramp, metadata={"axes": axes}, **options)


def grey_tiff(path, images, photometric="minisblack", **options):
    tifffile.imwrite(path, images[:, 0], photometric=photometric, **options)


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (pillow_pages, GREY),
        (lambda path: pillow_pages(path, compression="tiff_lzw"), GREY),
        (lambda path: pillow_pages(path, "P"), GREY.repeat(3, 1)),
        (appended, GREY),
        (with_thumbnail, RGB),
        (lambda path: tifffile.imwrite(path, GREY / 255, bigtiff=True, photometric="minisblack"), GREY),
        (lambda path: tifffile.imwrite(path, STAINS.transpose(0, 2, 3, 1)), STAINS),
        (lambda path: tifffile.imwrite(path, STAINS.reshape(3, 4, 6, 10, 14), imagej=True), STAINS),
        (lambda path: tifffile.imwrite(path, STAINS.swapaxes(0, 1), ome=True, metadata={"axes": "CZYX"}), STAINS),
        (lambda path: mrcfile.write(path, (GREY[:, 0] / 255).astype("f4")), GREY),
        (lambda path: patched_mrc(path, GREY[:, 0].view("i1"), 152, b"IMOD\0\0\0\0"), GREY),
        (lambda path: patched_mrc(path, GREY[:, 0].astype("f4"), 212, b"D   "), GREY),
        (lambda path: imagej(path, RGB, "TCYX"), RGB),
        (lambda path: imagej(path, GREY[:, 0], "TYX", truncate=True), GREY.repeat(3, 1)),
        (lambda path: tifffile.imwrite(path, STAINS[:, :4], imagej=True, metadata={"axes": "TCYX"}), STAINS[:, :4]),
        (lambda path: grey_tiff(path, GREY[:1].astype("i2"), byteorder=">", compression="zlib"), GREY[:1]),
        (lambda path: grey_tiff(path, GREY[:1], compression="jpeg2000"), GREY[:1]),
        (lambda path: grey_tiff(path, ~(GREY[:1].astype("u2") * 257), "miniswhite"), GREY[:1]),
        (lambda path: grey_tiff(path, GREY < 99, "miniswhite"), 255 * (GREY >= 99)),
    ],
)
def test_a_stack_gives_every_image(file, folder, monkeypatch, write, expected):
    for module in (axes, tiffs):
        monkeypatch.setattr(module, "BLOCK", 500)
    write("a.tif")
    assert np.array_equal(file("a.tif"), expected)
    assert np.array_equal(folder(), expected)


def test_a_stacks_images_have_names_and_share_its_labels(tmp_path, everything, capsys):
    tifffile.imwrite("b.tif", GREY[1:7, 0])
    mrcfile.write("c.mrcs", GREY[7:, 0].astype("u2") * 257)
    Image.fromarray(GREY[0, 0]).save("a.png")
    (tmp_path / "f.csv").write_text("file,dose\nc.mrcs,5\na.png,1\nb.tif,2\n")
    for listed_only in (False, True):  # the second time from the cache
        dataset = ImageFolder(".", factors_path=tmp_path / "f.csv", size=None, listed_only=listed_only)
        assert np.array_equal(everything(dataset), GREY)
        assert dataset.factors(np.arange(12))[:, 0].tolist() == [1] + [2] * 6 + [5] * 5
        assert dataset.file_names[:3] == ["a.png", "b.tif#0", "b.tif#1"]
        assert "11 images in 2 stacks" in capsys.readouterr().err


def test_pages_can_be_channels(folder):
    for number, image in enumerate(STAINS):
        tifffile.imwrite(f"{number:02}.tif", image)
    assert folder().shape == (72, 1, 10, 14)
    assert np.array_equal(folder(axes="chw"), STAINS)


@pytest.mark.parametrize("name", ["a.tif", "a.mrc"])
def test_a_stack_that_is_cut_short_is_refused(tmp_path, name):
    pillow_pages(name) if name == "a.tif" else mrcfile.write(name, GREY[:, 0].astype("f4"))
    (path := tmp_path / "here" / name).write_bytes(path.read_bytes()[:2000])
    with pytest.raises(DisentError, match=f"{name}.*cut short"):
        ImageFile(name)


def test_16_bit_colour_keeps_its_low_byte(folder, tmp_path):
    deep = np.ascontiguousarray(RGB.transpose(0, 2, 3, 1)).astype("u2") * 4  # the high byte is at most 3
    imagecodecs.imwrite("0.png", deep[0])
    tifffile.imwrite("1.tif", deep[1], photometric="rgb")
    tifffile.imwrite("2.tif", np.rot90(deep[2]), photometric="rgb", extratags=[(274, "H", 1, 6)])
    (tmp_path / "here/3.ppm").write_bytes(b"P6 14 10 65535\n" + deep[3].astype(">u2").tobytes())
    assert np.array_equal(folder(pixel_range=[0, 1020]), RGB[:4])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_stack_is_turned_upright_as_pillow_turns_a_picture(orientation):
    image = Image.fromarray(GREY[0, 0])
    image.getexif()[274] = orientation
    (block,) = decoding.StoredArray((10, 14), "hw", lambda: GREY[0, 0], orientation=orientation).blocks()
    assert np.array_equal(block[0, 0], ImageOps.exif_transpose(image))


@pytest.mark.parametrize("mode", ["1", "LA", "P", "PA", "RGBA", "CMYK", "YCbCr", "LAB"])
def test_a_tiffs_colours_are_those_that_pillow_sees(folder, mode):
    image = Image.fromarray(STAINS[0, :4].transpose(1, 2, 0))
    image = (image if mode.endswith("A") else image.convert("RGB")).convert(mode)
    image.save("a.tif")
    image.convert({"1": "L", "LA": "LA"}.get(mode, "RGBA" if mode.endswith("A") else "RGB")).save("b.png")
    assert np.array_equal(*folder())


def test_each_page_has_its_own_palette(file):
    pages = [Image.fromarray(image.transpose(1, 2, 0)).quantize(16) for image in RGB]
    pages[0].save("a.tif", save_all=True, append_images=pages[1:])
    assert np.array_equal(file("a.tif").transpose(0, 2, 3, 1), [np.asarray(page.convert("RGB")) for page in pages])


def test_a_video_or_a_zip_is_told_to_be_unpacked(file, folder):
    Path("a.mp4").write_bytes(b"\0\0\0\x20ftypisom")
    with zipfile.ZipFile("b.zip", "w") as archive:
        archive.writestr("1.png", "")
    for read in (folder, lambda: file("a.mp4"), lambda: file("b.zip")):
        with pytest.raises(DisentError, match="save its pictures as PNG files"):
            read()


def test_pages_of_mixed_sizes_keep_their_order(file):
    sides = [16, 16, 8, 16, 4, 16, 16, 16, 8, 16]  # tifffile would take the small ones for a pyramid's levels
    first, *rest = (Image.new("L", (side, side), 20 * page) for page, side in enumerate(sides))
    first.save("a.tif", save_all=True, append_images=rest)
    assert file("a.tif", size=8)[:, 0, 0, 0].tolist() == list(range(0, 200, 20))


def write_ome_set(images):
    """A file for each channel of each image, all of which describe the whole set."""
    names = {(t, c): f"t{t:02}c{c}.ome.tif" for t, c in np.ndindex(images.shape[:2])}
    planes = "".join(
        f'<TiffData FirstT="{t}" FirstC="{c}" IFD="0"><UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
        for (t, c), name in names.items()
    )
    sizes = 'SizeT="{}" SizeC="{}" SizeY="{}" SizeX="{}" SizeZ="1"'.format(*images.shape)
    for place, name in names.items():
        pixels = f'<Pixels DimensionOrder="XYCZT" Type="uint8" {sizes}>{planes}</Pixels>'
        xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:{name}"><Image>{pixels}</Image></OME>'
        tifffile.imwrite(name, images[place], description=xml, metadata=None)


@pytest.mark.parametrize("channels", [1, 2])
def test_a_set_of_ome_files_is_read_once(tmp_path, file, folder, channels):
    write_ome_set(images := STAINS[:4, :channels])
    assert np.array_equal(folder(), images) and np.array_equal(file("t01c0.ome.tif"), images)
    assert ImageFolder(".").file_names == [f"t{t:02}c0.ome.tif" for t in range(4)]
    (tmp_path / "here/t02c0.ome.tif").unlink()
    if channels == 1:
        assert np.array_equal(folder(), images[[0, 1, 3]])
    else:
        with pytest.raises(DisentError, match="a channel of one of their images is missing"):
            folder()


def test_an_mrc_file_without_its_stamp_is_known_by_its_name(file):
    patched_mrc("a.mrcs", GREY[:, 0].astype("f4"), 208, bytes(4))
    assert np.array_equal(file("a.mrcs"), GREY)


def test_a_jpeg_past_pillows_limit_is_decoded_small(folder, monkeypatch):
    for suffix in ("jpg", "png"):
        Image.linear_gradient("L").save(f"../a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10_000)
    Path("../a.jpg").rename("a.jpg")
    assert np.abs(folder(size=16)[0, 0, :, 0] - np.arange(8, 256, 16)).max() <= 3
    Path("../a.png").rename("a.png")
    with pytest.raises(DisentError, match=r"a\.jpg has too many pixels.*\n.*a\.png has too many pixels"):
        folder()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [("a.dcm", bytes(128) + b"DICM", "DICOM"), ("a.nii.gz", gzip.compress(bytes(344) + b"n+1\0", mtime=0), "NIfTI")],
)
def test_medical_formats_are_named(file, folder, name, content, kind):
    Path(name).write_bytes(content)
    for read in (lambda: file(name), folder):
        with pytest.raises(DisentError, match=f"is {kind}, which disent does not read"):
            read()


def test_every_kind_of_transparency_is_applied_once(folder):
    white = np.full((8, 8, 4), 65535, "u2")
    white[:4] = 128 * 257
    tifffile.imwrite("0.tif", white, photometric="rgb", extrasamples=["assocalpha"])
    tifffile.imwrite("1.tif", (white >> 8).astype("u1"), photometric="rgb", extrasamples=["assocalpha"])
    Image.fromarray(white[..., 0]).save("2.png", transparency=128 * 257)
    assert folder()[:, 0, [0, -1], 0].tolist() == [[128, 255], [128, 255], [0, 255]]


@pytest.mark.parametrize("channels", [2, 4])
def test_a_last_channel_is_alpha_only_where_the_file_or_the_user_says_so(file, folder, channels):
    np.save("../a.npy", stains := STAINS[:1, :channels])
    Image.fromarray(stains[0].transpose(1, 2, 0)).save("a.png")
    assert np.array_equal(file("../a.npy"), stains) and np.array_equal(folder(alpha=False), stains)
    assert np.array_equal(file("../a.npy", alpha=True), folder()) and folder().shape[1] == channels - 1
    Image.fromarray(GREY[0, 0]).save("b.png")
    with pytest.raises(DisentError, match=f"has images of 1 and {channels} channels"):
        folder(alpha=False)


@pytest.mark.parametrize(("order", "given"), [("nchw", None), ("nhwc", None), ("hwcn", "hwcn"), ("cnwh", "cnwh")])
def test_many_channels_in_any_order(file, order, given):
    np.save("a.npy", saved := np.einsum(f"nchw->{order}", STAINS))
    with h5py.File("a.h5", "w") as hdf5:
        hdf5["images"] = saved
    assert np.array_equal(file("a.npy", axes=given), STAINS) and np.array_equal(file("a.h5", axes=given), STAINS)


@pytest.mark.parametrize("size", [(20, 20), (8, 28), (30, 21)])
def test_crop_and_pad_agree_with_pillow(file, size):
    ramp = np.add.outer(np.arange(40) * 3, np.arange(56) * 2).astype("u1")
    np.save("a.npy", ramp[None])
    image, options = Image.fromarray(ramp), {"size": size[::-1], "method": Image.Resampling.BILINEAR}
    assert np.abs(file("a.npy", size=size, fit="crop")[0, 0] - ImageOps.fit(image, **options)).max() <= 3
    padded = file("a.npy", size=size, fit="pad", background=1)[0, 0]
    inner = np.asarray(ImageOps.contain(image, **options))
    assert np.abs(padded[padded < 255] - inner.ravel()).max() <= 1
    margins = [np.flatnonzero((padded < 255).any(axis))[[0, -1]].sum() + 1 for axis in (1, 0)]
    assert np.abs(np.subtract(margins, size)).max() <= 1


def test_sub_folders_can_be_the_labels(tmp_path, everything, capsys):
    for number, image in enumerate(GREY):
        path = tmp_path / "here/all" / ["train", "test"][number // 8] / ["cat", "dog"][number % 2] / f"{number:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0]).save(path)
    assert not ImageFolder(".").factor_names
    assert "data.folder_factors=true" in capsys.readouterr().err
    assert ImageFolder(".", folder_factors=True).factor_names == ["folder_2", "folder_3"]
    dataset = ImageFolder("all", folder_factors=["split", "pet"], hold_out=[{"split": "test"}], size=None)
    numbers = np.array([int(name[-6:-4]) for name in dataset.file_names])
    assert np.array_equal(everything(dataset), GREY[numbers])
    assert np.array_equal(dataset.factors(np.arange(12))[:, 1], numbers % 2)
    assert np.array_equal(dataset.unseen(np.arange(12)), numbers >= 8)
    (tmp_path / "f.csv").write_text("file,x\n" + "".join(f"{i:02}.png,{i % 3}\n" for i in reversed(range(12))))
    both = ImageFolder("all", folder_factors=["split", "pet"], factors_path=tmp_path / "f.csv")
    assert np.array_equal(both.factors(np.arange(12)), np.column_stack([numbers % 3, numbers < 8, numbers % 2]))
    assert not ImageFolder("all/test/cat/..", folder_factors=False).factor_names
    Image.fromarray(GREY[0, 0]).save("all/stray.png")
    with pytest.raises(DisentError, match=r"all/stray\.png is not"):
        ImageFolder(".", folder_factors=True)
