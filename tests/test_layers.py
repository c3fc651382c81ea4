import ast
import subprocess
import sys
from pathlib import Path

import pytest

import vadkit

PACKAGE = Path(vadkit.__file__).parent
LAYERS = [
    *("cli", "demo", "detection", "reporting", "catalogue", "bench", "train_options", "seeds", "tabular", "training"),
    *("fitting", "report", "release", "extract", "mil", "detectors", "eval", "weights", "data", "settings"),
    *("plugins", "cluster", "children", "literals", "progress", "paths", "machine", "errors"),
]


def imported_layers(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for parts in ((prefix + alias.name).split(".") for alias in node.names):
                if parts[0] == "vadkit" and len(parts) > 1 and parts[1] in LAYERS:
                    yield parts[1]


def test_imports_point_down_and_extract_does_not_know_mil():
    for file in PACKAGE.rglob("*.py"):
        layer = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not layer.startswith("__"):
            allowed = set(LAYERS[LAYERS.index(layer) :]) - ({"mil"} if layer == "extract" else set())
            assert set(imported_layers(file)) <= allowed, file


@pytest.mark.parametrize(
    "code",
    [
        "import vadkit; vadkit.open_features; vadkit.open_run; vadkit.eval.metrics([0, 1], [0, 1])",
        "import vadkit.release, vadkit.data.labels, vadkit.data.splits, vadkit.data.store_writer",
        "import vadkit.extract.decode.worker, vadkit.extract.decode.pyav",
        "from vadkit.cli import bench, demo, detect, embed, eval, extract, list, release, report, train",
    ],
)
def test_reading_evaluating_decoding_and_help_need_no_torch(code):
    subprocess.run([sys.executable, "-c", f"{code}; import sys; assert 'torch' not in sys.modules"], check=True)
