"""The registry of methods. An entry here also enrols the method in the contract tests."""

from vadkit.mil.method import Method
from vadkit.mil.methods.arnet import ARNet
from vadkit.mil.methods.bnwvad import BNWVAD
from vadkit.mil.methods.contextmil import ContextMIL
from vadkit.mil.methods.gcn import GCNAnomaly
from vadkit.mil.methods.mgfn import MGFN
from vadkit.mil.methods.puma import PUMA
from vadkit.mil.methods.rtfm import RTFM
from vadkit.mil.methods.sultani import Sultani
from vadkit.mil.methods.urdmu import URDMU
from vadkit.mil.methods.vadclip import VadCLIP

METHODS: dict[str, type[Method]] = {
    "contextmil": ContextMIL,
    "arnet": ARNet,
    "sultani": Sultani,
    "rtfm": RTFM,
    "mgfn": MGFN,
    "urdmu": URDMU,
    "vadclip": VadCLIP,
    "gcn": GCNAnomaly,
    "puma": PUMA,
    "bnwvad": BNWVAD,
}
# A run records the method's own name, so `auto` can move on without changing old runs.
ALIASES = {"auto": "contextmil", "gcnanomaly": "gcn"}
