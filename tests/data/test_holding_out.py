"""A test share and held-out labels, for images that form no grid."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from disent import DisentError
from disent.data import ImageFile, ImageFolder
from disent.evaluation import Evaluator

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "kind": RNG.choice(["heart", "square", "disc"], 60),
        "age": RNG.choice([20, 30, 40, 50], 60),
        "x": RNG.random(60).round(2),
    }
)


@pytest.fixture
def load(tmp_path):
    def build(table=TABLE, **options):
        np.save(tmp_path / "images.npy", RNG.integers(256, size=(60, 16, 16), dtype=np.uint8))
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


def test_a_share_needs_no_labels_and_is_the_same_for_every_run(load):
    data = load(None, test_share=0.25)
    tested = sides(data)[1]
    assert len(tested) == 15 and tested == sides(load(test_share=0.25))[1]
    held = {data.images(np.array([row]), RNG, data[0].device).sum().item() for row in tested}
    assert not held & {data[index].sum().item() for index in range(60)}  # nor does a DataLoader get them


def test_a_share_takes_whole_groups(load):
    seen, tested = sides(load(TABLE.assign(who=np.arange(60) % 12), group_column="who", test_share=0.25))
    assert len(tested) == 15 and not {row % 12 for row in seen} & {row % 12 for row in tested}


def test_a_share_of_a_full_grid_stays_out_of_training(load):
    grid = pd.DataFrame({"a": np.arange(60) // 6, "b": np.arange(60) % 6})
    assert len(sides(load(grid, test_share=0.1))[1]) == 6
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
        ({"test_share": 1}, "none is left"),
    ],
)
def test_mistakes_are_refused(load, options, cause):
    with pytest.raises(DisentError, match=cause):
        load(**options)
