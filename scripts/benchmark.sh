#!/usr/bin/env bash
# Runs one benchmark from scripts/benchmarks, such as `scripts/benchmark.sh step experiment=fast`. Keep the machine idle.
set -euo pipefail
folder="$(dirname "${BASH_SOURCE[0]}")"
if [[ ! -f "$folder/benchmarks/${1:-}.py" || $1 == command ]]; then
    names=$(cd "$folder/benchmarks" && grep -l __main__ ./*.py | sed 's/^..//; s/.py$//' | paste -sd '|' -)
    echo "usage: $0 $names [--help]" >&2
    exit 2
fi
case $1 in gpu | board) extras=dev ;; *) extras= ;; esac  # for pytest and playwright
source "$folder/setup.sh"
exec "$venv/bin/python" "$root/scripts/benchmarks/$1.py" "${@:2}"
