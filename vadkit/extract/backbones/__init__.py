"""The registry of backbones. A family's module, and so its library, loads only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from vadkit._runtime import plugins
from vadkit.errors import VadkitError, check_choice
from vadkit.words.networks import names_hub_network

if TYPE_CHECKING:
    from vadkit.extract.backbones.base import Backbone
    from vadkit.extract.stepwise import StepwiseBackbone


class BackboneEntry(NamedTuple):
    module: str  # of this package, or a whole dotted name
    description: str
    is_stepwise: bool = False  # whether that module's STEPWISE lists its versions, the oldest first


_SCENE = "vadkit.scene.measuring.backbones"

BACKBONES = {
    "scene": BackboneEntry(_SCENE, "motion and appearance for each cell of a grid; quick on a CPU", is_stepwise=True),
    "motion": BackboneEntry(
        _SCENE, "motion alone, for each cell of a grid: no network, download or torch", is_stepwise=True
    ),
    "i3d": BackboneEntry("kinetics", "I3D ResNet-50, Kinetics-400"),
    "x3d": BackboneEntry("kinetics", "X3D-M, Kinetics-400"),
    "sf50": BackboneEntry("kinetics", "SlowFast ResNet-50, Kinetics-400"),
    "sf": BackboneEntry("kinetics", "SlowFast ResNet-101, Kinetics-400 (also: sf101)"),
    "mvit": BackboneEntry("kinetics", "MViT-B 32x3, Kinetics-400"),
    "xclip": BackboneEntry("clip", "X-CLIP B/32 video embedding"),
    "clip": BackboneEntry("clip", "CLIP ViT-B/16 image embedding"),
    "siglip2": BackboneEntry(
        "hub", "SigLIP 2 B/16 image embedding, which words can search; siglip2@160 is twice as quick"
    ),
    "hf:REPO": BackboneEntry("hub", "the image half of any SigLIP or CLIP on the Hugging Face Hub, or in a folder"),
    "timm:NAME": BackboneEntry("timm_models", "any timm image model, such as timm:resnet18.a1_in1k"),
}


def _is_own(name: str) -> bool:
    """An installed plugin keeps its name when a later vadkit gets a backbone of that name."""
    return name.lower() in BACKBONES and name not in plugins.installed(plugins.BACKBONES)


def is_stepwise(name: str) -> bool:
    return _is_own(name) and BACKBONES[name.lower()].is_stepwise


def find_stepwise(name: str, version: int | None = None) -> "StepwiseBackbone | None":
    """Give that version or else the newest, or None for a backbone that sees only clips."""
    if not is_stepwise(name):
        return None
    versions = import_module(BACKBONES[name.lower()].module).STEPWISE[name.lower()]
    if version is None:
        return versions[-1]
    for each in versions:
        if each.version == version:
            return each
    raise VadkitError(f"These features of {name} have version {version}, from a later release. Upgrade vadkit.")


def find_backbone(name: str) -> "Backbone":
    """Describe a backbone that sees clips."""
    if is_stepwise(name):
        raise VadkitError(f"{name} measures the motion in a video, and cannot describe a picture. Choose another.")
    if names_hub_network(name):
        return import_module(f"{__name__}.hub").describe(name)
    if not _is_own(name) and (plugin := plugins.find(plugins.BACKBONES, name)):
        return import_module(f"{__name__}.plugin").describe(name, plugin)
    name = "sf" if name.lower() == "sf101" else name.lower()
    key = "timm:NAME" if name.startswith("timm:") else name
    check_choice("--backbone", key, [*BACKBONES, *plugins.installed(plugins.BACKBONES)])
    return import_module(f"{__name__}.{BACKBONES[key].module}").describe(name)
