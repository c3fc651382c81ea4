"""The registry of methods. An entry here also enrols the method in the contract tests."""

import re

from vadkit.errors import check_choice
from vadkit.mil.method import Method
from vadkit.mil.methods.arnet import ARNet
from vadkit.mil.methods.sultani import Sultani

METHODS: dict[str, type[Method]] = {"arnet": ARNet, "sultani": Sultani}
_AUTO = "arnet"


def method_name(spelling: str) -> str:
    """Take a paper's spelling, such as AR-Net, or `auto`."""
    name = re.sub(r"[\W_]", "", spelling.lower())
    check_choice("--model", name, ["auto", *METHODS])
    return _AUTO if name == "auto" else name
