import json

import h5py
import numpy as np
import pytest
import torch

from disent.cli import main
from disent.data import MPI3D, DSprites, DSpritesFile, Shapes3D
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
