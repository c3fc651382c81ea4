"""Smoke changes the shade and adds no edges. Unlike light, it also hides detail, or never settles."""

from dataclasses import dataclass

import cv2
import numpy as np

from vadkit.data.features.cells import STEP_SECONDS
from vadkit.scene.background import BACKGROUND, Difference
from vadkit.scene.signals.base import Observation, Scaling, Signal
from vadkit.scene.thumbnails import BLACK_LEVEL, blur, grow, quantile, resize


@dataclass(frozen=True)
class HazeConfig:
    """Shades and outlines are shares of the picture's bright parts. They were fitted on plumes laid over Ped2."""

    seconds: float = 2.0  # over which it must hold
    noise_margin: float = 3.0  # times the picture's noise, by which a shade must differ
    full_shade: float = 0.06  # the further difference that counts in full
    most_outline: float = 0.03  # the mean outline that rules smoke out; half of it costs nothing
    solid_outline: float = 0.04  # that of a thing which stays
    solid_pixels: int = 11  # the side of the square around such an outline, which may be the inside of a plain box
    soft_ratio: float = 1.2  # of the usual detail, up to which a place is soft
    soft_margin: float = 0.012
    veiled_ratio: float = 0.8  # of the usual detail, from which a place is veiled
    veil_range: float = 0.3  # the further loss that counts in full
    least_detail: float = 0.002  # of full brightness
    glare: float = 0.95  # the brightness that hides detail by itself
    full_stir: float = 0.02  # shade a second
    naming_peak: float = 0.3  # the weighed height from which it gives the reason
    naming_share: float = 0.2  # of the highest signal


class Haze(Signal):
    reason = "smoke or haze"
    scaling = Scaling(least=0.1)
    seen_as = "smoke"  # a beam that washes out the ground is hazy too
    is_tied_to_background = True
    config = HazeConfig()

    def __init__(self) -> None:
        # The first two have the pixels of a thumbnail's grey, and the others those of its detail.
        self._accepted_shade = self._last_shade = self._churn = self._haze = np.zeros((), np.float32)

    @classmethod
    def explains(cls, peak: float, highest: float) -> bool:
        """Smoke also stays, and drifts where nobody goes, whereas little else is hazy."""
        return peak > max(cls.config.naming_peak, cls.config.naming_share * highest)

    def step(self, seen: Observation) -> np.ndarray:
        difference, seconds = seen.difference, seen.seconds
        shade = (difference.grey - difference.exposed) / difference.bright
        amount = self._amount(difference, shade, seconds)
        is_soft, veil = self._softness(difference)
        self._churn = self._churn + min(1, seconds) * (self._stir(shade, veil.shape, seconds) * is_soft - self._churn)
        now = amount * is_soft * np.maximum(veil, self._churn)
        self._haze = self._haze + min(1, seconds / self.config.seconds) * (now - self._haze)
        self._last_shade = shade
        return seen.by_cell(np.square(cv2.blur(self._haze, (5, 5))))

    def _amount(self, difference: Difference, shade: np.ndarray, seconds: float) -> np.ndarray:
        """From 0 to 1: how far the shade is new, where it has brought no outline."""
        config, shape, accepted = self.config, difference.detail.shape, self._accepted_shade
        if difference.is_relit:
            accepted = accepted + (shade - self._last_shade)  # a lamp's pool of light is no smoke
        self._accepted_shade = accepted + min(1, seconds / BACKGROUND.accepted_seconds) * (shade - accepted)
        new_shade = np.minimum(np.abs(shade), np.abs(shade - self._accepted_shade))
        excess = new_shade - (difference.slack + config.noise_margin * difference.noise)
        amount = resize((excess / config.full_shade).clip(0, 1), shape)
        outline = cv2.blur(resize(difference.outline, shape), (3, 3))
        amount *= ((config.most_outline - outline) / (config.most_outline / 2)).clip(0, 1)
        is_solid = (difference.outline > config.solid_outline) & difference.is_held
        solid_share = cv2.blur(resize(is_solid, shape), (config.solid_pixels, config.solid_pixels))
        return amount * (1.3 - 25 * solid_share).clip(0, 1)  # in full up to 1% solid, and nothing from 5%

    def _softness(self, difference: Difference) -> tuple[np.ndarray, np.ndarray]:
        """Give where no detail was added, and from 0 to 1 how much was hidden."""
        config, detail, background = self.config, difference.detail, difference.background
        exposure = resize((difference.exposed + BLACK_LEVEL) / (background.grey + BLACK_LEVEL), detail.shape)
        usual = background.detail * exposure
        sharpness = quantile((detail + config.least_detail) / (usual + config.least_detail), 0.5)
        usual *= min(1.0, sharpness)  # a starved encoder blurs it all
        grain = max(0.0, quantile(detail - usual, 0.3))
        gain = resize((difference.grey + BLACK_LEVEL) / (difference.exposed + BLACK_LEVEL), detail.shape)
        most = config.soft_ratio * usual * np.maximum(gain, 1) + grain + config.soft_margin * difference.bright
        ratio = (detail - grain + config.least_detail) / (usual * np.minimum(gain, 1) + config.least_detail)
        veil = ((config.veiled_ratio - ratio) / config.veil_range).clip(0, 1)
        return detail < most, veil * (grow(resize(difference.grey, detail.shape)) < config.glare)

    def _stir(self, shade: np.ndarray, shape: tuple[int, ...], seconds: float) -> np.ndarray:
        """From 0 to 1: how much more the shade changes at each place than it does all over."""
        stir = resize(np.abs(blur(shade - self._last_shade, 1.0)), shape) / max(seconds, STEP_SECONDS)
        return ((stir - 2 * quantile(stir, 0.5)) / self.config.full_stir).clip(0, 1)
