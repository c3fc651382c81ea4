"""How the user asked for extraction to be done."""

from dataclasses import dataclass
from importlib.util import find_spec

from vadkit.errors import VadkitError, check_choice, require_extra
from vadkit.extract.backbones import is_stepwise

CHOICES: dict[str, tuple[object, ...]] = {
    "crops": (10, 5, 1),
    "recipe": ("wsadbench", "landscape", "native"),
    "engine": ("auto", "torch", "openvino"),
    "precision": ("auto", "float32", "int8"),
    "decoder": ("pyav", "decord", "cuda"),
    "dtype": ("float32", "float16"),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `extract_features` that a cluster's workers need too."""

    backbone: str
    crops: int = 10
    recipe: str | None = None
    weights: str | None = None
    fast: bool = False
    quick_feed: bool = True  # part of `fast`, except in the stores and runs that were made without it
    steps_version: int | None = None  # of a stepwise backbone: the newest, unless a store or a run has another
    device: str = "auto"
    engine: str = "auto"
    precision: str = "auto"
    compile: bool = False
    decoder: str = "pyav"
    dtype: str = "float32"
    fps: float | None = None

    def __post_init__(self) -> None:
        for option, choices in CHOICES.items():
            if option != "recipe" or self.recipe is not None:
                check_choice(f"--{option}", getattr(self, option), choices)
        check_fps(self.fps)
        if is_stepwise(self.backbone):
            if self.crops == 5 or self.recipe not in (None, "native"):
                raise VadkitError(f"--backbone {self.backbone} sees the whole picture. Leave out --crops and --recipe.")
            object.__setattr__(self, "crops", 1)  # 10 is only the default
        if self.precision == "int8":
            self._settle_int8()
        if self.decoder == "decord":
            require_extra("decord", "--decoder decord, which exists for x86-64 Linux only,")
        if self.decoder == "cuda" and (self.engine == "openvino" or "cpu" in self.device):
            raise VadkitError("--decoder cuda decodes on the GPU that runs the network. Use --decoder pyav on a CPU.")
        if self.engine == "openvino" and find_spec("openvino") is None:
            raise VadkitError("--engine openvino: it is not installed. Run: pip install openvino")
        if self.engine == "openvino" and (self.compile or "cuda" in self.device):
            raise VadkitError("--engine openvino runs on the CPU and compiles by itself. Use --engine auto.")

    def _settle_int8(self) -> None:
        if not (self.fast and self.backbone.startswith("timm:")):
            raise VadkitError("--precision int8 is for --backbone timm:NAME with --fast. Give both, or leave it out.")
        if self.engine == "torch" or self.compile or "cuda" in self.device:
            raise VadkitError(
                "--precision int8 runs on the CPU, by OpenVINO. Leave out --engine, --compile and --device."
            )
        require_extra("nncf", "--precision int8")
        object.__setattr__(self, "engine", "openvino")


def check_fps(fps: float | None) -> None:
    if fps is not None and not 0 < fps < float("inf"):
        raise VadkitError(f"--fps cannot be {fps}. Give the frames a second, such as 25.")
