"""Light and weather, laid over real footage. Each is a function of a clip's RGB frames, their rate and a generator."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

Overlay = Callable[[Sequence[np.ndarray], float, np.random.Generator], Iterator[np.ndarray]]


def _lit(frame: np.ndarray, gain: np.ndarray, glare: np.ndarray | float = 0.0) -> np.ndarray:
    return (frame * gain[..., None] + np.asarray(glare)[..., None]).clip(0, 255).astype(np.uint8)


def _particles(
    frames: Sequence[np.ndarray], fps: float, random: np.random.Generator, count: int, fall: float, radius: float
) -> Iterator[np.ndarray]:
    """Near ones are larger and faster. `fall` is in picture heights a second, and `radius` in picture heights."""
    height, width, _ = frames[0].shape
    nearness = random.uniform(0.25, 1, count) ** 2
    starts, phases = random.random((count, 2)) * (width, height), random.uniform(0, 7, count)
    velocities = np.outer(0.3 + nearness, (random.uniform(-0.4, 0.4), 1)) * fall * height
    for index, frame in enumerate(frames):
        places = starts + velocities * index / fps
        places[:, 0] += 0.02 * height * np.sin(2 * index / fps + phases)
        cover = np.zeros((height, width), np.uint8)
        for place, velocity, near in zip(places % (width, height), velocities, nearness, strict=True):
            ends = np.rint([place, place + velocity / 60]).astype(int).tolist()  # the exposure lasts 1/60 s
            cv2.line(cover, *ends, int(130 + 110 * near), max(1, round(2 * radius * height * near)), cv2.LINE_AA)
        share = cv2.GaussianBlur(cover, (0, 0), 0.7) / np.float32(255)
        yield _lit(frame, 1 - share, 245 * share)


def snow(frames: Sequence[np.ndarray], fps: float, random: np.random.Generator) -> Iterator[np.ndarray]:
    return _particles(frames, fps, random, int(random.integers(120, 400)), random.uniform(0.12, 0.45), 0.009)


def rain(frames: Sequence[np.ndarray], fps: float, random: np.random.Generator) -> Iterator[np.ndarray]:
    return _particles(frames, fps, random, int(random.integers(80, 200)), random.uniform(2, 3.5), 0.002)


def insects(frames: Sequence[np.ndarray], fps: float, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Bright blurs that dart about before a lamp."""
    height, width, _ = frames[0].shape
    places, velocities = random.random((3, 2)) * (width, height), np.zeros((3, 2))
    for frame in frames:
        velocities += (random.normal(0, 4 * height, (3, 2)) / np.sqrt(fps) - 6 * velocities / fps) / 2
        places = (places + velocities / fps) % (width, height)
        cover = np.zeros((height, width), np.uint8)
        for place, velocity in zip(places, velocities, strict=True):
            cv2.line(cover, *np.rint([place, place + velocity / 30]).astype(int).tolist(), 255, height // 45)
        share = cv2.GaussianBlur(cover, (0, 0), 1.5) / np.float32(255)
        yield _lit(frame, 1 - share, 255 * share)


def beam(frames: Sequence[np.ndarray], fps: float, random: np.random.Generator) -> Iterator[np.ndarray]:
    """A pool of light that sweeps to and fro, and now and then rests."""
    height, width, _ = frames[0].shape
    y, x = np.mgrid[:height, :width].astype(np.float32) / height
    period, level, size = random.uniform(4, 9), random.uniform(0.45, 0.75), random.uniform(0.1, 0.2)
    strength, sharpness = random.uniform(0.6, 1.5), random.uniform(1, 2.5)
    for index, frame in enumerate(frames):
        turn = 2 * np.pi * index / fps / period
        middle = width / height * (0.5 - np.clip(0.9 * np.cos(turn), -0.3, 0.9))
        distance = ((x - middle) / (1.6 * size)) ** 2 + ((y - level - 0.08 * np.sin(turn / 2)) / size) ** 2
        pool = np.exp(-(distance**sharpness))
        yield _lit(frame, 1 + strength * pool, 25 * pool)


def cloud(frames: Sequence[np.ndarray], fps: float, random: np.random.Generator) -> Iterator[np.ndarray]:
    """A shadow with a ragged, soft edge that crosses the picture."""
    height, width, _ = frames[0].shape
    y, x = np.mgrid[:height, :width].astype(np.float32) / height
    rags = cv2.resize(random.normal(0, 0.12, (5, 6)).astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    along = x + random.uniform(-0.6, 0.6) * y + rags
    speed, softness, depth = random.uniform(0.15, 0.5), random.uniform(0.04, 0.12), random.uniform(0.3, 0.55)
    for index, frame in enumerate(frames):
        front = along.min() - 0.3 + speed * index / fps
        shade = (np.tanh((front - along) / softness) - np.tanh((front - 1.2 - along) / softness)) / 2
        yield _lit(frame, 1 - depth * shade)


def infrared(frames: Sequence[np.ndarray], fps: float, random: np.random.Generator) -> Iterator[np.ndarray]:
    """After a third of the clip the picture turns grey, with other shades, a lamp's falloff and noise."""
    height, width, _ = frames[0].shape
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].astype(np.float32)
    lamp = 1.25 - 0.4 * (x**2 + y**2)
    for index, frame in enumerate(frames):
        if index < len(frames) / 3:
            yield frame
            continue
        grey = 255 * ((frame @ np.float32([0.55, 0.55, -0.1])).clip(0) / 255) ** 0.8
        yield _lit(np.dstack([grey] * 3), lamp, random.normal(0, 3, grey.shape))


OVERLAYS: dict[str, Overlay] = {each.__name__: each for each in (snow, beam, cloud, rain, insects, infrared)}
