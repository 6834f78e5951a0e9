"""Export a network with its convolutions in int8."""

import io
import logging
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from torch import nn

from onboard_common.arrays import Array
from onboard_common.training.export import export_onnx


class _Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, images: Array) -> None:
        batches = images.transpose(0, 3, 1, 2)[:, None]
        self._inputs = ({"input": batch.astype(np.float32, "C")} for batch in batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def export_int8(network: nn.Module, examples: Array, path: Path) -> None:
    """The activations' ranges are those on `examples`, BGR uint8 (N, height, width, 3)."""
    export_onnx(network, (3, *examples.shape[1:3]), path)
    nodes = onnx.load(path).graph.node
    first = next(node for node in nodes if node.op_type == "Conv")
    logging.disable(logging.WARNING)  # the quantiser's advice and progress are not for our users
    try:
        with redirect_stdout(io.StringIO()):
            quantization.quantize_static(
                path,
                path,
                _Examples(examples),
                op_types_to_quantize=["Conv", "Relu", "Add", "Resize"],
                # On three channels float is faster, and boxes need more than 256 levels.
                nodes_to_exclude=[first.name, nodes[-1].name],
                per_channel=True,
                reduce_range=True,  # without VNNI, sums of 8-bit products would saturate
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
                calibrate_method=quantization.CalibrationMethod.Percentile,
            )
    finally:
        logging.disable(logging.NOTSET)
