"""Options that several commands share."""

import argparse


def add_label_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--labels", nargs="+", action="extend", metavar="FILE", help="CSV files, or a data set's own files or folder")
    add("--dataset", metavar="NAME", help="ucf-crime, xd-violence, shanghaitech or tad")
    add(
        "--convention",
        choices=("1-inclusive", "0-inclusive", "0-exclusive"),
        help="where a data set's frames count from, and whether an interval includes its end (its own way)",
    )


def add_layout_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pooled", action="store_true", help="the arrays' rows are equal divisions of each video")
    add("--axes", choices=("clips-first", "crops-first"), help="of someone else's arrays, where shapes do not tell")
