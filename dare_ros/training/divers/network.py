"""The two trainable networks. Each gives a grid that `divers.detector.decode_grid` can read.

A network names its `inputs` among the arrays of `bank.Example`, and the side of its grid's `cell`
in pixels.
"""

from typing import Any

import torch
from timm.layers.norm_act import BatchNormAct2d
from torch import Tensor, nn

from dare_ros.divers.detector import ATTRIBUTES, BOX_CHANNELS, CLASSES
from dare_ros.training.backbones import load_backbone
from dare_ros.training.divers import backbone
from dare_ros.training.divers.bank import FEATURES, PIXELS
from onboard_common.training.detection.heatmaps import heatmap_layer
from onboard_common.training.layers import Residual, convolution

MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"
ACTIVATION_LIMIT = 8.0  # MobileNet's activations reach a thousand, which int8 cannot span
# One mean and one deviation for all three channels, close to ImageNet's.
PIXEL_MEAN = 114
PIXEL_DEVIATION = 57.6


def _doubled(features: Tensor) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=2.0)


def _skip_layer(channels: int) -> nn.Conv2d:
    """Return a layer that writes from a coarse, wide map straight into the grid's 2x2 cells.

    The narrow layers of the fine grid could not carry a whole diver's box and attributes.
    """
    layer = nn.Conv2d(channels, 4 * (BOX_CHANNELS + ATTRIBUTES), 1)
    for weights in layer.parameters():
        weights.data *= 0.1
    return layer


def _joined(boxes: Tensor, skipped: Tensor) -> Tensor:
    """Add the output of a `_skip_layer` to the fine grid's boxes, and append its attributes."""
    wide = nn.functional.pixel_shuffle(skipped, 2)
    return torch.cat([boxes + wide[:, :BOX_CHANNELS], wide[:, BOX_CHANNELS:]], 1)


class _SelfAttention(nn.Module):
    """A transformer block on a feature map (N, C, H, W), which lets each place see the whole diver.

    Its linear layers are 1x1 convolutions, which `load_exported_weights` can read back.
    """

    def __init__(self, channels: int, heads: int = 4) -> None:
        super().__init__()
        self.heads, self.head_width = heads, channels // heads
        self.qkv = convolution(channels, 3 * channels, 1)[:2]
        self.project = nn.Conv2d(channels, channels, 1)
        self.expand = convolution(channels, 2 * channels, 1)
        self.reduce = nn.Conv2d(2 * channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        by_head = self.qkv(features).reshape(features.shape[0], 3 * self.heads, self.head_width, -1)
        queries, keys, values = by_head.split(self.heads, 1)  # each (N, heads, width, places)
        weights = (queries.transpose(2, 3) @ keys * self.head_width**-0.5).softmax(3)
        features = features + self.project((values @ weights.transpose(2, 3)).reshape_as(features))
        result: Tensor = features + self.reduce(self.expand(features))
        return result


class DetectionHead(nn.Module):
    """The trained layers on top of the frozen DINOv2. Each token gives 2x2 cells of the grid."""

    inputs = (FEATURES,)
    cell = backbone.TOKEN_PIXELS // 2

    def __init__(self) -> None:
        super().__init__()
        wide, narrow = 128, 32
        self.dropout = nn.Dropout2d(0.1)
        self.tokens = nn.Sequential(
            convolution(backbone.CHANNELS, wide, 1),
            Residual(wide),
            _SelfAttention(wide),
            Residual(wide),
        )
        self.to_cells = convolution(wide, 4 * narrow, 1)
        self.fine = Residual(narrow)
        self.boxes = heatmap_layer(narrow, len(CLASSES))
        self.wide = _skip_layer(wide)

    def forward(self, features: Tensor) -> Tensor:
        """Turn features (N, rows, columns, C) into grids (N, channels, 2 * rows, 2 * columns)."""
        tokens = self.tokens(self.dropout(features.float().permute(0, 3, 1, 2)))
        cells = self.fine(nn.functional.pixel_shuffle(self.to_cells(tokens), 2))
        return _joined(self.boxes(cells), self.wide(tokens))


class FastNetwork(nn.Module):
    """The whole of `fast`: MobileNetV4 behind a stem of 4x4 patches, which is twice as quick."""

    inputs = (PIXELS,)
    cell = 8
    # The last layers, as the exporter names them. In 8 bits, scores and boxes would be coarse.
    output_nodes = ("/boxes/Conv", "/wide/Conv", "/Add_2")

    def __init__(self) -> None:
        super().__init__()
        mobilenet: Any = load_backbone(MOBILENET, True, pretrained=False).extractor.body
        for layer in list(mobilenet.modules()):
            if isinstance(layer, BatchNormAct2d):
                low = 0 if isinstance(layer.act, nn.ReLU) else -ACTIVATION_LIMIT
                layer.act = nn.Hardtanh(low, ACTIVATION_LIMIT)
        self.stem = nn.Sequential(
            convolution(3, 32, 4, 4), convolution(32, 32), convolution(32, 32, 1)
        )
        self.fine, self.middle, last = mobilenet.blocks[1:4]  # with strides of 8, 16 and 32
        self.coarse = nn.Sequential(last, convolution(128, 96, 1))
        self.merged = Residual(96)
        self.from_merged = convolution(96, 32, 1)
        self.from_fine = convolution(64, 32, 1)
        self.head = convolution(32, 32)
        self.boxes = heatmap_layer(32, len(CLASSES))
        self.wide = _skip_layer(96)

    def forward(self, pictures: Tensor) -> Tensor:
        """Turn BGR bytes (N, H, W, 3) into grids (N, channels, H / 8, W / 8)."""
        normalised = pictures.float().sub_(PIXEL_MEAN).mul_(1 / PIXEL_DEVIATION)
        fine = self.fine(self.stem(normalised.permute(0, 3, 1, 2)))
        middle = self.middle(fine)
        merged = self.merged(middle + _doubled(self.coarse(middle)))
        boxes = self.boxes(self.head(self.from_fine(fine) + _doubled(self.from_merged(merged))))
        return _joined(boxes, self.wide(merged))
