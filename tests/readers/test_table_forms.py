"""Tables as people save them hold the same numbers as a clean one, or are refused with the cause."""

import numpy as np
import pandas as pd
import pytest

from disent import DisentError
from disent.readers.tables import read_table

rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "z0": rng.normal(size=30),
        "z 1": rng.normal(2000, 900, size=30).round(2),
        "shape": rng.choice(["carré", "cœur", "None"], 30),
        "x": rng.integers(0, 4, 30),
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
HEAD, *LINES = CSV.splitlines()
EUROPEAN = CLEAN.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")

FORMS = {
    "clean": CSV,
    "tabs": CSV.replace(",", "\t"),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands": CLEAN.assign(**{"z 1": CLEAN["z 1"].map("{:,.2f}".format)}).to_csv(index=False),
    "typeset minus": CSV.replace("-", "−"),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "old mac": CSV.replace("\n", "\r"),
    "spaces": CSV.replace(",", " , "),
    "title": 'Run 7, the "best one\n\n' + CSV,
    "row count": "30\n" + CSV,
    "dated title": "2024 results\n" + CSV,
    "padded title": "Latents;;;\n;;;\n" + EUROPEAN,
    "excel hint": "sep=;\n" + EUROPEAN,
    "comments": "# made by train.py\n# " + CSV,
    "empty rows": "\n".join(["", HEAD, "", *LINES[:9], ",,,", "  ", *LINES[9:], ",,,", ""]),
    "trailing separators": CSV.replace("\n", ",\n"),
    "empty columns first": "".join(f",,{line}\n" for line in [HEAD, *LINES]),
    "title in the margin": "Run 7,,,,,\n" + "".join(f",,{line}\n" for line in [HEAD, *LINES]),
    "index after a margin": "".join(f",,,{line}\n" for line in CLEAN.to_csv().splitlines()),
    "empty columns inside": CSV.replace(",", ",,,"),
    "pandas index": CLEAN.to_csv(),
    "shuffled index": CLEAN.set_axis(rng.permutation(30)).to_csv(),
    "index saved twice": CLEAN.reset_index(names="Unnamed: 0").to_csv(),
    "R row names": CLEAN.set_axis(range(1, 31)).to_csv(index_label=False),
}


def read(tmp_path, content, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, **options)


def assert_same(frame, expected):
    # Older versions of pandas parse the last digit of a float loosely.
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), expected, check_dtype=False, rtol=1e-12, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_forms_hold_the_same_values(tmp_path, form):
    assert_same(read(tmp_path, FORMS[form]), CLEAN)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}])
def test_no_header_loses_no_row(tmp_path, index, style):
    frame = read(tmp_path, CLEAN.to_csv(index=index, header=False, **style))
    assert_same(frame.set_axis(CLEAN.columns, axis=1), CLEAN)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("width", [1, 2, 5])
def test_numbered_header_is_not_data(tmp_path, index, width):
    codes = np.random.default_rng(1).normal(size=(20, width))
    np.testing.assert_allclose(read(tmp_path, pd.DataFrame(codes).to_csv(index=index)), codes, rtol=1e-12)


@pytest.mark.parametrize("header", ["", "a b", "two codes from the last run\na b"])
def test_savetxt(tmp_path, header):
    codes = CLEAN[["z0", "z 1"]].to_numpy()
    np.savetxt(tmp_path / "codes.txt", codes, header=header)
    np.testing.assert_allclose(read_table(tmp_path / "codes.txt"), codes, rtol=1e-12)


def test_text_only_columns(tmp_path):
    body = "big square,red\nheart,blue\nbig square,blue\nheart,red\n"
    assert read(tmp_path, body).shape == (4, 2)
    assert list(read(tmp_path, "shape,colour\n" + body)) == ["shape", "colour"]
    assert read(tmp_path, "shape\nbig square\nbig heart\nbig square\n").shape == (3, 1)


def test_celeba_attributes(tmp_path):
    frame = read(tmp_path, "3\nBald Male \n000001.jpg -1  1\n000002.jpg  1  1\n000003.jpg -1 -1\n")
    assert frame.to_dict("list") == {"Bald": [-1, 1, -1], "Male": [1, 1, -1]}
    assert list(frame.index) == ["000001.jpg", "000002.jpg", "000003.jpg"]


@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "lineterminator": "\r\n"}])
def test_quoted_cells_hold_line_breaks_and_separators(tmp_path, place, style):
    table = CLEAN.copy()
    table.insert(place, "caption", [f'a "cat";\tgrey, {row}\n\nsat | down' for row in range(30)])
    content = table.rename(columns={"z 1": "z\n1"}).to_csv(index=False, **style)
    assert_same(read(tmp_path, content), table)


def test_plain_words_with_a_typeset_minus_are_utf8(tmp_path):
    assert read(tmp_path, "z;label\n−0.5;a\n−1.25;b\n2.5;a\n")["z"].tolist() == [-0.5, -1.25, 2.5]


def test_numbers_stay_text_only_where_the_spelling_tells_labels_apart(tmp_path):
    frame = read(tmp_path, "part;site;size;x\n" + "1,1;01;2;0,0\n1,10;1;2,0;-0,0\n" * 3)
    assert frame[:2].to_dict("list") == {"part": ["1.1", "1.10"], "site": ["01", "1"], "size": [2, 2], "x": [0, 0]}


def test_file_names_stay_a_column(tmp_path):
    frame = read(tmp_path, "file,size\na 1.png,3\nb.png,1\nc.png,3\n")
    assert frame.to_dict("list") == {"file": ["a 1.png", "b.png", "c.png"], "size": [3, 1, 3]}


@pytest.mark.parametrize(
    ("content", "message", "option", "first_row"),
    [
        ("a;b\n1,234;1\n2,500;2\n7,125;1\n", "decimals or thousands", {"decimal": ","}, [1.234, 1]),
        ("a;b\n1,234;1\n2,500;2\n7,125;1\n", "decimals or thousands", {"decimal": "."}, [1234, 1]),
        ("z\n1,25\n2,5\n7,75\n", "decimal comma, or two", {"decimal": ","}, [1.25]),
        ("1,25\n-0,5\n7,75\n", "decimal comma, or two", {"decimal": ","}, [1.25]),
        ("0,1,2\n3,1,0\n2,2,1\n", "header or a row of data", {"header": False}, [0, 1, 2]),
        ("0,1,2\n3,1,0\n2,2,1\n", "header or a row of data", {"header": True}, [3, 1, 0]),
        ("0.5,?\n0.1,0.2\n0.3,0.4\n", "line 1 may be a header", {"header": True}, [0.1, 0.2]),
    ],
)
def test_ambiguity_is_refused_until_an_option_settles_it(tmp_path, content, message, option, first_row):
    with pytest.raises(DisentError, match=message):
        read(tmp_path, content)
    assert read(tmp_path, content, **option).iloc[0].tolist() == first_row


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEAD, "only one row"),
        ("a;b\n0,5;0.25\n0,7;0.75\n", "both decimal points"),
        ("a;b\n" + "0.5;0.25\n" * 300 + "0,7;1\n", "0,7 does not use the decimal mark"),
        ("a,a\n5,2\n3,4\n", "more than one column is named 'a'"),
        ("a,b\n0.5,1,2\n0.7,3,4\n", "header has 2 names, but line 2 has 3"),
        ("title\n" + CSV + "1,2,3,4,5\n", "line 33"),
        ("1.5\n" + "\n".join(LINES), "line 1 has 1 values, but most lines have 4"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (b"\x1f\x8b\x08", "gzip"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, content, message):
    with pytest.raises(DisentError, match=message):
        read(tmp_path, content)
