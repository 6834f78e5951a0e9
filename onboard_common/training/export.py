"""Write a PyTorch network as ONNX."""

import copy
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

OPSET = 17


def export_onnx(
    network: nn.Module,
    input_shape: tuple[int, ...],
    path: Path,
    half_size: bool = False,
    input_type: torch.dtype = torch.float32,
    any_size: bool = False,
    more_inputs: Mapping[str, tuple[int, ...]] = {},
) -> None:
    """Write the network to `path`, with an input named "input" and a batch axis of any size.

    `input_shape` leaves out the batch axis. `half_size` stores the weights in 16 bits, while the
    network still computes in 32. With `any_size`, the input is (rows, columns, channels) and only
    its channels are fixed. `more_inputs` gives an example shape for each further float input, which
    is (channels, rows, columns) with any rows and columns.
    """
    network = copy.deepcopy(network).cpu().eval()
    example = torch.zeros(2, *input_shape, dtype=input_type)
    examples = (example, *(torch.zeros(2, *shape) for shape in more_inputs.values()))
    free = {name: {0: "batch", 2: f"{name}_rows", 3: f"{name}_columns"} for name in more_inputs}
    sides = {1: "rows", 2: "columns"} if any_size else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The tracing exporter writes no source paths into the file, and an IR version
        # that the ONNX Runtime on older robots still reads.
        torch.onnx.export(
            network,
            examples,
            str(path),
            input_names=["input", *more_inputs],
            output_names=["output"],
            dynamic_axes={"input": {0: "batch"} | sides, "output": {0: "batch"}} | free,
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load(path)
    with torch.no_grad():
        sizes = network(*examples).shape[1:]
    _state_output_sizes(model.graph, sizes[:1] if any_size else sizes)
    if half_size:
        _store_weights_as_float16(model.graph)
    onnx.save(model, path)


def _state_output_sizes(graph: onnx.GraphProto, sizes: tuple[int, ...]) -> None:
    """Record the output's sizes after the batch axis, so that a loader can check the file."""
    axes = graph.output[0].type.tensor_type.shape.dim[1:]
    for axis, size in zip(axes, sizes, strict=False):
        axis.dim_value = size


def _store_weights_as_float16(graph: onnx.GraphProto) -> None:
    """Halve the file. This costs no time, since ONNX Runtime applies the casts as it loads."""
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name, stored = tensor.name, f"{tensor.name}.float16"
            values = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, stored))
            graph.node.insert(
                0, helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT)
            )
