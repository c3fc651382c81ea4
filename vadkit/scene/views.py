"""The views that a camera's footage shows, and what is usual in each."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from vadkit.data.features import cells as layout
from vadkit.data.sampling import evenly
from vadkit.scene.background import contrast_with
from vadkit.scene.habits import Habits
from vadkit.scene.thumbnails import NO_MATCH, Match, Thumbnail, grow

ONE_VIEW = 0.6  # the likeness of two backgrounds
_MOST_VIEWS = 16
_MOST_STILLS = 40  # of which a background is the median
_STEPS_A_STILL = 9
_SAME_FRAMING = 0.3  # pixels of a thumbnail
_LEEWAY_SHARE = 0.9  # of the stills, whose differences from the background are usual


class View(NamedTuple):
    grey: np.ndarray  # the background
    detail: np.ndarray
    leeway: np.ndarray  # how far each of its pixels is known to vary
    speed: np.ndarray  # the habits
    oddness: np.ndarray
    desertedness: np.ndarray
    scales: np.ndarray  # of the signals

    @classmethod
    def learn(cls, stills: Sequence[Thumbnail], tallied: np.ndarray, scales: np.ndarray) -> Self:
        """Take backgrounds from different times, and the tally of the movement."""
        stills = evenly(stills, _MOST_STILLS)
        background = median_of(stills)
        # Parked cars, benches, screens and shadows: where something has stayed before, that is usual.
        contrasts = [contrast_with(still, background) for still in stills]
        leeway = grow(np.quantile(contrasts, _LEEWAY_SHARE, axis=0).astype(np.float32))
        return cls(background.grey, background.detail, leeway, *Habits.by_place(tallied, background), scales)

    @property
    def habits(self) -> Habits:
        return Habits(self.speed, self.oddness, self.desertedness)

    @property
    def grid(self) -> tuple[int, int]:
        return self.grey.shape[0] // layout.GREY_PARTS, self.grey.shape[1] // layout.GREY_PARTS

    def stretched(self, grid: tuple[int, int]) -> Self:
        """Give it as a stream of another shape shows it. Cameras stretch the same view to each stream's size."""

        def resized(image: np.ndarray, parts: int = 1) -> np.ndarray:
            if image.shape[:2] == (1, 1):  # pooled over all places
                return image
            return cv2.resize(image, (grid[1] * parts, grid[0] * parts), interpolation=cv2.INTER_CUBIC).clip(
                image.min(), image.max()
            )

        return self._replace(
            grey=resized(self.grey, layout.GREY_PARTS),
            detail=resized(self.detail, layout.DETAIL_PARTS),
            leeway=resized(self.leeway, layout.GREY_PARTS),
            speed=resized(self.speed),
            oddness=resized(self.oddness),
            desertedness=resized(self.desertedness),
        )


def median_of(stills: Sequence[Thumbnail]) -> Thumbnail:
    """Keep to the pictures that are framed like the most typical one, so that the median stays sharp."""
    stills = evenly(stills, _MOST_STILLS)
    patterns = np.stack([still.pattern.ravel() / np.sqrt(still.energy) for still in stills])
    typical = stills[int((patterns * patterns.sum(axis=0)).sum(axis=1).argmax())]
    greys, details = [], []
    for still in stills:
        if still.match(typical).shift < _SAME_FRAMING:
            gain = typical.bright / still.bright
            greys.append(gain * still.grey)
            details.append(gain * still.detail)
    return Thumbnail(np.median(greys, axis=0), np.median(details, axis=0))


def still_of(cells: np.ndarray, seen: np.ndarray | None = None) -> Thumbnail:
    """The picture of some steps (steps, rows, columns, dim), without what passed through it."""
    steps = evenly(range(len(cells)), _STEPS_A_STILL)
    return Thumbnail.of(np.sort(np.asarray(cells[steps], np.float32), axis=0)[len(steps) // 2], seen)


def nearest(picture: Thumbnail, views: Sequence[Thumbnail]) -> tuple[int, Match]:
    """Find the most alike of the views of the same shape. With none, the likeness is 0."""
    matches = [picture.match(view) if view.grey.shape == picture.grey.shape else NO_MATCH for view in views]
    return max(enumerate(matches), key=lambda each: each[1].likeness, default=(0, NO_MATCH))


def group_stills(stills: Sequence[Thumbnail]) -> list[list[int]]:
    """Gather the indices of the stills of each view, the commonest view first."""
    groups: list[list[int]] = []
    for index, still in enumerate(stills):
        place, match = nearest(still, [stills[group[0]] for group in groups])
        if match.likeness >= ONE_VIEW:
            groups[place].append(index)
        elif len(groups) < 2 * _MOST_VIEWS:
            groups.append([index])
    return sorted(groups, key=len, reverse=True)[:_MOST_VIEWS]
