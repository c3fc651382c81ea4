"""From video files and folders of frames to a feature store."""

from vadkit.extract.job import extract_features
from vadkit.extract.summary import Summary

__all__ = ["Summary", "extract_features"]
