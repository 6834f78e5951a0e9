"""Read a model folder's weights back into PyTorch, so that no second copy need be shipped."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from onboard_common.errors import InputError

_WEIGHTED = {"Conv": nn.Conv2d, "Gemm": nn.Linear, "PRelu": nn.PReLU}


def stored_tensors(path: Path) -> dict[str, Tensor]:
    """By the names that the graph's layers use, as floats however they are stored."""
    graph = onnx.load(path).graph
    stored = {
        tensor.name: torch.tensor(numpy_helper.to_array(tensor)).float()
        for tensor in graph.initializer
    }
    for node in graph.node:
        if node.op_type in ("Identity", "Cast") and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
        elif node.op_type == "DequantizeLinear" and node.input[0] in stored:
            levels, scale = stored[node.input[0]], stored[node.input[1]]
            # Weights are quantised about zero, with a scale for each output channel.
            stored[node.output[0]] = levels * scale.reshape(-1, *[1] * (levels.ndim - 1))
    return stored


def load_exported_weights(network: nn.Module, input_shape: tuple[int, ...], path: Path) -> None:
    """The export folded each batch norm into its convolution, so here they are taken out."""
    misfit = InputError(f"model {path.parent}: training cannot start from {path.name}")
    if path.suffix != ".onnx":
        raise misfit
    graph = onnx.load(path).graph
    stored = stored_tensors(path)
    nodes = [node for node in graph.node if node.op_type in _WEIGHTED]
    layers = _in_running_order(network, input_shape)
    if len(nodes) != len(layers) or any(
        node.op_type == "BatchNormalization" for node in graph.node
    ):
        raise misfit
    for layer in layers:
        own = layer.get_parameter("weight")
        # Quantising reorders parallel branches, which differ in size.
        fitting = [
            node
            for node in nodes
            if isinstance(layer, _WEIGHTED[node.op_type])
            and stored[node.input[1]].numel() == own.numel()
        ]
        if not fitting:
            raise misfit
        nodes.remove(fitting[0])
        weight, *bias = (stored[name] for name in fitting[0].input[1:])
        own.data = weight.reshape(own.shape)
        if bias:
            layer.bias = nn.Parameter(bias[0], own.requires_grad)
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.BatchNorm2d):
                # timm's batch norms hold the activation too.
                setattr(parent, name, getattr(child, "act", nn.Identity()))


def _in_running_order(network: nn.Module, input_shape: tuple[int, ...]) -> list[nn.Module]:
    order: list[nn.Module] = []
    hooks = [
        layer.register_forward_hook(lambda layer, *_: order.append(layer))
        for layer in network.modules()
        if isinstance(layer, tuple(_WEIGHTED.values()))
    ]
    network.eval()(torch.zeros(1, *input_shape))
    for hook in hooks:
        hook.remove()
    return order
