#!/usr/bin/env bash
# Runs one benchmark from scripts/benchmarks, such as `scripts/benchmark.sh training`. Keep the machine otherwise idle.
set -euo pipefail
extras=
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
script=$root/scripts/benchmarks/${1:-}.py
if [ ! -f "$script" ] || [ "$1" = peer ]; then
    echo "usage: $0 training|recipes|fast|pose|sweep|metrics|solvers|audit|compare|board|data [--help]" >&2
    exit 2
fi
exec "$venv/bin/python" "$script" "${@:2}"
