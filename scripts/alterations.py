"""Synthetic events, nuisances and camera faults, added to real footage of a fixed camera.

Each alteration changes a `Clip` in place, from its `onset` on. Movers are real ones, cut out of the footage.
"""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import av
import cv2
import numpy as np

Region = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the picture


class Walker(NamedTuple):
    poses: list[np.ndarray]  # float32 (height, width, 4), one a frame, walking to the right
    speed: float  # pixels a frame


class Site(NamedTuple):
    walkers: list[Walker]
    path: Region  # where people walk
    lane: Region  # a strip that `one_way` fills with people who all walk to the right
    deserted: Region  # where nobody does


@dataclass
class Clip:
    frames: np.ndarray  # uint8 (frames, height, width, 3)
    fps: float
    onset: int
    site: Site
    random: np.random.Generator

    @property
    def size(self) -> np.ndarray:
        return np.array(self.frames.shape[2:0:-1])

    def after(self) -> Iterator[tuple[np.ndarray, float]]:
        """Yield each frame from the onset on, with the seconds since then."""
        return ((frame, index / self.fps) for index, frame in enumerate(self.frames[self.onset :]))

    def somewhere(self, region: Region) -> np.ndarray:
        return self.random.uniform(region[:2], region[2:]) * self.size

    def someone(self) -> Walker:
        return self.site.walkers[self.random.integers(len(self.site.walkers))]


def read(source: Path | IO[bytes]) -> np.ndarray:
    with av.open(source, "r") as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def record(frames: np.ndarray, fps: float, settings: str = "crf=23:keyint=25") -> bytes:
    """Encode frames as H.264, as a recorder would."""
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        options = {"preset": "superfast", "x264-params": f"threads=1:{settings}"}
        stream = container.add_stream("libx264", rate=round(fps), options=options)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    return file.getvalue()


def cut_out_walkers(frames: np.ndarray, length: int = 20) -> list[Walker]:
    """Find upright figures that cross the picture alone for `length` frames."""
    background, walkers = np.median(frames[:: len(frames) // 15], axis=0).astype(np.uint8), []
    tracks: list[list[tuple[np.ndarray, np.ndarray]]] = []
    for frame in frames:
        differs = (cv2.cvtColor(cv2.absdiff(frame, background), cv2.COLOR_RGB2GRAY) > 16).astype(np.uint8)
        _, labels, boxes, centres = cv2.connectedComponentsWithStats(cv2.dilate(differs, np.ones((3, 3), np.uint8)))
        continued = []
        for label, (x, y, width, height, _) in enumerate(boxes):
            if 0.1 < height / len(frame) < 0.25 and width < 0.65 * height:
                box = np.s_[y : y + height, x : x + width]
                pose = np.dstack([frame[box], labels[box] == label]).astype(np.float32)
                near = (track for track in tracks if np.hypot(*(track[-1][0] - centres[label])) < 0.2 * height)
                continued.append([*next(near, []), (centres[label], pose)])
        for track in (each for each in continued if len(each) == length):
            dx, dy = (track[-1][0] - track[0][0]) / (length - 1)
            if abs(dx) > max(0.5, 2 * abs(dy)):
                walkers.append(Walker([pose[:, :: 1 if dx > 0 else -1] for _, pose in track], abs(dx)))
        tracks = continued
    return walkers


def _paste(frame: np.ndarray, sprite: np.ndarray, centre: np.ndarray) -> None:
    corner = centre - np.array(sprite.shape[1::-1]) / 2
    left, top = np.floor(corner).astype(int).clip(0)
    patch = frame[top : top + sprite.shape[0] + 1, left : left + sprite.shape[1] + 1]
    if patch.size:
        shift = np.array([[1, 0, corner[0] - left], [0, 1, corner[1] - top]])
        weighted = np.dstack([sprite[..., :3] * sprite[..., 3:], sprite[..., 3]])
        moved = cv2.warpAffine(weighted, shift, patch.shape[1::-1])
        patch[:] = patch * (1 - moved[..., 3:]) + moved[..., :3]


def _walk(clip: Clip, middle: np.ndarray, heading: tuple[float, float], pace: float = 1.0) -> None:
    """Send someone through `middle`, which they reach halfway through the rest of the clip."""
    walker, frames = clip.someone(), clip.frames[clip.onset :]
    poses = walker.poses + walker.poses[-2:0:-1]
    for index, frame in enumerate(frames):
        centre = middle + np.array(heading) * pace * walker.speed * (index - len(frames) / 2)
        _paste(frame, poses[index % len(poses)][:, :: -1 if heading[0] < 0 else 1], centre)


def _fill(frame: np.ndarray, values: np.ndarray) -> None:
    frame[:] = values.clip(0, 255)


def _blob(clip: Clip, centre: np.ndarray, radii: np.ndarray) -> np.ndarray:
    x, y = (np.exp(-(((np.arange(clip.size[i]) - centre[i]) / radii[i]) ** 2) / 2) for i in range(2))
    return np.outer(y, x).astype(np.float32)[..., None]


def one_way(clip: Clip) -> None:
    """Fill the site's lane with people who walk to the right. This makes normal footage for `wrong_way`."""
    for _ in range(2):
        _walk(Clip(clip.frames, clip.fps, 0, clip.site, clip.random), clip.somewhere(clip.site.lane), (1, 0))


def wrong_way(clip: Clip) -> None:
    _walk(clip, clip.somewhere(clip.site.lane), (-1, 0), clip.random.uniform(0.7, 1.1))


def across_the_path(clip: Clip) -> None:
    _walk(clip, clip.somewhere(clip.site.path), (0, clip.random.choice([-0.8, 0.8])))


def running(clip: Clip) -> None:
    _walk(clip, clip.somewhere(clip.site.path), (clip.random.choice([-1, 1]), 0), clip.random.uniform(2, 3.5))


def where_nobody_goes(clip: Clip) -> None:
    _walk(clip, clip.somewhere(clip.site.deserted), (clip.random.choice([-1, 1]), 0), clip.random.uniform(0.5, 1))


def _leave(clip: Clip, sprite: np.ndarray) -> None:
    centre = clip.somewhere(clip.site.path)
    for frame, _ in clip.after():
        _paste(frame, sprite, centre)


def left_behind(clip: Clip) -> None:
    """A bag about a third as tall as a person."""
    height, width = (len(clip.someone().poses[0]) * clip.random.uniform((0.3, 0.35), (0.4, 0.55))).astype(int)
    shade = clip.random.choice([clip.random.uniform(20, 90), clip.random.uniform(210, 240)], p=[0.7, 0.3])
    cloth = (shade + clip.random.normal(0, 6, (height, width, 1))).clip(0, 255).repeat(3, axis=2)
    _leave(clip, np.dstack([cloth, np.ones((height, width))]).astype(np.float32))


def lying_still(clip: Clip) -> None:
    _leave(clip, np.rot90(clip.someone().poses[0]))


def someone_waiting(clip: Clip) -> None:
    """A person stands on the path for a while, as people do."""
    pose, centre, stay = clip.someone().poses[0], clip.somewhere(clip.site.path), clip.random.uniform(5, 10)
    for frame, seconds in clip.after():
        if seconds < stay:
            _paste(frame, pose, np.add(centre, (0.5 * np.sin(seconds), 0)))


def smoke(clip: Clip) -> None:
    """A half-transparent plume that spreads. It may billow and rise, or be smooth."""
    source, shade = clip.somewhere(clip.site.path), clip.random.choice([60, 200, 225])
    width, height = clip.size
    thinnest, size, density = clip.random.choice([0.2, 0.5, 1]), *clip.random.uniform((0.6, 0.6), (1.4, 1.2))
    billows = cv2.resize(clip.random.uniform(thinnest, 1, (16, 24)), (width, height), interpolation=cv2.INTER_CUBIC)
    for frame, seconds in clip.after():
        radii = size * height * np.array([0.07, 0.13]) * min(1.0, 0.2 + seconds / 4)
        rising = np.roll(billows.astype(np.float32), -round(0.04 * height * seconds), axis=0)[..., None]
        opacity = (density * min(1.0, seconds) * _blob(clip, source - (0, radii[1]), radii) * rising).clip(0, 0.8)
        _fill(frame, frame + opacity * (np.float32(shade) - frame))


def light_switched_on(clip: Clip) -> None:
    """A lamp lights the picture unevenly, with or without glare. The picture may be dim until then."""
    dim, glare = np.float32(clip.random.choice([0.4, 0.7, 1, 1])), np.float32(clip.random.choice([0, 0, 30]))
    beam = _blob(clip, clip.somewhere((0, 0, 1, 1)), clip.size * clip.random.uniform(0.12, 0.5))
    lamp = clip.random.uniform(1, 1.3) + clip.random.uniform(0.2, 0.6) * beam
    for index, frame in enumerate(clip.frames):
        _fill(frame, frame * dim if index < clip.onset else frame * lamp + glare * beam)


def exposure(clip: Clip) -> None:
    gain, gamma = np.exp(clip.random.choice([-1, 1]) * clip.random.uniform(0.25, 0.5)), clip.random.uniform(0.75, 1.3)
    duration = clip.random.choice([0.1, 1.5, 6])
    for frame, seconds in clip.after():
        done = min(1.0, seconds / duration)
        curve = 255 * gain**done * np.linspace(0, 1, 256) ** gamma**done
        frame[:] = cv2.LUT(frame, curve.clip(0, 255).astype(np.uint8))


def night_noise(clip: Clip) -> None:
    gain, sigma = np.float32(clip.random.uniform(0.25, 1)), np.float32(clip.random.uniform(5, 16))
    for frame, _ in clip.after():
        _fill(frame, frame * gain + sigma * clip.random.standard_normal((*frame.shape[:2], 1), np.float32))


def _move(frame: np.ndarray, shift: np.ndarray, degrees: float) -> None:
    transform = cv2.getRotationMatrix2D((frame.shape[1] / 2, frame.shape[0] / 2), degrees, 1)
    transform[:, 2] += shift
    frame[:] = cv2.warpAffine(frame, transform, frame.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def shaking_mount(clip: Clip) -> None:
    pixels = clip.size[1] * clip.random.uniform(0.002, 0.016)
    for frame, _ in clip.after():
        _move(frame, clip.random.normal(0, pixels, 2), clip.random.normal(0, 0.2))


def keyframe_pulse(clip: Clip) -> None:
    """A starved encoder, whose picture jumps in quality at each keyframe."""
    settings = f"qp={clip.random.integers(30, 39)}:ipratio=3:keyint={clip.random.integers(4, 15)}:scenecut=0"
    clip.frames[:] = read(io.BytesIO(record(clip.frames, clip.fps, settings)))


def covered(clip: Clip) -> None:
    """Something dark or pale, and out of focus, hides most or all of the picture."""
    shades = clip.random.choice([10, 40, 150]) * clip.random.uniform(0.7, 1.3, (3, 4))
    cover = cv2.resize(shades.astype(np.float32), tuple(clip.size), interpolation=cv2.INTER_CUBIC)[..., None]
    width = int(clip.size[0] * clip.random.choice([0.7, 0.85, 1, 1]))
    for frame, _ in clip.after():
        grain = 2 * clip.random.standard_normal(cover.shape, np.float32)
        _fill(frame[:, :width], (cover + grain)[:, :width])


def turned(clip: Clip) -> None:
    angle = clip.random.uniform(0, 2 * np.pi)
    shift = np.array([np.cos(angle), np.sin(angle)]) * clip.size * clip.random.uniform(0.08, 0.35)
    degrees = clip.random.choice([0, 0, 8])
    for frame, seconds in clip.after():
        _move(frame, shift * min(1.0, seconds), degrees * min(1.0, seconds))


def frozen(clip: Clip) -> None:
    clip.frames[clip.onset :] = clip.frames[clip.onset]


Alteration = Callable[[Clip], None]
EVENTS: list[Alteration] = [running, wrong_way, across_the_path, where_nobody_goes, left_behind, lying_still, smoke]
NUISANCES: list[Alteration] = [light_switched_on, exposure, night_noise, shaking_mount, keyframe_pulse]
HARMLESS: list[Alteration] = [someone_waiting]
FAULTS: list[Alteration] = [covered, turned, frozen]
