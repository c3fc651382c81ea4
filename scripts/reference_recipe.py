"""The plain way to make WSADBench's features: the baseline for speed, and the yardstick for exactness.

It shares no code with vadkit. Usage: reference_recipe.py BACKBONE WEIGHTS VIDEO OUT.npy [DEVICE]
"""

import sys
from collections.abc import Iterator
from importlib.util import find_spec, module_from_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.transforms import functional as transforms

# fvcore.nn's __init__ calls torch.jit.script, which torch has removed. pytorchvideo needs only modules inside that
# package, so it is entered without being run.
sys.modules["fvcore.nn"] = module_from_spec(find_spec("fvcore.nn"))
from pytorchvideo.models import hub  # noqa: E402

MODELS = {
    "i3d": hub.i3d_r50,
    "x3d": hub.x3d_m,
    "sf50": hub.slowfast_r50,
    "sf": hub.slowfast_r101,
    "mvit": hub.mvit_base_32x3,
}


def read_clips(video: Path) -> Iterator[np.ndarray]:
    """Yield uint8 (16, height, width, 3)."""
    import decord

    reader = decord.VideoReader(str(video))
    for start in range(0, len(reader), 16):
        yield reader.get_batch([min(start + step, len(reader) - 1) for step in range(16)]).asnumpy()


def normalised(clip: np.ndarray, size: tuple[int, int] = (340, 256)) -> Tensor:
    """Map a clip to float (16, 3, *size)."""
    frames = transforms.resize(torch.from_numpy(clip).permute(0, 3, 1, 2).float(), list(size), antialias=True)
    return (frames / 255 - 0.45) / 0.225


def centre_crop(clip: np.ndarray) -> Tensor:
    """Map a clip to float (1, 3, 16, 224, 224)."""
    return transforms.center_crop(normalised(clip), [224, 224])[None].transpose(1, 2).contiguous()


def ten_crops(clip: np.ndarray, size: tuple[int, int] = (340, 256)) -> Tensor:
    """Map a clip to float (10, 3, 16, 224, 224)."""
    crops = torch.stack(transforms.ten_crop(normalised(clip, size), [224, 224]))
    # In torch's standard layout: left as decoded, they would switch the whole model to channels last.
    return crops.transpose(1, 2).contiguous()


def model_inputs(name: str, crops: Tensor) -> Tensor | list[Tensor]:
    if name in ("i3d", "x3d"):
        return crops
    stretched = crops[:, :, torch.linspace(0, 15, 32).round().long()]
    return stretched if name == "mvit" else [stretched[:, :, [0, 4, 8, 13, 17, 22, 26, 31]], stretched]


def features(name: str, model: nn.Module, crops: Tensor) -> Tensor:
    """Run the whole model on crops (B, 3, 16, 224, 224), and catch (B, dim) at its feature point."""
    if name in ("sf50", "sf"):
        point = model.blocks[5]
    elif name == "mvit":
        point = model.head.sequence_pool
    else:
        point = model.blocks[-1].pool
    caught = []
    with point.register_forward_hook(lambda _module, _inputs, output: caught.append(output)), torch.no_grad():
        model(model_inputs(name, crops))
    return caught[0].mean(dim=(2, 3, 4)) if caught[0].ndim == 5 else caught[0]


def write_fitted_weights(name: str, crops: Tensor, path: Path) -> nn.Module:
    """Save a checkpoint in the publisher's format whose features depend on the input, and return its model.

    As initialised, each block's last batch norm has scale zero and the others have unfitted statistics, so
    the features hardly see the frames, and a wrong crop would go unnoticed.
    """
    torch.manual_seed(0)
    model = MODELS[name]().eval()
    norms = {key: module for key, module in model.named_modules() if isinstance(module, nn.BatchNorm3d)}
    for key, norm in norms.items():
        # Small residual branches, as in trained networks: at full scale rounding errors grow with depth.
        nn.init.uniform_(norm.weight, *((0.1, 0.3) if key.endswith("norm_c") else (0.5, 1.5)))
        nn.init.normal_(norm.bias, std=0.1)
        norm.momentum = 1.0
        norm.train()
    if norms:
        features(name, model, crops)
    torch.save({"model_state": model.state_dict()}, path)
    return model.eval()


def main(name: str, weights: str, video: str, out: str, device: str = "cpu") -> None:
    model = MODELS[name]()
    model.load_state_dict(torch.load(weights, weights_only=True)["model_state"])
    model.eval().to(device)
    rows = [features(name, model, ten_crops(clip).to(device)).cpu() for clip in read_clips(Path(video))]
    np.save(out, torch.stack(rows).numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
