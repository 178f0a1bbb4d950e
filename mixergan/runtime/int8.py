"""Turns a graph's convolutions into 8-bit ones, by the ranges that its export measured."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixergan.runtime.openvino import ops, ov

METADATA_KEY = "int8"  # in the ONNX file: {a weight's name: {"zero": int, "steps": [float]}}

# Without VNNI a processor adds two products in 16 bits, which full 8-bit weights can overflow.
# With 7 bits it cannot, so one measurement holds on every processor.
WEIGHT_LEVELS = 63


def round_kernels(weights: NDArray[np.float32]) -> NDArray[np.int8]:
    """Rounds so as to keep each kernel's sum, which is all that a smooth area responds to."""
    exact = weights.reshape(*weights.shape[:2], -1)
    rounded = np.rint(exact)
    error = exact - rounded
    missing = np.rint(error.sum(2, keepdims=True))
    nearest_first = np.argsort(-error * np.sign(missing), axis=2).argsort(axis=2)
    rounded += np.sign(missing) * (nearest_first < np.abs(missing))
    return rounded.clip(-WEIGHT_LEVELS, WEIGHT_LEVELS).astype(np.int8).reshape(weights.shape)


def constant(values: Any) -> ov.Node:
    return ops.constant(np.asarray(values, np.float32))


def quantise(graph: ov.Model) -> None:
    plan = json.loads(graph.get_rt_info(["framework", METADATA_KEY]).astype(str))
    for node in graph.get_ordered_ops():
        if node.get_type_name() != "Convolution":
            continue
        stored = node.input_value(1).get_node().input_value(0).get_node()  # behind its Cast
        if not (layer := plan.get(stored.get_friendly_name())):
            continue
        # Each input channel has a step of its own, which the weights then make up for.
        steps = np.array(layer["steps"], np.float32).reshape(1, -1, 1, 1)
        low, high = -layer["zero"], 255 - layer["zero"]
        limits = map(constant, (low * steps, high * steps, low, high))
        levels = ops.fake_quantize(node.input_value(0), *limits, levels=256)
        weights = stored.get_data() * steps
        scale = np.abs(weights).max((1, 2, 3), keepdims=True).clip(1e-12) / WEIGHT_LEVELS
        whole = ops.convert(ops.constant(round_kernels(weights / scale)), "f32")
        node.input(0).replace_source_output(levels.output(0))
        node.input(1).replace_source_output(ops.multiply(whole, constant(scale)).output(0))
