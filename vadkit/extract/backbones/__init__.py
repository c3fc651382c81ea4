"""The registry of backbones. A family's module, and so its library, loads only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from vadkit._runtime import plugins
from vadkit.errors import check_choice
from vadkit.words.networks import names_hub_network

if TYPE_CHECKING:
    from vadkit.extract.backbones.base import Backbone


class Entry(NamedTuple):
    module: str
    description: str


BACKBONES = {
    "scene": Entry("scene", "motion and appearance for each cell of a grid; quick on a CPU"),
    "i3d": Entry("kinetics", "I3D ResNet-50, Kinetics-400"),
    "x3d": Entry("kinetics", "X3D-M, Kinetics-400"),
    "sf50": Entry("kinetics", "SlowFast ResNet-50, Kinetics-400"),
    "sf": Entry("kinetics", "SlowFast ResNet-101, Kinetics-400 (also: sf101)"),
    "mvit": Entry("kinetics", "MViT-B 32x3, Kinetics-400"),
    "xclip": Entry("clip", "X-CLIP B/32 video embedding"),
    "clip": Entry("clip", "CLIP ViT-B/16 image embedding"),
    "siglip2": Entry("hub", "SigLIP 2 B/16 image embedding, which words can search; siglip2@160 is twice as quick"),
    "hf:REPO": Entry("hub", "the image half of any SigLIP or CLIP on the Hugging Face Hub, or in a folder"),
    "timm:NAME": Entry("timm_models", "any timm image model, such as timm:resnet18.a1_in1k"),
}


def find_backbone(name: str) -> "Backbone":
    if names_hub_network(name):
        return import_module(f"{__name__}.hub").describe(name)
    if name.lower() not in BACKBONES and (plugin := plugins.find(plugins.BACKBONES, name)):
        return import_module(f"{__name__}.plugin").describe(name, plugin)
    name = "sf" if name.lower() == "sf101" else name.lower()
    key = "timm:NAME" if name.startswith("timm:") else name
    check_choice("--backbone", key, [*BACKBONES, *plugins.installed(plugins.BACKBONES)])
    return import_module(f"{__name__}.{BACKBONES[key].module}").describe(name)
