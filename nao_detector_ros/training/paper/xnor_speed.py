"""Compare the speed of a packed XNOR layer with that of a float layer, as the layer grows."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from torch import nn

from nao_detector_ros.training.networks.xnor import Block
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.tables import markdown_table
from onboard_common.timing import median_ms
from onboard_common.training.export import export_onnx

SIDE = 12  # of the feature map, in cells
CHANNELS = (16, 32, 64, 128, 256, 512, 1024)


def layer_speed_table() -> str:
    """Time a 3x3 convolution on one map for each of CHANNELS, and return a Markdown table.

    The XNOR layer's time includes binarising and packing its input.
    """
    rows = []
    for channels in CHANNELS:
        block = Block(channels, channels, kernel=3, padding=1, pool=0, binary=True).eval()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "layer.onnx")
            export_onnx(nn.Sequential(block.convolution, nn.ReLU()), (channels, SIDE, SIDE), path)
            in_float = OnnxNetwork(path)
        features = np.random.default_rng(0).standard_normal((1, SIDE, SIDE, channels), np.float32)
        float_ms = median_ms(partial(in_float, features.transpose(0, 3, 1, 2).copy()))
        xnor_ms = median_ms(partial(block.packed(), features))
        rows.append([channels, f"{float_ms:.3f}", f"{xnor_ms:.3f}", f"{float_ms / xnor_ms:.1f}"])
    return markdown_table(["Channels", "Float ms (ONNX Runtime)", "XNOR ms", "Speed-up"], rows)
