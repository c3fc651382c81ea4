"""Multiple-instance learning: clip scores from video-level labels."""

from vadkit.mil.method import Config, Method
from vadkit.mil.model import Model, create, load
from vadkit.mil.windows import Window

__all__ = ["Config", "Method", "Model", "Window", "create", "load"]
