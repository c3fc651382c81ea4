"""Importing, packing, checking and describing features. Nothing here imports torch."""

from vadkit.release.describing import info
from vadkit.release.importing import import_features
from vadkit.release.packing import pack
from vadkit.release.verifying import verify

__all__ = ["import_features", "info", "pack", "verify"]
