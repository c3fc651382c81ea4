"""Grids of experiments, and the analysis of their results."""

from vadkit.bench.job import run_grid
from vadkit.bench.results import read_results

__all__ = ["read_results", "run_grid"]
