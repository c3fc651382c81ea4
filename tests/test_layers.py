"""What a process really loads. The direction of imports is import-linter's to check: see pyproject.toml."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "code",
    [
        "import vadkit; vadkit.open_features; vadkit.open_run; vadkit.eval.metrics([0, 1], [0, 1])",
        "import vadkit.release, vadkit.protocols, vadkit.data.labels.corpus, vadkit.data.features.store_writer",
        "import vadkit.video.worker, vadkit.video.readers.pyav",
        "import vadkit.cli; [__import__(f'vadkit.cli.{name}') for name in vadkit.cli.COMMANDS]",
    ],
)
def test_reading_evaluating_decoding_and_help_need_no_torch(code):
    subprocess.run([sys.executable, "-c", f"{code}; import sys; assert 'torch' not in sys.modules"], check=True)
