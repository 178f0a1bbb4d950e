"""Prepares an ONNX graph for CUDA: one fixed shape, and float16."""

import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper

from mixergan.errors import BundleError


def takes_batches(model: bytes) -> bool:
    """Not if its batch size is fixed, as in a graph that was imported."""
    try:
        batch = onnx.load_from_string(model).graph.input[0].type.tensor_type.shape.dim[0]
    except (DecodeError, IndexError) as error:
        raise BundleError(f"The model is not a graph that can be run: {error}") from None
    return batch.dim_value <= 0


def specialise(model: bytes, shape: tuple[int, ...], *, half: bool) -> bytes:
    """With every size known, onnxruntime folds away all that it would run on the CPU."""
    proto = onnx.load_from_string(model)
    for dimension, size in zip(proto.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        dimension.dim_value = size
    proto.graph.output[0].type.tensor_type.ClearField("shape")  # onnxruntime works it out
    if half:
        to_float16(proto)
    return proto.SerializeToString()


def to_float16(model: onnx.ModelProto) -> None:
    """Converts what is computed from pixels or weights.

    What is computed from sizes alone stays in float32 until it meets them: float16 could not hold
    the phase of a wave hundreds of pixels from the corner.
    """
    graph = model.graph
    inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
    types = {value.name: value.type.tensor_type.elem_type for value in inferred}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    floats = {name for name, kind in types.items() if kind == TensorProto.FLOAT}
    converted = {name for name, kind in types.items() if kind == TensorProto.FLOAT16}
    converted.add(graph.input[0].name)

    nodes, casts = [], set()
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and converted.intersection(node.input):
            converted.update(node.output)
            if node.op_type == "Cast" and node.output[0] in floats:
                next(a for a in node.attribute if a.name == "to").i = TensorProto.FLOAT16
            operands = node.input[:1] if node.op_type == "Resize" else node.input[:]
            for index, name in enumerate(operands):
                if name in floats and name not in converted:
                    node.input[index] = half = f"{name}.float16"
                    if half not in casts:
                        casts.add(half)
                        nodes.append(
                            helper.make_node("Cast", [name], [half], to=TensorProto.FLOAT16)
                        )
        nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
