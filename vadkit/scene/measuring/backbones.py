"""What `vadkit.extract` finds under the names `scene` and `motion`."""

import numpy as np

from vadkit.data.features.cells import MEASURED_DIM
from vadkit.data.features.steps import Steps
from vadkit.extract.stepwise import DescribedStep, Describer, StepwiseBackbone
from vadkit.scene.measuring.first_version import FirstScene
from vadkit.scene.measuring.steps import SUMMARY_DIM, CellCutter, clip_vector
from vadkit.video.cutting import MeasuredStep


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


# The versions of each, the oldest first.
STEPWISE: dict[str, list[StepwiseBackbone]] = {"scene": [FirstScene()], "motion": [Motion()]}
