"""Load an exported ONNX file back into PyTorch, so that a model needs no second copy to train."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from onboard_common.errors import InputError

_WEIGHTED = ("Conv", "Gemm", "PRelu")
_WEIGHTED_LAYERS = (nn.Conv2d, nn.Linear, nn.PReLU)


def stored_tensors(path: Path) -> dict[str, Tensor]:
    """Return the file's weights as floats, by the names under which its layers read them."""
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


def load_exported_weights(network: nn.Module, path: Path) -> None:
    """Give `network` the weights of the file that was exported from the same architecture.

    The export folded each batch norm into its convolution. So the convolutions gain biases here,
    and the batch norms are removed. Raises InputError if the file does not fit the network.
    """
    misfit = InputError(f"model {path.parent}: training cannot start from {path.name}")
    if path.suffix != ".onnx":
        raise misfit
    graph = onnx.load(path).graph
    stored = stored_tensors(path)
    nodes = {_layer_name(node.name): node for node in graph.node if node.op_type in _WEIGHTED}
    layers: dict[str, nn.Module] = {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, _WEIGHTED_LAYERS)
    }
    if nodes.keys() != layers.keys() or "BatchNormalization" in [n.op_type for n in graph.node]:
        raise misfit
    for name, layer in layers.items():
        own = layer.get_parameter("weight")
        weight, *bias = (stored[each] for each in nodes[name].input[1:])
        if weight.squeeze().shape != own.squeeze().shape:
            raise misfit
        own.data = weight.reshape(own.shape)
        if bias:
            layer.bias = nn.Parameter(bias[0], own.requires_grad)
    _remove_batch_norms(network)


def _remove_batch_norms(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.BatchNorm2d):
                # timm's batch norms also hold the activation, which must stay.
                setattr(parent, name, getattr(child, "act", nn.Identity()))


def _layer_name(node_name: str) -> str:
    """Turn the exporter's `/fine/fine.1/fine.1.0/Conv` into PyTorch's `fine.1.0`."""
    name: list[str] = []
    for scope in node_name.split("/")[1:-1]:
        words = scope.split(".")
        # A numbered child's scope repeats its parents' names, back to the last that is no number.
        name += words[-1:] if name[1 - len(words) :] == words[:-1] else words
    return ".".join(name)
