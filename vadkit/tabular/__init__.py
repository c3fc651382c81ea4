"""From a table to a run, and from a run to ranked rows."""

from vadkit.tabular.ranking import rank_rows
from vadkit.tabular.training import train_table

__all__ = ["rank_rows", "train_table"]
