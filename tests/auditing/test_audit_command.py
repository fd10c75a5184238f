"""The audit in `disent score`."""

import json

import numpy as np
import pytest

import disent
from disent.cli import main
from disent.stress import case

ARRAYS = case("independent", "dropped", d=3).draw(0)


@pytest.fixture
def output(tmp_path, capsys):
    np.savez(tmp_path / "run.npz", **ARRAYS, factor_names=["a", "b", "[red]c\x1b"])

    def score(*flags):
        assert main(["score", str(tmp_path / "run.npz"), "--metrics", "mcc", *flags]) == 0
        return capsys.readouterr().out

    return score


def test_the_audit_is_shown_by_default_with_names_as_text(output):
    shown = output()
    assert all(words in shown for words in ("95% interval", "chance", "1. missing_factors", "[red]c"))
    assert "\x1b" not in shown


def test_json_has_the_librarys_audit(output):
    written, checked = json.loads(output("--json")), disent.audit(**ARRAYS, metrics=["mcc"])
    assert written["chance"] == checked.chance
    assert [finding["kind"] for finding in written["findings"]] == ["missing_factors"]


def test_the_audit_can_be_left_out(output):
    assert "chance" not in output("--no-audit")
    assert "findings" not in json.loads(output("--no-audit", "--json"))
