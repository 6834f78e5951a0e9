"""The diver detector in PyTorch."""

from typing import Any

import torch
from timm.layers.norm_act import BatchNormAct2d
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
LIMIT = 8.0  # of any activation: MobileNet's reach a thousand in places, which int8 cannot span


def _doubled(features: Tensor) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=2.0)


def normalised(pictures: Tensor) -> Tensor:
    """From BGR bytes (N, H, W, 3), about as ImageNet's are."""
    return (pictures.permute(0, 3, 1, 2).float() - 114) / 57.6


def _mobilenet() -> Any:
    model: Any = load_backbone(BACKBONE, True).extractor.body
    for layer in list(model.modules()):
        if isinstance(layer, BatchNormAct2d):
            layer.act = nn.Hardtanh(0 if isinstance(layer.act, nn.ReLU) else -LIMIT, LIMIT)
    return model


def pretrained_stem() -> nn.Module:
    """What `DetectorNetwork.stem` stands in for."""
    model = _mobilenet()
    model.conv_stem.weight.data = model.conv_stem.weight.data.flip(1)  # it knows RGB
    return nn.Sequential(model.conv_stem, model.bn1, model.blocks[0]).eval()


class DetectorNetwork(nn.Module):
    """BGR bytes (N, H, W, 3) in, a grid (N, BOX_CHANNELS + ATTRIBUTES, H / 8, W / 8) out.

    It is MobileNetV4 after a stem of 4x4 patches, which takes half the time of MobileNet's own.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            convolution(3, 32, 4, 4), convolution(32, 32), convolution(32, 32, 1)
        )
        self.fine, self.middle, last = _mobilenet().blocks[1:4]
        self.coarse = nn.Sequential(last, convolution(128, 96, 1))
        self.merged = Residual(96)
        self.from_merged, self.from_fine = convolution(96, 32, 1), convolution(64, 32, 1)
        self.head = convolution(32, 32)
        self.boxes = heatmap_layer(32, len(CLASSES))
        # The narrow head cannot carry a whole diver's box, so the wide layer speaks too.
        self.wide = nn.Conv2d(96, 4 * (BOX_CHANNELS + ATTRIBUTES), 1)
        for weights in self.wide.parameters():
            weights.data *= 0.1

    def forward(self, pictures: Tensor) -> Tensor:
        fine = self.fine(self.stem(normalised(pictures)))
        middle = self.middle(fine)
        merged = self.merged(middle + _doubled(self.coarse(middle)))
        boxes = self.boxes(self.head(self.from_fine(fine) + _doubled(self.from_merged(merged))))
        wide = nn.functional.pixel_shuffle(self.wide(merged), 2)
        return torch.cat([boxes + wide[:, :BOX_CHANNELS], wide[:, BOX_CHANNELS:]], 1)
