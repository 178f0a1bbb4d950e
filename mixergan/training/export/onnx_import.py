"""Gives another project's ONNX graph the served interface: uint8 [batch, height, width, 3].

Each function raises ValueError with the reason, if the graph is not from pictures to pictures.
"""

import logging
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from mixergan.imaging import Pixels, Shape, resize
from mixergan.runtime.cpu import core
from mixergan.training.export.bundles import EXACT, MOST_DIFFERENCE
from mixergan.training.export.checkpoints import check_download

log = logging.getLogger(__name__)

Range = tuple[float, float]  # the numbers that stand for black and for white

ELEMENT_TYPES = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.UINT8
TO_PLANES, TO_PIXELS = (0, 3, 1, 2), (0, 2, 3, 1)
LEAST_OPSET = 8  # in earlier ones, Min and Max take no single number
PREFIX = "mixergan/"  # keeps the names that we add apart from the graph's own


class Port(NamedTuple):
    """The graph's input or output."""

    name: str
    element_type: int
    is_planar: bool  # whether the channels come before the height and the width
    shape: Shape | None  # None if the graph takes any
    range: Range

    @classmethod
    def of(cls, value: onnx.ValueInfoProto, role: str, range: Range) -> "Port":
        tensor = value.type.tensor_type
        sizes = [dimension.dim_value for dimension in tensor.shape.dim]  # 0 for one that is free
        if len(sizes) != 4 or 3 not in (sizes[1], sizes[3]) or sizes[0] > 1:
            shown = ", ".join(str(size or "?") for size in sizes)
            raise ValueError(f"its {role} has the shape [{shown}], which is not one RGB picture")
        if tensor.elem_type not in ELEMENT_TYPES:
            kind = TensorProto.DataType.Name(tensor.elem_type).lower()
            raise ValueError(f"its {role} is {kind}, and not float32, float16 or uint8")
        height, width = sizes[2:] if (is_planar := sizes[1] == 3) else sizes[1:3]
        shape = (height, width) if height > 0 and width > 0 else None
        return cls(value.name, tensor.elem_type, is_planar, shape, range)


class ForeignGraph:
    def __init__(self, path: Path, input_range: Range, output_range: Range) -> None:
        check_download(path)
        try:
            self._model = onnx.load(path, "protobuf")
        except DecodeError:
            raise ValueError("it is not an ONNX file, or it is cut off") from None
        except onnx.checker.ValidationError as error:
            raise ValueError(
                f"its weights are in another file, which cannot be read: {error}"
            ) from None
        graph = self._model.graph
        weights = {tensor.name for tensor in graph.initializer}  # old files list them as inputs
        inputs = [value for value in graph.input if value.name not in weights]
        if (len(inputs), len(graph.output)) != (1, 1):
            raise ValueError(
                f"it has {len(inputs)} inputs and {len(graph.output)} outputs, not one of each"
            )
        if any(
            o.domain in ("", "ai.onnx") and o.version < LEAST_OPSET
            for o in self._model.opset_import
        ):
            raise ValueError(f"its opset is older than {LEAST_OPSET}. Export it again")
        try:
            self._original = core().read_model(self._model.SerializeToString())
        except RuntimeError as error:
            raise ValueError(f"its graph cannot be run: {last_lines(error)}") from None
        # An exporter often leaves the output's sizes unstated, though they follow from the input's.
        stated = graph.output[0].type.tensor_type
        if (inferred := self._original.output(0).partial_shape).rank.is_static:
            sizes = [size.get_length() if size.is_static else None for size in inferred]
            graph.output[0].CopyFrom(
                helper.make_tensor_value_info(graph.output[0].name, stated.elem_type, sizes)
            )
        self.input = Port.of(inputs[0], "input", input_range)
        self.output = Port.of(graph.output[0], "output", output_range)

    def on_bytes(self) -> bytes:
        """Its batch size is fixed at 1: there is no telling whether it keeps pictures apart."""
        graph = self._model.graph
        nodes: list[onnx.NodeProto] = []
        constants: list[TensorProto] = []

        def add(
            op: str, source: str, *numbers: float, to_name: str = "", **attributes: object
        ) -> str:
            name = f"{PREFIX}{len(nodes)}"
            operands = [numpy_helper.from_array(np.array(n, "f4"), f"{name}.by") for n in numbers]
            constants.extend(operands)
            inputs = [source, *(operand.name for operand in operands)]
            nodes.append(helper.make_node(op, inputs, [to_name or name], name, **attributes))  # type: ignore[arg-type]
            return to_name or name

        black, white = self.input.range
        x = add("Cast", f"{PREFIX}pictures", to=TensorProto.FLOAT)
        x = add("Add", add("Mul", x, (white - black) / 255), black)
        x = add("Transpose", x, perm=TO_PLANES) if self.input.is_planar else x
        add("Cast", x, to_name=self.input.name, to=self.input.element_type)
        nodes.extend(graph.node)

        black, white = self.output.range
        x = add("Cast", self.output.name, to=TensorProto.FLOAT)
        x = add("Transpose", x, perm=TO_PIXELS) if self.output.is_planar else x
        x = add("Mul", add("Sub", x, black), 255 / (white - black))
        x = add("Min", add("Max", add("Add", x, 0.5), 0), 255)  # the half makes the cast round
        add("Cast", x, to_name=f"{PREFIX}translated", to=TensorProto.UINT8)

        sizes = [1, *(self.input.shape or ("height", "width")), 3]
        ports = (
            [helper.make_tensor_value_info(PREFIX + name, TensorProto.UINT8, sizes)]
            for name in ("pictures", "translated")
        )
        pictures, translated = ports
        wrapped = helper.make_graph(
            nodes, "imported", pictures, translated, [*graph.initializer, *constants]
        )
        for node in wrapped.node:  # the exporter's notes hold paths on its author's machine
            node.ClearField("metadata_props")
            node.ClearField("doc_string")
        return helper.make_model(
            wrapped,
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
            ir_version=max(4, self._model.ir_version),  # before 4, every weight had to be an input
        ).SerializeToString()

    def checked_shapes(self, served: bytes, shapes: list[Shape]) -> list[Shape]:
        """Those at which `served` gives what the original does. The first has to be one."""
        original = core().compile_model(self._original, "CPU", EXACT)
        ours = core().compile_model(core().read_model(served), "CPU", EXACT)
        blotches = np.random.default_rng(0).integers(256, size=(24, 24, 3), dtype=np.uint8)

        def check(shape: Shape) -> np.ndarray:
            picture, where = resize(blotches, shape)[None], f"{shape[1]} x {shape[0]} px"
            try:
                levels = self._to_levels(original(self._from_pixels(picture))[0])
                result = ours(picture)[0]
            except RuntimeError as error:
                raise ValueError(f"it does not run at {where}: {last_lines(error)}") from None
            if levels.shape != picture.shape:
                height, width = levels.shape[1:3]
                raise ValueError(
                    f"it turns {where} into {width} x {height}, and has to keep the size"
                )
            if not np.abs(levels.clip(0, 255) - result).max() <= MOST_DIFFERENCE:  # or is NaN
                raise ValueError("it gives NaN, or different results for one picture")
            return levels

        levels, working = check(shapes[0]), shapes[:1]
        if np.ptp(levels) < 8 or (levels != levels.clip(0, 255)).mean() > 0.3:
            black, white = self.output.range
            low, high = black + np.array([levels.min(), levels.max()]) * (white - black) / 255
            log.warning(
                "Its output spans %.3g to %.3g on a test picture. "
                "Check --input-range and --output-range.",
                low,
                high,
            )
        for shape in shapes[1:]:
            with suppress(ValueError):
                check(shape)
                working.append(shape)
        return working

    def _from_pixels(self, pictures: Pixels) -> np.ndarray:
        x = np.interp(pictures, (0, 255), self.input.range)
        x = x.transpose(TO_PLANES) if self.input.is_planar else x
        return x.astype(helper.tensor_dtype_to_np_dtype(self.input.element_type))

    def _to_levels(self, output: np.ndarray) -> np.ndarray:
        """From 0 for black to 255 for white, and neither rounded nor clipped."""
        black, white = self.output.range
        x = output.transpose(TO_PIXELS) if self.output.is_planar else output
        return (x.astype(np.float32) - black) * 255 / (white - black)


def last_lines(error: Exception) -> str:
    """OpenVINO's messages start with places in its source, and end with the cause."""
    lines = [line.strip(" -.") for line in str(error).splitlines() if "src/" not in line]
    return ". ".join([line for line in lines if line][-2:])[:300]
