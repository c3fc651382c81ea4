"""Time the detectors written here on one thread: fitting 7,000 rows beside CatBoost, and scoring ever more rows.

python scripts/benchmark_detectors.py DATA/adbench/Classical/32_shuttle.npz
"""

import argparse
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch
from threadpoolctl import threadpool_limits

import vadkit

MODELS = (
    *("catboost", "auto", "devnet", "prenet", "repen", "ganomaly", "feawad", "deepsad", "ddae", "rosas"),
    *("soelntl", "dualmgan", "tabrs", "aabigan"),
)


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Give the processor's seconds, and the most resident megabytes that it added."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.05):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    start = time.process_time()
    work()
    done.set()
    return time.process_time() - start, (max(sizes) - sizes[0]) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--models", nargs="+", default=MODELS, help="the first is the baseline")
    parser.add_argument("--patience", type=float, default=40, help="skip a scoring that would take more seconds")
    args = parser.parse_args()
    table = np.load(args.table)
    given = vadkit.protocols.row_supervision(table["y"], vadkit.protocols.Protocol(max_rows=10_000, label_ratio=0.1))
    rows, many = (
        table["X"][given.train].astype(float),
        np.resize(table["X"], (10**6, table["X"].shape[1])).astype(float),
    )
    torch.set_num_threads(1)
    vadkit.detectors.create("devnet", epochs=1).fit(rows, given.labels)  # torch's first optimiser loads much
    print(f"| model | fit {len(rows):,} rows, s | ratio | score 10⁴, s | 10⁵ | 10⁶ | MB added |\n" + "| --- " * 7 + "|")
    baseline = None
    for name in args.models:
        detector = vadkit.detectors.create(name, random_state=0)
        with threadpool_limits(1):
            start = time.process_time()
            detector.fit(rows, given.labels)
            fitting, scorings = time.process_time() - start, []
            for count in (10**4, 10**5, 10**6):
                if not scorings or 10 * scorings[-1][0] < args.patience:
                    scorings.append(timed(partial(detector.decision_function, many[:count])))
        baseline = baseline or fitting
        times = [f"{seconds:.2g}" for seconds, _ in scorings] + ["not run"] * (3 - len(scorings))
        added = max(megabytes for _, megabytes in scorings)
        print(f"| {name} | {fitting:.1f} | {fitting / baseline:.2f} | {' | '.join(times)} | {added:.0f} |", flush=True)


if __name__ == "__main__":
    main()
