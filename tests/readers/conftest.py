import json

import pytest

from disent.cli import main

QUICK = ["--metrics", "mig,r2"]


@pytest.fixture
def report(capsys):
    def run(*args):
        assert main(["score", *QUICK, "--json", "--no-audit", *args]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def error(capsys):
    def run(*args):
        assert main(["score", *QUICK, *args]) == 1
        captured = capsys.readouterr()
        assert not captured.out and captured.err.count("\n") == 1
        return captured.err

    return run
