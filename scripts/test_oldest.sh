#!/usr/bin/env bash
# Runs the tests in .venv-oldest, with each dependency at its lower bound. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
venv=.venv-oldest

"${PYTHON:-python3.11}" -m venv "$venv"  # the oldest releases have no wheels for later Pythons
"$venv/bin/python" - >"$venv/oldest.txt" <<'PYTHON'
import pathlib, re, tomllib

project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
for requirement in sum(project["optional-dependencies"].values(), project["dependencies"]):
    if ">=" in requirement:
        print(re.sub(r"(\[.*\])?>=", "==", requirement))  # a constraint takes no extras
PYTHON
"$venv/bin/python" -m pip install --quiet --constraint "$venv/oldest.txt" --editable ".[test]"
exec "$venv/bin/python" -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
