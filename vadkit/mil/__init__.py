"""Multiple-instance learning: clip scores from video-level labels."""

from vadkit.mil.model import Model, create, load

__all__ = ["Model", "create", "load"]
