"""Backbones that measure a video step by step, in its decoder's process, and show their network only some pictures."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from vadkit.data.features.recipe import Recipe
from vadkit.data.features.steps import Steps
from vadkit.errors import VadkitError
from vadkit.extract.backbones import find_stepwise
from vadkit.video.cutting import Cut, MeasuredStep, Piece, StepCutter
from vadkit.video.sampling import Sampling

if TYPE_CHECKING:
    from vadkit.extract.backbones.base import Backbone


class DescribedStep(NamedTuple):
    steps: Steps  # this one alone, as a store holds it
    overview: np.ndarray  # what the network last made of the whole picture; empty without a network


# Takes the steps of one stretch in order, each with the network's answer to its pictures, (pictures, 1, dim).
Describer = Callable[[MeasuredStep, np.ndarray], DescribedStep]


class StepwiseBackbone(Protocol):
    """One version of such a backbone. Importing it must not load torch, since decoders' processes do."""

    version: int
    cell_dim: int
    summary_dim: int  # the values of a clip's vector that come from its cells, after those of the network

    @property
    def cutter(self) -> Callable[[int], StepCutter]:
        """A class, since it is pickled for the decoder's process."""

    @property
    def look_network(self) -> str:
        """The image-text network whose looks it stores, or nothing."""

    def network(self) -> "Backbone | None": ...

    def describer(self) -> Describer: ...

    def clip_vector(self, steps: Sequence[DescribedStep]) -> np.ndarray:
        """Give (dim,) from the steps that share a frame with a clip."""


def stepwise_of(recipe: Recipe) -> StepwiseBackbone:
    stepwise = find_stepwise(recipe.backbone, recipe.steps_version)
    assert stepwise, "the recipe has steps"
    return stepwise


def cut_for(recipes: Sequence[Recipe]) -> Cut:
    """Say how frames are to be cut so that one decoder serves all these recipes."""
    cutters = {stepwise_of(recipe).cutter for recipe in recipes if recipe.has_steps}
    if len(cutters) > 1:
        names = " and ".join(recipe.backbone for recipe in recipes if recipe.has_steps)
        raise VadkitError(f"The fused features of {names} cannot be made from one stream. Train on one of them.")
    cutter = cutters.pop() if cutters else None
    clips = [recipe for recipe in recipes if not recipe.has_steps]
    if len(clips) == 1:
        return Cut(clips[0].frames_used, cutter, sampling=Sampling.of(clips[0]))
    frames_used = set().union(*(recipe.frames_used for recipe in clips))
    return Cut(tuple(sorted(frames_used)), cutter)


class StepJoiner:
    """Joins what the decoder measured to what the network saw. It takes the pieces of one stretch in order."""

    def __init__(self, recipe: Recipe) -> None:
        self._backbone = stepwise_of(recipe)
        self._describe = self._backbone.describer()
        self._overlapping: list[tuple[int, DescribedStep]] = []  # with the latest piece, by their end frames

    def add(self, piece: Piece, features: np.ndarray) -> list[DescribedStep]:
        """Describe its steps. `features` answers `piece.pictures`."""
        self._overlapping = [(end, step) for end, step in self._overlapping if end > piece.start_frame]
        described = []
        for step in piece.steps:
            own, features = np.split(features, [len(step.pictures)])
            described.append(self._describe(step, own))
            self._overlapping.append((step.end_frame, described[-1]))
        return described

    def clip(self) -> np.ndarray:
        """Give (1, dim) for the latest piece."""
        return self._backbone.clip_vector([step for _, step in self._overlapping])[None]
