"""A generator to an ONNX graph and back. The graph holds each weight once, under its torch name."""

import copy
import logging
import warnings
from typing import Any

import onnx
import onnxscript.optimizer
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from mixergan.errors import TrainingError
from mixergan.nn import build_generator
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import Stage

OPSET = 18  # CUDA has no Pad kernel for later ones


class OnBytes(nn.Module):
    """The served interface: uint8 [batch, height, width, channels] in and out."""

    def __init__(self, generator: nn.Module) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, pictures: Tensor) -> Tensor:
        x = self.generator(pictures.permute(0, 3, 1, 2).float() / 127.5 - 1)
        return (x * 127.5 + 128).clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1)


def to_onnx(generator: nn.Module, shapes: list[tuple[int, int]], channels: int = 3) -> bytes:
    axes = {0: torch.export.Dim("batch", max=1024)}
    if len(shapes) > 1:
        axes |= {1: 16 * torch.export.Dim("rows"), 2: 16 * torch.export.Dim("columns")}
    generator = copy.deepcopy(generator)
    for layer in generator.modules():
        if isinstance(layer, nn.ReLU | nn.ReLU6):
            layer.inplace = False  # the graph is the same, and is traced a third faster
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            OnBytes(generator).eval(),
            (torch.zeros(2, *shapes[-1], channels, dtype=torch.uint8),),
            input_names=["pictures"],
            output_names=["translated"],
            dynamic_shapes=(axes,),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto

    # The weights sit out the optimiser as inputs, or it would transpose, merge and rename them.
    weights = {f"generator.{name}": value for name, value in generator.state_dict().items()}
    others = [tensor for tensor in model.graph.initializer if tensor.name not in weights]
    model.graph.ClearField("initializer")
    model.graph.initializer.extend(others)
    for name, value in weights.items():
        model.graph.input.append(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, value.shape)
        )
    model = onnxscript.optimizer.optimize(model)
    graph = model.graph
    del graph.input[1:]
    for name, value in weights.items():
        stored = name.removeprefix("generator.")
        graph.initializer.append(numpy_helper.from_array(value.half().numpy(), stored))
        graph.node.insert(0, helper.make_node("Cast", [stored], [name], to=TensorProto.FLOAT))

    # The exporter's notes hold local paths, and are larger than the graph itself.
    graph.ClearField("value_info")
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    onnx.checker.check_model(model)
    return model.SerializeToString()


def load_network(bundle: Bundle, stage: Stage = "painter") -> nn.Module:
    network = build_generator(bundle.manifest.networks[stage].architecture)
    graph = onnx.load_from_string(bundle.read_network(stage)).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    if missing := network.state_dict().keys() - stored.keys():
        raise TrainingError(f"Model {bundle.name!r} lacks the weight {min(missing)}.")
    weights = {name: numpy_helper.to_array(stored[name]) for name in network.state_dict()}
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network
