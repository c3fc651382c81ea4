from pathlib import Path

import pytest

from vadkit.bench import job, worker


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def in_this_process(monkeypatch):
    """Spare each grid the seconds that a worker takes to import torch."""

    def run_here(cells, jobs, limits):
        return ((cell, worker.run_cell(cell.options, Path("work"))) for cell in cells)

    monkeypatch.setattr(job, "run_here", run_here)
