"""Export a network with its convolutions in int8."""

import math
from pathlib import Path

import numpy as np
import onnx
from torch import nn

from onboard_common.arrays import Array
from onboard_common.training.export import export_onnx
from onboard_common.training.quantisation import quantise_convolutions, stem_of

CALIBRATION_BATCH = 16


def export_int8(network: nn.Module, examples: Array, path: Path) -> None:
    """Write the network as ONNX, with all but its first and last layers in int8.

    The activations' ranges are measured on `examples`, which are BGR uint8 (N, height, width, 3).
    """
    export_onnx(network, (3, *examples.shape[1:3]), path)
    # The quantiser needs batches of one size, and its time grows with their number.
    batch_size = math.gcd(len(examples), CALIBRATION_BATCH)
    inputs = examples.transpose(0, 3, 1, 2).astype(np.float32, "C")
    batches = np.split(inputs, len(examples) // batch_size)
    last = onnx.load(path).graph.node[-1].name  # boxes need more than 256 levels
    quantise_convolutions(path, path, batches, [stem_of(path), last], clips_outliers=True)
