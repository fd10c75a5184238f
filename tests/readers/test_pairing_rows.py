"""Two files are paired row for row only if their identifiers allow it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import disent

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


def assert_scores(found, rows=ROWS, **options):
    expected = disent.score(codes=CODES[rows], factors=FACTORS[rows], metrics=["mig", "r2"], **options)
    assert found["scores"] == pytest.approx(expected.scores)
    assert (len(found["code_names"]), len(found["factor_names"])) == (2, 2)


SAME = {
    "file names": ({"file": FILES}, {"file": FILES}),
    "row numbers": ({"image_id": ROWS}, {"image_id": ROWS}),
    "numbers with gaps": ({"ImageID": 7 * ROWS}, {"ImageID": 7.0 * ROWS}),
    "any shared name": ({"frame": 7 * ROWS}, {"frame": 7 * ROWS}),
    "two names": ({"img_id": 7 * ROWS}, {"sample id": 7 * ROWS}),
}
ALIKE = {
    "a folder in front": ({"path": np.char.add("imgs/", FILES)}, {"file": FILES}),
    "another suffix": ({"file": np.char.replace(FILES, "jpg", "png")}, {"file": FILES}),
    "a name and its number": ({"file": ROWS}, {"file": FILES}),
}


@pytest.mark.slow
@pytest.mark.parametrize("ids", [*SAME, *ALIKE])
def test_identifiers_must_agree_and_are_not_scored(report, error, ids):
    write(*(SAME | ALIKE)[ids])
    assert_scores(report(*BOTH))
    write(*(SAME | ALIKE)[ids], code_rows=SHUFFLED)
    assert "--id-column" in error(*BOTH)
    assert report(*BOTH, "--by-position")["scores"]["mig"] < 0.1


@pytest.mark.parametrize("ids", ["file names", "numbers with gaps", "two names"])
def test_a_join_follows_the_codes(report, ids):
    write(*SAME[ids], code_rows=SHUFFLED, factor_rows=ROWS[::-1])
    assert_scores(report(*BOTH, "--id-column", ",".join(next(iter(side)) for side in SAME[ids])), SHUFFLED)


@pytest.mark.parametrize("fewer", ["code_rows", "factor_rows"])
def test_one_file_may_have_more_rows(report, error, fewer):
    write(*SAME["file names"], **{fewer: ROWS[:90]})
    assert "--id-column" in error(*BOTH)
    found = report(*BOTH, "--id-column", "file")
    assert_scores(found, ROWS[:90])
    assert any("90 rows were joined" in note and "120" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("first", "message"),
    [("x.jpg", "only the codes have 'x.jpg', only the factors '0000.jpg'"), (FILES[1], "repeated"), (None, "missing")],
)
def test_one_wrong_identifier_is_refused(error, first, message):
    write({"file": [first, *FILES[1:]]}, {"file": FILES}, code_rows=SHUFFLED)
    assert "different orders" in error(*BOTH)
    assert message in error(*BOTH, "--id-column", "file")


def test_a_repeat_does_not_hide_an_identifier(error):
    write({"photo": [FILES[1], *FILES[1:]]}, {"photo": FILES}, code_rows=SHUFFLED)
    assert "different orders" in error(*BOTH)


def test_row_numbers_neither_vouch_for_an_order_nor_contradict_it(report, error):
    codes, factors = pd.DataFrame(CODES, columns=["z0", "z1"]), pd.DataFrame(FACTORS, columns=["a", "b"])
    codes.to_csv("z.csv")
    for index in (ROWS + 1, 3 * SHUFFLED, FILES):
        factors.set_axis(index).to_csv("y.csv")
        assert_scores(report(*BOTH))
    codes.assign(file=FILES).to_csv("z.csv")
    factors.assign(file=FILES).iloc[SHUFFLED].reset_index(drop=True).to_csv("y.csv")
    assert "different orders" in error(*BOTH)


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


def write_encoded(suffix, identity, values):
    """As `disent encode` writes them."""
    frame = pd.DataFrame({identity: values, "z0": CODES[:, 0], "z1": CODES[:, 1], "reconstruction_error": ROWS / 7})
    if suffix == "npz":
        np.savez("own.npz", codes=CODES, reconstruction_error=ROWS / 7, **{f"{identity}s": values})
    else:
        getattr(frame, f"to_{suffix}")(f"own.{suffix}", index=False)
    return ["--codes", f"own.{suffix}", "--factors", "y.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
def test_encoded_files_meet_their_labels_as_in_training(report, error, suffix):
    files = write_encoded(suffix, "file", np.char.add("all/", FILES))
    for ids in ({"image": FILES}, {"photo": np.char.add("/home/me/all/", FILES)}, {"id": ROWS}):
        write({}, ids, factor_rows=SHUFFLED)
        assert_scores(report(*files))
    write({}, {"file": FILES}, factor_rows=SHUFFLED[SHUFFLED < 100])
    assert_scores(report(*files), ROWS[:100])
    assert_scores(report(*files, "--id-column", "files,file" if suffix == "npz" else "file"), ROWS[:100])
    write({}, {"file": ["x.jpg", *FILES[1:]]})
    assert "only the factors 'x.jpg'" in error(*files)
    write({}, {})
    assert_scores(found := report(*files))
    assert any("the codes' order: all/0000.jpg" in note for note in found["notes"])
    assert_scores(report(*write_encoded(suffix, "row", ROWS)))


def test_an_exports_rows_are_not_taken_to_be_in_order(report, error):
    np.save("y.npy", FACTORS)
    for rows in (SHUFFLED, SHUFFLED[:90]):
        np.savez("run.npz", format=1, codes=CODES[rows], factors=FACTORS[rows], rows=rows, files=FILES[rows])
        assert_scores(report("run.npz"), rows)
        assert "--by-index" in error("--codes", "run.npz", "--factors", "y.npy")
        assert_scores(report("--codes", "run.npz", "--factors", "y.npy", "--by-index"), rows)
        write({}, {"file": FILES})
        assert_scores(report("--codes", "run.npz", "--factors", "y.csv"), rows)


def test_an_archive_has_identifiers_too(report, error):
    np.savez("z.npz", codes=CODES[SHUFFLED], filenames=FILES[SHUFFLED].astype("S"), paths=FILES.astype(object))
    lines = [f"{name} {a:2} {b:2}" for name, (a, b) in zip(FILES, FACTORS, strict=True)]
    Path("list_attr.txt").write_text("\n".join(["120", "Bald Male ", *lines]))
    files = ["--codes", "z.npz", "--factors", "list_attr.txt"]
    assert "different orders" in error(*files)
    assert_scores(report(*files, "--id-column", "filenames,0"), SHUFFLED)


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
    files = ["all.npz"] if where == "archive" else [*BOTH, "--id-column", "file"]
    assert_scores(report(*files, "--group-column", "subject"), groups=subject["subject"])
    assert "'patient'" in error(*files, "--group-column", "patient")
