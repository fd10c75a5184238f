# Sourced by the other scripts: makes .venv hold the project, with the extras named in $extras.
root=$(CDPATH= cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.venv
stamp=$venv/installed-${extras:-base}.toml

# A virtual environment holds absolute paths, so one that was moved or copied with the clone is of no use.
if [ -f "$venv/root" ] && [ "$(cat "$venv/root")" != "$root" ]; then
    rm -rf "$venv"
fi

if ! cmp -s "$root/pyproject.toml" "$stamp"; then
    if [ ! -x "$venv/bin/pip" ]; then
        found=
        for python in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11 python; do
            if "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null; then
                found=$python
                break
            fi
        done
        if [ -z "$found" ]; then
            echo "disent needs Python 3.11, 3.12 or 3.13; set PYTHON to one." >&2
            exit 1
        fi
        "$found" -m venv "$venv" >&2
    fi
    echo "Installing into $venv. The first time takes a few minutes." >&2
    if ! "$venv/bin/python" -m pip install --editable "$root${extras:+[$extras]}" >"$venv/install.log" 2>&1; then
        tail -n 20 "$venv/install.log" >&2
        echo "The installation failed; all of its output is in $venv/install.log." >&2
        exit 1
    fi
    echo "$root" >"$venv/root"
    cp "$root/pyproject.toml" "$stamp"
    cp "$root/pyproject.toml" "$venv/installed-base.toml"
fi
