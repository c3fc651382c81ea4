"""The reference recipe as a user who cares about speed would run it. Nothing here shares code with vadkit."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import reference_recipe
import torch
from torch import Tensor, nn

Network = Callable[[Tensor], Tensor]  # from crops (B, 3, 16, 224, 224) to (B, dim)


class FeaturePoint(nn.Module):
    """pytorchvideo's model, cut off at the reference's feature point, since a compiler cannot follow a hook."""

    def __init__(self, name: str, weights: Path) -> None:
        super().__init__()
        self.name, self.model = name, reference_recipe.MODELS[name]()
        self.model.load_state_dict(torch.load(weights, weights_only=True)["model_state"])
        if name == "mvit":
            self.model.head = self.model.head.sequence_pool
        elif name in ("sf50", "sf"):
            del self.model.blocks[6]
        else:
            self.model.blocks[-1] = self.model.blocks[-1].pool
        for key, module in list(self.model.named_modules()):
            if type(module).__name__ == "Swish":  # the same function, which exporters know
                self.model.set_submodule(key, nn.SiLU())
            for size in ("kernel_size", "stride"):  # some are numpy's integers, on which torch.compile breaks its graph
                if isinstance(getattr(module, size, None), tuple | list):
                    setattr(module, size, tuple(map(int, getattr(module, size))))
        self.eval().requires_grad_(False)

    def forward(self, crops: Tensor) -> Tensor:
        found = self.model(reference_recipe.model_inputs(self.name, crops))
        return found.mean(dim=(2, 3, 4)) if found.ndim == 5 else found


def _channels_last(network: Network, device: str) -> Network:
    """On a CPU, one crop at a time is the quickest, as its maps stay in the cache."""

    def run(crops: Tensor) -> Tensor:
        crops = crops.to(device).contiguous(memory_format=torch.channels_last_3d)
        return torch.cat([network(batch) for batch in crops.split(1 if device == "cpu" else len(crops))])

    return run


def usual(name: str, weights: Path, device: str) -> Network:
    network = FeaturePoint(name, weights).to(device)
    return lambda crops: network(crops.to(device))


def channels_last(name: str, weights: Path, device: str) -> Network:
    return _channels_last(FeaturePoint(name, weights).to(device, memory_format=torch.channels_last_3d), device)


def compiled(name: str, weights: Path, device: str) -> Network:
    network = FeaturePoint(name, weights).to(device, memory_format=torch.channels_last_3d)
    torch.compiler.reset()  # or earlier backbones would use up its allowance of compilations
    # Freezing folds the batch norms, and packs the weights.
    return _channels_last(torch.compile(network, fullgraph=True, dynamic=False, options={"freezing": True}), device)


def onnx_runtime(name: str, weights: Path, _device: str) -> Network:
    """On the CPU, whatever the device."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    path, options = weights.with_suffix(".onnx"), onnxruntime.SessionOptions()
    torch.onnx.export(FeaturePoint(name, weights), (torch.zeros(1, 3, 16, 224, 224),), path, dynamo=True, verbose=False)
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    key = session.get_inputs()[0].name
    return lambda crops: torch.cat([torch.tensor(session.run(None, {key: crop[None].numpy()})[0]) for crop in crops])


PEERS = {"usual": usual, "channels-last": channels_last, "torch.compile": compiled, "onnxruntime": onnx_runtime}


def features_by_peer(network: Network, clip: np.ndarray, crops: int) -> np.ndarray:
    """Map uint8 (16, height, width, 3) to (1, crops, dim). One crop is the centre."""
    views = reference_recipe.ten_crops(clip) if crops == 10 else reference_recipe.centre_crop(clip)
    with torch.no_grad():
        return network(views).cpu().numpy()[None]
