import io
import os
import sys
from pathlib import Path

from vadkit.extract.progress import Progress
from vadkit.extract.summary import Summary
from vadkit.video.sources import Source


def test_an_extraction_outlives_the_reader_of_its_progress(monkeypatch):
    read_end, write_end = os.pipe()
    source, summary = Source("a", Path("a.mp4")), Summary(store=Path())
    with io.TextIOWrapper(io.FileIO(write_end, "w"), write_through=True) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", pipe)
        progress = Progress(summary, {source: 16}, show=True)
        assert b"Extracting" in os.read(read_end, 1000)
        os.close(read_end)
        progress.extracted(source, 16, ["a warning, which redraws the bar"])
        progress.close()
    assert summary.extracted == ["a"]
