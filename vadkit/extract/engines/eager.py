"""The torch engine: batch norm folded, channels last, and a batch that shrinks when memory runs out."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain, islice

import torch
from torch import Tensor, nn

from vadkit.extract.engines.base import DeviceUnavailable, Engine, Pixels, Rows
from vadkit.extract.engines.folding import fold_batch_norms
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.preprocess import Preprocessor

log = logging.getLogger(__name__)

# On a CPU, activations of about this many frames stay in cache; larger batches are slower.
_CPU_FRAMES_AT_ONCE = 16
# Only torch's own allocator raises OutOfMemoryError. CUDA's, cuBLAS's and cuDNN's failures are told by their words.
_SIGNS_OF_NO_MEMORY = "out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED"


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY)


def too_little_memory(device: str, backbone: str) -> DeviceUnavailable:
    return DeviceUnavailable(f"{device} has too little free memory for one crop of {backbone}")


def _channels_last(network: nn.Module) -> nn.Module:
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Conv3d):
            layout = torch.channels_last if module.weight.ndim == 4 else torch.channels_last_3d
            module.weight.data = module.weight.data.contiguous(memory_format=layout)
    return network


class TorchEngine(Engine):
    def __init__(self, backbone: FrozenBackbone, device: str, *, compile: bool) -> None:
        super().__init__(name="torch", device=device, precision="float32", batch_clips=1)
        self._recipe, self._views = backbone.recipe, backbone.recipe.views()
        self._device = torch.device(device)
        self._preprocess = Preprocessor(backbone.recipe, device)
        self._network = _channels_last(fold_batch_norms(backbone.network()).to(device))
        self._compiled = torch.compile(self._network, dynamic=False) if compile else self._network
        self._set_batch(max(1, _CPU_FRAMES_AT_ONCE // len(self._recipe.frames_used)))

    def submit(self, clips: Sequence[Pixels]) -> Callable[[], Rows]:
        features = self._features(clips)
        return lambda: (features.numpy(), self.record)

    def _set_batch(self, views: int) -> None:
        """Run `views` at once, and ask for the fewest clips that make whole batches of them."""
        self._batch_views = views
        self.batch_clips = math.lcm(views, len(self._views)) // len(self._views)

    def _to_device(self, clips: Sequence[Pixels]) -> list[list[Tensor]]:
        return [[torch.from_numpy(run) for run in pixels] for pixels in clips]

    def _features(self, clips: Sequence[Pixels]) -> Tensor:
        """Compute (clips, crops, dim) on the device, halving the batch until it fits."""
        while True:
            try:
                with torch.inference_mode():
                    # After a shrink, more clips may be waiting than now fit.
                    rows: list[Tensor] = []
                    for first in range(0, len(clips), self.batch_clips):
                        part = self._to_device(clips[first : first + self.batch_clips])
                        rows += map(self._forward, self._batches(part))
                    return torch.cat(rows).reshape(len(clips), self._recipe.crops, -1)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if self._batch_views == 1:
                    raise too_little_memory(str(self._device), self._recipe.backbone) from error
            self._set_batch(self._batch_views // 2)
            log.warning("%s ran out of memory: now %d crops at once.", self._device, self._batch_views)

    def _batches(self, clips: Sequence[Sequence[Tensor]]) -> Iterator[Tensor]:
        """Yield views (B, 3, T, H, W), channels last, resizing a clip only when its turn comes."""
        views = chain.from_iterable(map(self._views_of, clips))
        left = len(clips) * len(self._views)
        while left:
            # Powers of two keep the shapes few, and cuDNN tunes its kernels for each shape.
            size = min(self._batch_views, 1 << left.bit_length() - 1)
            left -= size
            with self._timing("transfer"):
                batch = torch.stack([view.movedim(0, -1) for view in islice(views, size)])
            yield batch.movedim(-1, 1)

    def _views_of(self, runs: Sequence[Tensor]) -> list[Tensor]:
        clip = self._preprocess(runs)
        return [view.cut(clip) for view in self._views]

    def _forward(self, batch: Tensor) -> Tensor:
        self._raise_if_stopping()
        # Compiling takes minutes for each shape, so only full batches get it.
        network = self._compiled if len(batch) == self._batch_views else self._network
        with self._timing("network"):
            return network(batch)

    def _timing(self, stage: str) -> AbstractContextManager[None]:
        return self.stopwatch.timing(stage)
