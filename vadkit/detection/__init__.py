"""From a run and new footage to incidents."""

from vadkit.detection.following import follow
from vadkit.detection.job import detect

__all__ = ["detect", "follow"]
