"""Images and texts as the rows of a table."""

from vadkit.extract.embedding.job import embed

__all__ = ["embed"]
