"""Time reading a CSV table, and turning it into a detector's numbers, in processor seconds.

    python scripts/benchmark_csv.py 34_smtp.npz

To compare with another commit, run it again with that commit's checkout on PYTHONPATH.
"""

import argparse
import csv
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from vadkit.data.tables.encoding import Encoding
from vadkit.data.tables.table import Table

REPEATS = 3


def spellings(source: Path) -> dict[str, str]:
    """Give an ADBench table as CSV text: its numbers alone, and with the other columns that people's tables have."""
    arrays, random = np.load(source), np.random.default_rng(0)
    count = len(arrays["y"])
    numbers = pd.DataFrame(arrays["X"]).add_prefix("x").assign(label=arrays["y"])
    mixed = numbers.round(3).assign(
        order_id=np.arange(count),
        reference=[f"T{number}" for number in range(count)],
        city=random.choice(["Bonn", "New York", "Rome, Italy"], count),
        day="2026-03-01",
    )
    notes = mixed.assign(city=mixed["city"].mask(mixed.index % 100 == 0, "two\nlines"))
    return {
        "numbers": numbers.to_csv(index=False),
        "mixed": mixed.to_csv(index=False),
        "all quoted": mixed.to_csv(index=False, quoting=csv.QUOTE_ALL),
        "cells of two lines": notes.to_csv(index=False),
    }


def measure(path: Path) -> tuple[float, float]:
    started = time.process_time()
    table = Table(path, ["label"])
    read = time.process_time()
    features = [name for name in table.frame if name != "label"]
    Encoding.learn(table, features, np.arange(len(table))).apply(table)
    return read - started, time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="an .npz file with X and y")
    source = parser.parse_args().table
    logging.disable(logging.WARNING)
    print("| file | to cells, s | to numbers, s |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for name, text in spellings(source).items():
            path = Path(folder, "table.csv")
            path.write_text(text)
            cells, numbers = np.min([measure(path) for _ in range(REPEATS)], axis=0)
            print(f"| {name} | {cells:.2f} | {numbers:.2f} |")


if __name__ == "__main__":
    main()
