"""Each camera's run, and the network that it shares with the others."""

from functools import cache

from vadkit.extract.settings import Settings
from vadkit.inference.predictor import Predictor, open_predictor
from vadkit.inference.shared_networks import Backbones, SharedNetworks, SharingExtractor
from vadkit.watch.site import CameraSettings


class Models:
    def __init__(self, device: str, engine: str) -> None:
        self._device, self._engine, self._networks = device, engine, SharedNetworks()
        self._default_backbone = cache(self._load_default_backbone)

    def open(self, camera: CameraSettings) -> tuple[Predictor | None, SharingExtractor]:
        """There is no predictor yet for a camera that must learn."""
        if camera.must_learn:
            backbones = self._default_backbone(camera.weights)
            return None, self._networks.extractor([backbones[0][1].recipe], lambda: backbones, steps=True)
        predictor = self.predictor(camera)
        return predictor, predictor.shared_extractor(self._networks)

    def predictor(self, camera: CameraSettings) -> Predictor:
        keys = "threshold", "false_alarms_per_hour", "min_seconds", "merge_seconds", "ignore", "weights"
        options = {key: getattr(camera, key) for key in keys}
        predictor = open_predictor(camera.run, **options, device=self._device, engine=self._engine)
        predictor.threshold_for()  # so that a run without one is refused now
        return predictor

    def _load_default_backbone(self, weights: str | None) -> Backbones:
        from vadkit.extract.frozen import FrozenBackbone

        settings = Settings(backbone="scene", weights=weights, device=self._device, engine=self._engine)
        return [(settings, FrozenBackbone(settings))]

    def close(self) -> None:
        self._networks.close()
