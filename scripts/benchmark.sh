#!/usr/bin/env bash
# Runs one benchmark from scripts/benchmarks, such as `scripts/benchmark.sh training`. Keep the machine otherwise idle.
set -euo pipefail
names="training|steps|recipes|fast|pose|aligning|gpu|sweep|metrics|solvers|audit|compare|board|data"
if [[ "|$names|" != *"|${1:-}|"* ]]; then
    echo "usage: $0 $names [--help]" >&2
    exit 2
fi
case $1 in fast | gpu | board) extras=dev ;; *) extras= ;; esac  # for another library's SOAP, pytest and playwright
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
exec "$venv/bin/python" "$root/scripts/benchmarks/$1.py" "${@:2}"
