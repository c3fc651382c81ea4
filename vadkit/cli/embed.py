"""Turn a folder of images, or a file of texts, into a table for vadkit train."""

import argparse
from typing import Any

import vadkit

EXAMPLE = """  vadkit embed --images mvtec/bottle --encoder resnet18 --out bottle.npz
  vadkit embed --texts tickets.csv --text-column body --encoder roberta --out tickets.npz"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--images", metavar="FOLDER", help="an image's class is the folder that holds it")
    add(
        "--texts", metavar="FILE", help="a .txt with one on each line, or a table with text and any of id, label, class"
    )
    add("--encoder", help="resnet18 (the default), vit or timm:NAME; bert (the default) or roberta; or hf:REPOSITORY")
    add("--out", metavar="TABLE", help=".npz, .parquet or .csv (INPUT-ENCODER.npz)")
    add("--normal", nargs="+", action="extend", metavar="CLASS", help="the rest are anomalies (normal, good)")
    add("--text-column", metavar="NAME", help="(text)")
    add("--label-column", metavar="NAME", help="(label)")
    add("--weights", metavar="PATH", help="a local copy: timm's checkpoint, or a model's folder")
    add("--device", help="auto, cpu, cuda or cuda:1 (auto)")


def run(options: dict[str, Any]) -> dict[str, Any]:
    return vadkit.embed(**{key: value for key, value in options.items() if value is not None})


def describe(result: dict[str, Any]) -> str:
    unlabelled = result["rows"] - result["normal"] - result["anomalies"]
    counts = f"{result['normal']:,} normal, {result['anomalies']:,} anomalies, {unlabelled:,} unlabelled"
    failures = (f"  failed: {message}" for message in result["failed"].values())
    return "\n".join([f"{result['table']}: {result['rows']:,} rows from {result['encoder']} ({counts})", *failures])
