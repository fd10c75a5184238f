import json
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch

from disent.cli import main
from disent.data import MPI3D, Cars3D, DSprites, DSpritesFile, Shapes3D
from disent.data.files import array_file
from disent.errors import DisentError

CPU = torch.device("cpu")


def colours(rows):
    return np.random.default_rng(0).integers(256, size=(rows, 8, 8, 3), dtype=np.uint8)


@pytest.mark.parametrize("suffix", [".npz", ".hdf5"])
@pytest.mark.parametrize("white", [1, 255])
def test_dsprites_files_give_their_images(tmp_path, cache, monkeypatch, small_sprites, write_dsprites, suffix, white):
    monkeypatch.setattr(array_file, "BLOCK", 70 * 64 * 64)  # several blocks, the last one short
    sprites, classes, images = small_sprites
    dataset = DSpritesFile(write_dsprites(tmp_path / f"d{suffix}", images * np.uint8(white)))
    assert torch.equal(dataset.render(torch.from_numpy(classes)), sprites.render(torch.from_numpy(classes)))
    assert (dataset.factor_names, dataset.kinds) == (DSprites().factor_names, DSprites().kinds)
    assert [entry.stat().st_size for entry in cache.rglob("*.bin")] == [images.size // 8]


def test_rows_are_found_by_their_labels_not_their_place(tmp_path, small_sprites, write_dsprites):
    _, classes, images = small_sprites
    dataset = DSpritesFile(write_dsprites(tmp_path / "d.npz", order=np.random.default_rng(0).permutation(len(images))))
    assert (dataset.images(classes, None, CPU)[:, 0].numpy() == images).all()


@pytest.mark.parametrize("order", [slice(0, 100), [0, 0, *range(2, 216)]])
def test_part_of_a_grid_is_refused(tmp_path, write_dsprites, order):
    with pytest.raises(DisentError, match=r"not one for each combination.*data=file"):
        DSpritesFile(write_dsprites(tmp_path / "d.npz", order=order))


def test_shapes3d_ranks_its_labels(tmp_path):
    levels = [[0, 0.1, 0.2], [0, 0.1], [0, 0.5], [0.75, 1.25], [0, 1], [-30, 0, 30]]
    labels = np.stack(np.meshgrid(*levels, indexing="ij"), -1).reshape(-1, 6)
    images = colours(len(labels))
    with h5py.File(tmp_path / "3dshapes.h5", "w") as file:
        file.create_dataset("images", data=images, chunks=(50, 4, 4, 1), compression="gzip")
        file["labels"] = labels
    dataset = Shapes3D(tmp_path / "3dshapes.h5")
    assert dataset.space.sizes == [3, 2, 2, 2, 2, 3] and dataset.shape == (3, 8, 8)
    (row,) = np.flatnonzero((labels == [0.2, 0, 0.5, 0.75, 1, -30]).all(axis=1))
    assert torch.equal(dataset.render([[2, 0, 1, 0, 1, 0]])[0], torch.from_numpy(images[row]).permute(2, 0, 1) / 255)
    with pytest.raises(DisentError, match="floor_hue has classes 0 to 2"):
        dataset.render([[3, 0, 0, 0, 0, 0]])
    with pytest.raises(DisentError, match="not laid out as dSprites"):
        DSpritesFile(tmp_path / "3dshapes.h5")


def test_mpi3d_takes_its_factors_from_the_row_number(tmp_path):
    images = colours(48)
    np.savez(tmp_path / "m.npz", images=images)
    dataset = MPI3D(tmp_path / "m.npz", sizes=[2, 2, 1, 1, 2, 2, 3])
    image = dataset.render([[1, 0, 0, 0, 1, 0, 2]])[0]
    assert torch.equal(image, torch.from_numpy(images[24 + 6 + 2]).permute(2, 0, 1) / 255)
    with pytest.raises(DisentError, match="48 images, not 1,036,800 or 460,800"):
        MPI3D(tmp_path / "m.npz")


@pytest.mark.slow
def test_mpi3d_knows_the_smaller_published_grid(tmp_path):
    images = np.zeros((460_800, 5, 5), dtype=np.uint8)
    images[-1] = 255
    np.savez(tmp_path / "m.npz", images=images)
    dataset = MPI3D(tmp_path / "m.npz")
    assert dataset.space.sizes == [4, 4, 2, 3, 3, 40, 40]
    assert dataset.render([[3, 3, 1, 2, 2, 39, 39], [3, 3, 1, 2, 2, 39, 38]]).mean((1, 2, 3)).tolist() == [1, 0]


def test_cars3d_comes_from_its_folder_or_its_archive(tmp_path):
    """Each view's colour spells its elevation, its azimuth and its car's number."""
    (folder := tmp_path / "data" / "cars").mkdir(parents=True)
    with tarfile.open(tmp_path / "cars.tar.gz", "w:gz") as archive:
        for number in (7, 2):
            colour = np.stack([*np.mgrid[:24, :4][::-1], np.full((24, 4), number)]).astype("u1")
            scipy.io.savemat(path := folder / f"car_{number:03}_mesh.mat", {"im": np.tile(colour, (8, 8, 1, 1, 1))})
            archive.add(path, f"data/cars/{path.name}")
        archive.add(path, "data/sprites/sprites_1.mat")
    cars, packed = Cars3D(tmp_path / "data"), Cars3D(tmp_path / "cars.tar.gz")
    assert (cars.space.sizes, cars.shape) == ([4, 24, 2], (3, 64, 64))
    assert dict(zip(cars.factor_names, cars.kinds, strict=True))["azimuth"] == "periodic"
    assert (255 * cars.render([[3, 17, 0], [1, 5, 1]])[:, :, 9, 9]).round().tolist() == [[3, 17, 2], [1, 5, 7]]
    assert packed.fingerprint() == cars.fingerprint()

    scipy.io.savemat(path, {"im": np.zeros((8, 8, 3))})
    (tmp_path / "empty").mkdir()
    for wrong, cause in [(folder, "car_002.*should hold im"), (path, "neither"), (tmp_path / "empty", "holds no file")]:
        with pytest.raises(DisentError, match=cause):
            Cars3D(wrong)


@pytest.mark.slow
def test_drawn_sprites_differ_from_official_frames_in_a_two_thousandth_of_the_lit_pixels():
    path = Path(__file__).parents[3] / "shared/reference/dsprites_official_20000.npz"
    if not path.exists():
        pytest.skip("frames of the official dSprites file are not in ../shared")
    frames = np.load(path)
    theirs, classes = frames["imgs"][::10], frames["classes"][::10]
    ours = DSprites().render(classes.astype(int))[:, 0].numpy()
    assert (ours != theirs).sum() / theirs.sum() == pytest.approx(0.0005, abs=0.0002)


def test_pools_are_shuffled_and_never_repeat(tmp_path, write_dsprites):
    dataset = DSpritesFile(write_dsprites(tmp_path / "d.npz"))
    points = dataset.space.index(dataset.pool(15_000, np.random.default_rng(0)))
    assert sorted(points) == list(range(216)) and abs(np.corrcoef(points, np.arange(216))[0, 1]) < 0.2


@pytest.mark.slow
def test_a_pool_keeps_the_correlation_and_the_gap(tmp_path):
    np.savez(tmp_path / "m.npz", images=colours(3200))
    options = {
        "sizes": [8, 4, 1, 1, 1, 10, 10],
        "correlate": [["horizontal", "vertical", 0.8]],
        "hold_out": [{"shape": 0}],
    }
    dataset, rng = MPI3D(tmp_path / "m.npz", **options), np.random.default_rng(0)
    pool, batch, free = dataset.pool(15_000, rng), dataset.sample(15_000, rng), dataset.pool(15_000, rng, True)
    correlations = [np.corrcoef(classes[:, 5:].T)[0, 1] for classes in (pool, batch, free)]
    assert correlations == pytest.approx([0.78, 0.78, 0], abs=0.05)
    assert len(np.unique(pool, axis=0)) == len(pool) > 300
    assert pool[:, 1].min() == 1 and len(free) == 3200


def test_check_counts_the_pixels_that_differ(tmp_path, capsys, small_sprites, write_dsprites):
    images = small_sprites[2].copy()
    images[5, 0, :2] = 1  # a square
    images[-1, 0, :3] = 1  # a heart
    path = write_dsprites(tmp_path / "d.hdf5", images)
    assert main(["data", "check", str(path), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["scores"] == {
        "images": 216,
        "identical_images": 214,
        "lit_pixels": images.sum(),
        "differing_pixels": 5,
        "differing_share": 5 / images.sum(),
        "most_in_one_image": 3,
    }
    assert [row["differing_pixels"] for row in result["by_shape"].values()] == [2, 0, 3]
    assert result["official"] is False

    assert main(["data", "check", str(path)]) == 0
    assert "furthest image: shape 2, scale 1, orientation 3, x 2, y 2" in capsys.readouterr().out
