"""The labelled videos as bags of cells, judged by normal footage in a way that cannot give their labels away."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from vadkit.data.sampling import evenly
from vadkit.mil.video_model import VideoPart
from vadkit.scene.camera_learning import HeldOutPeaks
from vadkit.scene.cell_network import SPEED_INPUT, UNFOLLOWED_INPUT, InputMaker, StepInputs
from vadkit.scene.recognition import CameraModels, RecognisingScorer, glimpse

_MOST_BAGS = 400  # of each label
_MOST_STEPS = 40  # of a bag
_LIVELY_CELLS, _UNUSUAL_CELLS = 16, 4  # of each step
_SHORTEST_PIECE_STEPS = 75
_VIEWS_TRIED = 20  # of the abnormal videos
_KNOWN_SHARE = 0.9  # of those, which must show a learnt view for any video to be judged by place


def _liveliness(inputs: np.ndarray) -> np.ndarray:
    return inputs[..., SPEED_INPUT] + inputs[..., UNFOLLOWED_INPUT]


class PromisingCells(NamedTuple):
    """The liveliest and the most unusual cells of one step."""

    inputs: np.ndarray  # (cells, inputs)
    usual: np.ndarray  # (cells,), the scores by normal footage alone

    @classmethod
    def among(cls, inputs: np.ndarray, usual: np.ndarray) -> Self:
        """Take (..., inputs) and (...)."""
        inputs, usual = inputs.reshape(usual.size, -1), usual.ravel()
        rank = _liveliness(inputs)
        rank[np.argsort(-usual)[:_UNUSUAL_CELLS]] = np.inf
        kept = np.resize(np.argsort(-rank), _LIVELY_CELLS + _UNUSUAL_CELLS)
        return cls(inputs[kept], usual[kept])


class CellBag(NamedTuple):
    """The cells of a video that could hold its event."""

    label: int
    inputs: np.ndarray  # (steps, cells, inputs)
    usual: np.ndarray  # (steps, cells)

    @classmethod
    def of(cls, label: int, steps: Sequence[PromisingCells]) -> Self:
        return cls(label, np.stack([step.inputs for step in steps]), np.stack([step.usual for step in steps]))


def choose_videos(parts: Sequence[VideoPart]) -> tuple[list[VideoPart], list[VideoPart]]:
    """Give the normal and the abnormal videos to learn from. Any piece of a long normal video is normal too."""
    ordered = sorted(parts, key=lambda part: (part.camera.name, part.video))
    abnormal = [part for part in ordered if part.label]
    longest = max(_SHORTEST_PIECE_STEPS, int(1.5 * np.median([len(part) for part in abnormal])))
    normal = []
    for part in (part for part in ordered if not part.label):
        count = math.ceil(len(part) / longest)
        borders = [len(part) * index // count for index in range(count + 1)]
        normal += [part[start:end] for start, end in pairwise(borders)]
    return evenly(normal, _MOST_BAGS), evenly(abnormal, _MOST_BAGS)


def fill_bags(
    normal: Sequence[VideoPart],
    abnormal: Sequence[VideoPart],
    models: CameraModels,
    peaks: HeldOutPeaks,
    after_each: Callable[[], object],
) -> list[CellBag]:
    """Judge each half of the videos by the normal footage of the other half, since learnt footage scores lower.

    If the abnormal videos come from views without normal footage, no video is judged by place. Otherwise only the
    normal ones would be, and the network would learn to tell the two ways of judging apart.
    """
    tried = evenly(abnormal, _VIEWS_TRIED)
    is_known = [models.recognise(glimpse(part).steps().cells, part.camera) is not None for part in tried]
    by_place = bool(np.mean(is_known) >= _KNOWN_SHARE)
    halves = [CameraModels.learn(normal[1 - half :: 2], models.signals, peaks, by_place=by_place) for half in (0, 1)]
    bags = []
    for parts in (normal, abnormal):
        for index, part in enumerate(parts):
            bags.append(_bag(part, halves[index % 2]))
            after_each()
    return bags


def _steps(part: VideoPart, models: CameraModels) -> Iterator[StepInputs]:
    scorer, inputs = RecognisingScorer(models, part.camera), InputMaker()
    for block in part.blocks():
        for scored in scorer.score(block):
            yield from inputs.push(scored)
    yield from inputs.flush()


def _bag(part: VideoPart, models: CameraModels) -> CellBag:
    """Keep every step of a short video. Of a long one, keep the liveliest and the most unusual of each stretch."""
    best: dict[tuple[int, str], tuple[float, int, PromisingCells]] = {}
    for index, (scored, inputs, _) in enumerate(_steps(part, models)):
        stretch = index if len(part) <= _MOST_STEPS else index * (_MOST_STEPS // 2) // len(part)
        cells = PromisingCells.among(inputs, scored.map)
        for quality, merit in (("lively", _liveliness(inputs).max()), ("unusual", scored.map.max())):
            if (stretch, quality) not in best or merit > best[stretch, quality][0]:
                best[stretch, quality] = merit, index, cells
    by_step = {index: cells for _, index, cells in best.values()}
    return CellBag.of(part.label, list(by_step.values()))
