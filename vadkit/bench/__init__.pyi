from .job import run_grid as run_grid
from .ped2 import run_ped2 as run_ped2
from .reproducing import reproduce_paper as reproduce_paper
from .results import read_results as read_results
