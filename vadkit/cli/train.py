"""Learn from normal footage, video-level labels or a table, evaluate on the test part, and save a run folder."""

import argparse
import re
from typing import Any

import vadkit
from vadkit.cli.options import add_label_options, add_layout_options, add_table_options, key_and_value
from vadkit.cli.results import describe, run_result

__all__ = ["describe"]

EXAMPLE = """  vadkit train --model arnet --segments 32      # the one store under features/
  vadkit train --features features/sf50 --labels labels.csv --model sultani --set lr=0.01
  vadkit train --features CV_by_I3D/UCF_Crime --model rtfm --seeds 3
  vadkit train --from runs/site --features features/new-camera --out runs/new-camera
  vadkit train --from runs/site --marks detections/marks.csv --out runs/site-2
  vadkit train --table payments.csv --label-column fraud"""


def _seeds(text: str) -> list[int]:
    if not re.fullmatch(r"[0-9]{1,18}(,[0-9]{1,18})*,?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no seed. Give a count, such as 3, or a list, such as 0 1 2")
    return [int(part) for part in text.split(",") if part]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", help="see `vadkit list` (auto)")
    add("--seed", type=int, help="for the weights, the batches and a held-out split (0)")
    add("--seeds", nargs="+", type=_seeds, metavar="N", help="give mean and deviation: a count, or a list as 0 1 2")
    add("--set", nargs="+", action="extend", type=key_and_value, metavar="KEY=VALUE", help="a setting of the model")
    add("--validation", type=float, metavar="SHARE", help="of the training data, set aside and scored to choose by")
    add("--device", help="auto, cpu, cuda or cuda:1 (auto)")
    add("--out", metavar="RUN", help="where to write (runs/MODEL-DATA-seedN)")
    video = parser.add_argument_group("on video")
    add = video.add_argument
    add("--features", action="append", metavar="STORE", help="a store, a release or a folder of arrays; repeat to fuse")
    add("--from", dest="from_run", metavar="RUN", help="correct this run by --marks, or adapt it to --features")
    add("--marks", nargs="+", action="extend", metavar="FILE", help="the marks.csv of a detections folder")
    add("--ignore", action="append", metavar="[CAMERA:]X,Y,WIDTH,HEIGHT", help="pixels to leave out; repeatable")
    add("--event", dest="events", action="append", metavar="TEXT", help="what to look for, in words; repeatable")
    add("--segments", type=int, help="parts that each training video is pooled to (32)")
    add_label_options(video)
    add_layout_options(video)
    add("--smooth", type=int, metavar="CLIPS", help="average scores over this odd number of clips (1)")
    add("--log", choices=("tensorboard",), help="write each epoch's loss to tensorboard/ beside the run")
    add("--alignment", choices=("frame", "grid"), help="how scores meet frames (frame)")
    add(
        "--calibration",
        choices=("auto", "cross-fit", "none"),
        help="how a threshold for vadkit detect is found; cross-fitting trains three more times (auto)",
    )
    add_table_options(parser)


def run(options: dict[str, Any]) -> dict[str, Any]:
    from vadkit.training.options import check_kind

    given = {key: value for key, value in options.items() if value is not None and value is not False}
    given["settings"] = dict(given.pop("set", ()))
    seeds = [seed for group in given.pop("seeds", ()) for seed in group]
    check_kind(given)
    if seeds:
        first = given.pop("seed", 0)
        return vadkit.train_seeds(seeds=seeds if len(seeds) > 1 else range(first, first + seeds[0]), **given)
    trained = vadkit.train_table(**given) if "table" in given else vadkit.train(**given)
    return run_result(trained, trained.metrics)
