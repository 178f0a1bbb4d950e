"""Estimates a session's GPU memory from its graph.

onnxruntime does not tell Python what it has allocated, and the driver's count of free memory also
moves with every other process on the card.
"""

import math

import onnx

# onnxruntime's arena also holds scratch space, and freed blocks that are too small to use again.
ARENA_FACTOR = 3
WEIGHT_FACTOR = 2  # weights are stored as float16, and may be run in float32
ALLOWANCE = 16 * 2**20  # bytes, for what cuBLAS and cuDNN keep for each session


def estimate_bytes(specialised: bytes) -> int:
    return ALLOWANCE + WEIGHT_FACTOR * len(specialised) + ARENA_FACTOR * peak_bytes(specialised)


def peak_bytes(specialised: bytes) -> int:
    """The most that is alive at once, of the tensors that are computed from the pictures."""
    graph = onnx.shape_inference.infer_shapes(
        onnx.load_from_string(specialised), data_prop=True
    ).graph
    sizes = {value.name: tensor_bytes(value.type.tensor_type) for value in graph.value_info}
    last_read = {name: index for index, node in enumerate(graph.node) for name in node.input}
    alive, peak = {graph.input[0].name}, 0
    for index, node in enumerate(graph.node):
        if node.op_type != "Shape" and alive.intersection(node.input):
            alive.update(node.output)
            peak = max(peak, sum(sizes.get(name, 0) for name in alive))
        alive = {name for name in alive if last_read.get(name, 0) > index}
    return peak


def tensor_bytes(tensor: onnx.TypeProto.Tensor) -> int:
    """0 for the few whose size is not inferred."""
    if not tensor.elem_type:
        return 0
    element = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).itemsize
    return element * math.prod(dimension.dim_value for dimension in tensor.shape.dim)
