# Sourced by the other scripts: activates .venv (or $VADKIT_VENV), and installs vadkit there when needed.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
venv="${VADKIT_VENV:-.venv}"
if [ ! -f "$venv/bin/activate" ]; then
    "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vadkit needs Python 3.11 or later: set PYTHON to one.")'
    "${PYTHON:-python3}" -m venv "$venv"
fi
. "$venv/bin/activate"
wanted="$PWD $(cksum < setup.cfg)"
if [ "$(cat "$venv/vadkit-installed" 2>/dev/null)" != "$wanted" ]; then
    python -m pip install --editable '.[all]'
    echo "$wanted" > "$venv/vadkit-installed"
fi
