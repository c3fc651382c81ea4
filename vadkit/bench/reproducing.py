"""A whole `vadkit bench paper`: each of WSADBench's experiments that the data allow, and a page of what came of it."""

import logging
import tomllib
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from vadkit._io.files import walk_files
from vadkit._io.folders import writing
from vadkit._io.paths import PathLike
from vadkit.bench.grid import SHIPPED
from vadkit.bench.inputs import is_wsadbenchs
from vadkit.bench.job import run_grid
from vadkit.bench.paper_contents import EXHIBITS, Exhibit
from vadkit.bench.reporting import write_report
from vadkit.detectors.registry import DETECTORS
from vadkit.errors import VadkitError, check_choice, some
from vadkit.mil.methods import METHODS
from vadkit.mil.model import model_name
from vadkit.protocols.paper.data_sets import FILE_COUNTS, group_of, identify, modality_by_name
from vadkit.protocols.paper.published import CREDIT
from vadkit.protocols.paper.settings import LEAK
from vadkit.report.pages import REPORT_FILE, write_page
from vadkit.training.row_learners import table_model_name

log = logging.getLogger(__name__)

# The cheaper and better known come first, so that an interrupted run has those.
EXPERIMENTS = (
    *("ratio", "count", "calibration", "bags", "unlabelled", "noise", "cleanlab", "foundation", "ood"),
    *("alignment", "broadcast", "video"),
)
_OVERRIDES = ("experiment", "model", "seed", "seeds", "set", "device")
_WANTED = {
    "tabular": "ADBench's classical tables, such as 38_thyroid.npz",
    "image": "ADBench's CV_by_ViT",
    "text": "ADBench's NLP_by_RoBERTa",
    "classes": "tables of images with classes of anomaly, as vadkit embed writes",
    "video": "WSADBench's video features, such as CV_by_I3D/UCF_Crime",
}
_ALIGNED = "cv_by_i3d/ucf_crime"  # the only features whose alignments the paper compares
_PAGE_MARK = b'id="paper-contents"'


class _Outcome(NamedTuple):
    summary: dict[str, Any] | None = None  # of its grid
    obstacle: str | None = None
    uninstalled: tuple[str, ...] = ()  # its methods that lack their extra


def _has_classes(table: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(table) as archive:
        return "classes.npy" in archive.namelist()
    return False


def _find_data(folder: Path) -> tuple[dict[str, list[str]], list[str]]:
    """Give the paper's data by kind, and the files that only look like its own. Paths start at the folder."""
    found: dict[str, list[str]] = {kind: [] for kind in _WANTED}
    unlike = []
    for name in walk_files(folder, ".npz"):
        path = folder.absolute() / name
        if identify(path):
            found[modality_by_name(path)].append(name)
        elif group_of(path):
            unlike.append(name)
        elif _has_classes(path):
            found["classes"].append(name)
    for depth in range(1, 4):
        stores = (path for path in sorted(folder.glob("/".join(["[!.]*"] * depth))) if path.is_dir())
        found["video"] += [path.relative_to(folder).as_posix() for path in stores if is_wsadbenchs([path])]
    return found, unlike


def _own_models(experiment: str) -> list[str]:
    return tomllib.loads((SHIPPED / f"{experiment}.toml").read_text())["model"]


def _chosen_models(experiment: str, wanted: list[str] | None) -> list[str]:
    """A method of the paper runs where the paper has it, and any other wherever its kind does."""
    own = _own_models(experiment)
    if wanted is None:
        return own
    papers = {name for each in EXPERIMENTS for name in _own_models(each)}
    kinds = {name in METHODS for name in own}
    name_of = model_name if experiment in ("alignment", "video") else table_model_name
    names = dict.fromkeys(map(name_of, wanted))
    return [name for name in names if name in own or (name not in papers and (name in METHODS) in kinds)]


def _is_installed(model: str) -> bool:
    extra = (METHODS | DETECTORS)[model].extra
    return extra is None or find_spec(extra) is not None


def _run_experiment(
    experiment: str, found: dict[str, list[str]], overrides: dict[str, Any], options: dict[str, Any]
) -> _Outcome:
    kinds = dict.fromkeys(kind for each in EXHIBITS if each.experiment == experiment for kind in each.modalities)
    files = [name for kind in kinds for name in found[kind]]
    if experiment == "alignment":
        files = [name for name in files if (options["data"] / name).resolve().as_posix().lower().endswith(_ALIGNED)]
    if not files:
        return _Outcome(obstacle=f"It needs {_WANTED[next(iter(kinds))]}.")
    models = _chosen_models(experiment, overrides.get("model"))
    uninstalled = tuple(name for name in models if not _is_installed(name))
    if not models:
        return _Outcome(obstacle="The paper runs none of the chosen methods in this experiment.")
    if len(uninstalled) == len(models):
        return _Outcome(obstacle=f"It needs the extras of {some(uninstalled)}, which vadkit list names.")
    data = {"features": files} if "video" in kinds else {"table": files, "protocol": "paper"}
    overrides = overrides | data | {"model": [name for name in models if name not in uninstalled]}
    log.info("The experiment %s", experiment)
    try:
        summary = run_grid(SHIPPED / f"{experiment}.toml", overrides=overrides, **options)
        if not options.get("dry_run"):
            write_report(summary["out"], progress=options.get("progress", True))
    except VadkitError as error:
        return _Outcome(obstacle=str(error))
    return _Outcome(summary, uninstalled=uninstalled)


def _files(exhibit: Exhibit, folder: Path, found: dict[str, list[str]]) -> list[str]:
    """A report's files have their modality in front where it has several."""
    kind, _, name = exhibit.pattern.partition("/")
    prefixes = ["", *(f"{modality}-" for modality in exhibit.modalities if found[modality])]
    paths = (path for prefix in prefixes for path in sorted(folder.glob(f"{exhibit.experiment}/{kind}/{prefix}{name}")))
    return [path.relative_to(folder).as_posix() for path in paths]


def _entry(
    exhibit: Exhibit, outcome: _Outcome, folder: Path, found: dict[str, list[str]], dry_run: bool
) -> dict[str, Any]:
    entry: dict[str, Any] = {"label": exhibit.label, "subject": exhibit.subject, "experiment": exhibit.experiment}
    if not any(found[kind] for kind in exhibit.modalities):
        return entry | {"reason": f"It needs {_WANTED[exhibit.modalities[0]]}."}
    if outcome.obstacle:
        return entry | {"reason": outcome.obstacle}
    files = [] if dry_run else _files(exhibit, folder, found)
    if not files and not dry_run:
        return entry | {"reason": "The results have too few data sets or methods for it, or none that the paper has."}
    limits = [
        f"{len(found[kind])} of the {FILE_COUNTS[kind]} {kind} files"
        for kind in exhibit.modalities
        if len(found[kind]) < FILE_COUNTS.get(kind, 0)
    ]
    if outcome.uninstalled:
        limits.append(f"not installed: {some(outcome.uninstalled)}")
    return entry | {"files": files, "limits": limits}


def _check_folder(folder: Path) -> None:
    page = folder / REPORT_FILE
    if folder.is_file() or (page.exists() and _PAGE_MARK not in page.read_bytes()):
        raise VadkitError(f"{folder}: is a file, or holds another {REPORT_FILE}. Choose another --out.")


def _as_list(value: Any) -> list[str]:
    return list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]


def reproduce_paper(
    data: PathLike, *, out: PathLike | None = None, overrides: Mapping[str, Any] | None = None, **options: Any
) -> dict[str, Any]:
    """Make each of WSADBench's tables and figures that the data allow, as `vadkit bench paper` does. A rerun resumes.

    Args:
        data: A folder with ADBench's files or WSADBench's video features, as they were published.
        out: The folder for the page and for each experiment's grid. The default is `results/wsadbench`.
        overrides: `experiment` and `model` choose some of them, and a model that the paper lacks is added. `seeds`,
            `set` and `device` are as in a grid.
        **options: Those of `run_grid`, such as `jobs` and `dry_run`.

    Returns:
        What `--json` prints: the tables and figures that are `made`, with their files, and those that are `not_made`,
        each with its reason.
    """
    root, folder, changes = Path(data), Path(out or "results/wsadbench"), dict(overrides or {})
    for key in changes:
        check_choice("A key of --override, for the paper,", key, _OVERRIDES)
    chosen = _as_list(changes.pop("experiment", EXPERIMENTS))
    for experiment in chosen:
        check_choice("experiment", experiment, EXPERIMENTS)
    if "model" in changes:
        changes["model"] = _as_list(changes["model"])
    _check_folder(folder)
    found, unlike = _find_data(root)
    if not any(found.values()):
        raise VadkitError(f"{root}: has none of the paper's data. Give a folder with {' or '.join(_WANTED.values())}.")
    outcomes = dict.fromkeys(EXPERIMENTS, _Outcome(obstacle="Its experiment was not chosen."))
    for name in EXPERIMENTS:
        if name in chosen:
            outcomes[name] = _run_experiment(name, found, changes, options | {"data": root, "out": folder / name})
        elif (folder / name / REPORT_FILE).exists():  # from an earlier command
            outcomes[name] = _Outcome()
    grids = {name: outcome.summary for name, outcome in outcomes.items() if outcome.summary}
    if not grids:
        raise VadkitError(f"No experiment can run. {chosen[0]}: {outcomes[chosen[0]].obstacle}")
    dry_run = bool(options.get("dry_run"))
    entries = [_entry(each, outcomes[each.experiment], folder, found, dry_run) for each in EXHIBITS]
    result = {
        **{key: sum(grid.get(key, 0) for grid in grids.values()) for key in ("cells", "stored", "to_run", "failures")},
        "made": [entry for entry in entries if "files" in entry],
        "not_made": [entry for entry in entries if "reason" in entry],
        "passed_over": unlike,
        "failed": {key: cause for grid in grids.values() for key, cause in grid.get("failed", {}).items()},
    }
    if dry_run:
        return result
    with writing(folder):
        return result | {"report": str(write_page("paper.html", folder, **result, leak=LEAK, credit=CREDIT))}
