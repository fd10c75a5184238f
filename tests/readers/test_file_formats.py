"""Each format gives the scores of the arrays in it, or is refused with the cause."""

import shutil
import struct
import sys
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
import torch
from safetensors.numpy import save_file

import disent
from disent.metrics.inputs import arrays

rng = np.random.default_rng(0)
FACTORS = rng.integers(0, 4, size=(100, 2))
CODES = (FACTORS + rng.normal(0, 0.3, size=(100, 2))).astype(ml_dtypes.bfloat16).astype("f4")  # exact in every type
LABELS = pd.DataFrame(FACTORS, columns=["a", "b"])


def expected(codes=CODES, factors=FACTORS):
    return pytest.approx(disent.score(codes=codes, factors=factors, metrics=["mig", "r2"]).scores)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    np.save(folder / "z.npy", CODES)
    np.save(folder / "y.npy", FACTORS)
    save_file({"codes": CODES, "factors": FACTORS}, folder / "both.safetensors")
    LABELS.to_parquet(folder / "y.parquet")
    with pd.ExcelWriter(folder / "book.xlsx") as book:
        pd.DataFrame([["Labels, first pass"]]).to_excel(book, sheet_name="labels", header=False, index=False)
        LABELS.to_excel(book, sheet_name="labels", startrow=2, startcol=1)
        pd.DataFrame(CODES.astype(float), columns=["z0", "z1"]).to_excel(book, sheet_name="codes", index=False)
    return folder


@pytest.fixture(autouse=True)
def files(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "files"))


@pytest.mark.slow
def test_every_format_gives_the_same_scores(report):
    codes, factors = torch.tensor(CODES), torch.tensor(FACTORS)
    torch.save(codes.bfloat16().requires_grad_(), "z.pt")
    torch.save(codes.to_sparse(), "sparse.pt")
    torch.save((codes, factors), "pair.pt")
    torch.save({"step": 3, "test": {"codes": list(codes), "factors": factors, "factor_names": ["a", "b"]}}, "run.pt")
    save_file({"mu": CODES.astype(ml_dtypes.bfloat16)}, "z.safetensors")
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_matrix(CODES))
    LABELS.astype("Int64").set_axis(pd.Index([f"{i}.png" for i in range(100)], name="file")).to_parquet("named.parquet")
    LABELS.assign(image=[{"bytes": b"x"}] * 100, tags=[[1, 2]] * 100).to_parquet("nested.parquet")
    pd.DataFrame(FACTORS, index=3 * np.arange(100)).to_parquet("numbered.parquet")
    LABELS.convert_dtypes(dtype_backend="pyarrow").to_parquet("arrow.parquet")
    pa.table({"z": CODES.tolist()}).to_pandas(types_mapper=pd.ArrowDtype).to_parquet("list.parquet")
    pq.write_table(pa.table({"z": pa.FixedShapeTensorArray.from_numpy_ndarray(CODES)}), "tensor.parquet")
    for args in [
        *(f"--codes z.npy --factors {name}.parquet" for name in ["nested", "numbered", "arrow"]),
        *(f"--codes {name}.parquet --factors y.npy" for name in ["list", "tensor"]),
        *(f"--codes {name} --factors y.npy" for name in ["z.pt", "sparse.pt", "z.safetensors", "sparse.npz"]),
        *(f"--codes z.npy --factors {name}" for name in ["y.parquet", "named.parquet", "book.xlsx"]),
        "pair.pt --codes-key 0 --factors-key 1",
        "run.pt",
        "both.safetensors",
        "book.xlsx --codes-key codes --factors-key labels --decimal ,",
    ]:
        assert report(*args.split())["scores"] == expected(), args
    found = report("run.pt")
    assert found["factor_names"] == ["a", "b"]
    assert "'test/codes' in run.pt" in found["notes"][0] and "'test/factors' in run.pt" in found["notes"][1]


@pytest.mark.parametrize(
    "sparse", [scipy.sparse.csr_matrix, scipy.sparse.coo_array, lambda z: torch.tensor(z).to_sparse()]
)
def test_sparse_codes_in_python(sparse):
    codes = np.maximum(CODES - 1, 0)
    assert disent.score(codes=sparse(codes), factors=FACTORS, metrics=["mig", "r2"]).scores == expected(codes)


def test_an_error_names_the_sheet_that_was_read(error):
    assert "sheet 'labels'" in error("book.xlsx", "--factor-columns", "z0")
    assert "choose from: labels, codes" in error("book.xlsx", "--factors-key", "Sheet1")


def test_sparse_codes_are_refused_before_they_are_made_dense():
    with pytest.raises(disent.DisentError, match="values is past the limit"):
        disent.score(codes=scipy.sparse.coo_array((10**7, 10**4)), factors=FACTORS)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("y.parquet", "pyarrow", "parquet"),
        ("book.xlsx", "openpyxl", "xlsx"),
        ("both.safetensors", "safetensors", "safetensors"),
    ],
)
def test_a_missing_reader_or_a_cut_file_is_named(error, monkeypatch, name, module, extra):
    Path("cut").write_bytes(Path(name).read_bytes()[:-40])
    assert "cannot read cut" in error("--codes", "z.npy", "--factors", "cut")
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "disent.readers.parquet", raising=False)
    assert f"disent-lab[{extra}]" in error("--codes", "z.npy", "--factors", name)


def test_a_parquet_files_size_is_refused_from_its_header(error, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_VALUES", 150)
    monkeypatch.delattr(pq, "read_pandas")
    assert "200 values is past the limit" in error("--codes", "z.npy", "--factors", "y.parquet")


def test_anndata_labels_are_not_taken_for_codes(report, error):
    with h5py.File("cells.h5ad", "w") as file:
        file["obsm/X_latent"] = CODES
        file["obs/type/codes"], file["obs/type/categories"] = FACTORS[:, 0], list("ABCD")
        file["obs/batch/codes"], file["obs/batch/categories"] = FACTORS[:, 1] - 1, list("ABC")
    assert "--codes-key from" in error("--codes", "cells.h5ad", "--factors", "y.npy")
    keys = ["cells.h5ad", "--codes-key", "X_latent", "--factors-key"]
    found = report(*keys, "obs/type")
    assert found["scores"] == expected(factors=np.array(list("ABCD"))[FACTORS[:, 0]])
    assert "'obsm/X_latent'" in found["notes"][0]
    assert report(*keys, "obs/batch")["scores"] == expected(factors=np.array([None, *"ABC"])[FACTORS[:, 1]])


@pytest.mark.slow
def test_an_h5ad_file_is_read_as_anndata_wrote_it(report, error, monkeypatch):
    import anndata

    stage = pd.Categorical.from_codes(FACTORS[:, 0], pd.Index(["XS", "S", "M", "L"], dtype=object), ordered=True)
    count = pd.array(FACTORS[:, 1], dtype="Int64")
    obs = {"x": np.arange(100.0), "stage": stage, "count": count, "gaps": pd.Series(count).mask(lambda x: x == 2).array}
    obs = pd.DataFrame(obs, index=pd.Index([f"cell{row}" for row in range(100)], dtype=object, name="barcode"))
    means = pd.DataFrame({"x": [1.0, 2.0]}, index=pd.CategoricalIndex(pd.Index(["B", "T"], dtype=object)))
    with h5py.File("a.h5ad", "w") as file:
        for name, element in {"X": scipy.sparse.csr_matrix(CODES), "obs": obs, "means": means}.items():
            anndata.io.write_elem(file, name, element)
    keys = ["a.h5ad", "--codes-key", "X", "--factors-key"]
    found = report(*keys, "obs", "--factor-columns", "stage,count")
    assert found["scores"] == expected() and set(found["settings"]["kinds"].values()) == {"ordered"}
    assert report(*keys, "stage")["scores"] == expected(factors=FACTORS[:, 0])
    assert report(*keys, "obs/count")["scores"] == expected(factors=FACTORS[:, 1])
    assert report(*keys, "obs/gaps")["scores"] == expected(factors=np.where(FACTORS == 2, np.nan, FACTORS)[:, 1])
    LABELS.assign(cell=obs.index)[::-1].to_csv("y.csv", index=False)
    assert report("--codes", "a.h5ad", "--codes-key", "X", "--factors", "y.csv")["scores"] == expected()
    assert "no array named" in error(*keys, "obs/gaps/values")
    monkeypatch.setitem(sys.modules, "anndata.io", None)
    assert "disent-lab[h5ad]" in error(*keys, "stage")


def test_links_inside_an_hdf5_file_are_followed(report, error):
    with h5py.File("other.h5", "w") as file:
        file["z"] = CODES
    with h5py.File("run.h5", "w") as file:
        file["epoch_9/mu"], file["epoch_9/factors"] = CODES, FACTORS
        file["latest"], file["codes"] = h5py.SoftLink("/epoch_9"), h5py.SoftLink("/epoch_9/mu")
        file["epoch_9/up"], file["gone"], file["self"] = map(h5py.SoftLink, ["/", "/nowhere", "/self"])
        file["outside"] = h5py.ExternalLink("other.h5", "z")
    for keys in ([], ["--codes-key", "latest/mu"], ["--codes-key", "mu"]):
        assert report("run.h5", *keys)["scores"] == expected()
    assert "no array named 'outside'" in error("run.h5", "--codes-key", "outside")


def test_a_parquet_column_of_lists_can_hold_the_codes(report, error):
    files = [f"{row}.png" for row in range(100)]
    table = LABELS.assign(file=files, embedding=list(CODES))
    table.to_parquet("all.parquet")
    table[["embedding"]].to_parquet("z.parquet")
    table[["file", "embedding"]][::-1].to_parquet("named.parquet", index=False)
    table.assign(age=0.5, y=list(FACTORS)).to_parquet("more.parquet")
    for args in [
        "all.parquet --factor-columns a,b",
        "--codes z.parquet --factors y.npy",
        "more.parquet --code-columns embedding --factor-columns y",
    ]:
        found = report(*args.split())
        assert found["scores"] == expected() and found["code_names"] == ["embedding_0", "embedding_1"]
        assert not any("'embedding' is nested" in note for note in found["notes"])
    joined = report("--codes", "named.parquet", "--factors", "all.parquet", "--id-column", "file")
    assert joined["scores"] == expected(CODES[::-1], FACTORS[::-1])
    assert any("--code-columns embedding" in x for x in report("more.parquet", "--factor-columns", "a,b")["notes"])
    pd.DataFrame({"z": [[1.0, 2.0]] * 99 + [[1.0]]}).to_parquet("ragged.parquet")
    assert "2 numbers in row 0 and 1 in row 99" in error("--codes", "ragged.parquet", "--factors", "y.npy")


def test_a_workbooks_table_may_lie_anywhere_behind_hidden_sheets_and_notes(report, error):
    book = openpyxl.Workbook()
    book.active.title, book.active.sheet_state = "lists", "hidden"
    for row in range(100):
        book.active.append([row % 2, row % 5])
    book.create_sheet("notes")["A1"] = "Labelled twice"
    book.active = sheet = book.create_sheet("labels")
    sheet["A1"], sheet["C3"], sheet["F3"] = "Labels, second pass", "a", "b"
    for row, (a, b) in enumerate(FACTORS.tolist(), 4):
        sheet[f"C{row}"], sheet[f"F{row}"] = a, b
    sheet["XFD9000"].number_format = "0.0"  # formatted, but empty
    book.save("y.xlsx")
    found = report("--codes", "z.npy", "--factors", "y.xlsx")
    assert found["scores"] == expected() and found["factor_names"] == ["a", "b"]
    sheet["XFD9000"] = "stray"
    book.save("y.xlsx")
    assert "reaches XFD9000" in error("--codes", "z.npy", "--factors", "y.xlsx")


def test_a_matlab_object_is_named_and_spoils_no_array_beside_it(report, error):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    scipy.io.savemat("run.mat", {"codes": CODES, "factors": FACTORS})
    flags, words = element(6, struct.pack("<II", 13, 0)), element(6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1))
    handle = element(14, flags + element(5, struct.pack("<ii", 6, 1)) + element(1, b"") + words)
    names = b"".join(element(1, name) for name in (b"labels", b"MCOS", b"table"))
    with Path("run.mat").open("ab") as file:
        file.write(element(14, element(6, struct.pack("<II", 17, 0)) + names + handle))
    assert report("run.mat")["scores"] == expected()
    assert "'labels' is a MATLAB table" in error("run.mat", "--factors-key", "labels")


@pytest.mark.parametrize("save", ["csv", "excel"])
def test_a_failed_formula_is_no_class(report, save):
    labels = pd.DataFrame({"a": np.array(list("abcd"))[FACTORS[:, 0]], "b": FACTORS[:, 1]}, dtype=object)
    labels.loc[:9, "a"], labels.loc[20:29, "b"] = None, None
    getattr(labels.fillna({"a": "#REF!", "b": "#DIV/0!"}), f"to_{save}")(name := f"y.{save.replace('excel', 'xlsx')}")
    assert report("--codes", "z.npy", "--factors", name)["scores"] == expected(factors=labels)


def test_matlab_arrays_have_matlabs_shapes(report):
    scipy.io.savemat("run.mat", {"codes": CODES, "factors": FACTORS, "factor_names": ["a", "size"]})
    found = report("run.mat")
    assert found["scores"] == expected() and found["factor_names"] == ["a", "size"]


@pytest.mark.parametrize("layout", [{}, {"chunks": (30, 1)}, {"chunks": (100, 2), "compression": "gzip"}])
def test_half_written_codes_are_refused(report, error, layout):
    for rows in (100, 50):
        with h5py.File(f"{rows}.h5", "w") as file:
            file.create_dataset("codes", CODES.shape, "f4", **layout)[:rows] = CODES[:rows]
            file["factors"] = FACTORS
    assert report("100.h5")["scores"] == expected()
    assert "never written" in error("50.h5")


def test_discrete_codes_may_end_in_zeros(report):
    order = np.argsort(-FACTORS.sum(axis=1))
    np.savez("sorted.npz", codes=FACTORS[order].astype(float), factors=FACTORS[order])
    assert any("all zero" in note for note in report("sorted.npz")["notes"])


@pytest.mark.parametrize("labels", [["1.1", "1.10", "1.2", "1.20"], ["002", "01", "1", "2"]])
def test_labels_that_differ_only_as_text_are_kept_apart_aloud(report, labels):
    text = np.array(labels)[FACTORS[:, 0]]
    pd.DataFrame({"part": text}).to_csv("y.csv", index=False)
    found = report("--codes", "z.npy", "--factors", "y.csv")
    assert found["scores"] == expected(factors=np.array(list("abcd"))[FACTORS[:, 0]])
    assert any("a class of its own" in note and labels[1] in note for note in found["notes"])
    found = report("--codes", "z.npy", "--factors", "y.csv", "--kinds", "ordered")
    assert found["scores"] == expected(factors=text.astype(float))
    assert any("one value" in note for note in found["notes"])


def test_whole_numbers_with_and_without_a_point_are_merged_aloud(report):
    Path("y.csv").write_text("a\n" + "".join(f"{a}{'.0' * (row > 50)}\n" for row, a in enumerate(FACTORS[:, 0])))
    found = report("--codes", "z.npy", "--factors", "y.csv")
    assert found["scores"] == expected(factors=FACTORS[:, 0])
    assert "y.csv: 0 and 0.0 are one value." in found["notes"]
