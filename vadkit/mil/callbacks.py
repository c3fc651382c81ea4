"""What a callback of `Model.fit` is told, and one that writes it for TensorBoard."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from vadkit._io.folders import writing
from vadkit._io.paths import PathLike
from vadkit.errors import require_extra

if TYPE_CHECKING:
    from vadkit.mil.model import Model
    from vadkit.mil.video_model import VideoModel


class Epoch(NamedTuple):
    """What a callback is given after each epoch.

    Attributes:
        number: The epoch that has ended, counted from 1 over all the stages of the training.
        total: How many epochs the training has.
        loss: The epoch's mean loss.
        model: The model as it is now, in evaluation mode. It can score, and it can be saved.
    """

    number: int
    total: int
    loss: float
    model: "Model | VideoModel"


class TensorBoard:
    """A callback that writes each epoch's loss for TensorBoard. It needs the `tensorboard` extra.

    Args:
        folder: The folder to give to `tensorboard --logdir`. Each fit gets a new folder in it, from `fit1` on.
    """

    def __init__(self, folder: PathLike) -> None:
        require_extra("tensorboard", "Logging to TensorBoard")
        self._folder, self._last = Path(folder), 0
        self._writer: Any = None

    def __call__(self, epoch: Epoch) -> None:
        from torch.utils.tensorboard import SummaryWriter

        with writing(self._folder):
            if self._writer is None or epoch.number != self._last + 1:
                fit = 1 + len(list(self._folder.glob("fit*")))
                self._writer = SummaryWriter(str(self._folder / f"fit{fit}"))
            self._writer.add_scalar("loss", epoch.loss, epoch.number)
            self._writer.flush()
            self._last = epoch.number
            if epoch.number == epoch.total:
                self._writer.close()
