"""Pairs from grids and from groups, against the distributions that they should have."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy import stats

from disent import DisentError
from disent.data import DataModule, DSprites, ImageFile, ImageFolder, Sprites, TorchDataset
from disent.data.pairs import pair_sampler

SUBJECTS = ["bo", "al", "bo", "cy", "al", "bo", "di", "ed", "di", "fay", "gus", "hal"]
PARTNERS = {(0, 2), (0, 5), (2, 5), (1, 4), (2, 0), (5, 0), (5, 2), (4, 1), (6, 8), (8, 6)}
GREYS = np.arange(12, dtype=np.uint8)[:, None, None] * np.full((16, 16), 17, np.uint8)  # an image shows its row


def pairs(dataset, changed=None, count=20_000):
    return np.split(pair_sampler(dataset, changed)(count, np.random.default_rng(0)), 2)


def rows_seen(dataset):
    first, second = next(iter(DataModule(dataset, 1200, pairs=True).train_dataloader()))
    return set(zip(*((15 * half.mean((1, 2, 3))).round().int().tolist() for half in (first, second)), strict=True))


@pytest.mark.parametrize(("changed", "shares"), [(None, [0, 1, 0, 0]), (3, [0, 0, 0, 1]), ([1, 2], [0, 0.5, 0.5, 0])])
def test_just_so_many_factors_change_and_every_image_stays_as_likely(changed, shares):
    sprites = Sprites(32, {"orientation": 2, "x": 4, "y": 3}, {"scale": 0})
    first, second = pairs(sprites, changed)
    assert np.bincount((first != second).sum(1), minlength=4) / len(first) == pytest.approx(shares, abs=0.01)
    each = np.dot(shares, range(4)) / 4
    assert (first != second).mean(0) == pytest.approx([each, 0, each, each, each], abs=0.015)
    for member in (first, second):
        assert stats.chisquare(np.bincount(sprites.space.index(member), minlength=72)).pvalue > 0.001


@pytest.mark.slow
@pytest.mark.parametrize("changed", [1, 2])
def test_both_members_follow_a_correlation_and_avoid_a_held_out_region(changed):
    options = {"correlate": [["x", "y", 0.8]], "hold_out": [{"x": 0, "y": [0, 1]}]}
    first, second = pairs(Sprites(32, {"x": 3, "y": 3}, {"scale": 0, "orientation": 0}, **options), changed)
    edges = stats.norm.ppf([1e-12, 1 / 3, 2 / 3, 1 - 1e-12])
    below = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]]).cdf(np.stack(np.meshgrid(edges, edges), axis=-1))
    cells = np.diff(np.diff(below, axis=0), axis=1).ravel()[2:]
    for member in (first, second):
        counts = np.bincount(3 * member[:, 3] + member[:, 4])
        assert counts[:2].tolist() == [0, 0]
        assert stats.chisquare(counts[2:], len(member) * cells / cells.sum()).pvalue > 0.001
    assert (first != second).sum(1).max() == changed


@pytest.mark.slow
def test_a_changed_factor_keeps_only_what_the_others_say_of_it():
    first, second = pairs(DSprites(correlate=[["x", "y", 0.9]]), count=10_000)
    moved = first[:, 3] != second[:, 3]
    # Two draws of x given y have the correlation ρ², which in ranks is 6 / π · arcsin(ρ² / 2).
    spread = (first[:, 3] - second[:, 3]).var() * 5 / (2 * np.var(range(32)))  # x is chosen in a fifth of the pairs
    assert 1 - spread == pytest.approx(6 / np.pi * np.arcsin(0.81 / 2), abs=0.025)
    assert np.array_equal(first[moved, 4], second[moved, 4])
    first, second = pairs(DSprites(correlate=[["x", "y", 1]]), 2, 2000)
    assert np.array_equal(second[:, 3], second[:, 4])
    assert (first[:, 3] != second[:, 3]).mean() == pytest.approx(0.1, abs=0.03), "only when both are chosen"


def test_a_stored_grid_in_any_order(tmp_path):
    factors = np.stack(np.divmod([7, 3, 0, 11, 5, 1, 9, 2, 10, 4, 8, 6], 4), axis=1) * [1, 2] + [0, 5]
    np.savez(tmp_path / "grid.npz", images=GREYS, factors=factors, subject=SUBJECTS)
    options = {"path": tmp_path / "grid.npz", "size": 16, "cache_dir": tmp_path, "factor_names": ["a", "b"]}
    neighbours = {(i, j) for i in range(12) for j in range(12) if (factors[i] != factors[j]).sum() == 1}
    assert rows_seen(ImageFile(**options)) == neighbours
    assert rows_seen(ImageFile(**options, group_column="subject")) == PARTNERS
    held = ImageFile(**options, group_column="subject", hold_out=[{"a": 0, "b": 0}])
    assert rows_seen(held) == {pair for pair in PARTNERS if 2 not in pair}
    with pytest.raises(DisentError, match="cannot follow"):
        rows_seen(ImageFile(**options, group_column="subject", correlate=[["a", "b", 0.5]]))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for row, grey in enumerate(GREYS):
        Image.fromarray(grey).save(tmp_path / "images" / f"{row}.png")

    def read(subjects=SUBJECTS, factors=None, **options):
        table = pd.DataFrame({"file": [f"{row}.png" for row in range(12)], "Subject": subjects} | (factors or {}))
        table.iloc[np.random.default_rng(0).permutation(12)].to_csv(tmp_path / "table.csv", index=False)
        paths = {"factors_path": tmp_path / "table.csv", "cache_dir": tmp_path / "cache"}
        return ImageFolder(tmp_path / "images", size=16, **paths, **{"group_column": "subject"} | options)

    return read


@pytest.mark.slow
def test_groups_from_a_table_in_another_order_are_no_factor_and_leave_the_pool_alone(folder):
    assert (rows_seen(folder()), folder().factor_names) == (PARTNERS, ())
    ages = {"age": [30, 41, 30, 41, 41, 50] * 2}
    grouped, plain = folder(factors=ages), folder(factors=ages, group_column=None, factor_columns=["age"])
    assert grouped.factor_names == ["age"]
    assert np.array_equal(*(data.factors(data.pool(5, np.random.default_rng(0))) for data in (grouped, plain)))
    assert folder(factors=ages, factor_columns=["subject", "age"]).factor_names == ["Subject", "age"]
    assert folder().fingerprint() != folder(SUBJECTS[::-1]).fingerprint(), "a resume must notice other groups"


def test_groups_of_a_torch_dataset():
    assert rows_seen(TorchDataset(list(torch.tensor(GREYS)), groups=SUBJECTS)) == PARTNERS


def test_a_batch_of_pairs_depends_on_its_number_alone():
    data = DataModule(Sprites(32, style="noisy", correlate=[["x", "y", 0.9]]), 6, seed=3, changed=2)
    together, (alone,) = list(data.batches(range(4))), data.batches(range(3, 4))
    assert [half.shape for half in alone] == [(3, 3, 32, 32)] * 2
    assert torch.equal(torch.cat(together[3]), torch.cat(alone))
    assert not torch.equal(torch.cat(together[2]), torch.cat(alone))


@pytest.mark.slow
def test_what_gives_no_pairs_is_refused(folder):
    for attempt, cause in [
        (lambda: pairs(DSprites(), 5), "must share a factor"),
        (lambda: pairs(DSprites(), 0), "changed must be"),
        (lambda: pairs(DSprites(), [3, 1]), r"\[least, most\]"),
        (lambda: DataModule(DSprites(), 7, pairs=True), "must be even"),
        (lambda: DataModule(list(torch.tensor(GREYS)), pairs=True), "groups="),
        (lambda: TorchDataset(list(torch.tensor(GREYS)), groups=[1, 2]), "each of the 12 rows"),
        (lambda: pairs(folder(group_column=None)), "data.group_column"),
        (lambda: pairs(folder(), 1), "leave it out"),
        (lambda: folder(group_column="subjct"), "did you mean 'Subject'"),
        (lambda: pairs(TorchDataset(list(torch.tensor(GREYS)), groups=range(12))), "no two"),
    ]:
        with pytest.raises(DisentError, match=cause):
            attempt()
