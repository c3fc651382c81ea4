"""A run's network as ONNX, with its windows, its crops and its smoothing inside the graph."""

import logging
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vadkit import __version__
from vadkit._io.drafts import publish
from vadkit._io.folders import writing
from vadkit._io.paths import PathLike
from vadkit.data.runs.folders import MODEL_FILE, is_table_run
from vadkit.data.runs.seeds import one_run
from vadkit.errors import VadkitError, require_extra
from vadkit.mil.methods import METHODS
from vadkit.mil.model import Model, load
from vadkit.mil.registry import check_clip_model
from vadkit.mil.windows import Window

_OPSET, _IR_VERSION = 18, 8
_NO_WINDOW = 2**40
_TOLERANCE = 1e-3
_REMEDY = "To score from Python, use vadkit.open_predictor; to export, train a network such as --model arnet."

# `windows.stretches` and `smooth_scores` in ONNX's own syntax. The network goes between `bags` and `scored`.
_GRAPH = """
vadkit (float[clips, crops, {dim}] features) => (float[clips] scores, float[clips, crops] crop_scores) {{
    zero = Constant <value_ints = [0]> ()
    one = Constant <value_ints = [1]> ()
    window = Constant <value_ints = [{window}]> ()
    margin = Constant <value_ints = [{margin}]> ()
    length = Shape <end = 1> (features)
    last_clip = Sub (length, one)
    last_window = Div (last_clip, window)
    windows = Add (last_window, one)
    turns = Squeeze (windows)
    go = Constant <value = bool {{1}}> ()
    no_parts = SequenceEmpty ()
    parts = Loop (turns, go, no_parts) <body = stretch (int64 turn, bool going, seq(float[?, ?]) before)
            => (bool still_going, seq(float[?, ?]) after) {{
        still_going = Identity (going)
        start = Mul (turn, window)
        whole_end = Add (start, window)
        end = Min (whole_end, length)
        reach = Add (window, margin)
        reached = Sub (end, reach)
        first = Max (reached, zero)
        last = Add (end, margin)
        seen = Slice (features, first, last, zero)
        bags = Transpose <perm = [1, 0, 2]> (seen)
        kept_start = Sub (start, first)
        kept_end = Sub (end, first)
        kept = Slice (scored, kept_start, kept_end, one)
        after = SequenceInsert (before, kept)
    }}>
    joined = ConcatFromSequence <axis = 1> (parts)
    channels = Unsqueeze (joined, zero)
    averaged = AveragePool <kernel_shape = [{smooth}], pads = [{half}, {half}], count_include_pad = 0> (channels)
    smoothed = Squeeze (averaged, zero)
    crop_scores = Transpose (smoothed)
    scores = ReduceMean <keepdims = 0> (crop_scores, one)
}}
"""


def export_onnx(run: PathLike, *, out: PathLike | None = None) -> Path:
    """Write a run's network as ONNX, as `vadkit export` does. It needs the `onnx` extra.

    The graph maps `features` (clips, crops, dim) of any length to `scores` (clips,) and `crop_scores` (clips, crops).
    It is written only if ONNX Runtime gives the run's scores with it.

    Args:
        run: A run on video, or a file that `Model.save` wrote.
        out: The `.onnx` file to write. The default is `model.onnx` in the run's folder.

    Returns:
        The path of the file.

    Raises:
        VadkitError: The model is no network of clips, or ONNX cannot express it.
    """
    file = one_run(run) / MODEL_FILE if Path(run).is_dir() else Path(run)
    path = file.with_suffix(".onnx") if out is None else Path(out)
    if path.suffix.lower() != ".onnx":
        raise VadkitError(f"{path}: does not end in .onnx. Give --out such a name.")
    model = _load_network(file, run)
    require_extra("onnx", "Exporting")
    try:
        content = _wrapped(_traced(model), model).SerializeToString()
        _compare(content, model)
    except ModuleNotFoundError as error:
        raise VadkitError(f'Exporting needs {error.name}. In a clone of vadkit, run: pip install ".[onnx]"') from error
    except Exception as error:  # a plugin's code can stop the exporter or the runtime in any way
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:300]
        raise VadkitError(
            f"{run}: {model.name} cannot be exported ({cause}). Its forward must use only operations that "
            "torch.export takes, and must not branch on its input's values or length."
        ) from error
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        publish(path, content)
    return path


def _load_network(file: Path, run: PathLike) -> Model:
    if is_table_run(file.parent):
        raise VadkitError(f"{run}: was trained on a table, and only runs on video are exported. Use vadkit detect.")
    check_clip_model(file, _REMEDY)
    if (model := load(file, device="cpu")).name not in METHODS:
        raise VadkitError(f"{run}: {model.name} is a detector of rows, which cannot be exported. {_REMEDY}")
    return model


def _traced(model: Model) -> Any:
    """Give the graph of the network alone, from (crops, clips, dim) to (crops, clips)."""
    exporter = logging.getLogger("torch.onnx")
    level, free = exporter.level, torch.export.Dim.AUTO
    exporter.setLevel(logging.ERROR)  # it lists the operations of other libraries that it could not register
    try:
        program = torch.onnx.export(
            model.network,
            (torch.ones(3, 11, model.dim),),
            dynamic_shapes=({0: free, 1: free},),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    finally:
        exporter.setLevel(level)
    assert program is not None
    return program.model_proto


def _wrapped(traced: Any, model: Model) -> Any:
    from onnx import compose, helper, parser

    clips, margin = model.window or Window(_NO_WINDOW)
    sizes = {"dim": model.dim, "window": clips, "margin": margin, "smooth": model.smooth, "half": model.smooth // 2}
    graph, network = parser.parse_graph(_GRAPH.format(**sizes)), compose.add_prefix_graph(traced.graph, "network/")
    for node in network.node:
        del node.metadata_props[:]  # they hold the paths of the source files
    body = next(node for node in graph.node if node.op_type == "Loop").attribute[0].g
    nodes, place = list(body.node), [node.output[0] for node in body.node].index("bags") + 1
    nodes[place:place] = [
        helper.make_node("Identity", ["bags"], [network.input[0].name]),
        *network.node,
        helper.make_node("Identity", [network.output[0].name], ["scored"]),
    ]
    del body.node[:]
    body.node.extend(nodes)
    body.initializer.extend(network.initializer)
    made_by = {"producer_name": "vadkit", "producer_version": __version__, "ir_version": _IR_VERSION}
    return helper.make_model(graph, opset_imports=traced.opset_import, functions=traced.functions, **made_by)


def _compare(content: bytes, model: Model) -> None:
    """The exporter may fix a length or a branch without a word, so several lengths are tried."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, torch.get_num_threads()
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    for clips, crops in ((1, 1), (5, 2), (sum(model.window or Window(100)) + 7, 1)):
        bag = random.random((clips, crops, model.dim), np.float32)
        (found,), expected = session.run(["crop_scores"], {"features": bag}), model.score_crops(bag)
        if found.shape != expected.shape or not np.allclose(found, expected, _TOLERANCE, _TOLERANCE / 10):
            raise ValueError(f"ONNX Runtime gives other scores for {clips} clips")
