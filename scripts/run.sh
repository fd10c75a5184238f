#!/usr/bin/env bash
# Runs `disent ARGS...`, first creating .venv and installing if that is needed.
set -euo pipefail
extras=
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
DISENT_COMMAND=$0 exec "$venv/bin/disent" "$@"
