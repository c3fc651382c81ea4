#!/usr/bin/env bash
# Installs vadkit and runs its tests. Arguments go to pytest: `-m slow` runs the full-size checks.
set -eo pipefail
. "$(dirname "$0")/install.sh"
python -m pytest --numprocesses 2 --dist loadfile "$@"
