"""vadkit runs from its wheels, outside the checkout, with only the dependencies that each wheel declares."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import Distribution, distribution
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from tests.helpers import write_video
from tests.release.hub_cache import lay_out_as_cache
from vadkit.demo.footage import FPS, NEW_CROSSINGS

CHECKOUT = Path(__file__).parents[1]
SOURCES = ("vadkit", "light", "setup.cfg", "pyproject.toml", "README.md", "LICENSE")


def needed(package, extras=()):
    """Yield what pip would install for a package."""
    for each in map(Requirement, package.requires or ()):
        if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield (found := distribution(each.name))
            yield from needed(found, each.extras)


class Installed:
    """A new environment with a wheel of `project`. Its dependencies are links to those here, to save minutes."""

    def __init__(self, folder, project):
        self.folder = folder
        self.environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        copy = folder / "copy"  # setuptools would reuse the stale files of an earlier build in the checkout
        shutil.copytree(
            CHECKOUT, copy, ignore=lambda at, names: set(names) - set(SOURCES) if at == str(CHECKOUT) else ()
        )
        venv.create(folder, symlinks=True)
        self.pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, copy / project)
        shutil.rmtree(copy)
        self.pip("--python", folder / "bin/python", "install", "--no-deps", "--no-compile", *folder.glob("*.whl"))
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        self.package = Distribution.at(*self.site.glob("vadkit-*.dist-info"))
        for dependency in {each.name: each for each in needed(self.package)}.values():
            for name in {
                line.partition(",")[0].partition("/")[0] for line in dependency.read_text("RECORD").splitlines()
            }:
                if not (self.site / name).exists():
                    (self.site / name).symlink_to(dependency.locate_file(name))

    def pip(self, *arguments):
        subprocess.run([sys.executable, "-m", "pip", "-q", *arguments], env=self.environment, check=True)

    def run(self, command, *arguments):
        line = [self.folder / "bin" / command, *arguments]
        return subprocess.run(line, cwd=self.folder, env=self.environment, capture_output=True, text=True)

    def text(self, command):
        done = self.run("vadkit", *command.split())
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("full"), ".")


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("light"), "light")


def test_both_wheels_hold_the_whole_source_with_its_stubs_and_templates(full, light):
    def files(root):
        paths = (path.relative_to(root) for path in (root / "vadkit").rglob("*") if path.is_file())
        return {str(path) for path in paths if "__pycache__" not in path.parts and not path.name.startswith(".")}

    assert {"vadkit/__init__.pyi", "vadkit/report/templates/page.css"} < files(CHECKOUT)
    assert files(full.site) == files(light.site) == files(CHECKOUT)


def test_the_light_project_is_in_step_with_the_full_one(full, light):
    def declared(package):
        commands = {(each.name, each.value) for each in package.entry_points}
        return package.version, package.metadata["Requires-Python"], commands

    assert declared(light.package) == declared(full.package)
    assert set(map(Requirement, light.package.requires)) < set(map(Requirement, full.package.requires))


@pytest.fixture(scope="module")
def downloads(light):
    """Features, labels, another program's scores and stored runs, in the light install's folder."""
    for folder in ("features", "scores"):
        (light.folder / folder).mkdir()
    for video, scores in {"calm": [0.1, 0.2], "fight": [0.3, 0.9]}.items():
        np.save(light.folder / "features" / video, np.ones((2, 1, 4), np.float32))
        np.save(light.folder / "scores" / video, scores)
    np.save(light.folder / "all.npy", [0.1, 0.2, 0.3, 0.9])
    (light.folder / "order.list").write_text("calm\nfight\n")
    labels = "video,split,label,frames,start_frame,end_frame\ncalm,test,0,32,,\nfight,test,1,32,16,32\n"
    (light.folder / "labels.csv").write_text(labels)
    for version in "23":
        shutil.copytree(CHECKOUT / "tests/formats" / version, light.folder / version)
    light.text("release pack features --labels labels.csv --dtype float16 --license cc-by-4.0 --out release")
    snapshot = lay_out_as_cache(light.folder / "release", light.folder / "hub")
    (light.folder / "snapshot").symlink_to(snapshot)
    light.environment |= {"HF_HUB_CACHE": str(light.folder / "hub"), "HF_HUB_OFFLINE": "1"}


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("release import release --out store", r"videos +2"),
        ("release info release", r"videos +2"),
        ("release verify snapshot", "No faults"),
        ("release verify hf://datasets/lab/planted", "No faults"),
        ("eval --scores scores --level clip --features hf://datasets/lab/planted", r"AUC +1\.0"),
        ("eval --scores all.npy --order order.list --level clip --labels labels.csv", r"AUC +1\.0"),
        ("eval 2/run --compare 2/broadcast-run", "AUC"),
        ("eval 3/scene-run", "AUC"),
        ("eval 3/seeds", "AUC"),
        ("eval 3/table-run", "AUC"),
    ],
)
def test_the_light_install_runs_its_commands_as_the_manual_shows_them(light, downloads, command, printed):
    assert re.search(printed, light.text(command))


def test_the_light_install_opens_features_and_runs_without_torch(light, downloads):
    assert "No module named 'torch'" in light.run("python", "-c", "import torch").stderr
    code = """import vadkit, vadkit.protocols
print(vadkit.open_features("snapshot")["fight"].shape, len(vadkit.open_run("2/run").scores))"""
    assert light.run("python", "-c", code).stdout == "(2, 1, 4) 2\n"


def test_the_light_install_gives_help_and_refuses_the_rest_with_the_remedy(light):
    code = "import vadkit.cli as cli; [__import__(f'vadkit.cli.{name}') for name in cli.COMMANDS]"
    assert light.run("python", "-c", code).stderr == ""
    write_video(light.folder / "a.mp4", 16)
    for command in (["vadkit-extract", "a.mp4", "--backbone", "sf50"], ["vadkit-train"], ["vadkit-demo"]):
        done = light.run(*command)
        assert done.returncode == 2 and done.stderr.count("\n") == 1 and done.stderr.endswith("pip install .\n")


def test_the_demo_finds_each_car_from_the_wheel_and_the_manuals_example_runs_on_its_files(full, monkeypatch):
    result = json.loads(full.text("demo --out demo --json"))
    assert result["auc"] > 0.9 > result["baselines"]["video_label_auc"]
    assert result["abnormal_auc"] > 0.9 > result["baselines"]["middle_abnormal_auc"]
    found = result["detections"]
    assert result["model"] == "cellmil" and result["calibration"]["source"] == found["threshold_source"]
    assert found["threshold_source"] in (full.folder / result["report"]).read_text()
    cars = pytest.approx([each.start / FPS for each in NEW_CROSSINGS], abs=1.5)
    assert sorted(row["start"] for row in found["incidents"] if row["video"] == "street") == cars
    assert [row["reason"] for row in found["incidents"] if row["kind"] == "event"] == ["a person is down"]
    assert result["search"]["incidents"][0]["video"] == "street"

    monkeypatch.chdir(full.folder / "demo")
    exec((CHECKOUT / "docs/python.md").read_text().split("```python")[1].split("```")[0], names := {})
    assert names["scores"].ndim == 1 and names["scores"].size > 1


@pytest.mark.parametrize(
    ("choice", "failing", "installers"),
    [
        ("", "pip show", ["uv pip install --system-certs --torch-backend auto"]),
        ("cpu", "pip show|uv pip", ["uv pip install --system-certs --torch-backend cpu", "pip install --no-compile"]),
        ("usual", "pip show", ["pip install --no-compile"]),
        ("", "nothing: torch is there", ["pip install --no-compile"]),
    ],
)
def test_the_script_asks_for_this_machines_torch_and_falls_back(tmp_path, choice, failing, installers):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/activate").write_text('python() { echo "$*" >> "$venv/calls"; [[ ! "$*" =~ $FAILING ]]; }')
    environment = {"PATH": os.environ["PATH"], "VADKIT_VENV": str(tmp_path), "VADKIT_TORCH": choice, "FAILING": failing}
    subprocess.run(["bash", "-e", CHECKOUT / "scripts/install.sh"], env=environment, check=True)
    assert re.findall(r"-m (.*) --editable", (tmp_path / "calls").read_text()) == installers
