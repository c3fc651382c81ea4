"""A whole `vadkit doctor`."""

import logging
import math
import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vadkit._io.paths import PathLike
from vadkit._runtime.machine import resolve_devices, usable_cores
from vadkit._runtime.weights import NotCached, cached_only
from vadkit.errors import VadkitError
from vadkit.extract.doctor.footage import FootageSurvey, draw_video, measure_footage
from vadkit.extract.doctor.inventory import check_kinetics_weights, describe_machine
from vadkit.extract.doctor.trial import Trial
from vadkit.extract.feeding import cores_to_feed, decoders_and_threads
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.settings import Settings
from vadkit.video.sources import find_sources

log = logging.getLogger(__name__)


def examine_machine(
    videos: PathLike | None = None,
    *,
    backbone: str = "scene",
    crops: int = 10,
    weights: PathLike | None = None,
    fast: bool = False,
    device: str = "auto",
) -> dict[str, Any]:
    """Check this machine and time a backbone on it, as `vadkit doctor` does. Nothing is downloaded.

    Args:
        videos: A video or a folder whose extraction is to be estimated. Without one, a drawn 720p video is timed.
        backbone: The backbone to try.
        crops: How many crops of each frame the extraction would take: 10, 5 or 1.
        weights: A checkpoint, or `"random"`. The default is the published one if it is cached, and else random.
        fast: Whether the extraction would be approximate.
        device: The devices that the extraction would use. The CPU is always tried too.

    Returns:
        What `--json` prints: the `machine`, the `backbone`, the `kinetics_weights` found, the `footage`, each of the
        `devices` with its error and speed, the `estimate`, and the cause of whatever `failed`.

    Raises:
        VadkitError: An option is wrong, or none of the videos can be read.
    """
    given = None if weights is None else os.fspath(weights)
    settings = Settings(backbone=backbone, crops=crops, weights=given, fast=fast, device=device)
    sources = None if videos is None else find_sources([videos])
    machine, chosen = describe_machine(), resolve_devices(device)
    failed = {"cuda": machine["gpu_fault"]} if machine["gpu_fault"] else {}
    frozen = _at_hand(settings, failed)
    recipe = frozen.recipe
    hashes = check_kinetics_weights(recipe.backbone, given)
    for each in hashes:
        if each["matches"] is False and each["from"] == "cache":
            failed[each["file"]] = "is not the file that others downloaded. Delete it from vadkit's cache of weights."

    log.info("Timing the decoder.")
    with TemporaryDirectory() as scratch:
        footage = measure_footage(sources or [draw_video(Path(scratch))], recipe, is_drawn=not sources)
    failed |= {f"video {video}": cause for video, cause in footage.failed.items()}
    if frozen.has_network:
        devices = _try_devices(Trial(frozen, settings, footage.samples), ["cpu", *chosen], failed)
        working = {name: devices[name] for name in chosen if name in devices and devices[name]["agrees"]}
    else:
        devices, working = {}, {"cpu": {"decoding_cores": usable_cores(), "inputs_a_second": math.inf}}
    return {
        "machine": machine,
        "backbone": {
            "name": recipe.backbone,
            **{key: getattr(recipe, key) for key in ("crops", "fast", "random_weights")},
        },
        "kinetics_weights": hashes,
        "footage": {
            **{key: getattr(footage, key) if sources else None for key in ("videos", "frames", "clips")},
            "sizes": [f"{width}x{height}" for width, height in sorted(footage.sizes)],
            "decoded_clips_a_second": 1 / footage.seconds_a_clip,
            "inputs_a_clip": footage.inputs_a_clip,
        },
        "devices": devices,
        "estimate": _estimate(footage, working, is_drawn=not sources) if working else None,
        "failed": failed,
    }


def _at_hand(settings: Settings, failed: dict[str, str]) -> FrozenBackbone:
    """Random weights take as long as the published ones, so they stand in where those are absent or damaged."""
    with cached_only():
        try:
            return FrozenBackbone(settings)
        except VadkitError as error:
            if settings.weights:
                raise
            stand_in = FrozenBackbone(replace(settings, weights="random"))  # a wrong option is refused again
            if not isinstance(error, NotCached):
                failed["weights"] = str(error).replace(str(Path.home()), "~")
            return stand_in


def _try_devices(trial: Trial, names: list[str], failed: dict[str, str]) -> dict[str, dict[str, Any]]:
    devices = {}
    for name in dict.fromkeys(names):
        log.info("Trying %s.", name)
        try:
            devices[name] = trial.run(name)
        except (VadkitError, RuntimeError) as error:  # what CUDA, cuDNN and OpenVINO raise
            failed[name] = str(error).strip().partition("\n")[0]
            continue
        if reason := devices[name]["fallback_reason"]:
            failed["openvino"] = reason.replace(str(Path.home()), "~")
        if not devices[name]["agrees"]:
            failed[name] = "its features differ from plain float32 on the CPU. Do not extract on it, and report this."
    return devices


def _estimate(footage: FootageSurvey, devices: dict[str, dict[str, Any]], *, is_drawn: bool) -> dict[str, Any]:
    """Decoders work beside a GPU, but take their time from a CPU's network."""
    cores = max(each["decoding_cores"] for each in devices.values())
    decoders, _ = decoders_and_threads(cores, cores if is_drawn or footage.can_split else footage.videos)
    decoding = footage.seconds_a_clip / decoders
    network = footage.inputs_a_clip / sum(each["inputs_a_second"] for each in devices.values())
    shared = network + footage.seconds_a_clip * footage.threads / usable_cores() if "cpu" in devices else network
    seconds = max(decoding, shared)
    return {
        "devices": list(devices),
        "decoders": decoders,
        "cores_needed": None if "cpu" in devices else cores_to_feed(footage.seconds_a_clip * footage.threads, network),
        "bottleneck": "decoding" if decoding > network else "network",
        "clips_a_second": 1 / seconds,
        "times_real_time": footage.clip_seconds / seconds,
        "seconds": footage.clips * seconds if footage.clips and not is_drawn else None,
    }
