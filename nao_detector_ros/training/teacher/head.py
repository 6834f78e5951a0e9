"""The teacher's head, a small heat-map detector that works on DINOv2's tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from nao_detector_ros.training.networks.proposer import Context
from nao_detector_ros.training.teacher.backbone import BASE, COLUMNS, ROWS
from onboard_common.arrays import Array
from onboard_common.detection.boxes import nms_rows
from onboard_common.detection.detections import Detections
from onboard_common.detection.heatmap import decode_heatmap
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.training.detection.heatmaps import heatmap_layer, heatmap_loss, heatmap_targets
from onboard_common.training.export import export_onnx
from onboard_common.training.layers import Residual, convolution
from onboard_common.training.loop import Schedule, fast_dtype, fast_precision, fit

CELLS_A_TOKEN = 2  # along each side, so that a cell is 7 pixels wide

# The `.npy` file of a picture's tokens, and its labels in fractions of the picture.
Example = tuple[Path, Detections]


@dataclass(frozen=True)
class HeadSettings:
    """The head and its training."""

    width: int = 64  # channels of the hidden layers; raising it fits the labels more closely
    dropout: float = 0.15  # the share of the first layer's channels that each step hides
    batch: int = 12  # pictures a step
    learning_rate: float = 5e-3
    max_iou: float = 0.4  # boxes that overlap more are merged


SETTINGS = HeadSettings()


class TeacherHead:
    """Runs the head that `train_head` wrote to `path`."""

    def __init__(self, path: Path) -> None:
        self._network = OnnxNetwork(path)
        self._network.expect((BASE.channels, ROWS, COLUMNS))

    def detect(self, tokens: Array, min_score: float) -> Detections:
        """Detect in tokens (ROWS, COLUMNS, channels). The boxes are in fractions of the picture."""
        planes = torch.from_numpy(tokens).float().permute(2, 0, 1).contiguous().numpy()
        cells = decode_heatmap(self._network(planes[None])[0], min_score, width=1, height=1)
        return Detections.from_rows(nms_rows(cells, min_score, SETTINGS.max_iou))


def train_head(
    examples: Sequence[Example],
    weights: Array,
    classes: int,
    steps: int,
    device: torch.device,
    path: Path,
) -> None:
    """Train a head on `examples`, drawn by their `weights` (N,), and write it to `path` as ONNX."""
    network = _build_head(classes).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng(step)
        picked = random.choice(len(weights), SETTINGS.batch, p=weights / weights.sum())
        pairs = [
            _load(examples[index], classes, slot % 2 == 1) for slot, index in enumerate(picked)
        ]
        tokens, targets = (torch.stack(each).to(device) for each in zip(*pairs, strict=True))
        with fast_precision(device):
            grids = network(tokens.to(fast_dtype(device)).permute(0, 3, 1, 2))
        return heatmap_loss(grids, targets)

    checkpoint, draft = path.with_suffix(".pt"), path.with_suffix(".part")
    fit(network, loss_at, Schedule(steps, SETTINGS.learning_rate, muon=True), "teacher", checkpoint)
    export_onnx(network, (BASE.channels, ROWS, COLUMNS), draft, half_size=True)
    draft.replace(path)
    checkpoint.unlink()


def _build_head(classes: int) -> nn.Module:
    width = SETTINGS.width
    return nn.Sequential(
        convolution(BASE.channels, 2 * width, 1),
        nn.Dropout2d(SETTINGS.dropout),
        convolution(2 * width, width, 1),
        Residual(width),
        Context(width, blocks=1, levels=2),
        Residual(width),
        convolution(width, CELLS_A_TOKEN**2 * width // 2, 1),
        nn.PixelShuffle(CELLS_A_TOKEN),
        convolution(width // 2, width // 2),
        heatmap_layer(width // 2, classes),
    )


def _load(example: Example, classes: int, mirrors: bool) -> tuple[Tensor, Tensor]:
    """Return an example's tokens and `heatmap_targets`. Mirrored tokens only change places."""
    path, objects = example
    tokens, objects = torch.from_numpy(np.load(path)), objects[objects.class_id < classes]
    boxes = objects.xyxy
    if mirrors:
        tokens, boxes = tokens.flip(1), np.abs(boxes[:, [2, 1, 0, 3]] - [1, 0, 1, 0])
    rows, columns = CELLS_A_TOKEN * ROWS, CELLS_A_TOKEN * COLUMNS
    in_cells = replace(objects, xyxy=boxes * ([columns, rows] * 2))
    return tokens, torch.from_numpy(heatmap_targets(in_cells, (rows, columns, classes), 1))
