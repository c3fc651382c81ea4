# Sourced by the other scripts: activates .venv (or $VADKIT_VENV), and installs vadkit there with $extras when needed.
# $VADKIT_TORCH chooses torch's build: `auto` for this machine's, `usual` for pip's, or one of uv's, such as `cpu`.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
venv="${VADKIT_VENV:-.venv}"
if [ ! -f "$venv/bin/activate" ]; then
    "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vadkit needs Python 3.11 or later: set PYTHON to one.")'
    "${PYTHON:-python3}" -m venv "$venv"
fi
. "$venv/bin/activate"

# Without a GPU, this saves the 5 GB of CUDA that the usual build brings on Linux.
install_with_fitting_torch() {
    [ "$VADKIT_TORCH" != usual ] || return 1
    ! python -m pip show --quiet torch 2>/dev/null || return 1  # one that is there already is kept
    if ! { python -m pip install --quiet uv &&
        python -m uv pip install --system-certs --torch-backend "${VADKIT_TORCH:-auto}" --editable ".$extras"; }; then
        echo "torch's build for this machine could not be installed, so pip installs the usual one." >&2
        return 1
    fi
}

wanted="$PWD $(cksum < setup.cfg) $extras"
if [[ "$(cat "$venv/vadkit-installed" 2>/dev/null)" != "$wanted"* ]]; then
    # pip would compile every module on one core, though few are ever imported. Python compiles those on first use.
    install_with_fitting_torch || python -m pip install --no-compile --editable ".$extras"
    if [ -n "$PYTHONDONTWRITEBYTECODE" ]; then
        # Some packages hold files for other versions of Python, which cannot be compiled.
        python -m compileall -qq -j 0 -x '/tests/' "$venv/lib" || true
    fi
    echo "$wanted" > "$venv/vadkit-installed"
fi
