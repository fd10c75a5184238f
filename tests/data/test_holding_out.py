"""A test share and held-out labels, for images that form no grid."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter1d

from disent import DisentError
from disent.data import ImageFile, ImageFolder
from disent.data.pins import divide_labelled
from disent.evaluation import Evaluator

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "kind": RNG.choice(["heart", "square", "disc"], 60),
        "age": RNG.choice([20, 30, 40, 50], 60),
        "x": RNG.random(60).round(2),
    }
)
IMAGES = RNG.integers(256, size=(600, 16, 16), dtype=np.uint8)


@pytest.fixture
def load(tmp_path):
    def build(table=TABLE, images=IMAGES[:60], **options):
        np.save(tmp_path / "images.npy", images)
        if table is not None:
            table.to_csv(options.setdefault("factors_path", tmp_path / "factors.csv"), index=False)
        return ImageFile(tmp_path / "images.npy", size=None, **options)

    return build


def sides(data):
    """The rows that training draws, and those that scoring tests on."""
    evaluator = Evaluator(data, [], distribution="held_out")
    fitted, tested = np.split(evaluator.items, [evaluator.train_rows])
    drawn = set(data.sample(3000, np.random.default_rng(0)))
    assert drawn == set(fitted) == set(data.training_rows()) == set(Evaluator(data, []).items)
    assert sorted([*fitted, *tested]) == list(range(len(data)))
    return drawn, set(tested)


@pytest.mark.parametrize(
    ("hold_out", "query", "said"),
    [
        ([{"kind": "heart"}], "kind == 'heart'", "kind heart"),
        ([{"kind": ["heart", "disc"], "age": [0, 1]}], "kind != 'square' and age < 35", "disc with age 20 to 30"),
        ([{"age": {"min": 40}}, {"x": {"min": 0.2, "max": 0.4}}], "age >= 40 or 0.2 <= x <= 0.4", "age 40 to 50; x"),
    ],
)
def test_labels_are_held_out_by_text_class_or_value(load, capsys, hold_out, query, said):
    assert sides(load(hold_out=hold_out))[1] == set(TABLE.query(query).index)
    assert said in capsys.readouterr().err


def test_an_unlabelled_image_is_in_no_region_and_in_a_group_of_its_own(load):
    table = TABLE.assign(age=TABLE["age"].mask(TABLE.index % 3 == 0), who=[1, 2, None] * 20)
    data = load(table, hold_out=[{"age": 0}, {"kind": "disc"}], group_column="who")
    assert set(np.flatnonzero(held(data))) == set(table.query("age == 20 or kind == 'disc'").index)
    assert sorted(np.bincount(data.groups)) == [1] * 20 + [20, 20]
    with pytest.raises(DisentError, match="from 0 to 3, not 4"):
        load(table, hold_out=[{"age": 4}])


def test_a_share_needs_no_labels_and_is_the_same_for_every_run(load):
    data = load(None, test_share=0.25)
    tested = sides(data)[1]
    assert 10 <= len(tested) <= 20 and tested == sides(load(test_share=0.25))[1]
    held = {data.images(np.array([row]), RNG, data[0].device).sum().item() for row in tested}
    assert not held & {data[index].sum().item() for index in range(60)}  # nor does a DataLoader get them


def test_a_share_takes_whole_groups(load):
    seen, tested = sides(load(TABLE.assign(who=np.arange(60) % 12), group_column="who", test_share=0.25))
    assert 10 <= len(tested) <= 20 and not {row % 12 for row in seen} & {row % 12 for row in tested}


def held(data):
    return data.unseen(np.arange(len(data)))


def test_an_image_keeps_its_side_when_others_come_go_or_move(load):
    before, rows = held(load(None, IMAGES, test_share=0.2)), RNG.permutation(600)[:500]
    assert np.array_equal(held(load(None, IMAGES[rows], test_share=0.2)), before[rows])


def test_a_file_keeps_its_side_at_any_size(tmp_path):
    for number, image in enumerate(IMAGES[:40]):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    assert np.array_equal(*(held(ImageFolder(tmp_path, size=size, test_share=0.3)) for size in (12, 16)))


@pytest.mark.parametrize(("copies", "noise"), [(3, 0), (3, 9), (40, 9)])
def test_copies_stay_together(load, copies, noise):
    images = (IMAGES[: 600 // copies].repeat(copies, 0) + RNG.normal(0, noise, IMAGES.shape)).clip(0, 255)
    order = RNG.permutation(600)
    tested = held(load(None, images[order].astype("u1"), test_share=0.2))[order.argsort()].reshape(-1, copies)
    assert (tested == tested[:, :1]).all() and 80 <= tested.sum() <= 160


@pytest.mark.parametrize("stills", [0, 900])
def test_a_video_is_held_out_in_stretches_whose_ends_are_not_measured(load, stills):
    frames = gaussian_filter1d(IMAGES - 127.5, 2, axis=0) + 127.5
    others = np.random.default_rng(1).normal(127.5, frames.std(), (stills, 16, 16)).clip(0, 255)
    data = load(None, np.concatenate([frames, others]).astype("u1"), test_share=0.2)
    tested = held(data)[:600]
    assert 40 <= tested.sum() <= 160 and np.diff(tested).sum() < tested.sum() / 5
    inner = tested & np.r_[True, tested[:-1]] & np.r_[tested[1:], True]
    assert set(data.held_out(2000, RNG)) & set(range(590)) == set(np.flatnonzero(inner[:590]))


def test_no_kind_of_image_is_held_out_whole(load):
    backgrounds = np.arange(600) % 3
    tested = held(load(None, (IMAGES // 16 + 100 * backgrounds[:, None, None]).astype("u1"), test_share=0.1))
    assert set(backgrounds[tested]) == {0, 1, 2} and 40 <= tested.sum() <= 80


def test_an_image_with_no_group_stays_with_its_near_copies(load):
    table = pd.DataFrame({"who": [*np.arange(100) // 5, *[None] * 200], "x": np.arange(300) % 7})
    images = np.concatenate([IMAGES[:100], IMAGES[:100] ^ 1, IMAGES[100:150], IMAGES[100:150] ^ 1])
    tested = held(load(table, images, group_column="who", test_share=0.3))
    assert np.array_equal(tested[:100], tested[100:200]) and np.array_equal(tested[200:250], tested[250:])
    assert tested[:100].any() and tested[200:].any() and set(tested[:100].reshape(-1, 5).sum(1)) == {0, 5}


def test_a_copy_in_another_group_is_not_tested_on(load):
    images = np.concatenate([IMAGES[:48], IMAGES[[99] * 12]])
    tested = held(load(TABLE.assign(who=np.arange(60) % 12), images, group_column="who", test_share=0.25))
    assert tested.any() and not tested[48:].any()


def test_a_run_keeps_its_split(load, tmp_path):
    """Even if it was drawn in another way. A new image may be a training image saved again, so none is held out."""
    (run := load(None, IMAGES[:100], test_share=0.2, split="position")).save_split(tmp_path)
    later = load(None, np.concatenate([IMAGES[:100], IMAGES[:100] ^ 1, IMAGES[100:200]]), test_share=0.2)
    assert not later.keep_split(tmp_path / "cache") and later.keep_split(tmp_path)
    old, copies, new = held(later).reshape(3, 100)
    assert np.array_equal(old, held(run)) and not copies.any() and not new.any()
    assert not load(None, IMAGES[:100] ^ 1, test_share=0.2).keep_split(tmp_path)


@pytest.mark.parametrize("share", [None, 0.2])
def test_an_image_that_a_pin_used_is_not_scored_after_others_are_added(load, tmp_path, share):
    (run := load(TABLE[:50], IMAGES[:50], pin=["x"], test_share=share)).save_split(tmp_path)
    used = divide_labelled(run).used
    run.keep_split(tmp_path)
    assert np.array_equal(divide_labelled(run).used, used)
    (later := load(pin=["x"], test_share=share)).keep_split(tmp_path)
    assert set(divide_labelled(later).used) == set(used)
    assert set(Evaluator(later, []).items) == set(later.training_rows()) - set(used)


def test_the_split_by_position_never_changes(load, tmp_path):
    (data := load(None, IMAGES[np.arange(60) % 30], test_share=0.1, split="position")).save_split(tmp_path)
    assert data.keep_split(tmp_path) and np.flatnonzero(held(data)).tolist() == [24, 25, 27, 31, 44, 58]


def test_a_share_of_a_full_grid_stays_out_of_training(load):
    grid = pd.DataFrame({"a": np.arange(60) // 6, "b": np.arange(60) % 6})
    assert 4 <= len(sides(load(grid, test_share=0.1))[1]) <= 8
    with pytest.raises(DisentError, match="test_share leaves gaps"):
        load(grid, test_share=0.1, correlate=[["a", "b", 0.5]])


def test_a_folder_holds_out_the_images_that_its_table_names(tmp_path, everything):
    for number in range(12):
        Image.new("L", (16, 16), 20 * number).save(tmp_path / f"{number}.png")
    rows = [f"{number}.png,{'test' if number > 8 else 'train'},{number % 2}" for number in RNG.permutation(12)]
    (tmp_path / "table.csv").write_text("\n".join(["file,split,odd", *rows]))
    data = ImageFolder(tmp_path, factors_path=tmp_path / "table.csv", hold_out=[{"split": "test"}])
    assert {everything(data)[row].max() for row in sides(data)[1]} == {180, 200, 220}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"hold_out": [{"kind": "hart"}]}, "did you mean 'heart'"),
        ({"hold_out": [{"age": 30}]}, "from 0 to 3, not 30"),
        ({"hold_out": [{"x": [0.2, 0.4]}]}, "give values as"),
        ({"hold_out": [{"age": {"min": 60}}]}, "runs from 20 to 50"),
        ({"hold_out": [{"age": {"from": 30}}]}, "min, max or both"),
        ({"hold_out": [{"colour": 1}]}, "unknown factor 'colour'"),
        ({"hold_out": [{"age": [0, 3]}]}, "none is left"),
        ({"hold_out": [{"age": 0}], "table": None}, "have no factors"),
        ({"test_share": 20}, "from 0 to 1"),
        ({"split": "random"}, "choose from: content, position"),
        ({"test_share": 1}, "none is left"),
    ],
)
def test_mistakes_are_refused(load, options, cause):
    with pytest.raises(DisentError, match=cause):
        load(**options)
