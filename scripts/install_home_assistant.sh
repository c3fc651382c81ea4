#!/usr/bin/env bash
# Installs Home Assistant for the slow test in tests/watch/test_home_assistant.py. It needs a newer Python than vadkit
# and pins its own dependencies, so it gets an environment of its own in build/home-assistant. It needs micromamba and uv.
set -eo pipefail
cd "$(dirname "$0")/.."
python=build/home-assistant/bin/python

[ -x $python ] ||
    micromamba create --yes --quiet --prefix "$PWD/build/home-assistant" --override-channels --channel conda-forge python=3.14
uv pip install --quiet --python $python "homeassistant>=2026.12"

# Home Assistant would install its integrations' packages when it starts. These are the ones that MQTT imports.
$python - <<'PYTHON' | uv pip install --quiet --python $python --requirements -
import json
from importlib.resources import files

for name in ("mqtt", "hassio", "backup", "camera", "stream"):
    manifest = files("homeassistant") / "components" / name / "manifest.json"
    print(*json.loads(manifest.read_text()).get("requirements", ()), sep="\n")
PYTHON
