"""The markings' teacher: a U-Net that is guided by DINOv2, and that model-labels real frames.

DINOv2's tokens say what is carpet and what is paint, even at a venue unlike any that had labels.
The U-Net adds the detail that the tokens lack.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate

from nao_detector_ros.markings.finder import field_starts, find_marks
from nao_detector_ros.markings.found import MARK_KINDS
from nao_detector_ros.markings.grid import HEIGHT, WIDTH
from nao_detector_ros.training.markings.pictures import SIZE, MarkedPicture, marks_at, mirrored
from nao_detector_ros.training.markings.targets import mark_targets
from nao_detector_ros.training.networks.layers import Standardise
from nao_detector_ros.training.networks.proposer import Context
from nao_detector_ros.training.teacher.backbone import SMALL
from onboard_common.arrays import Array
from onboard_common.training.detection.degradation import degrade
from onboard_common.training.detection.heatmaps import heatmap_layer, heatmap_loss
from onboard_common.training.layers import Residual, convolution
from onboard_common.training.loop import Schedule, fast_dtype, fast_precision, fit

INPUT_SIZE = (384, 288)
MARK_CELL = 16 * WIDTH / INPUT_SIZE[0]  # pixels of the frame

# A picture, and the `.npy` file of its tokens.
Example = tuple[MarkedPicture, Path]


@dataclass(frozen=True)
class TeacherSettings:
    """How the teacher trains and labels."""

    batch: int = 4
    learning_rate: float = 4e-3
    dropout: float = 0.2  # the share of the tokens' reduced channels that each step hides
    paint_weight: float = 12.0  # of the paint's loss, since little of a picture is paint
    field_weight: float = 4.0
    marks_weight: float = 0.3
    # A mark with the first score becomes a label. One with only the second is left out of the loss.
    sure_mark_score: float = 0.4
    doubt_mark_score: float = 0.1


SETTINGS = TeacherSettings()


class TeacherNetwork(nn.Module):
    """Maps pictures and their tokens to the logits of a mask, and a heat map of the marks."""

    def __init__(self) -> None:
        super().__init__()
        self.half_size = nn.Sequential(Standardise(), convolution(3, 16, 4, 2))
        self.quarter = nn.Sequential(convolution(16, 32, 4, 2), Residual(32))
        self.eighth = convolution(32, 48, 4, 2)
        self.tokens = nn.Sequential(
            convolution(SMALL.channels, 96, 1),
            nn.Dropout2d(SETTINGS.dropout),
            convolution(96, 48, 1),
            Context(48, blocks=1, levels=2),
        )
        self.joined = nn.Sequential(Residual(48), Context(48, blocks=1, levels=2), Residual(48))
        self.to_quarter = convolution(48, 32, 1)
        self.to_half = nn.Sequential(Residual(32), convolution(32, 16, 1))
        self.paint = nn.Sequential(convolution(16, 16), nn.Conv2d(16, 4, 1), nn.PixelShuffle(2))
        self.field = nn.Sequential(nn.Conv2d(48, 4, 1), nn.PixelShuffle(2))
        self.marks = nn.Sequential(
            convolution(48, 48, 4, 2), Residual(48), heatmap_layer(48, len(MARK_KINDS))
        )

    def forward(self, pixels: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the paint at the input's size, the field at a quarter of it, and the marks."""
        half = self.half_size(pixels)
        quarter = self.quarter(half)
        eighth = self.eighth(quarter)
        guide = interpolate(self.tokens(tokens), eighth.shape[2:], mode="bilinear")
        joined = self.joined(eighth + guide)
        quarter = quarter + interpolate(self.to_quarter(joined), scale_factor=2)
        half = half + interpolate(self.to_half(quarter), scale_factor=2)
        return self.paint(half), self.field(joined), self.marks(joined)


class MarkingsTeacher:
    """Trains on `examples` at once, drawing them by their `weights` (N,), and then labels."""

    def __init__(
        self,
        examples: Sequence[Example],
        weights: Array,
        steps: int,
        device: torch.device,
        checkpoint: Path,
    ) -> None:
        self._device = device
        self._network = TeacherNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        def loss_at(step: int) -> Tensor:
            random = np.random.default_rng(step)
            picked = random.choice(len(weights), SETTINGS.batch, p=weights / weights.sum())
            return self._loss([examples[index] for index in picked], random)

        schedule = Schedule(steps, SETTINGS.learning_rate, muon=True)
        fit(self._network, loss_at, schedule, "teacher", checkpoint)

    def label(self, pixels: Array, tokens_file: Path) -> MarkedPicture:
        """Return a BGR picture (HEIGHT, WIDTH, 3) with the teacher's labels."""
        with torch.no_grad():
            outputs = self._run([_shrunk(pixels)], [np.load(tokens_file)])
        paint, field, heat_map = (each[0].cpu() for each in outputs)
        edge = field_starts(cv2.resize(field[0].numpy(), SIZE).T)
        is_field = np.arange(HEIGHT)[:, None] >= edge
        sureness = cv2.resize(paint[0].sigmoid().numpy(), SIZE) * is_field
        found = find_marks(heat_map.numpy(), SIZE, SETTINGS.doubt_mark_score)
        # A doubtful mark may as well be of another kind, so all kinds are ignored there.
        rows = [
            (*mark.point, index, kind != mark.kind or mark.score < SETTINGS.sure_mark_score)
            for mark in found
            for index, kind in enumerate(MARK_KINDS)
            if kind == mark.kind or mark.score < SETTINGS.sure_mark_score
        ]
        table = np.array(rows).reshape(-1, 4)
        marks = marks_at(table[:, :2], table[:, 2], table[:, 3] > 0)
        return MarkedPicture(
            pixels, (255 * np.dstack([sureness, is_field])).astype(np.uint8), marks
        )

    def _run(self, pictures: list[Array], tokens: list[Array]) -> list[Tensor]:
        device = self._device
        inputs = (
            torch.from_numpy(np.stack(each)).to(device, fast_dtype(device)).permute(0, 3, 1, 2)
            for each in (pictures, tokens)
        )
        with fast_precision(device):
            return [each.float() for each in self._network(*inputs)]

    def _loss(self, examples: list[Example], random: np.random.Generator) -> Tensor:
        """Return the loss on a batch, of which every other picture is mirrored."""
        pictures = [mirrored(each) if slot % 2 else each for slot, (each, _) in enumerate(examples)]
        tokens = [
            np.load(file)[:, :: -1 if slot % 2 else 1] for slot, (_, file) in enumerate(examples)
        ]
        degraded = [degrade(_shrunk(each.pixels), random) for each in pictures]
        paint, field, heat_maps = self._run(degraded, tokens)
        masks, marks = (
            torch.from_numpy(np.stack(each)).to(self._device)
            for each in (
                [_shrunk(each.mask) for each in pictures],
                [mark_targets(each.marks, MARK_CELL) for each in pictures],
            )
        )
        # A thin line covers only part of a pixel at this size, and still counts in full.
        true_paint, true_field = (masks[..., 0] / 160).clamp(max=1), masks[:, 2::4, 2::4, 1] / 255
        return (
            SETTINGS.paint_weight * binary_cross_entropy_with_logits(paint[:, 0], true_paint)
            + SETTINGS.field_weight * binary_cross_entropy_with_logits(field[:, 0], true_field)
            + SETTINGS.marks_weight * heatmap_loss(heat_maps, marks)
        )


def _shrunk(picture: Array) -> Array:
    return cv2.resize(picture, INPUT_SIZE, interpolation=cv2.INTER_AREA)
