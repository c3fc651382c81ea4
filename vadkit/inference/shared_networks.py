"""One copy of each network for many cameras. What they ask for at the same time goes through it as one batch."""

import copy
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TYPE_CHECKING, Self

from vadkit.data.features.recipe import Recipe
from vadkit.extract.engines.base import Engine, Pixels, Rows
from vadkit.extract.settings import Settings
from vadkit.extract.streaming import Extractor

if TYPE_CHECKING:
    from vadkit.extract.frozen import FrozenBackbone

Backbones = Sequence[tuple[Settings, "FrozenBackbone"]]


class Batcher:
    """Runs an engine in a thread of its own. Each caller waits for its answer, so none can crowd out another."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._asked: SimpleQueue[tuple[Sequence[Pixels], Future[Rows]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="network", daemon=True)
        self._thread.start()

    def ask(self, clips: Sequence[Pixels]) -> Future[Rows]:
        self._asked.put((clips, answer := Future[Rows]()))
        return answer

    def _serve(self) -> None:
        with self._engine.running():
            while True:
                waiting = [self._asked.get()]
                while not self._asked.empty():
                    waiting.append(self._asked.get())
                if None in waiting:
                    return
                self._run(list(filter(None, waiting)))

    def _run(self, batch: list[tuple[Sequence[Pixels], Future[Rows]]]) -> None:
        try:
            features, record = self._engine.submit([clip for clips, _ in batch for clip in clips])()
        except Exception as error:
            for _, answer in batch:
                answer.set_exception(error)
            return
        for clips, answer in batch:
            answer.set_result((features[: len(clips)], record))
            features = features[len(clips) :]

    def close(self) -> None:
        """Call it once nothing more will be asked."""
        self._asked.put(None)
        self._thread.join()


class _BatchedEngine(Engine):
    def __init__(self, batcher: Batcher) -> None:
        super().__init__(name="", device="", precision="", batch_clips=1)
        self._batcher = batcher

    def submit(self, clips: Sequence[Pixels]) -> Callable[[], Rows]:
        features, self.record = self._batcher.ask(clips).result()
        return lambda: (features, self.record)


class SharingExtractor(Extractor):
    def __init__(self, backbones: Backbones) -> None:
        super().__init__(backbones, steps=False)
        self.recipes, self.weights_file = self._recipes, backbones[0][0].weights
        self.batchers = list(map(Batcher, self._engines))

    @property
    def record(self) -> dict[str, str]:
        """Which engine ran the first network, as a store notes it."""
        return self._engines[0].record

    def for_one_thread(self, *, steps: bool) -> Self:
        own = copy.copy(self)
        own.cut = self.cut._replace(by_steps=steps)
        own._engines = [_BatchedEngine(batcher) for batcher in self.batchers]
        return own


class SharedNetworks:
    def __init__(self) -> None:
        self._loaded: dict[tuple[Recipe | None, ...], SharingExtractor] = {}

    def extractor(
        self, recipes: Sequence[Recipe | None], backbones: Callable[[], Backbones], *, steps: bool
    ) -> SharingExtractor:
        """`backbones` is called only if no network for these recipes is loaded yet."""
        key = tuple(recipes)
        if key not in self._loaded:
            self._loaded[key] = SharingExtractor(backbones())
        return self._loaded[key].for_one_thread(steps=steps)

    def close(self) -> None:
        for extractor in self._loaded.values():
            for batcher in extractor.batchers:
                batcher.close()
