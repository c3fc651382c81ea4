#!/usr/bin/env bash
# Tests vadkit's wheel, outside the checkout, at one end of the versions that setup.cfg admits.
#
#   test_versions.sh newest [--quick] [PYTEST ARGUMENTS]   the latest releases, on the latest Python that has them all
#   test_versions.sh lowest [--quick] [PYTEST ARGUMENTS]   the lower bounds, on Python 3.11
#
# --quick runs only the main jobs and the stored samples, without the extras. Python comes from conda-forge, by
# micromamba, unless $PYTHON names one. $VADKIT_SOURCE, such as a git URL, is installed instead of the wheel.
set -eo pipefail
unset PYTHONDONTWRITEBYTECODE PYTHONPATH
export UV_SYSTEM_CERTS=1 UV_NO_PROGRESS=1
checkout="$(cd "$(dirname "$0")/.." && pwd)"
oldest_minor=11

case "$1" in
    newest) resolution=highest ;;
    lowest) resolution=lowest-direct ;;
    *) echo "Usage: $0 newest|lowest [--quick] [PYTEST ARGUMENTS]" >&2 && exit 2 ;;
esac
end="$1"
shift
if [ "$1" = --quick ]; then
    shift
    extras=(--extra test)  # some of the others hold numpy back
    tests=("$checkout/tests/test_main_jobs.py" "$checkout/tests/test_formats.py")
else
    extras=(--extra test --extra all)
    tests=("$checkout/tests" --numprocesses 2 --dist loadfile)
fi
work="$(realpath -m "${VADKIT_VERSIONS:-$checkout/build/versions}")"
mkdir -p "$work/$end"
cd "$work/$end"

if [ ! -x "$work/tools/bin/uv" ]; then
    python3 -m venv "$work/tools"
    "$work/tools/bin/pip" install --quiet uv
fi
uv() { "$work/tools/bin/uv" --quiet --no-python-downloads "$@"; }

# From a copy: in the checkout, setuptools would reuse the stale files of an earlier build.
rm -rf source dist
mkdir source
cp -R "$checkout"/{vadkit,setup.cfg,pyproject.toml,README.md,LICENSE} source
uv build --wheel --out-dir dist source
wheel="file://$(ls "$PWD"/dist/*.whl)"

has_wheels_for() {
    echo "vadkit[all] @ $wheel" | uv pip compile --python-version "3.$1" --only-binary :all: - >/dev/null 2>&1
}

if [ -z "$PYTHON" ]; then
    minor=$oldest_minor
    while [ "$end" = newest ] && has_wheels_for $((minor + 1)); do
        minor=$((minor + 1))
    done
    PYTHON="$work/python3.$minor/bin/python"
    if [ ! -x "$PYTHON" ]; then
        micromamba create --yes --quiet --prefix "$work/python3.$minor" --override-channels --channel conda-forge \
            "python=3.$minor"
    fi
fi

# Made anew each time, so that it follows setup.cfg and the registries. uv links the files from its cache.
uv venv --clear --seed --python "$PYTHON" venv
# From setup.cfg: `lowest-direct` would take a wheel's requirements for indirect ones, and give their latest.
uv pip install --python venv --resolution $resolution --requirements source/setup.cfg "${extras[@]}"
uv pip install --python venv "vadkit @ ${VADKIT_SOURCE:-$wheel}"
. venv/bin/activate
python --version
uv pip freeze | tee versions.txt | grep -E '^(av|numpy|openvino|scikit-learn|torch|transformers)==' | xargs

# The checkout goes last on the path, so it gives the tests and not the package.
pytest -o pythonpath= --import-mode append -p no:cacheprovider -m "not slow or main_job" "${tests[@]}" "$@"
