"""Random sequences of what people and disks do to a project, none of which may lose a mark or a result."""

import csv
import errno
import io
import json
import os
import shutil
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import count
from unittest import mock

import pytest
from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

import vadkit
from tests.scene.streets import street
from tests.training.test_marks import write_cells
from vadkit.data.detections.folder import Detections
from vadkit.data.detections.marked import Marked
from vadkit.data.labels.marks import Mark, editing_marks
from vadkit.video.sources import describe_source

NAMES = "0001", "gate ", "cam"  # which a camera's card uses again and again


@dataclass
class Recording:
    name: str
    speed: float
    steps: int = 8
    id: str = ""
    incident: tuple = ()  # its id and number

    @property
    def content(self):
        return f"{self.speed:8.4f}".encode() * self.steps


class Project:
    """Each action is a method. The attributes say what must be on disk."""

    def __init__(self, root, run, random):
        self.root, self.random, self.numbers = root / "project", random, count(1)
        shutil.copytree(run, self.root / "run")
        (self.root / "card").mkdir()
        self.run, self.taught = "run", set()
        self.recordings, self.on_card, self.marks = [], {}, set()
        self.spreadsheet = None  # the text that it has open
        self.record()

    @property
    def folder(self):
        return self.root / "detections"

    @contextmanager
    def failing_at_times(self):
        """One time in three, the disk fills up at a random write."""
        writes, last = count(), self.random.randrange(8) if self.random.random() < 1 / 3 else 10**6

        def write(*arguments, real=os.pwrite):
            if next(writes) >= last:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments)

        try:
            with mock.patch("os.pwrite", write):
                yield
        except vadkit.VadkitError as error:
            assert "No space left" in str(error)

    def _detect(self, recording):
        source = self.root / "card" / f"{recording.name}.mp4"
        source.write_bytes(recording.content)
        self.on_card[recording.name] = recording
        cells = street(0, recording.steps, speed=recording.speed)
        store = write_cells(self.root / f"store{next(self.numbers)}", {recording.name: cells})
        meta = store / f"{recording.name}.meta.json"
        meta.write_text(json.dumps(json.loads(meta.read_text()) | {"source": describe_source(source)}))
        with self.failing_at_times() if self.recordings else nullcontext():
            result = vadkit.detect(self.root / "run", store, out=self.folder, excerpts=False, progress=False)
            (row,) = result["incidents"]
            if not recording.id:
                recording.id, recording.incident = row["video"], (row["id"], row["number"])
                self.recordings.append(recording)

    def record(self):
        self._detect(Recording(self.random.choice(NAMES), 0.2 + next(self.numbers) / 100))

    def detect_again(self):
        self._detect(self.random.choice(list(self.on_card.values())))

    def grow(self):
        recording = self.random.choice(list(self.on_card.values()))
        recording.steps += 8
        self._detect(recording)

    def _new_mark(self):
        number = next(self.numbers)
        return Mark(self.random.choice(self.recordings).id, number / 100, 3, "normal", note=f"seen\n{number} times")

    def mark_on_the_page(self):
        with self.failing_at_times():
            with editing_marks(self.folder / "marks.csv") as marks:
                marks.append(mark := self._new_mark())
            self.marks.add(mark)

    def undo_on_the_page(self):
        if self.marks:
            mark = self.random.choice(sorted(self.marks, key=lambda mark: mark.start))
            with self.failing_at_times():
                with editing_marks(self.folder / "marks.csv") as marks:
                    marks.remove(mark)
                self.marks.remove(mark)
                self.taught.discard(mark.start)

    def open_in_a_spreadsheet(self):
        if self.spreadsheet is None and (self.folder / "marks.csv").exists():
            self.spreadsheet = (self.folder / "marks.csv").read_text()

    def save_the_spreadsheet(self):
        """It adds a row, and takes names for numbers."""
        if self.spreadsheet is None:
            return
        header, *rows = csv.reader(io.StringIO(self.spreadsheet))
        rows = [["1" if row[0] == "0001" else row[0], *row[1:]] for row in rows]
        typed = replace(self._new_mark(), note="")
        typed = replace(typed, video=typed.video.strip())
        with (self.folder / "marks.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows, [typed.video, typed.start, typed.end, typed.verdict]])
        self.marks.add(typed)
        self.spreadsheet = None

    def move(self):
        self.root = self.root.rename(self.root.with_name(f"moved{next(self.numbers)}"))
        assert vadkit.forget(self.folder, gone=True)["folders"][str(self.folder)]["removed"] == []

    def train(self):
        if self.marks:
            out = f"run{next(self.numbers)}"
            with self.failing_at_times():
                marks = self.folder / "marks.csv"
                new = vadkit.train(from_run=self.root / self.run, marks=marks, out=self.root / out, progress=False)
                self.run, self.taught = out, self.taught | {mark.start for mark in self.marks}
                assert {record["start"] for record in new.config["marks"]} == self.taught

    def empty_the_folder(self):
        """What is withdrawn counts from the next training, which an emptied folder could not tell."""
        if self.taught == {record["start"] for record in vadkit.open_run(self.root / self.run).config.get("marks", ())}:
            shutil.rmtree(self.folder)
            self.recordings, self.on_card, self.marks, self.spreadsheet = [], {}, set(), None
            self.record()

    def check(self):
        detections = Detections.read(self.folder)
        found = {video.id: (incident.id, incident.number) for video, incident in detections.ranked()}
        assert found == {each.id: each.incident for each in self.recordings}
        marked = Marked.read(detections)
        assert not marked.faults
        placed = {(video.strip(), mark.start, mark.note) for video, own in marked.by_video.items() for mark in own}
        assert placed == {(mark.video.strip(), mark.start, mark.note) for mark in self.marks}


ACTIONS = [
    *(Project.record, Project.detect_again, Project.grow, Project.move, Project.train, Project.empty_the_folder),
    *(Project.mark_on_the_page, Project.open_in_a_spreadsheet, Project.save_the_spreadsheet) * 2,
    Project.undo_on_the_page,
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lost")
    write_cells(folder / "usual", {f"normal/{index}": street(0, 16, speed=0.04 + index / 200) for index in range(3)})
    return vadkit.train(folder / "usual", out=folder / "run", progress=False).path


@settings(
    max_examples=4,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(random=st.randoms(use_true_random=True))
def test_no_mark_or_result_is_ever_lost(run, tmp_path_factory, random):
    project = Project(tmp_path_factory.mktemp("sequence"), run, random)
    for action in random.choices(ACTIONS, k=40):
        note(action.__name__)
        action(project)
        project.check()
