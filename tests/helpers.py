"""Footage, stores and commands for the tests."""

import sys
import time
from fractions import Fraction
from unittest import mock

import av
import numpy as np
import pytest

import vadkit
from vadkit.data.features.recipe import read_recipes
from vadkit.data.features.store_writer import VideoWriter, create_store
from vadkit.video import worker
from vadkit.video.cutting import Cut
from vadkit.video.messages import Request
from vadkit.video.process import Decoder

TINY = {"backbone": "timm:test_resnet.r160_in1k", "weights": "random", "engine": "torch", "device": "cpu", "crops": 1}
SCENE = {**TINY, "backbone": "scene", "crops": 10}
MOTION = {**SCENE, "backbone": "motion", "weights": None}
BRIEFLY = {"min_steps": 150, "context_epochs": 1}  # the default model's settings, where its quality is not at stake
RECORD = {"engine": "torch", "device": "cpu", "precision": "float32"}
_BITS = 12


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def numbered_frame(number, width=96, height=64, seed=0):
    """A frame whose top rows spell its number in bars, above a texture that slides."""
    texture = np.random.default_rng(seed).integers(0, 256, (height // 4 + 1, width // 4 + 1, 3), np.uint8)
    frame = np.roll(texture.repeat(4, 0).repeat(4, 1)[:height, :width], number, axis=1)
    bars = np.array([number >> bit & 1 for bit in range(_BITS)], np.uint8) * 255
    frame[:16] = bars[np.arange(width) * _BITS // width, None]
    return frame


def frame_number(frame):
    centres = (2 * np.arange(_BITS) + 1) * frame.shape[1] // (2 * _BITS)
    return sum(int(frame[8, x].mean() > 127) << bit for bit, x in enumerate(centres))


def write_video(
    path, frames, *, codec="libx264", pixels="yuv420p", times=None, seed=0, prepare=None, muxer=None, **options
):
    """`frames` is a count or a list of RGB arrays. `times` are in 25ths of a second."""
    if isinstance(frames, int):
        frames = [numbered_frame(number, seed=seed) for number in range(frames)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=25, options={"threads": "1", **options})
        stream.codec_context.height, stream.codec_context.width, _ = frames[0].shape
        stream.codec_context.pix_fmt = pixels
        if prepare:
            prepare(stream)
        for number, array in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(array) if isinstance(array, np.ndarray) else array
            frame.pts, frame.time_base = times[number] if times else number, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def flashing_frames(count, *flashes, seed=0):
    """A sliding texture that turns red in each (start, end) of `flashes`."""
    frames = [numbered_frame(number % 64, seed=seed) for number in range(count)]
    for start, end in flashes:
        for frame in frames[start:end]:
            frame[...] = frame // 4 + np.array([190, 0, 0], np.uint8)
    return frames


def walking_frames(count, pace=1):
    """A textured square crosses a textured room, at so many pixels a frame."""
    random = np.random.default_rng(0)
    room, walker = (
        random.integers(0, 256, (*size, 3), np.uint8).repeat(8, 0).repeat(8, 1) for size in ((15, 20), (4, 3))
    )
    frames = [room // 4 + 40 for _ in range(count)]
    for number, frame in enumerate(frames):
        frame[40:72, (left := number * pace % 136) : left + 24] = walker
    return frames


def _frames_of(pieces, description):
    """Leave out the padding of the last clip."""
    frames = [frame for piece in pieces for run in getattr(piece, "pixels", ()) for frame in run]
    return frames[: description["frames"]]


def decode(path, **options):
    """Return every frame, as the pipeline gets them, and the video's description."""
    with Decoder() as decoder:
        *clips, finished = decoder.read(Request(path, cut=Cut(tuple(range(16))), **options))
    return _frames_of(clips, finished.description), finished.description


def decode_here(path, **options):
    """As `decode`, but in this process, and with the threads asked for however small the frames are."""
    pieces = []
    with mock.patch("vadkit.video.readers.streams._LEAST_THREADED_PIXELS", 0):
        found = worker._decode(worker.open_reader(Request(path, **options)), Cut(tuple(range(16))), 0, pieces.append)
    return _frames_of(pieces, found), found


def extract(videos, out, **options):
    return vadkit.extract.extract_features(videos, out=out, progress=False, **{**TINY, **options})


def extract_command(videos, out, **options):
    flags = [f"--{key}={value}" for key, value in {**TINY, **options}.items()]
    return [sys.executable, "-m", "vadkit", "extract", str(videos), "--out", str(out), "--json", *flags]


def assert_same_features(first, second):
    first, second = vadkit.open_features(first), vadkit.open_features(second)
    assert list(first) == list(second) != []
    assert first.recipe == second.recipe
    for video in first:
        np.testing.assert_allclose(first[video], second[video], atol=1e-5 * np.abs(second[video]).max())
        assert first.meta(video)["clip_start_seconds"] == second.meta(video)["clip_start_seconds"]


def relative_error(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    return np.abs(found - expected).max() / np.abs(expected).max()


def litter(store):
    return sorted(path.name for path in store.rglob(".*"))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return found


def write_store(folder, bags, *, recipe=None, **meta):
    create_store(folder, read_recipes(recipe or {"backbone": "made-up"}, folder)[0])
    for video, bag in bags.items():
        writer = VideoWriter(folder, video, bag.shape[1:], "float32")
        for index, row in enumerate(bag):
            writer.write(index, row, RECORD)
        starts = [clip * 16 / 25 for clip in range(len(bag))]
        timing = {"fps": 25.0, "seconds": len(bag) * 16 / 25, "clip_start_seconds": starts}
        writer.publish({"frames": 16 * len(bag), **timing, **meta})
    return vadkit.open_features(folder)


def planted_bags(count, *, seed=0, clips=20, crops=2, dim=16):
    """Every other bag is abnormal, with five shifted clips. Return bags, labels, and where those start."""
    random = np.random.default_rng(seed)
    bags = random.normal(size=(count, clips, crops, dim)).astype(np.float32)
    labels, starts = np.arange(count) % 2, random.integers(0, clips - 4, count)
    for bag, label, start in zip(bags, labels, starts, strict=True):
        bag[start : start + 5, :, : dim // 4] += 3 * label
    return list(bags), labels, starts


def write_planted_project(folder):
    """Write features/planted and labels.csv, with 16 training videos and 8 test videos."""
    bags, labels, starts = planted_bags(24)
    videos = [f"{'abnormal' if label else 'normal'}/v{index:02}" for index, label in enumerate(labels)]
    write_store(folder / "features" / "planted", dict(zip(videos, bags, strict=True)))
    rows = [
        f"{video},{'test' if index < 8 else 'train'},{label},"
        + (f"{16 * start},{16 * start + 80},{'fire' if index % 4 == 1 else 'theft'}" if label else ",,")
        for index, (video, label, start) in enumerate(zip(videos, labels, starts, strict=True))
    ]
    (folder / "labels.csv").write_text("\n".join(["video,split,label,start_frame,end_frame,class", *rows]))


def save_arrays(folder, arrays):
    for name, array in arrays.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{name}.npy", array)
    return folder


def write_table(path, *, seed=0, rows=200, shift=3, **arrays):
    """Every tenth row is an anomaly."""
    labels = np.arange(rows) % 10 == 0
    np.savez(path, X=np.random.default_rng(seed).normal(size=(rows, 4)) + shift * labels[:, None], y=labels, **arrays)
    return path
