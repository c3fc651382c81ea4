"""Replay real footage through a watch, with marks simulated from the truth on its first half, and count on the second.

    python -m scripts.replay_watch DATA [--sites ucsd-ped2 ur-fall] [--backbone motion]

A run learns from four normal clips. The rest are dealt into two halves, and each is a camera of a watch. Each incident
of the first half is marked as an event if it touches a true one, and otherwise as normal. The second half is watched
with the first run, and again with the one that was trained on those marks. Faults are left out, as in measure_marks.
"""

import argparse
import json
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import vadkit
from vadkit.data.detections.folder import Detections
from vadkit.data.detections.incident import Incident, IncidentKind
from vadkit.data.labels.csv_file import VideoLabel, read_label_csv
from vadkit.watch import reporting

LEARNT_CLIPS, CAMERAS_AT_ONCE = 4, 8
LOW_THRESHOLD = 0.4  # at which these few minutes have false alarms to mark


def watch(clips: Sequence[Path], run: Path, out: Path) -> list[Incident]:
    """Give the incidents on their clips' own clocks, which alerts do not tell."""
    with mock.patch.object(reporting, "alert_of", wraps=reporting.alert_of) as alert_of:
        for first in range(0, len(clips), CAMERAS_AT_ONCE):
            lines = [f"out = {json.dumps(str(out))}", f"run = {json.dumps(str(run))}", f"threshold = {LOW_THRESHOLD}"]
            for clip in clips[first : first + CAMERAS_AT_ONCE]:
                lines += ["[[camera]]", f'name = "{clip.stem}"', f"source = {json.dumps(str(clip))}"]
            site = out.with_suffix(".toml")
            site.write_text("\n".join(lines))
            list(vadkit.watch_site(site))
    latest = {call.args[1].id: call.args[1] for call in alert_of.call_args_list}
    return [incident for incident in latest.values() if incident.kind is not IncidentKind.FAULT]


def events_touched(incident: Incident, truth: dict[str, VideoLabel]) -> set[tuple[str, int]]:
    intervals = truth[incident.camera].intervals or ()
    return {
        (incident.camera, start)
        for start, end in intervals
        if incident.start_frame < end and start < incident.end_frame
    }


def replay(folder: Path, backbone: str, work: Path) -> None:
    truth = {Path(label.video).stem: label for label in read_label_csv(folder / "labels.csv")}
    clips = sorted(path for path in (folder / "videos").rglob("*") if path.stem in truth)
    normal = [clip for clip in clips if not truth[clip.stem].label and truth[clip.stem].split == "train"]
    learnt = work / "videos/normal"
    learnt.mkdir(parents=True)
    for clip in normal[:LEARNT_CLIPS]:
        (learnt / clip.name).symlink_to(clip)
        clips.remove(clip)
    vadkit.extract.extract_features(learnt.parent, backbone=backbone, out=work / "store", progress=False)
    run = vadkit.train(work / "store", out=work / "run", progress=False).path

    marks, incidents = ["video,start,end,verdict"], watch(clips[::2], run, work / "first")
    stored = Detections.read(work / "first").videos
    for incident in incidents:
        (own,) = stored[incident.id].incidents
        marks.append(f"{incident.id},{own.start},{own.end},{'event' if events_touched(incident, truth) else 'normal'}")
    (work / "first/marks.csv").write_text("\n".join(marks))
    marked = vadkit.train(from_run=run, marks=work / "first/marks.csv", out=work / "marked", progress=False).path

    false_alarms, found = [], []
    for each in (run, marked):
        touched = [events_touched(incident, truth) for incident in watch(clips[1::2], each, work / f"by-{each.name}")]
        false_alarms.append(sum(not events for events in touched))
        found.append(set().union(*touched))
    false_marks = sum(mark.endswith("normal") for mark in marks)
    figures = false_marks, len(incidents) - false_marks, *false_alarms, len(found[0]), len(found[0] - found[1])
    print(f"| {folder.name} | {' | '.join(map(str, figures))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sites", nargs="+", default=["ucsd-ped2", "ur-fall"])
    parser.add_argument("--backbone", default="scene", choices=("scene", "motion"))
    args = parser.parse_args()
    logging.getLogger("vadkit").setLevel(logging.ERROR)
    print("| site | marked false | confirmed | false alarms before | after | events found before | lost |")
    print("| --- " * 7 + "|")
    for site in args.sites:
        with tempfile.TemporaryDirectory() as work:
            replay((args.data / site).absolute(), args.backbone, Path(work))


if __name__ == "__main__":
    main()
