"""Export a network with its convolutions in int8."""

from pathlib import Path

import numpy as np
import onnx
from torch import nn

from onboard_common.arrays import Array
from onboard_common.training.export import export_onnx
from onboard_common.training.quantisation import quantise_convolutions, stem_of


def export_int8(network: nn.Module, examples: Array, path: Path) -> None:
    """The activations' ranges are those on `examples`, BGR uint8 (N, height, width, 3)."""
    export_onnx(network, (3, *examples.shape[1:3]), path)
    batches = (each.astype(np.float32, "C") for each in examples.transpose(0, 3, 1, 2)[:, None])
    last = onnx.load(path).graph.node[-1].name  # boxes need more than 256 levels
    quantise_convolutions(path, path, batches, [stem_of(path), last], clips_outliers=True)
