"""How things move in one step, and how they usually move at each place."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from vadkit.data.features import cells as layout
from vadkit.scene.thumbnails import BLACK_LEVEL, Thumbnail, blur, resize


class Surroundings(NamedTuple):
    """The cells that vouch for a place: a Gaussian, by its deviations."""

    across: float
    down: float
    doubt: float = 0.0  # the movers that the estimate from wider surroundings is worth

    def blurred(self, tallied: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(tallied, (0, 0), self.across, sigmaY=self.down, borderType=cv2.BORDER_REFLECT)


@dataclass(frozen=True)
class HabitsConfig:
    """Movers are counted in cells times steps, and speeds in picture heights a second. All were fitted on Ped2."""

    walking_speed: float = 0.05  # assumed until something has moved
    shaky_speed: float = 0.08  # of the camera, from which steadying leaves its full error
    steadying_error: float = 0.15  # the share by which a signal of movement is then lowered
    # Perspective changes speed from row to row far more than along a row.
    speed_surroundings: tuple[Surroundings, ...] = (Surroundings(4, 2, doubt=0.3), Surroundings(1.8, 0.8, doubt=2))
    heading_surroundings: Surroundings = Surroundings(1.2, 0.7)  # noqa: RUF009 - it is immutable
    heading_spread: float = 0.15  # the share of a heading's movers that vouch for each heading beside it
    heading_prior: float = 0.25  # the movers that every heading is granted
    oddest_log_ratio: float = 3.0  # of the mean heading's movers to those of a heading that counts in full
    pooled_discount: float = 30.0  # by which the movers of a whole picture are divided, to stand for one place's
    visit_spread_cells: float = 0.55
    one_visit: float = 0.15  # movers
    one_visit_share: float = 0.002  # of the mean cell's movers, added to that
    stray_cells: tuple[float, float] = (3, 5)  # how far people stray from the usual paths on open ground
    stray_openness: tuple[float, float] = (0.8, 0.3)  # how open the ground counts as at those distances
    alike_shade: float = 0.15  # the difference in log brightness within which two cells look alike
    trodden_share: float = 0.2  # of a busy cell's movers, which ground needs to be a path


HABITS = HabitsConfig()
_HEADINGS = 8
# The channels of a tally.
_MOVERS, _SPEED, _BY_HEADING = 0, 1, slice(2, 2 + _HEADINGS)
TALLY_DIM = _BY_HEADING.stop


class Movement(NamedTuple):
    """Each array is (..., rows, columns), for one step or for several."""

    movers: np.ndarray  # the share of the cell
    speeds: np.ndarray  # that, times their speed
    headings: np.ndarray  # (..., headings): the share of the cell whose movers agree on each
    certainty: float  # 1 for a steady camera, and less where steadying leaves errors

    @classmethod
    def of(cls, cells: np.ndarray, stretch: float = 1.0) -> Self:
        """`stretch` is how many times as wide the picture is as the one whose habits it will be compared with."""
        movers = np.ascontiguousarray(cells[..., layout.MOVING], np.float32)
        speed = np.asarray(cells[..., layout.SPEED], np.float32)
        x, y = np.moveaxis(np.asarray(cells[..., layout.VELOCITY], np.float32), -1, 0)
        agreement = (np.hypot(x, y) / (speed + 1e-6)) ** 4  # low for swinging limbs, and for people who cross
        if stretch != 1:
            speed = speed * (np.hypot(x / stretch, y) + 1e-6) / (np.hypot(x, y) + 1e-6)
            x = x / stretch
        turn = np.arctan2(y, x)[..., None] * (_HEADINGS / (2 * np.pi)) - np.arange(_HEADINGS, dtype=np.float32)
        turn = np.abs(turn - _HEADINGS * np.rint(turn / _HEADINGS))
        shakiness = min(1.0, float(cells[..., layout.CAMERA_SPEED].max()) / HABITS.shaky_speed)
        return cls(
            movers=movers,
            speeds=speed * (movers + layout.FEW_MOVERS),
            headings=np.maximum(1 - turn, 0) * (movers * agreement)[..., None],
            certainty=1 - HABITS.steadying_error * shakiness,
        )


def drop_motion(cells: np.ndarray, is_dropped: np.ndarray) -> None:
    """Zero the motion of some steps of (steps, rows, columns, dim), whose two pictures do not follow each other."""
    cells[is_dropped, ..., : layout.FLICKER] = 0
    cells[is_dropped, ..., layout.CAMERA_SPEED] = 0


def tally(cells: np.ndarray) -> np.ndarray:
    """Sum the movement of some steps, as (rows, columns, TALLY_DIM). Tallies add up."""
    movement = Movement.of(cells)
    channels = movement.movers, movement.speeds, movement.headings
    return np.dstack([each.sum(axis=0, dtype=np.float64) for each in channels])


class Habits(NamedTuple):
    """Each is (rows, columns, ...), or (1, 1, ...) when places are pooled."""

    speed: np.ndarray
    oddness: np.ndarray  # of each heading
    desertedness: np.ndarray  # from 0 to 1

    @classmethod
    def pooled(cls, tallied: np.ndarray) -> Self:
        total = tallied.sum(axis=(0, 1), keepdims=True).astype(np.float32)
        return cls(
            speed=(total[..., _SPEED] + HABITS.walking_speed) / (total[..., _MOVERS] + 1),
            oddness=_oddness(total[..., _BY_HEADING] / HABITS.pooled_discount),
            desertedness=1 / (1 + total[..., _MOVERS]),
        )

    @classmethod
    def by_place(cls, tallied: np.ndarray, background: Thumbnail) -> Self:
        tallied = tallied.astype(np.float32)
        speed = cls.pooled(tallied).speed
        for surroundings in HABITS.speed_surroundings:  # where little has moved, the wider ones decide
            near = surroundings.blurred(tallied)
            speed = (near[..., _SPEED] + surroundings.doubt * speed) / (near[..., _MOVERS] + surroundings.doubt)
        headings = HABITS.heading_surroundings.blurred(tallied)[..., _BY_HEADING]
        return cls(speed, _oddness(headings), _desertedness(np.ascontiguousarray(tallied[..., _MOVERS]), background))


def _oddness(headings: np.ndarray) -> np.ndarray:
    """0 for a usual heading or a place that has seen little, and towards 1 for one that a busy place never sees."""
    beside = np.roll(headings, 1, axis=-1) + np.roll(headings, -1, axis=-1)
    headings = headings + HABITS.heading_spread * beside + HABITS.heading_prior
    log_ratio = np.log(headings.mean(axis=-1, keepdims=True) / headings)
    return (log_ratio.clip(0, HABITS.oddest_log_ratio) / HABITS.oddest_log_ratio).astype(np.float32)


def _desertedness(movers: np.ndarray, background: Thumbnail) -> np.ndarray:
    visits = blur(movers, HABITS.visit_spread_cells) / (HABITS.one_visit + HABITS.one_visit_share * movers.mean())
    distance = cv2.distanceTransform((visits < 1).astype(np.uint8), cv2.DIST_L2, 3)
    openness = np.interp(distance, HABITS.stray_cells, HABITS.stray_openness) * _likeness_to_paths(movers, background)
    return ((1 - openness) / (1 + visits)).astype(np.float32)


def _likeness_to_paths(movers: np.ndarray, background: Thumbnail) -> np.ndarray:
    """From 0 to 1: whether the cells that look like each cell are busy. The far side of a pavement is no lawn."""
    shade = np.log(resize(background.grey, movers.shape) + BLACK_LEVEL).ravel()
    likeness = np.exp(-np.square((shade[:, None] - shade) / HABITS.alike_shade))
    # Feet have a body above them, whereas heads pass before whatever lies beyond the path.
    feet = np.minimum(movers, np.vstack([movers[:1], movers[:-1]])).ravel()
    feet_on_alike_ground = likeness @ feet / likeness.sum(axis=1)
    busy_cell = np.square(movers).sum() / (movers.sum() + 1e-6) + 1
    return (feet_on_alike_ground / (HABITS.trodden_share * busy_cell)).clip(0, 1).reshape(movers.shape)
