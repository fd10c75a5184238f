#!/usr/bin/env bash
# Runs the tests, first creating .venv and installing if that is needed. Arguments go to pytest.
set -euo pipefail
extras=dev
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
cd "$root"
exec "$venv/bin/python" -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
