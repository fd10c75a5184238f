import os
import pickle
import tracemalloc

import h5py
import numpy as np
import pytest
import torch

from disent.data import ImageFile
from disent.data.files import array_file, pixels
from disent.data.files.cache import _RESIDENT, Writer, cache_folder, cached
from disent.errors import DisentError

IMAGES = np.random.default_rng(0).integers(256, size=(20, 16, 16), dtype=np.uint8)


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "images.npy", IMAGES)
    return tmp_path / "images.npy"


def test_the_folder_comes_from_the_option_then_the_environment(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_folder("~/mine") == tmp_path / "mine" and cache_folder(None) == cache
    monkeypatch.delenv("DISENT_CACHE")
    assert cache_folder(None) == tmp_path / "xdg" / "disent"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache_folder(None) == tmp_path / ".cache" / "disent"


def test_each_setting_is_converted_once(path, capsys):
    assert [ImageFile(path, size=size).shape[1] for size in (16, 32, 16, 32)] == [16, 32, 16, 32]
    assert capsys.readouterr().err.count("Converting") == 2


def test_a_changed_file_is_noticed_even_with_its_old_size_and_date(path, cache, everything):
    old, stat = ImageFile(path, size=None), path.stat()
    np.save(path, 255 - IMAGES)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (everything(ImageFile(path, size=None))[:, 0] == 255 - IMAGES).all()
    assert len(list(cache.rglob("*.bin"))) == 1
    assert (everything(old)[:, 0] == IMAGES).all()  # a run in progress keeps its images


def test_a_file_that_changes_during_conversion_is_refused(path, cache):
    def convert(writer):
        writer.add(IMAGES[:, None])
        np.save(path, IMAGES[:5])

    with pytest.raises(DisentError, match="changed while it was being read"):
        cached(path, [path], {}, convert, None)
    assert not list(cache.rglob("*.bin*"))


@pytest.mark.parametrize("suffix", [".bin", ".json"])
def test_an_entry_cut_short_is_converted_again(path, cache, everything, suffix):
    ImageFile(path, size=None)
    (entry,) = cache.rglob(f"*{suffix}")
    os.truncate(entry, 30)
    abandoned = entry.with_name(f".{entry.name}.0123.partial")
    abandoned.touch()
    assert (everything(ImageFile(path, size=None))[:, 0] == IMAGES).all()
    assert not abandoned.exists()


def test_a_full_disk_is_named_and_leaves_nothing(path, cache, monkeypatch):
    def add(self, images):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Writer, "add", add)
    with pytest.raises(DisentError, match=r"cannot convert .* into .*No space left"):
        ImageFile(path)
    assert not list(cache.rglob("*.bin*"))


@pytest.mark.parametrize("late", [128, 255])
@pytest.mark.parametrize("early", [1, 255])
def test_late_images_can_overturn_the_range_and_the_packing(path, monkeypatch, everything, early, late):
    monkeypatch.setattr(pixels, "_PIECE", 3 * 7 * 9)
    images = (IMAGES[:, :7, :9] > 127) * np.uint8(early)  # 63 pixels do not fill their last byte
    images[-1, 0, 0] = late
    np.save(path, images)
    assert (everything(ImageFile(path, size=None))[:, 0] == images).all()


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["npz", "fortran", "one chunk a pixel"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, everything, layout):
    for module, name, limit in [
        (array_file, "BLOCK", 2**18),
        (array_file, "_LARGEST_BLOCK", 2**20),
        (pixels, "_PIECE", 2**16),
    ]:
        monkeypatch.setattr(module, name, limit)
    images = np.random.default_rng(0).integers(256, size=(30_000, 16, 16), dtype=np.uint8)
    path = tmp_path / "big.npz"
    if layout == "one chunk a pixel":
        with h5py.File(path, "w") as file:
            file.create_dataset("images", data=images, chunks=(len(images), 1, 1))
    else:
        np.savez(path, images=np.asfortranarray(images) if layout == "fortran" else images)
    np.save(tmp_path / "small.npy", IMAGES)
    ImageFile(tmp_path / "small.npy")  # so that imports are not counted
    tracemalloc.start()
    try:
        dataset = ImageFile(path, size=None)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < images.nbytes / 2
    assert (everything(dataset)[:, 0] == images).all()


def test_another_process_maps_the_cache_rather_than_copy_it(path, everything):
    np.save(path, images := np.tile(IMAGES, (1, 4, 4)))  # far larger than the paths, whose length varies
    sent = pickle.dumps(ImageFile(path, size=None))
    assert len(sent) < images.nbytes / 16
    assert (everything(pickle.loads(sent))[:, 0] == images).all()


@pytest.mark.parametrize("images", [IMAGES, (IMAGES[:, :7, :9] > 127) * np.uint8(255)])
def test_images_that_fit_stay_on_the_device_once_for_all_runs(path, monkeypatch, everything, images):
    np.save(path, images)
    np.save(path.with_name("other.npy"), images)
    room = 6 * ImageFile(path, size=None)._cached._rows.nbytes  # of which a quarter takes one dataset, but not two
    monkeypatch.setattr(torch.cpu, "mem_get_info", lambda device: (room, room), raising=False)
    runs = [ImageFile(file, size=None) for file in (path, path, path.with_name("other.npy"))]
    assert all((everything(run)[:, 0] == images).all() for run in runs)
    assert len(_RESIDENT) == 1
    monkeypatch.setattr(runs[1]._cached, "_rows", None)
    assert (runs[1].images(np.array([7, 2]), None, torch.device("cpu"))[:, 0] * 255).round().tolist() == images[
        [7, 2]
    ].tolist()
    runs.clear()
    monkeypatch.undo()
    assert not _RESIDENT
