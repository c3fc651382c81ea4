"""What a feature is: everything that must agree for two stores to be mixed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from vadkit.data.features.steps import STEP_ARRAYS
from vadkit.errors import VadkitError

RECIPE_VERSION = 3
# What an older record stands for where it is silent. A new field gets its line here, and nothing else changes.
_SINCE_VERSION_2: dict[str, Any] = {"response": (), "scene": 0, "quick_feed": False}
_SINCE_VERSION_3 = "cell_dim", "look_dim", "look_network"
_FIRST_STEPS, _FIRST_CELL_DIM = 1, 45  # the only steps that version 2 could describe
# Version 1 required no field, so another program's record may name little but its backbone.
_UNSTATED = {
    "backbone": "",
    "weights": "",
    "random_weights": False,
    "resize": (0, 0),
    "crop_size": (0, 0),
    "crops": 0,
    "clip_frames": 16,
    "frames_used": (),
    "mean": (),
    "std": (),
    "dim": 0,
    "fast": False,
}
_SAME_RESPONSE = 1e-4  # far above what another processor changes


class CropWindow(NamedTuple):
    """A part of the resized frame, or of its mirror image."""

    mirrored: bool
    top: int
    left: int
    height: int
    width: int

    def cut(self, clip: Any) -> Any:
        """Take it from a tensor or an array of shape (..., H, W)."""
        rows = clip[..., self.top : self.top + self.height, :]
        if self.mirrored:
            rows = rows[..., ::-1] if isinstance(rows, np.ndarray) else rows.flip(-1)
        return rows[..., self.left : self.left + self.width]


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    backbone: str
    weights: str  # a hash of the tensors, whatever file held them
    random_weights: bool
    resize: tuple[int, int]  # height, width
    crop_size: tuple[int, int]
    crops: int
    clip_frames: int
    frames_used: tuple[int, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    dim: int
    fast: bool
    response: tuple[float, ...]  # of a plugin's network to fixed pictures, which an edit of its code changes
    steps_version: int = msgspec.field(name="scene")  # of a stepwise backbone's measurements; 0 for any other
    quick_feed: bool = False  # large frames are resized cheaply, and a still clip repeats the row before it
    cell_dim: int = 0  # the channels of each cell; 0 where only clips are kept
    look_dim: int = 0  # of each look's vector; 0 where no tracks and looks are kept
    look_network: str = ""  # the image-text network whose image half made the looks

    @property
    def has_steps(self) -> bool:
        return self.cell_dim > 0

    @property
    def step_arrays(self) -> tuple[str, ...]:
        """The arrays that are kept beside each video's clips."""
        if self.look_dim:
            return STEP_ARRAYS
        return ("cells",) if self.has_steps else ()

    def to_json(self) -> dict[str, Any]:
        """Write the oldest version that can say it, so that equal features have equal records in every release."""
        fields = msgspec.json.decode(msgspec.json.encode(self))
        if not self.quick_feed:
            del fields["quick_feed"]
        if self.steps_version > _FIRST_STEPS:
            return {"version": RECIPE_VERSION, **fields}
        fields = {key: value for key, value in fields.items() if key not in _SINCE_VERSION_3}
        if any(fields.get(key) for key in _SINCE_VERSION_2):
            return {"version": 2, **fields}
        return {key: value for key, value in fields.items() if key not in _SINCE_VERSION_2}

    def differences(self, self_is: str, other: "Recipe", other_is: str) -> str:
        """Give an indented line for each field that differs, and so nothing where the features may be mixed."""
        ours, theirs = (msgspec.json.decode(msgspec.json.encode(each)) for each in (self, other))
        for fields in (ours, theirs):  # pooling drops the steps, and with those of the first version their number
            fields["scene"] = fields["scene"] or _FIRST_STEPS
        lines = [
            f"{key}: {ours[key]} {self_is}, {theirs[key]} {other_is}"
            for key in ours
            if key not in ("response", "cell_dim", "look_dim") and ours[key] != theirs[key]
        ]
        if not lines and self.response and other.response and not _are_close(self.response, other.response):
            lines = [f"response: the code of {self.backbone} has changed, and now gives other features"]
        return "".join(f"\n  {line}" for line in lines)

    def without_cells(self) -> "Recipe":
        version = 0 if self.steps_version == _FIRST_STEPS else self.steps_version
        return msgspec.structs.replace(self, steps_version=version, cell_dim=0, look_dim=0)

    @property
    def shares_trunk(self) -> bool:
        return self.fast and self.crops > 1

    def crop_windows(self) -> list[CropWindow]:
        """List the crops in the order of torchvision's TenCrop."""
        low, right = self.resize[0] - self.crop_size[0], self.resize[1] - self.crop_size[1]
        five = [(0, 0), (0, right), (low, 0), (low, right), (round(low / 2), round(right / 2))]
        ten = [CropWindow(mirrored, *corner, *self.crop_size) for mirrored in (False, True) for corner in five]
        return [ten[4]] if self.crops == 1 else ten[: self.crops]

    def views(self) -> list[CropWindow]:
        """List what the network is run on: each crop or, with a shared trunk, the frame and its mirror."""
        if self.shares_trunk:
            return [CropWindow(mirrored, 0, 0, *self.resize) for mirrored in (False, True)[: self.crops // 5]]
        return self.crop_windows()

    @property
    def view_shape(self) -> tuple[int, int, int, int]:
        view = self.views()[0]
        return 3, len(self.frames_used), view.height, view.width


def _are_close(first: Sequence[float], second: Sequence[float]) -> bool:
    return len(first) == len(second) and np.allclose(first, second, 0, _SAME_RESPONSE * np.abs(first).max())


def read_recipes(record: dict[str, Any] | None, name: object) -> list[Recipe | None]:
    """Upgrade a stored record: give a recipe for each fused set of features, or None where it is unknown."""
    if record is None:
        return [None]
    try:
        if "fused" in record:
            parts = msgspec.convert(record["fused"], list[dict[str, Any] | None])
            return [recipe for part in parts for recipe in read_recipes(part, name)]
        fields = dict(record)
        if (version := msgspec.convert(fields.pop("version", 1), int)) > RECIPE_VERSION:
            raise VadkitError(f"{name}: its recipe has version {version}, from a later release. Upgrade vadkit.")
        if version == 1:
            fields = _UNSTATED | _SINCE_VERSION_2 | {key: fields[key] for key in _UNSTATED if key in fields}
        if version == 2 and fields.get("scene"):
            fields["cell_dim"] = _FIRST_CELL_DIM
        return [msgspec.convert(fields, Recipe)]
    except msgspec.ValidationError as error:
        raise VadkitError(f"{name}: its `recipe` is damaged ({error}). Restore it from a copy.") from error
