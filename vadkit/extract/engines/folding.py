"""Folding batch norm into the convolution before it."""

from collections import Counter
from typing import Any

from torch import fx, nn
from torch.nn.utils import fuse_conv_bn_eval

from vadkit.extract.backbones.convolutional import SharedTrunk

_PAIRS = {("Conv2d", "BatchNorm2d"), ("Conv2d", "BatchNormAct2d"), ("Conv3d", "BatchNorm3d")}


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, nn.BatchNorm2d) or super().is_leaf_module(m, module_qualified_name)


def fold_batch_norms(network: nn.Module) -> nn.Module:
    """Fold in place. The traced graph only tells which norms are a convolution's sole reader."""
    if not any(isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d) for module in network.modules()):
        return network
    # A shared trunk reads its maps' sizes, which a trace lacks; the network inside it has all the layers.
    root = network.network if isinstance(network, SharedTrunk) else network
    try:
        calls = [node for node in _Tracer().trace(root).nodes if node.op == "call_module"]
    except Exception:  # some of timm's models cannot be traced, and are right without folding
        return network
    uses = Counter(node.target for node in calls)
    for node in calls:
        source = node.args[0] if node.args else None
        if not (isinstance(source, fx.Node) and source.op == "call_module" and len(source.users) == 1):
            continue
        conv: Any = root.get_submodule(str(source.target))
        norm: Any = root.get_submodule(node.target)
        kinds = type(conv).__name__, type(norm).__name__
        if kinds in _PAIRS and uses[source.target] == uses[node.target] == 1:
            root.set_submodule(str(source.target), fuse_conv_bn_eval(conv, norm))
            # timm keeps the activation inside its norm layer.
            root.set_submodule(node.target, getattr(norm, "act", nn.Identity()))
    return network
