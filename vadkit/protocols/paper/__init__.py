"""What the protocol `paper` takes from WSADBench: its settings, its data sets and its published figures.

`settings` says where vadkit's detectors depart from the paper's, `data_sets` tells whether a file is one of the
paper's, `published` reads its figures, and `runs` sets one run beside them. None needs torch or pandas.
"""
