import cv2
import numpy as np
import pytest

from vadkit.data.features import cells as layout
from vadkit.scene.measuring.grid import grid_shape
from vadkit.scene.measuring.steps import SUMMARY_DIM, GridCutter, summarise
from vadkit.video.readers.base import Frame


def texture(height, width, seed, low, high):
    coarse = np.random.default_rng(seed).uniform(low, high, (height // 6, width // 6, 1)).repeat(3, axis=2)
    return cv2.resize(coarse.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)


GROUND, MOVER = texture(240, 320, 0, 100, 170), texture(48, 36, 1, 0, 90)


def picture(seconds, velocity=(0.125, 0)):
    """The mover's velocity is in picture heights a second."""
    frame = GROUND.copy()
    x, y = (np.array([140, 90]) + 240 * seconds * np.array(velocity)).round().astype(int)
    frame[y : y + 48, x : x + 36] = MOVER
    return frame


def cut(draw, fps=10, seconds=1.2):
    cutter = GridCutter()
    frames = [Frame(index / fps, lambda at=index / fps: draw(at)) for index in range(round(seconds * fps))]
    return [step for frame in frames for step in cutter.push(frame)] + cutter.finish()


def velocity_of(steps):
    cells = np.stack([step.cells for step in steps])
    sums = cells[..., layout.VELOCITY] * (cells[..., [layout.MOVING]] + layout.FEW_MOVERS)
    return sums.sum(axis=(0, 1, 2)) / cells[..., layout.MOVING].sum()


@pytest.mark.parametrize(("fps", "frames"), [(30, 1), (30, 13), (29.97, 40), (25, 31), (7, 9), (3, 5), (1, 3)])
def test_steps_tile_the_video(fps, frames):
    steps = cut(lambda at: GROUND, fps, frames / fps)
    assert [step.start_frame for step in steps] + [frames] == [0] + [step.end_frame for step in steps]
    assert [step.start for step in steps[1:]] == [step.end for step in steps[:-1]]
    assert all(0 < step.end - step.start <= max(0.5, 1 / fps) for step in steps)
    assert not any(step.moved or step.cells[..., layout.MOTION].any() for step in steps)


@pytest.mark.parametrize("size", [(240, 320), (1080, 1920), (1920, 1080)])
def test_an_hour_of_cells_is_small_and_the_grid_keeps_the_shape(size):
    rows, columns = grid_shape(*size)
    assert columns / rows == pytest.approx(size[1] / size[0], rel=0.06)
    assert 3600 / layout.STEP_SECONDS * rows * columns * layout.CELL_DIM * 2 <= 275e6


@pytest.mark.parametrize(
    ("draw", "fps"),
    [
        (picture, 10),
        (picture, 25),
        (lambda at: cv2.resize(picture(at), (1280, 960)), 15),
        (lambda at: picture(int(at * 10 + 1e-6) / 10), 30),
        (lambda at: picture(int(at * 2.5 + 1e-6) / 2.5), 30),
        (lambda at: np.roll(picture(at), [(0, 0), (3, -2), (-1, 4)][round(at * 5) % 3], axis=(0, 1)), 10),
        (lambda at: picture(at) // (2 if at < 0.5 else 1), 10),
    ],
    ids=["plain", "25 fps", "large", "repeats", "long repeats", "shaking", "light"],
)
def test_only_the_mover_moves_and_at_its_own_speed(draw, fps):
    steps = cut(draw, fps)
    np.testing.assert_allclose(velocity_of(steps), (0.125, 0), atol=0.02)
    for step in steps:
        moving = step.cells[..., layout.MOVING]
        assert step.moved and moving[4:9, 7:14].sum() > max(1, 0.97 * moving.sum())


@pytest.mark.parametrize("velocity", [(1.25, 0), (-1.5, 0.5), (0, 2)])
def test_a_mover_that_leaps_its_own_width_keeps_its_speed(velocity):
    steps = cut(lambda at: picture(at - 0.1, velocity), fps=5, seconds=0.4)
    assert steps[0].cells[..., layout.MOVING].sum() > 1
    np.testing.assert_allclose(velocity_of(steps), velocity, atol=0.2)


def test_a_small_thing_has_not_leapt_from_a_look_alike_far_away():
    def draw(at):
        frame = GROUND.copy()
        frame[100:124, (left := 40 if at < 0.1 else 260) : left + 24] = MOVER[:24, :24]
        return frame

    assert cut(draw, fps=5, seconds=0.4)[0].cells[..., layout.SPEED].max() < 0.5


def test_directions_go_round_the_clock():
    for velocity, heading in [((0.1, 0), 0), ((0, 0.1), 2), ((-0.1, -0.1), 5)]:
        cells = cut(lambda at, velocity=velocity: picture(at, velocity), seconds=0.5)[0].cells
        assert cells[..., layout.DIRECTIONS].sum(axis=(0, 1)).argmax() == heading


def test_noise_is_not_motion():
    random = np.random.default_rng(0)
    steps = cut(lambda at: (GROUND / 3 + random.normal(0, 8, GROUND.shape)).clip(0, 255).astype(np.uint8))
    assert all(step.cells[..., layout.MOVING].sum() < 0.2 < step.cells[..., layout.FLICKER].min() for step in steps)


@pytest.mark.parametrize(("sigma", "size", "moved"), [(2, 0, False), (10, 0, False), (2, 4, True)])
def test_a_noisy_picture_is_still_unless_it_has_a_mover_however_small_and_slow(sigma, size, moved):
    random = np.random.default_rng(0)

    def draw(at):
        frame = GROUND + random.normal(0, sigma, (240, 320, 1))
        frame[100 : 100 + size, 100 + round(3 * at) :][:, :size] = 60
        return frame.astype(np.uint8)

    assert [step.moved for step in cut(draw, fps=5)[:2]] == [moved, moved]


def test_the_first_frame_fixes_the_grid():
    steps = cut(lambda at: GROUND if at < 0.5 else GROUND[:100])
    assert {step.cells.shape for step in steps} == {(14, 19, layout.MEASURED_DIM)}


def test_the_summary_tells_fast_from_slow():
    slow, fast = (
        summarise(np.stack([step.cells for step in cut(lambda at, x=x: picture(at, (x, 0)))])) for x in (0.05, 0.25)
    )
    assert slow.shape == (SUMMARY_DIM,) and 0 < 2 * slow[0] < fast[0] < 2
