"""The cameras of the test data, each divided into normal footage to learn from and footage to test on."""

import csv
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

import vadkit
from vadkit.data.features.base import Features
from vadkit.data.features.store_writer import VideoWriter, create_store
from vadkit.data.features.timeline import CLIP_FRAMES

_BLIND_DRAWS = 200
DOUBT_FRAMES = 25  # of the labels
AFTER_FRAMES = {"hall": 10**6, "lawn": 10**6}  # what follows a crowd's escape is not ordinary
Span = tuple[str, int, int]  # a video, and frames from 0 with the end excluded

# Any other camera learns from the first half of its one clip.
LEARNT: dict[str, list[Span]] = {
    "coffee-room": [("coffee-room/1", 0, 50), ("coffee-room/2", 0, 135), ("coffee-room/3", 0, 75)],
    "hall": [("hall/1", 0, 292)],
    "lawn": [("lawn/1", 0, 450)],
    "motorway": [("motorway/1", 445, 750)],  # its cyclist is in the first half
}


class Event(NamedTuple):
    video: str
    start_frame: int
    end_frame: int
    what: str
    should_alert: str  # yes, no or either


def read_events(data: Path) -> list[Event]:
    with (data / "cameras" / "events.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [Event(r["video"], int(r["start_frame"]), int(r["end_frame"]), r["what"], r["should_alert"]) for r in rows]


def divide(store: Features) -> Iterator[tuple[str, list[Span], list[Span]]]:
    """Give each camera with the spans to learn from and those to test on."""
    for camera in sorted({video.partition("/")[0] for video in store}):
        whole = [(video, 0, store.meta(video)["frames"]) for video in store if video.startswith(f"{camera}/")]
        learnt = LEARNT.get(camera, [(whole[0][0], 0, whole[0][2] // 2)])
        ends = {video: (start, end) for video, start, end in learnt}
        tested = []
        for video, _, frames in whole:
            start, end = ends.get(video, (0, 0))
            tested.append((video, 0, start) if start else (video, end, frames))
        yield camera, learnt, tested


def write_spans(store: Features, spans: Mapping[str, Span], out: Path, **changes: Any) -> dict[str, int]:
    """Make a store of some spans under new ids, with blank vectors for clips. Give the first frame of each.

    `changes` are made to the recipe, so as to leave out the looks or the words.
    """
    recipe, firsts = store.recipes[0], {}
    assert recipe
    recipe = msgspec.structs.replace(recipe, **changes)
    create_store(out, recipe)
    for name, (video, start, end) in spans.items():
        timeline = store.step_timeline(video)
        first, last = np.searchsorted(timeline.borders, start), np.searchsorted(timeline.borders, end, "right") - 1
        borders, times = (each[first : last + 1] - each[first] for each in (timeline.borders, timeline.times))
        frames, firsts[name] = int(borders[-1]), int(timeline.borders[first])
        writer = VideoWriter(out, name, (1, recipe.dim), "float32")
        writer.start_steps(recipe.step_arrays)
        writer.write_steps(store.steps(video)[first:last])
        for clip in range(-(-frames // CLIP_FRAMES)):
            writer.write(clip, np.zeros((1, recipe.dim)), {})
        meta: dict[str, Any] = {key: store.meta(video).get(key) for key in ("fps", "width", "height")}
        meta |= {"frames": frames, "seconds": times[-1], "warnings": []}
        meta["clip_start_seconds"] = np.interp(range(0, frames, CLIP_FRAMES), borders, times).tolist()
        writer.publish(meta | {"step_start_frames": borders[:-1].tolist(), "step_start_seconds": times[:-1].tolist()})
    return firsts


class Outcome(NamedTuple):
    camera: str
    found: dict[Event, list[dict[str, Any]]]  # the incidents during each event that should alert
    false: list[dict[str, Any]]
    stated_per_hour: float
    ordinary_seconds: float
    blind_found: float  # the events that its incidents would meet, on average, at random times
    blind_false: float


def _events_during(span: Span, events: list[Event], after: int) -> list[Event]:
    video, start, end = span
    return [
        each for each in events if each.video == video and start < each.end_frame + after and end > each.start_frame
    ]


def _at_random_times(
    incidents: list[dict[str, Any]], tested: list[Span], events: list[Event], after: int
) -> tuple[float, float]:
    """Give the mean events found and false alarms of as many incidents, as long, that know nothing of the footage."""
    random, lengths = np.random.default_rng(0), np.array([end - start for _, start, end in tested])
    found = false = 0
    for _ in range(_BLIND_DRAWS):
        met = set()
        for incident in incidents:
            video, first, last = tested[random.choice(len(tested), p=lengths / lengths.sum())]
            frames = incident["end_frame"] - incident["start_frame"]
            start = int(random.integers(first, max(first, last - frames) + 1))
            during = _events_during((video, start, start + frames), events, after)
            met.update(during)
            false += not during
        found += sum(event.should_alert == "yes" for event in met)
    return found / _BLIND_DRAWS, false / _BLIND_DRAWS


def try_camera(
    store: Features,
    events: list[Event],
    camera: str,
    learnt: list[Span],
    tested: list[Span],
    work: Path,
    **changes: Any,
) -> Outcome:
    """Train, detect, and sort the incidents. Each gets `frames` and `alerted_frame`, in its whole video."""
    write_spans(store, {f"normal/{span[0]}": span for span in learnt}, work / "normal", **changes)
    firsts = write_spans(store, {span[0]: span for span in tested}, work / "new", **changes)
    run = vadkit.train(work / "normal", out=work / "run", progress=False)
    result = vadkit.detect(run.path, work / "new", out=work / "detections", excerpts=False, progress=False)
    own = [event for event in events if event.video in firsts and event.should_alert != "no"]
    found: dict[Event, list[dict[str, Any]]] = {event: [] for event in own if event.should_alert == "yes"}
    after, false = AFTER_FRAMES.get(camera, DOUBT_FRAMES), []
    for incident in result["incidents"]:
        first, fps = firsts[incident["video"]], store.meta(incident["video"])["fps"] or 25
        start, end = incident["frames"] = first + incident["start_frame"], first + incident["end_frame"]
        incident["alerted_frame"] = first + incident["alerted"] * fps
        during = _events_during((incident["video"], start, end), own, after)
        for event in found.keys() & during:
            found[event].append(incident)
        if not during:
            false.append(incident)
    seconds = 0.0
    for video, start, end in tested:
        is_ordinary = np.ones(end, bool)
        for event in (event for event in own if event.video == video):
            is_ordinary[event.start_frame : event.end_frame + after] = False
        seconds += is_ordinary[start:].sum() / (store.meta(video)["fps"] or 25)
    blind = _at_random_times(result["incidents"], tested, own, after)
    return Outcome(camera, found, false, run.config["calibration"]["false_alarms_per_hour"], seconds, *blind)
