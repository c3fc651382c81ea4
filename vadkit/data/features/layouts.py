"""Which files of someone else's folder belong to which video."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from vadkit._io.files import map_array, walk_files
from vadkit.data.features.ids import split_feature_name
from vadkit.errors import VadkitError

# A video's files by stream (RGB, then flow) and by crop; the crop is None for a file that holds them all.
VideoFiles = list[dict[int | None, str]]

_NO_FEATURES = re.compile(r"(^|/)(segmentation/all_rgbs|test_frame_mask|test_pixel_mask)/")
_TRUTH_VECTOR = re.compile(r"(^|/)gt([-_][^/]*)?\.npy")
_RGB_OF_FLOW = {"all_flows": "all_rgbs", "Flow": "RGB", "FlowTest": "RGBTest"}
_AUDIO = "__vggish.npy"
_NUMBERS = re.compile(rb"(\xef\xbb\xbf)?[-+.\deE\s,;]{200}")


def is_wsadbench(folder: Path) -> bool:
    return (folder / "all_rgbs").is_dir() and (folder / "splits").is_dir()


def _dimensions(path: Path) -> int | None:
    with suppress(VadkitError):
        return map_array(path).ndim
    return None


def _is_table_of_numbers(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_NUMBERS.match(file.read(256)))


def array_names(root: Path) -> list[str]:
    """List the arrays that can be videos: not masks, truth vectors, steps, pooled copies, or audio beside pictures."""
    names = [
        name
        for name in walk_files(root, ".npy")
        if not _NO_FEATURES.search(name)
        and not (_TRUTH_VECTOR.search(name) and _dimensions(root / name) == 1)
        and not (name.endswith(".cells.npy") and _dimensions(root / name) == 4)
        and not (name.endswith((".tracks.npy", ".looks.npy")) and _dimensions(root / name) == 1)
    ]
    names = [name for name in names if not name.endswith(_AUDIO)] or names
    return names or [name for name in walk_files(root, ".txt") if _is_table_of_numbers(root / name)]


def group_files(root: Path, names: list[str]) -> dict[str, VideoFiles]:
    """Give the files that each video should have, including those that its fellows show to be missing."""
    folders = {folder for name in names for folder in name.split("/")[:-1]}
    rgb_of = {flow: rgb for flow, rgb in _RGB_OF_FLOW.items() if {flow, rgb} <= folders}
    numbered = next((name for name in names if split_feature_name(name)[1] is not None), None)
    has_crop_files = numbered is not None and _dimensions(root / numbered) != 3
    videos: dict[str, VideoFiles] = defaultdict(lambda: [{}, {}])
    for name in names:
        as_rgb = _rename_folders(name, rgb_of)
        video, crop = split_feature_name(as_rgb, crops=has_crop_files)
        if (other := videos[video][as_rgb != name].setdefault(crop, name)) != name:
            raise VadkitError(f"{root / other} and {root / name} are both {video!r}. Remove or rename one.")
    crops = _expected_crops(videos)
    flow_of = {rgb: flow for flow, rgb in rgb_of.items()}
    return {video: _complete(videos[video], crops[_top(video)], rgb_of, flow_of) for video in sorted(videos, key=Path)}


def _top(video: str) -> str:
    return video.partition("/")[0] if "/" in video else ""


def _rename_folders(name: str, renamed: dict[str, str]) -> str:
    *folders, last = name.split("/")
    return "/".join([*(renamed.get(folder, folder) for folder in folders), last])


def _expected_crops(videos: dict[str, VideoFiles]) -> dict[str, list[int]]:
    """Expect every crop up to the highest, except in a folder that has one and the same crop of each video."""
    found: dict[str, set[int]] = defaultdict(set)
    for video, streams in videos.items():
        found[_top(video)] |= {crop for stream in streams for crop in stream if crop is not None}
    every = list(range(max((crop for crops in found.values() for crop in crops), default=0) + 1))
    return {top: list(crops) if len(crops) == 1 else every for top, crops in found.items()}


def _complete(streams: VideoFiles, crops: list[int], rgb_of: dict[str, str], flow_of: dict[str, str]) -> VideoFiles:
    crop, sample = next(iter((streams[0] or streams[1]).items()))
    sample = _rename_folders(sample, rgb_of)
    rgb: dict[int | None, str] = {None: sample}
    if crop is not None:
        rgb = {number: f"{sample[:-5]}{number}{sample[-4:]}" for number in crops}
    flow = {number: _rename_folders(name, flow_of) for number, name in rgb.items()}
    return [rgb] if flow == rgb else [rgb, flow]
