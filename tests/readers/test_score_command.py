"""`disent score` on each kind of file, against the library on the same arrays."""

import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import disent
from disent.cli import main
from disent.plots.matrices import heat_map

rng = np.random.default_rng(0)
FACTORS = rng.integers(0, [3, 5], size=(300, 2))
CODES = FACTORS @ [[1, 0.3, 0], [0, 1, 0.2]] + rng.normal(0, 0.3, size=(300, 3))
TABLE = pd.DataFrame(CODES, columns=["z0", "z1", "z2"]).assign(Shape=FACTORS[:, 0], **{"Pos X": FACTORS[:, 1]})
QUICK = ["--metrics", "mig,r2"]


def expected(**options):
    return pytest.approx(disent.score(**{"codes": CODES, "factors": FACTORS, **options}, metrics=["mig", "r2"]).scores)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("both.npz", codes=CODES, factors=FACTORS)
    np.save("z.npy", CODES)
    np.save("y.npy", FACTORS)
    TABLE.to_csv("table.csv", index=False)


@pytest.mark.slow
def test_every_form_gives_the_library_scores(report):
    np.savez_compressed("named.npz", mu=CODES, Labels=FACTORS, unused=np.array([{}]))
    np.savez("alone.npz", CODES.astype(">f8"))
    np.save("records.npy", TABLE.to_records(index=False))
    np.save("joined.npy", TABLE.to_numpy())
    with h5py.File("run.h5", "w") as file:
        file["test/codes"], file["test/factors"], file["test/factor_names"] = CODES, FACTORS, ["größe", "x"]
    TABLE.iloc[:, :3].to_csv("z.tsv", sep="\t")
    pd.DataFrame({"file": [f"{row}.png" for row in range(300)], "a": np.array(list("abc"))[FACTORS[:, 0]]}).assign(
        b=FACTORS[:, 1]
    ).to_csv("y.csv", index=False)
    TABLE.to_csv("bare.csv", header=False, index=False, sep=";", decimal=",")
    TABLE.assign(split="test").to_csv("extra.csv")
    for args in [
        "both.npz",
        "--codes z.npy --factors y.npy",
        "--codes alone.npz --factors both.npz",
        "named.npz --codes-key mu --factors-key labels",
        "run.h5",
        "--codes z.tsv --factors y.csv",
        "table.csv --factor-columns shape,pos_x",
        "table.csv --factor-columns 3,4 --code-columns z*",
        "extra.csv --factor-columns SHAPE,posx",
        "bare.csv --factor-columns 3-4",
        "records.npy --factor-columns shape,pos_x",
        "joined.npy --factor-columns 3-4",
    ]:
        assert report(*args.split())["scores"] == expected(), args
    assert report("run.h5")["factor_names"] == ["größe", "x"]


def test_rows_sorted_by_factor(report):
    TABLE.sort_values(["Pos X", "Shape"]).to_csv("sorted.csv")
    scores = report("sorted.csv", "--factor-columns", "shape,pos x")["scores"]
    clean = report("both.npz")["scores"]
    assert scores["mig"] == pytest.approx(clean["mig"])
    assert scores["r2"] == pytest.approx(clean["r2"], abs=0.03)  # other rows are held out, as with another seed


def test_an_export_brings_its_settings_and_options_override_them(report, error):
    stored = {"kinds": ["categorical", "continuous"], "seed": 3, "train_rows": 100, "factor_names": ["shape", "x"]}
    np.savez("run.npz", codes=CODES, factors=FACTORS, kl=np.ones(3), format=1, **stored)
    found = report("run.npz")
    assert found["scores"] == expected(**stored)
    assert (found["format"], found["settings"]["seed"]) == (1, 3)
    changed = report("run.npz", "--train-rows", "200", "--kinds", "X=ordered")["settings"]
    assert (changed["train_rows"], changed["kinds"]) == (200, {"shape": "categorical", "x": "ordered"})
    assert report("run.npz", "--exclude", "shape")["scores"] == expected(**stored, exclude=["shape"])
    assert report("run.npz", "--factor-columns", "x")["scores"] == expected(**stored, exclude=["shape"])
    np.savez("newer.npz", codes=CODES, factors=FACTORS, format=2)
    assert "format 2" in error("newer.npz")


def test_table_and_pictures_take_names_as_text(capsys, report):
    np.savez("odd.npz", codes=CODES[:, :1], factors=FACTORS, factor_names=["[/b]:x:", "$a_{$\x1b"])
    assert main(["score", "odd.npz", *QUICK, "--out", "pictures"]) == 0
    shown = capsys.readouterr().out
    assert "[/b]:x:" in shown and "\x1b" not in shown
    assert "n/a" in shown and "only one" in shown
    with Image.open("pictures/mutual_information.png") as picture:
        assert len(picture.getcolors(10**6)) > 100
    Path("pictures/mutual_information.png").write_text("mine")
    assert main(["score", "odd.npz", "--metrics", "mig", "--no-audit", "--out", "pictures"]) == 1
    assert "did not write" in capsys.readouterr().err and Path("pictures/mutual_information.png").read_text() == "mine"
    found = report("odd.npz")
    assert found["scores"]["mig"] is None and "only one" in found["reasons"]["mig"]


def test_errors_and_pictures_show_any_name_safely(error, recwarn):
    np.savez("odd.npz", codes=CODES, factors=FACTORS, factor_names=["\x1b[31mred", "形状"])
    assert "\\x1b[31mred, 形状" in error("odd.npz", "--exclude", "nope")
    first, second = (heat_map(np.eye(1), ["z"], [name], "") for name in ("形状", "大小"))
    assert first.tobytes() != second.tobytes()
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_nothing_is_unpickled(error):
    np.savez("objects.npz", codes=np.array([Trap()]), factors=FACTORS)
    np.save("objects.npy", np.array([Trap()]))
    Path("plain.npz").write_bytes(pickle.dumps(Trap()))
    torch.save({"codes": torch.tensor(CODES), "factors": torch.tensor(FACTORS), "extra": Trap()}, "tensors.pt")
    for name in ["objects.npz", "objects.npy", "plain.npz", "tensors.pt"]:
        assert "pickl" in error(name)
    assert not Path("sprung").exists()


def test_sizes_are_refused_before_reading(error):
    with Path("huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "i1", "fortran_order": False, "shape": (10**6, 1100)})
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.write("huge.npy", "factors.npy")
    with h5py.File("huge.h5", "w") as file:
        file.create_dataset("factors", (10**7, 10**4), "f8", chunks=True)
    for name in ["huge.npy", "huge.npz", "huge.h5"]:
        assert "past the limit" in error(name)


def test_bad_input_gets_one_line(error):
    Path("cut.npz").write_bytes(Path("both.npz").read_bytes()[:2000])
    Path("cut.npy").write_bytes(Path("z.npy").read_bytes()[:2000])
    np.savez("other.npz", mu=CODES, y=FACTORS)
    np.save("turned.npy", CODES.T)
    with h5py.File("empty.h5", "w") as file:
        file.create_dataset("factors", (300, 2), "f8")
    with h5py.File("outside.h5", "w") as file:
        file.create_dataset("factors", (300, 2), "f8", external=[("z.npy", 0, 4800)])
    TABLE.iloc[:, :3].to_csv("z.csv")
    TABLE.iloc[:, 3:].sort_values("Shape").to_csv("resorted.csv")
    TABLE.astype({"z1": object}).replace(CODES[7, 1], "oops").to_csv("dirty.csv", index=False)
    for args, cause in {
        "": "give one FILE",
        "absent.npz": "no file absent.npz",
        "cut.npz": "damaged",
        "--codes cut.npy --factors y.npy": "damaged",
        "other.npz": "--factors-key from: mu, y",
        "empty.h5": "never written",
        "outside.h5": "other files",
        "--codes turned.npy --factors y.npy": "transposed",
        "--codes z.csv --factors resorted.csv": "out of order",
        "table.csv": "--factor-columns: z0, z1, z2, Shape, Pos X",
        "table.csv --factor-columns shap": "did you mean 'Shape'",
        "table.csv --factor-columns shape --code-columns 0-3": "both a code and a factor",
        "dirty.csv --factor-columns 3-4": "'oops', which is not a number, at row 7",
        "both.npz --metrics mgi": "did you mean 'mig'",
        "both.npz --kinds f0=ordered,continuous": "not a mixture",
        "both.npz --out z.npy": "cannot write",
    }.items():
        assert cause in error(*args.split()), args


@pytest.mark.slow
def test_help_and_scoring_import_no_torch():
    script = (
        "import sys, disent.cli, disent.metrics; disent.metrics.score_keys()\n"
        "assert not {'torch', 'sklearn', 'numba', 'pandas'} & set(sys.modules)\n"
        "assert disent.cli.main(['score', 'both.npz', '--metrics', 'mig']) == 0\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
