"""How a picture differs from its view's background, other than by light, and for how long each difference has held."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from vadkit.scene.thumbnails import BLACK_LEVEL, Match, Thumbnail, blur, grow, lit_as, quantile, shifted_back


@dataclass(frozen=True)
class BackgroundConfig:
    """Contrasts are shares of the picture's bright parts, and pixels are those of a thumbnail."""

    least_contrast: float = 0.1  # of a thing
    noise_margin: float = 5.0  # times the picture's noise, which a thing's contrast must also exceed
    edge_slack: float = 0.3  # the share of an edge's height by which the pixels beside it may differ
    least_shift: float = 0.15  # pixels, below which a picture is not shifted back
    kept_edges: float = 0.8  # the share of the background's edges that a picture has where nothing has gone
    least_outline: float = 0.025
    outline_seconds: float = 1.5  # over which an outline must hold
    outlined_share: float = 0.7  # of that time
    relit_change: float = 0.08  # of the logarithm of the light
    relit_share: float = 0.3  # of the picture, on which the light must change so much
    steady_share: float = 0.6  # of the least contrast, by which a thing that stays may vary
    settling_rate: float = 0.2  # the share a step by which the memory of a thing follows it
    hidden_decay: float = 0.7  # what is left of a thing's clock after a step in which it is hidden
    held_seconds: float = 1.0  # after which a difference is a thing
    staying_seconds: float = 4.0  # after which a thing counts for half
    upright_patience: float = 4.0  # how many times as long a person may stand
    upright_pixels: int = 5  # the least height of one who stands
    upright_ratio: float = 1.5  # the least height over width
    drift_seconds: float = 30.0  # what changes more slowly is the sun's doing
    accepted_seconds: float = 120.0  # after which a change is part of the view, so that it hides nothing that follows


BACKGROUND = BackgroundConfig()
_NEVER_REACHED = 10.0  # a contrast


class Difference(NamedTuple):
    """One step against the background. The images have a thumbnail's pixels, aligned with the background's."""

    background: Thumbnail
    grey: np.ndarray
    detail: np.ndarray
    bright: float  # the level of the picture's bright parts, of which the contrasts below are shares
    exposed: np.ndarray  # the background with this picture's exposure
    change: np.ndarray  # the contrast with the background in the present light
    noise: float  # its median size
    slack: np.ndarray  # how far each pixel is known to vary
    least: np.ndarray  # the contrast from which a pixel differs
    outline: np.ndarray  # the edges that the background lacks
    is_relit: bool  # whether the light on much of the picture has just changed
    is_held: np.ndarray  # where the same difference has lasted
    is_new: np.ndarray  # where it has not become part of the view
    waited: np.ndarray  # the seconds for which it has lasted, counted more slowly for one who stands
    stayed: np.ndarray  # from 0 to 1: how surely a thing has come and stayed
    age: float  # the seconds for which the background has been watched


def _steepness(grey: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def _new_edges(grey: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The edges that are not the expected ones, however faded."""
    now, usual = (each - cv2.blur(each, (3, 3)) for each in (grey, expected))
    return np.abs(now - now.clip(np.minimum(usual, 0), np.maximum(usual, 0)))


def _is_upright(is_held: np.ndarray) -> np.ndarray:
    """Mark the shapes that are tall and narrow. A coat the shade of the ground may cut one in two."""
    joined = cv2.morphologyEx(is_held.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 1), np.uint8))
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(joined)
    width, height = boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]
    is_upright = (height >= BACKGROUND.upright_pixels) & (height >= BACKGROUND.upright_ratio * width)
    return is_upright[np.asarray(labels, int)]


def _aligned(picture: Thumbnail, match: Match) -> tuple[np.ndarray, np.ndarray]:
    """Give its grey and its detail, shifted onto the picture that it was matched with."""
    if match.shift < BACKGROUND.least_shift:
        return picture.grey, picture.detail
    return shifted_back(picture.grey, match.x, match.y), shifted_back(picture.detail, match.x / 2, match.y / 2)


def _excuse_margins(slack: np.ndarray, match: Match) -> None:
    """Nothing is known of the margins that a shift has brought into the picture."""
    x, y = (int(np.ceil(abs(shift) - BACKGROUND.least_shift)) for shift in (match.x, match.y))
    height, width = slack.shape
    slack[:y] = slack[height - y :] = slack[:, :x] = slack[:, width - x :] = _NEVER_REACHED


def contrast_with(picture: Thumbnail, background: Thumbnail) -> np.ndarray:
    """Give how far each pixel is from the background, other than by light."""
    grey, _ = _aligned(picture, picture.match(background))
    return np.abs(grey - lit_as(background.exposed_as(grey), grey)) / picture.bright


class BackgroundMemory:
    """Compares one step after another with one background.

    Its memories are of differences from the background in the present light, so a change of light leaves them valid.
    """

    def __init__(self, background: Thumbnail, leeway: np.ndarray | float = 0.0) -> None:
        """`leeway` is how far each pixel of the background is known to vary."""
        self.background, self._leeway = background, leeway
        self._age = 0.0
        memories = np.zeros((5, *background.grey.shape), np.float32)
        self._accepted, self._held, self._held_seconds, self._outlined, self._light = memories

    def compare(self, picture: Thumbnail, match: Match, seconds: float) -> Difference:
        config = BACKGROUND
        grey, detail = _aligned(picture, match)
        exposed = self.background.exposed_as(grey)
        if picture.seen is not None:
            grey = np.where(picture.seen > 0, grey, exposed)
        expected = lit_as(exposed, grey)
        change = (grey - expected) / picture.bright
        noise = quantile(np.abs(change[::2, ::2]), 0.5)
        steepness = _steepness(expected) / picture.bright
        slack = self._leeway + config.edge_slack * steepness
        _excuse_margins(slack, match)
        least = slack + max(config.least_contrast, config.noise_margin * noise)

        # Where something has gone, the background has the edges and the picture has none.
        is_there = blur(_steepness(grey) / picture.bright - config.kept_edges * steepness, 1.5) > 0
        # A thing has a lasting outline, which a pool of light has not.
        outline = _new_edges(grey, expected) / picture.bright
        self._outlined += min(1, seconds / config.outline_seconds) * ((outline > config.least_outline) - self._outlined)
        is_there &= grow(self._outlined) > config.outlined_share

        is_relit = self._is_relit(expected, seconds)
        is_new = self._remember(change, least, is_relit, seconds)
        is_held = self._held_seconds > config.held_seconds
        waited = self._held_seconds / np.where(_is_upright(is_held), config.upright_patience, np.float32(1))
        stayed = np.square(waited) / (np.square(waited) + config.staying_seconds**2) * is_there
        age, self._age = self._age, self._age + seconds
        return Difference(
            background=self.background,
            grey=grey,
            detail=detail,
            bright=picture.bright,
            exposed=exposed,
            change=change,
            noise=noise,
            slack=slack,
            least=least,
            outline=outline,
            is_relit=is_relit,
            is_held=is_held,
            is_new=is_new,
            waited=waited,
            stayed=stayed,
            age=age,
        )

    def _is_relit(self, expected: np.ndarray, seconds: float) -> bool:
        change = np.log(expected.clip(0) + BLACK_LEVEL) - self._light
        if not self._age:
            self._light += change
            return False
        self._light += min(1, seconds) * change
        return quantile(np.abs(change[::2, ::2]), 1 - BACKGROUND.relit_share) > BACKGROUND.relit_change

    def _remember(self, change: np.ndarray, least: np.ndarray, is_relit: bool, seconds: float) -> np.ndarray:
        """Time each difference, accept those that have lasted, and give where there is one that is not accepted."""
        config, differs = BACKGROUND, np.abs(change) > least
        if not self._age:
            self._accepted = change.copy()
        elif is_relit:
            # A lamp brings its own shadows and highlights. Only what was there before it is still watched.
            is_watched = (self._held_seconds > config.held_seconds) & (np.abs(self._held - self._accepted) > least)
            self._accepted = np.where(is_watched, self._accepted, change)
        is_new = np.abs(change - self._accepted) > least

        is_steady = differs & (np.abs(change - self._held) < config.steady_share * least)
        # A passer-by who hides the thing for a moment does not restart its clock.
        if_hidden = config.hidden_decay * self._held_seconds - seconds
        self._held_seconds = np.where(is_steady, self._held_seconds + seconds, if_hidden).clip(0)
        settling = np.where(self._held_seconds > 0, config.settling_rate * is_steady, 1).astype(np.float32)
        self._held += settling * (change - self._held)

        drift = min(1, seconds / config.drift_seconds)
        accepting = np.where(is_new, self._held_seconds > config.accepted_seconds, drift)
        accepting[~differs & is_new] = min(1, seconds / config.staying_seconds)  # the view is as it was learnt again
        self._accepted += (accepting * (change - self._accepted)).astype(np.float32)
        return is_new
