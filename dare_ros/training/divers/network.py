"""The diver detector in PyTorch."""

from typing import Any

import torch
from torch import Tensor, nn

from dare_ros.divers.detector import ATTRIBUTES, BOX_CHANNELS, CLASSES
from dare_ros.training.backbones import load_backbone
from onboard_common.training.detection.heatmaps import heatmap_layer
from onboard_common.training.layers import Residual, convolution

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
DETECTOR_CREDIT = f"{BACKBONE}: timm's ImageNet weights (Apache-2.0)"
PIXELS = 384 * 224  # a third more than it trains on, which finds more far divers
# As the exporter names them. In 8 bits, scores and boxes would be coarse.
OUTPUT_NODES = ("/boxes/Conv", "/wide/Conv", "/Add_2")


def _doubled(features: Tensor) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=2.0)


class DetectorNetwork(nn.Module):
    """BGR bytes (N, H, W, 3) in, a grid (N, BOX_CHANNELS + ATTRIBUTES, H / 8, W / 8) out.

    It keeps MobileNetV4's first two stages. The later ones are depthwise, and train four times
    slower on a CPU than the dense layers that take their place.
    """

    def __init__(self) -> None:
        super().__init__()
        self.extractor = load_backbone(BACKBONE, True).extractor
        model: Any = self.extractor.body
        self.extractor.body = nn.Sequential(model.conv_stem, model.bn1, model.blocks[0])
        self.extractor.requires_grad_(False)
        self.fine = model.blocks[1]
        self.middle = nn.Sequential(convolution(64, 96, 3, 2), Residual(96), Residual(96))
        self.coarse = nn.Sequential(
            convolution(96, 128, 3, 2), *(Residual(128) for _ in range(4)), convolution(128, 96, 1)
        )
        self.merged = Residual(96)
        self.from_merged, self.from_fine = convolution(96, 32, 1), convolution(64, 32, 1)
        self.head = convolution(32, 32)
        self.boxes = heatmap_layer(32, len(CLASSES))
        # The narrow head cannot carry a whole diver's box, so the wide layer speaks too.
        self.wide = nn.Conv2d(96, 4 * (BOX_CHANNELS + ATTRIBUTES), 1)
        for weights in self.wide.parameters():
            weights.data *= 0.1

    def forward(self, pictures: Tensor) -> Tensor:
        early = self.extractor.eval().body(self.extractor.normalised(pictures))
        fine = self.fine(early)
        middle = self.middle(fine)
        merged = self.merged(middle + _doubled(self.coarse(middle)))
        boxes = self.boxes(self.head(self.from_fine(fine) + _doubled(self.from_merged(merged))))
        wide = nn.functional.pixel_shuffle(self.wide(merged), 2)
        return torch.cat([boxes + wide[:, :BOX_CHANNELS], wide[:, BOX_CHANNELS:]], 1)
