from .job import run_grid as run_grid
from .reproducing import reproduce_paper as reproduce_paper
from .results import read_results as read_results
