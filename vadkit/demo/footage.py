"""Drawn footage of a pavement with walkers, which a car sometimes crosses, and on which someone collapses."""

import csv
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT, FPS, FRAMES = 320, 240, 15, 192
VIDEOS_A_CLASS = 8
NEW_FRAMES, NEW_CROSSINGS = 900, [range(150, 210), range(430, 500), range(720, 775)]
COLLAPSE_FRAMES, COLLAPSE_FRAME = 240, 90
_CAR_LENGTH = 110


def _street(random: np.random.Generator) -> Image.Image:
    image = Image.new("RGB", (WIDTH, HEIGHT), (168, 200, 230))
    draw = ImageDraw.Draw(image)
    for left in range(0, WIDTH, 64):
        top = 15 + left * 7 % 40
        draw.rectangle((left, top, left + 60, 100), fill=(150 + left // 8, 125, 110))
        for x in range(left + 8, left + 50, 17):
            for y in range(top + 8, 88, 18):
                draw.rectangle((x, y, x + 9, y + 10), fill=(225, 225, 200))
    draw.rectangle((0, 100, WIDTH, HEIGHT), fill=(165, 163, 158))
    for y in range(120, HEIGHT, 24):
        draw.line((0, y, WIDTH, y), fill=(145, 143, 138))
    daylight = random.uniform(0.8, 1.1)
    return image.point(lambda value: value * daylight)


def _draw_walker(draw: ImageDraw.ImageDraw, x: float, y: float, colour: tuple[int, ...]) -> None:
    stride = 6 * np.sin(x / 4)
    for foot in (x - stride, x + stride):
        draw.line((x, y - 16, foot, y), fill=(40, 40, 55), width=3)
    draw.rounded_rectangle((x - 5, y - 34, x + 5, y - 15), 3, fill=colour)
    draw.ellipse((x - 4, y - 43, x + 4, y - 35), fill=(215, 175, 145))


def _draw_car(draw: ImageDraw.ImageDraw, x: float, y: float, colour: tuple[int, ...]) -> None:
    draw.polygon([(x + 20, y - 32), (x + 34, y - 54), (x + 76, y - 54), (x + 92, y - 32)], fill=colour)
    draw.polygon([(x + 28, y - 34), (x + 38, y - 50), (x + 73, y - 50), (x + 84, y - 34)], fill=(200, 225, 240))
    draw.rounded_rectangle((x, y - 33, x + _CAR_LENGTH, y - 9), 7, fill=colour)
    for axle in (x + 25, x + 85):
        draw.ellipse((axle - 11, y - 21, axle + 11, y + 1), fill=(25, 25, 25))
        draw.ellipse((axle - 5, y - 15, axle + 5, y - 5), fill=(190, 190, 190))


def _frames(random: np.random.Generator, crossings: list[range], frames: int = FRAMES) -> Iterator[Image.Image]:
    def colour() -> tuple[int, ...]:
        return tuple(random.integers(20, 230, 3).tolist())

    street, car_y, car_colour = _street(random), random.uniform(170, 225), colour()
    walkers = [
        (random.uniform(0, WIDTH), y, random.choice([-1, 1]) * random.uniform(1, 2.5), colour())
        for y in np.sort(random.uniform(125, 235, random.integers(3, 7)))
    ]
    for frame in range(frames):
        image = street.copy()
        draw = ImageDraw.Draw(image)
        for x, y, speed, shirt in walkers:
            _draw_walker(draw, (x + speed * frame) % (WIDTH + 20) - 10, y, shirt)
        for crossing in (each for each in crossings if frame in each):
            _draw_car(draw, (frame - crossing.start) / len(crossing) * WIDTH - _CAR_LENGTH / 2, car_y, car_colour)
        yield image


def _draw_lying(draw: ImageDraw.ImageDraw, x: float, y: float, colour: tuple[int, ...]) -> None:
    skin, trousers = (215, 175, 145), (40, 40, 55)
    for knee, foot in (((x - 15, y - 9), (x - 30, y - 5)), ((x - 16, y + 2), (x - 29, y + 6))):
        draw.line([(x, y - 3), knee, foot], fill=trousers, width=5, joint="curve")
        draw.ellipse((foot[0] - 4, foot[1] - 5, foot[0], foot[1] + 2), fill=(20, 20, 20))
    for elbow, hand in (((x + 20, y - 15), (x + 30, y - 17)), ((x + 14, y + 8), (x + 5, y + 11))):
        draw.line([(x + 19, y - 3), elbow, hand], fill=colour, width=4, joint="curve")
        draw.ellipse((hand[0] - 2, hand[1] - 2, hand[0] + 2, hand[1] + 2), fill=skin)
    draw.rounded_rectangle((x - 2, y - 9, x + 23, y + 3), 4, fill=colour)
    draw.ellipse((x + 25, y - 8, x + 36, y + 2), fill=(60, 40, 30))
    draw.ellipse((x + 23, y - 7, x + 33, y + 2), fill=skin)


def _collapse(random: np.random.Generator) -> Iterator[Image.Image]:
    street, shirt = _street(random), (170, 50, 50)
    for frame in range(COLLAPSE_FRAMES):
        image, x = street.copy(), 2 * min(frame, COLLAPSE_FRAME) - 25
        (_draw_walker if frame < COLLAPSE_FRAME else _draw_lying)(ImageDraw.Draw(image), x, 195, shirt)
        yield image


def _encode(path: Path, frames: Iterator[Image.Image]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream("libx264", rate=FPS, options={"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())


def draw_footage(folder: Path) -> None:
    """Write `videos/normal/`, `videos/abnormal/`, `labels.csv` and two videos in `new/`, the same every time."""
    random = np.random.default_rng(0)
    with (folder / "labels.csv").open("w", newline="") as file:
        labels = csv.writer(file)
        labels.writerow(["video", "split", "label", "start_frame", "end_frame"])
        for label, kind in enumerate(("normal", "abnormal")):
            for number in range(VIDEOS_A_CLASS):
                video, length = f"{kind}/street{number:02}", int(random.integers(48, 72))
                start = int(random.integers(0, FRAMES - length))
                _encode(folder / "videos" / f"{video}.mp4", _frames(random, [range(start, start + length * label)]))
                interval = (start, start + length) if label else ("", "")
                labels.writerow([video, "test" if number % 4 == 0 else "train", label, *interval])
    _encode(folder / "new" / "street.mp4", _frames(random, NEW_CROSSINGS, NEW_FRAMES))
    _encode(folder / "new" / "collapse.mp4", _collapse(random))
