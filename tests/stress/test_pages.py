"""Users' text stays text in the files that reports write."""

import csv

import pandas as pd

from disent.reports.html import embed, render
from disent.reports.spreadsheets import write_csv


def test_formulas_become_text_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", " +x", "-2+3", "@a", "\tb", ["=c"], "-0.5", None], "value": [-1.5] * 8})
    write_csv(tmp_path / "table.csv", table)
    header, *rows = csv.reader((tmp_path / "table.csv").read_text().splitlines())
    assert header == ["'=name", "value"]
    assert [row[0] for row in rows] == ["'=1+1", "' +x", "'-2+3", "'@a", "'\tb", "['=c']", "-0.5", ""]
    assert pd.read_csv(tmp_path / "table.csv")["value"].tolist() == [-1.5] * 8


def test_values_are_escaped():
    assert "&lt;script&gt;" in render("base.html", title="<script>")
    assert "<script>" not in render("base.html", title="<script>")


def test_a_picture_is_embedded():
    assert embed(b"GIF89a", "image/gif") == "data:image/gif;base64,R0lGODlh"
