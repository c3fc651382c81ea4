"""What `vadkit.extract` finds under the names `scene` and `motion`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from vadkit.data.features.cells import MEASURED_DIM
from vadkit.data.features.steps import LookKind, Steps, look_record
from vadkit.extract.stepwise import DescribedStep, Describer, StepwiseBackbone
from vadkit.scene.measuring.first_version import FirstScene
from vadkit.scene.measuring.looks import LOOK_PIXELS, LookCutter
from vadkit.scene.measuring.steps import SUMMARY_DIM, CellCutter, clip_vector
from vadkit.video.cutting import MeasuredStep

if TYPE_CHECKING:
    from vadkit.extract.backbones.base import Backbone


def _cells_alone(step: MeasuredStep, _features: np.ndarray) -> DescribedStep:
    return DescribedStep(Steps(step.cells[None]), np.empty(0, np.float32))


class Motion:
    """The cells, with no network."""

    version = 2
    cell_dim = MEASURED_DIM
    summary_dim = SUMMARY_DIM
    look_network = ""
    cutter = CellCutter
    clip_vector = staticmethod(clip_vector)

    def network(self) -> None:
        return None

    def describer(self) -> Describer:
        return _cells_alone


class _LookDescriber:
    """Gives each look its vector. A stretch's first step looks at the whole picture."""

    def __call__(self, step: MeasuredStep, features: np.ndarray) -> DescribedStep:
        if len(features):
            vectors = features[:, 0] / np.linalg.norm(features[:, 0], axis=1, keepdims=True).clip(1e-12)
            self._record = look_record(vectors.shape[1])
        looks = np.zeros(len(step.looks), self._record)
        if len(features):
            looks["track"], looks["kind"], looks["box"] = step.looks["track"], step.looks["kind"], step.looks["box"]
            looks["vector"] = vectors
        for vector in looks["vector"][looks["kind"] == LookKind.WHOLE]:
            self._overview = vector.astype(np.float32)
        return DescribedStep(Steps(step.cells[None], step.tracks, looks), self._overview)


class Scene:
    """The cells, the tracks of the things in them, and an image-text network's looks at those."""

    version = 2
    cell_dim = MEASURED_DIM
    summary_dim = SUMMARY_DIM
    look_network = "siglip2"
    cutter = LookCutter
    clip_vector = staticmethod(clip_vector)

    def network(self) -> "Backbone":
        from vadkit.extract.backbones.hub import describe

        network = describe(f"{self.look_network}@{LOOK_PIXELS}")
        # With one crop there is no trunk to share, so --fast is accepted and changes nothing.
        return replace(network, name="scene", frames_used=(0,), is_convolutional=lambda _size: True)

    def describer(self) -> Describer:
        return _LookDescriber()


# The versions of each, the oldest first.
STEPWISE: dict[str, list[StepwiseBackbone]] = {"scene": [FirstScene(), Scene()], "motion": [Motion()]}
