"""Rows go by identity where both sides have one, and in order only if nothing speaks against that."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import disent
from disent.data import ImageFile

rng = np.random.default_rng(0)
FACTORS = rng.integers(0, 4, size=(120, 2))
CODES = FACTORS + rng.normal(0, 0.1, size=(120, 2))
ROWS, SHUFFLED = np.arange(120), rng.permutation(120)
FILES = np.array([f"{row:04}.jpg" for row in ROWS])
BOTH = ["--codes", "z.csv", "--factors", "y.csv"]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(code_ids, factor_ids, code_rows=ROWS, factor_rows=ROWS):
    pd.DataFrame({"z0": CODES[:, 0], **code_ids, "z1": CODES[:, 1]}).iloc[code_rows].to_csv("z.csv", index=False)
    pd.DataFrame({**factor_ids, "a": FACTORS[:, 0], "b": FACTORS[:, 1]}).iloc[factor_rows].to_csv("y.csv", index=False)


def assert_scores(found, rows=ROWS, labelled=ROWS, **options):
    factors = np.where(np.isin(ROWS, labelled)[:, None], FACTORS, np.nan)
    expected = disent.score(codes=CODES[rows], factors=factors[rows], metrics=["mig", "r2"], **options)
    assert found["scores"] == pytest.approx(expected.scores)
    assert (len(found["code_names"]), len(found["factor_names"])) == (2, 2)


SAME = {
    "file names": ({"file": FILES}, {"file": FILES}),
    "row numbers": ({"image_id": ROWS}, {"image_id": ROWS}),
    "numbers with gaps": ({"ImageID": 7 * ROWS}, {"ImageID": 7.0 * ROWS}),
    "any shared name": ({"frame": 7 * ROWS}, {"frame": 7 * ROWS}),
    "a folder in front": ({"path": np.char.add("imgs/", FILES)}, {"file": FILES}),
    "another suffix": ({"file": np.char.replace(FILES, "jpg", "png")}, {"file": FILES}),
    "a name and its number": ({"file": ROWS}, {"file": FILES}),
}


@pytest.mark.parametrize("ids", SAME)
def test_rows_are_joined_by_their_identifiers_which_are_not_scored(report, ids):
    write(*SAME[ids], code_rows=SHUFFLED)
    assert_scores(report(*BOTH), SHUFFLED)


def test_numbers_under_two_headings_are_joined_only_on_request(report, error):
    ids = {"img_id": 7 * SHUFFLED}, {"sample id": 7 * SHUFFLED}
    write(*ids)
    assert_scores(report(*BOTH))
    write(*ids, factor_rows=ROWS[::-1])
    assert "different orders" in error(*BOTH)
    assert_scores(report(*BOTH, "--id-column", "img_id,sample id"))
    assert report(*BOTH, "--by-position")["scores"]["mig"] < 0.1


def test_a_code_with_no_row_is_unlabelled_and_a_row_with_no_code_is_unused(report):
    write(*SAME["file names"], code_rows=ROWS[:100], factor_rows=SHUFFLED[SHUFFLED >= 10])
    found = report(*BOTH)
    assert_scores(found, ROWS[:100], ROWS[10:])
    assert "90 rows were joined on 'file', from 100 rows of codes and 110 of factors." in found["notes"]


@pytest.mark.parametrize(
    ("code_ids", "factor_ids", "message"),
    [
        ({"photo": [FILES[1], *FILES[1:]]}, {"photo": FILES}, "missing or repeated"),
        ({"file": [None, *FILES[1:]]}, {"file": FILES}, "missing or repeated"),
        ({"file": FILES}, {"photo": [FILES[1], *FILES[1:]]}, "data rows 1 and 2 both name 0001.jpg"),
        ({"file": FILES}, {"left": FILES, "right": FILES[::-1]}, "left, right all name"),
        ({"file": FILES}, {"file": np.char.add("x", FILES)}, "other rows"),
        ({"image_id": ROWS}, {"image_id": ROWS + 1}, "no row for '120'"),
        ({"subject_id": ROWS // 6}, {"subject_id": ROWS // 6}, "different orders"),
    ],
)
def test_identifiers_that_do_not_line_up_are_refused(error, code_ids, factor_ids, message):
    write(code_ids, factor_ids, code_rows=SHUFFLED)
    assert message in error(*BOTH)


def test_an_index_that_counts_neither_vouches_for_an_order_nor_contradicts_it(report, error):
    codes, factors = pd.DataFrame(CODES, columns=["z0", "z1"]), pd.DataFrame(FACTORS, columns=["a", "b"])
    codes.to_csv("z.csv")
    for index in (ROWS + 1, 3 * ROWS, [f"{row % 7}-{row}" for row in SHUFFLED], FILES):
        factors.set_axis(index).to_csv("y.csv")
        assert_scores(report(*BOTH))
    factors.assign(file=FILES[SHUFFLED]).to_csv("y.csv", index=False)
    assert "out of order" in error(*BOTH)
    codes.assign(file=FILES).to_csv("z.csv")
    factors.assign(file=FILES).iloc[SHUFFLED].reset_index(drop=True).to_csv("y.csv")
    assert_scores(report(*BOTH))


def image_labels(pair_by=None, **arrays):
    """What training on an array of images takes from y.csv."""
    np.savez("images.npz", images=np.random.default_rng(1).integers(256, size=(120, 8, 8), dtype="u1"), **arrays)
    data = ImageFile("images.npz", factors_path="y.csv", pair_by=pair_by, size=None, cache_dir="cache")
    assert data.factor_names == ["a", "b"]
    return data.factors(ROWS)


SERIAL = [{"": 3 * ROWS}, {"image_id": 5 * ROWS + 2}, {"Slice": ROWS + 1}, {"file": np.char.add("img_", FILES)}]


@pytest.mark.parametrize("ids", [*SERIAL, {"file": [f"s{row:03}_light{row % 7}.pgm" for row in ROWS]}])
def test_a_table_that_was_sorted_is_refused_in_scoring_and_in_training(error, ids):
    np.save("z.npy", CODES)
    write({}, ids, factor_rows=FACTORS[:, 0].argsort(kind="stable"))
    assert "out of order" in error("--codes", "z.npy", "--factors", "y.csv")
    with pytest.raises(disent.DisentError, match=r"out of order.*data\.pair_by=position"):
        image_labels()


def test_an_array_of_images_is_joined_by_its_names_or_on_request_by_its_row_numbers():
    partly = np.where((ROWS < 90)[:, None], FACTORS, np.nan)
    write({}, {"file": FILES}, factor_rows=SHUFFLED[SHUFFLED < 90])
    np.testing.assert_array_equal(image_labels(names=FILES), partly)
    np.testing.assert_array_equal(image_labels("index"), partly)
    write({}, {"sample": FILES}, factor_rows=SHUFFLED)
    np.testing.assert_array_equal(image_labels(sample=FILES), FACTORS)
    write({}, {"Slice": ROWS + 1}, factor_rows=SHUFFLED)
    np.testing.assert_array_equal(image_labels("index"), FACTORS)
    write({}, {"Slice": ROWS + 1}, factor_rows=ROWS[:90])
    for by in ("Slice", "index"):
        with pytest.raises(disent.DisentError, match=f"from 0 or from 1.*or {len(ROWS)} if from 1"):
            image_labels(by)
    table = pd.read_csv("y.csv", dtype=str)
    pd.concat([table, pd.DataFrame({"Slice": [len(ROWS)]})]).to_csv("y.csv", index=False)
    np.testing.assert_array_equal(image_labels("Slice"), partly)
    write({}, {"frame": ROWS}, factor_rows=SHUFFLED[SHUFFLED < 90])
    np.testing.assert_array_equal(image_labels("frame"), partly)
    write({}, {}, factor_rows=ROWS[:90])
    with pytest.raises(disent.DisentError, match=r"120 images.*90 rows"):
        image_labels()


@pytest.mark.parametrize(("save", "columns"), [("csv", "ab"), ("csv", "a"), ("excel", "ab"), ("blank lines", "a")])
def test_an_empty_row_is_an_unlabelled_item_if_the_count_needs_it(report, save, columns):
    np.save("z.npy", CODES)
    table = pd.DataFrame(FACTORS, columns=["a", "b"])[list(columns)].drop([0, 1, 50]).reindex(ROWS)
    if save == "excel":
        table.to_excel(name := "y.xlsx", index=False)
    else:
        Path(name := "y.csv").write_text(table.to_csv(index=False).replace('""', '""' * (save == "csv")))
    expected = disent.score(codes=CODES, factors=table, metrics=["mig", "r2"]).scores
    assert report("--codes", "z.npy", "--factors", name)["scores"] == pytest.approx(expected)


@pytest.mark.parametrize(("codes", "save"), [("z.npy", "csv"), ("z.parquet", "parquet"), ("z.npy", "excel")])
def test_a_shuffled_index_is_not_paired_by_position_unasked(report, error, save, codes):
    np.save("z.npy", CODES)
    pd.DataFrame(CODES, columns=["z0", "z1"]).to_parquet("z.parquet")
    files = ["--codes", codes, "--factors", name := f"y.{save.replace('excel', 'xlsx')}"]
    for first in (0, 1):
        getattr(pd.DataFrame(FACTORS, ROWS + first, ["a", "b"]).iloc[SHUFFLED], f"to_{save}")(name)
        assert "--by-index" in error(*files)
        assert_scores(report(*files, "--by-index"))
    assert report(*files, "--by-position")["scores"]["mig"] < 0.1


def write_encoded(suffix, identity, values, rows=ROWS):
    """As `disent encode` writes them, with the user's own columns last."""
    after = {"reconstruction_error": ROWS / 7, "held_out": ROWS % 2, "a": FACTORS[:, 0], "weight": ROWS}
    frame = pd.DataFrame({identity: values, "z0": CODES[:, 0], "z1": CODES[:, 1], **after}).iloc[rows]
    if suffix == "npz":
        np.savez("own.npz", codes=CODES, **after, **{f"{identity}s": values})
    else:
        getattr(frame, f"to_{suffix}")(f"own.{suffix}", index=False)
    return ["--codes", f"own.{suffix}", "--factors", "y.csv"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
def test_encoded_files_meet_their_labels_as_in_training(report, suffix):
    files = write_encoded(suffix, "file", np.char.add("all/", FILES))
    for ids in ({"photo": np.char.add("/home/me/all/", FILES)}, {"id": ROWS}):
        write({}, ids, factor_rows=SHUFFLED[SHUFFLED < 100])
        assert_scores(report(*files), labelled=ROWS[:100])
    write({}, {})
    assert_scores(report(*write_encoded(suffix, "row", ROWS)))


def test_files_listed_as_text_are_not_paired_with_unnamed_labels_unasked(report, error):
    names = np.array([f"{row}.png" for row in ROWS])
    files = write_encoded("csv", "file", names, listed := names.argsort())
    write({}, {})
    assert "11.png follows 109.png" in error(*files)
    assert_scores(report(*files, "--by-index"), listed)
    assert report("own.csv", "--factor-columns", "a")["code_names"] == ["z0", "z1"]


def test_a_table_of_subjects_does_not_number_the_first_files(report, error):
    files = write_encoded("csv", "file", FILES)
    write({}, {"subject_id": ROWS}, factor_rows=ROWS[:40])
    assert "120 rows" in error(*files)
    write({}, {"image_id": ROWS}, factor_rows=ROWS[:40])
    assert_scores(report(*files), labelled=ROWS[:40])


def test_a_row_that_names_a_stack_labels_each_of_its_pages(report):
    files = write_encoded("csv", "file", [f"{row // 6}.tif#{row % 6}" for row in ROWS])
    pd.DataFrame({"file": [f"{row}.tif" for row in range(20)], "a": FACTORS[:20, 0]})[::-1].to_csv("y.csv")
    expected = disent.score(codes=CODES, factors=FACTORS[ROWS // 6, 0], metrics=["mig", "r2"]).scores
    assert report(*files)["scores"] == pytest.approx(expected)


@pytest.mark.parametrize("respelled", [" café  noir", "cafe\u0301 noir", "Café noir", "cafénoir."])
def test_labels_spelled_in_two_ways_are_one_class_or_are_refused(report, error, respelled):
    labels = np.array(["bar", "café noir", "inn", "pub"], dtype=object)[FACTORS[:, 0]]
    labels[np.flatnonzero(FACTORS[:, 0] == 1)[::2]] = respelled
    np.save("z.npy", CODES)
    pd.DataFrame({"a": labels, "b": FACTORS[:, 1]}).to_csv("y.csv", index=False)
    files = ["--codes", "z.npy", "--factors", "y.csv"]
    if respelled.islower() and " " in respelled:
        assert_scores(report(*files), kinds=["categorical", None])
        assert np.array_equal(image_labels(), FACTORS)
    else:
        assert "spell them alike" in error(*files)
        with pytest.raises(disent.DisentError, match="spell them alike"):
            image_labels()


def test_an_exports_rows_are_not_taken_to_be_in_order(report, error):
    np.save("y.npy", FACTORS)
    for rows in (SHUFFLED, SHUFFLED[:90]):
        np.savez("run.npz", format=1, codes=CODES[rows], factors=FACTORS[rows], rows=rows, files=FILES[rows])
        assert_scores(report("run.npz"), rows)
        assert "--by-index" in error("--codes", "run.npz", "--factors", "y.npy")
        assert_scores(report("--codes", "run.npz", "--factors", "y.npy", "--by-index"), rows)
        write({}, {"file": FILES})
        assert_scores(report("--codes", "run.npz", "--factors", "y.csv"), rows)


def test_an_archive_has_identifiers_too(report):
    np.savez("z.npz", codes=CODES[SHUFFLED], filenames=FILES[SHUFFLED].astype("S"), paths=FILES.astype(object))
    lines = [f"{name} {a:2} {b:2}" for name, (a, b) in zip(FILES, FACTORS, strict=True)]
    Path("list_attr.txt").write_text("\n".join(["120", "Bald Male ", *lines]))
    files = ["--codes", "z.npz", "--factors", "list_attr.txt"]
    assert_scores(report(*files), SHUFFLED)
    assert_scores(report(*files, "--id-column", "filenames,0"), SHUFFLED)
    np.savez("z.npz", codes=CODES[SHUFFLED], sample=FILES[SHUFFLED])
    write({}, {"sample": FILES})
    assert_scores(report("--codes", "z.npz", "--factors", "y.csv"), SHUFFLED)


def test_a_column_named_like_an_identifier_can_be_a_factor(report):
    write({}, {"class_id": ROWS % 3, "frame_index": 2 * ROWS + 5})
    assert report(*BOTH)["factor_names"] == ["class_id", "a", "b"]
    assert report(*BOTH, "--factor-columns", "1-2")["factor_names"] == ["frame_index", "a"]


@pytest.mark.parametrize("where", ["codes", "factors", "both", "archive"])
def test_groups_come_from_either_file_and_are_not_scored(report, error, where):
    subject = {"subject": ROWS // 6}
    write(
        {"file": FILES} | (subject if where in ("codes", "both") else {}),
        {"file": FILES} | (subject if where in ("factors", "both") else {}),
        factor_rows=SHUFFLED,
    )
    np.savez("all.npz", codes=CODES, factors=FACTORS, **subject)
    files = ["all.npz"] if where == "archive" else BOTH
    assert_scores(report(*files, "--group-column", "subject"), groups=subject["subject"])
    assert "'patient'" in error(*files, "--group-column", "patient")
