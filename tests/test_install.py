"""vadkit runs outside its checkout. Both installs come from the last commit, and borrow the dependencies here."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(tmp_path, source):
    def run(*command, **options):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, **options).stdout

    requirement = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", requirement)
        (requirement,) = tmp_path.glob("vadkit-*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", requirement)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    assert str(tmp_path).encode() in run(sys.executable, "-c", "import vadkit; print(vadkit)", env=environment)
    assert json.loads(run("site/bin/vadkit", "demo", "--json", env=environment))["auc"] > 0.9
