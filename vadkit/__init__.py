"""Weakly supervised anomaly detection: raw video to features, scores and frame-level metrics.

The public names are in __init__.pyi. They load on first use, so that opening features never waits for torch.
"""

import lazy_loader

__version__ = "0.4.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
