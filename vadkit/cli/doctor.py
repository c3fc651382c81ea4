"""Say what this machine has, check its devices against the CPU, and estimate how long an extraction will take."""

import argparse
from collections.abc import Iterator
from typing import Any

from vadkit import extract
from vadkit.errors import some
from vadkit.extract.backbones import BACKBONES
from vadkit.extract.settings import CHOICES

EXAMPLE = """  vadkit doctor                         # on a drawn video
  vadkit doctor footage/ --backbone sf50"""
_MATCHES = {True: "as published", False: "not the published file", None: "no hash is known to compare with"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="?", metavar="FOLDER", help="the videos to estimate the time for (a drawn one)")
    add("--backbone", default="scene", help=f"{', '.join(BACKBONES)} (scene)")
    add("--crops", type=int, choices=CHOICES["crops"], default=10, help="crops of each frame; scene has one (10)")
    add("--weights", metavar="FILE|random", help="a checkpoint to use (the publisher's if it is cached, else random)")
    add("--fast", action="store_true", help="time the approximate features")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:0,cuda:1; the CPU is always tried too (auto)")


def run(options: dict[str, Any]) -> dict[str, Any]:
    return extract.examine_machine(**options)


def _duration(seconds: float) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    return next((f"{seconds / size:.1f} {name}" for name, size in units if seconds >= 2 * size), f"{seconds:.0f} s")


def _rate(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"


def _machine(result: dict[str, Any]) -> Iterator[tuple[str, str]]:
    machine = result["machine"]
    yield "system", machine["system"]
    yield "processor", "{processor}, {instructions}, {cores} cores, {memory_gb} GB".format(**machine)
    for device, gpu in machine["gpus"].items():
        yield "GPU", "{}: {name}, {memory_gb} GB, capability {capability}".format(device, **gpu)
    if not machine["gpus"]:
        yield "GPU", "none that torch can use"
    yield "versions", ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    for each in result["kinetics_weights"]:
        yield "weights", "{backbone} ({from}): {}, sha256 {sha256}".format(_MATCHES[each["matches"]], **each)


def _speeds(result: dict[str, Any]) -> Iterator[tuple[str, str]]:
    backbone, footage, estimate = result["backbone"], result["footage"], result["estimate"]
    flags = f"--crops {backbone['crops']} --fast" if backbone["fast"] else f"--crops {backbone['crops']}"
    weights = f", with {'random' if backbone['random_weights'] else 'real'} weights" if result["devices"] else ""
    yield "backbone", f"{backbone['name']} {flags}{weights}"
    amount = "{videos:,} videos, {frames:,} frames".format(**footage) if footage["videos"] else "a drawn video"
    yield "footage", f"{amount}, {some(footage['sizes'], 3)}"
    yield "decoding", f"{_rate(footage['decoded_clips_a_second'])} clips a second for each decoder"
    for name, device in result["devices"].items():
        speed = f"{_rate(device['inputs_a_second'] / footage['inputs_a_clip'])} clips a second"
        error = "not finite" if device["error"] is None else f"{device['error']:.0e}"
        verdict = "agrees" if device["agrees"] else "DISAGREES"
        yield name, f"{speed} ({device['engine']}, {device['precision']}); {verdict} with plain float32, error {error}"
    if estimate:
        needed = f"; {estimate['cores_needed']} cores keep the network busy" if estimate["cores_needed"] else ""
        yield "bottleneck", f"{estimate['bottleneck']}, with {estimate['decoders']} decoders{needed}"
        whole = f", about {_duration(estimate['seconds'])} in all" if estimate["seconds"] else ""
        yield "estimate", f"{_rate(estimate['times_real_time'])} times real time on {some(estimate['devices'])}{whole}"


def describe(result: dict[str, Any]) -> str:
    failures = (("FAILED", f"{name}: {cause}") for name, cause in result["failed"].items())
    return "\n".join(f"{heading:12}{text}" for heading, text in (*_machine(result), *_speeds(result), *failures))
