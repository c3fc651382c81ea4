"""From a grid's results to the paper's tables and figures."""
