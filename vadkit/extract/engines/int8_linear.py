"""Running a transformer's linear layers in 8-bit integers, with no calibration.

Each token is scaled by its own largest value. A few channels of a transformer are far larger than the rest and would
take the whole range, so a Hadamard rotation first spreads each over 16 (Ashkboos et al., 2024), and the weights
undo it. The products are 1 × 1 convolutions, since OpenVINO's integer matrix product gains nothing on AVX2.

Import it once OpenVINO's telemetry is off.
"""

from typing import Any, NamedTuple

import numpy as np
import openvino.opset13 as ops
from scipy.linalg import hadamard

_ROTATED_CHANNELS = 16  # which lie far apart, so that no two neighbours are large together
_ROTATION = hadamard(_ROTATED_CHANNELS, np.float32) / np.float32(np.sqrt(_ROTATED_CHANNELS))
_LARGEST_WEIGHT = 127
# Inputs are unsigned, and stop short of 255: AVX2 adds the products of two neighbouring channels in 16 bits.
_LARGEST_INPUT = 100


class _RoundedTokens(NamedTuple):
    levels: Any  # (1, channels, 1, tokens), unsigned bytes in which _LARGEST_INPUT stands for 0
    peaks: Any  # (tokens, 1)


def _round_tokens(tokens: Any) -> _RoundedTokens:
    channels = tokens.get_shape()[-1]
    rotated = ops.reshape(tokens, [-1, _ROTATED_CHANNELS, channels // _ROTATED_CHANNELS], False)
    rotated = ops.matmul(_ROTATION, rotated, False, False)
    rotated = ops.reshape(rotated, [-1, channels], False)
    peaks = ops.maximum(ops.reduce_max(ops.abs(rotated), [1], keep_dims=True), np.float32(1e-20))
    limits = map(np.float32, (-1, 255 / _LARGEST_INPUT - 1, 0, 255))
    levels = ops.fake_quantize(ops.divide(rotated, peaks), *limits, levels=256)
    return _RoundedTokens(ops.transpose(ops.reshape(levels, [1, 1, -1, channels], False), [0, 3, 1, 2]), peaks)


def _product(tokens: _RoundedTokens, weights: np.ndarray) -> Any:
    """Multiply by weights (outputs, channels), and give (tokens, outputs)."""
    rotated = (_ROTATION @ weights.reshape(len(weights), _ROTATED_CHANNELS, -1)).reshape(*weights.shape, 1, 1)
    steps = np.abs(rotated).max(axis=1, keepdims=True).clip(1e-20) / _LARGEST_WEIGHT
    levels = np.rint(rotated / steps).astype(np.int8)
    scales = steps / _LARGEST_INPUT
    kernel = ops.multiply(ops.convert(ops.constant(levels), np.float32), scales)
    sums = ops.convolution(tokens.levels, kernel, [1, 1], [0, 0], [0, 0], [1, 1])
    offsets = -_LARGEST_INPUT * levels.sum(axis=1, keepdims=True) * scales
    sums = ops.add(sums, offsets.astype(np.float32).swapaxes(0, 1))
    return ops.multiply(ops.reshape(ops.transpose(sums, [0, 2, 3, 1]), [-1, len(weights)], False), tokens.peaks)


def _weights_of(node: Any) -> np.ndarray | None:
    """Give (outputs, channels) for a linear layer on many tokens. One token gains nothing, and may be the result."""
    if node.get_type_name() != "MatMul" or node.get_transpose_a():
        return None
    *tokens, channels = node.get_input_shape(0)
    weights = node.input_value(1).get_node()
    if weights.get_type_name() != "Constant" or np.prod(tokens) == 1 or channels % _ROTATED_CHANNELS:
        return None
    matrix = weights.data.reshape(weights.data.shape[-2:])
    return matrix if node.get_transpose_b() else matrix.T


def _quick_gelu(values: Any) -> Any:
    """The same function as GELU's tanh form, through a sigmoid, which costs OpenVINO a quarter."""
    linear = np.float32(2 * np.sqrt(2 / np.pi))
    slope = ops.add(ops.multiply(ops.multiply(values, values), linear * np.float32(0.044715)), linear)
    return ops.multiply(values, ops.sigmoid(ops.multiply(values, slope)))


def round_linear_layers(model: Any) -> None:
    """Change an OpenVINO model in place."""
    rounded: dict[Any, _RoundedTokens] = {}  # queries, keys and values share theirs
    for node in model.get_ordered_ops():
        if (weights := _weights_of(node)) is not None:
            tokens = node.input_value(0)
            if tokens not in rounded:
                rounded[tokens] = _round_tokens(tokens)
            product = ops.reshape(_product(rounded[tokens], weights), list(node.get_output_shape(0)), False)
            node.output(0).replace(product.output(0))
        elif node.get_type_name() == "Gelu" and node.get_attributes()["approximation_mode"].lower() == "tanh":
            node.output(0).replace(_quick_gelu(node.input_value(0)).output(0))
    model.validate_nodes_and_infer_types()
