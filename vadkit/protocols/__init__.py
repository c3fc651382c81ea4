"""Kinds of weak supervision, as small functions of labels and row numbers. Test labels are always the true ones."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
