"""The hand model's two networks. Both are dense convolutions, which a CPU trains quickest."""

from typing import Any

import torch
from torch import Tensor, nn

from dare_ros.signs.locator import STRIDE
from dare_ros.signs.manifest import Architecture, LocatorRecord
from dare_ros.training.backbones import IMAGENET, Extractor, load_backbone

READER = Architecture(backbone="resnet18, three stages", views=2, input_size=96, pooled=True)
READER_WIDTH = 256
LOCATOR_SIZE = (256, 192)
LOCATOR_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
BACKBONE_CREDITS = [
    "resnet18.tv_in1k: torchvision's ImageNet weights (BSD-3-Clause)",
    "mobilenetv4_conv_small.e2400_r224_in1k: timm's ImageNet weights (Apache-2.0)",
]


def _freeze(*modules: nn.Module) -> None:
    """The first layers find edges, and cost the most to train."""
    for module in modules:
        module.requires_grad_(False)


def reader_extractor(pretrained: bool) -> Extractor:
    extractor = load_backbone("resnet18", True, pretrained=pretrained).extractor
    body: Any = extractor.body
    body.layer4 = nn.Identity()
    _freeze(body.conv1, body.bn1)
    return extractor


class BothViews(nn.Module):
    """A head that weighs its two channels equally, and so can learn from one view at a time."""

    def forward(self, features: Tensor) -> Tensor:
        return (features[:, :READER_WIDTH] + features[:, READER_WIDTH:]) / 2


def _block(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class _LocatorBody(nn.Module):
    def __init__(self, record: LocatorRecord, pretrained: bool) -> None:
        super().__init__()
        model: Any = load_backbone(LOCATOR_BACKBONE, True, pretrained=pretrained).extractor.body
        self.early = nn.Sequential(model.conv_stem, model.bn1, *model.blocks[:2])
        _freeze(self.early[:3])
        self.fine = nn.Sequential(_block(64, 64, 2), _block(64, 64))
        self.coarse = nn.Sequential(_block(64, 96, 2), _block(96, 96), _block(96, 96))
        self.scene = nn.Sequential(_block(96, 128, 2), _block(128, 128))
        self.back = nn.Sequential(_block(96, 64, size=1), nn.Upsample(scale_factor=2))
        self.cells = nn.Sequential(_block(64, 64), nn.Conv2d(64, 5, 1))
        self.cells[-1].get_parameter("bias").data = torch.tensor([-4.0, 0, 0, 0, 0])
        self.poses = nn.Linear(256, len(record.labels))

    def forward(self, pixels: Tensor) -> Tensor:
        fine = self.fine(self.early(pixels))
        coarse = self.coarse(fine)
        cells, scene = self.cells(fine + self.back(coarse)), self.scene(coarse)
        poses = self.poses(torch.cat([scene.mean((2, 3)), scene.amax((2, 3))], 1))
        return torch.cat([cells.flatten(1), poses], 1)


class LocatorNetwork(nn.Module):
    def __init__(self, record: LocatorRecord, pretrained: bool) -> None:
        super().__init__()
        self.extractor = Extractor(_LocatorBody(record, pretrained), IMAGENET)
        rows, columns = torch.meshgrid(
            torch.arange(record.height // STRIDE),
            torch.arange(record.width // STRIDE),
            indexing="ij",
        )
        self.centres = nn.Buffer((torch.stack([columns, rows]).flatten(1) + 0.5) * STRIDE)

    def parts(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Heat logits (N, cells), boxes (N, 4, cells) and scene logits."""
        output, count = self.extractor(pictures).float(), self.centres.shape[1]
        cells = output[:, : 5 * count].reshape(-1, 5, count)
        centres, halves = self.centres + STRIDE * cells[:, 1:3], STRIDE * cells[:, 3:].exp()
        return (
            cells[:, 0],
            torch.cat([centres - halves, centres + halves], 1),
            output[:, 5 * count :],
        )

    def forward(self, pictures: Tensor) -> Tensor:
        heat, boxes, scene = self.parts(pictures)
        return torch.cat([heat.sigmoid(), boxes.flatten(1), scene.softmax(1)], 1)
