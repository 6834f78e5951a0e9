"""The network that finds divers, heads and hands, and tells how each diver lies in the picture.

Its output is a grid (channels, rows, columns). The first `BOX_CHANNELS` channels hold a score and a
box for each class, as `onboard_common.detection.heatmap` describes. The rest hold the attributes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, JsonValue

from onboard_common.arrays import Array
from onboard_common.detection.boxes import nms_rows
from onboard_common.detection.detections import Detections
from onboard_common.detection.heatmap import CHANNELS_PER_CLASS, decode_heatmap, logit_of
from onboard_common.images.contrast import normalise_contrast
from onboard_common.images.scaling import resample
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.settings import Probability, Record

# A raised hand is one that is held up as if to sign. It has a `hand` box too.
CLASSES = ("diver", "head", "hand", "raised")
DIVER, HEAD, HAND, RAISED = range(len(CLASSES))
BOX_CHANNELS = CHANNELS_PER_CLASS * len(CLASSES)

# Where each attribute lies among the attributes. `findings.Diver` says what they mean.
UP = slice(0, 2)
HEADING = slice(2, 4)
PRONE = 4  # a logit
ATTRIBUTES = 5

MAX_INPUT_SIDE = 768  # pixels; only a very long and thin frame reaches it


class DetectorRecord(Record):
    """What a model's manifest says about its detector."""

    pixels: Annotated[int, Field(ge=32**2, le=MAX_INPUT_SIDE**2)]
    """The number of pixels to which a frame is shrunk."""
    multiple: Annotated[int, Field(ge=1, le=64)] = 32
    """The width and the height of the network's input are multiples of this."""
    threshold: Probability
    """The lowest score of a diver who is listed."""
    hand_threshold: Probability
    """The lowest score of a hand that is listed."""
    figures: dict[str, JsonValue] = Field(default_factory=dict)
    """What was measured when the detector was trained."""


@dataclass(frozen=True)
class DecodingSettings:
    """How the grid's cells become boxes."""

    lowest_score: float = 0.02
    """No fainter cell is decoded, so that a threshold of 0 does not make a box of every cell."""
    max_iou: float = 0.4
    """Boxes of one class that overlap more than this are merged."""
    max_boxes: int = 64
    peak_window: int = 5
    """The side, in cells, of the neighbourhood in which a cell is compared with the best one."""
    peak_margin: float = 1.5
    """A cell votes on a box if its logit is within this of that best one. More takes longer."""


SETTINGS = DecodingSettings()


def input_size(size: tuple[int, int], record: DetectorRecord) -> tuple[int, int]:
    """Return the (width, height) at which the network sees a frame of `size`."""
    scale, step = math.sqrt(record.pixels / (size[0] * size[1])), record.multiple
    width, height = (
        min(max(round(side * scale / step), 1), MAX_INPUT_SIDE // step) * step for side in size
    )
    return width, height


def decode_grid(grid: Array, min_scores: Sequence[float], size: tuple[int, int]) -> Detections:
    """Turn the network's output into boxes in a picture of `size`. The grid is overwritten.

    Each class is kept down to its score in `min_scores`. The boxes come best first, and
    `data["attributes"]`, of shape (N, ATTRIBUTES), holds the attributes at their centres.
    """
    for logits, score in zip(grid[:BOX_CHANNELS:CHANNELS_PER_CLASS], min_scores, strict=True):
        _keep_peaks(logits, score)
    rows = decode_heatmap(grid[:BOX_CHANNELS], SETTINGS.lowest_score, *size)
    rows = nms_rows(rows, SETTINGS.lowest_score, SETTINGS.max_iou, SETTINGS.max_boxes)
    found = Detections.from_rows(rows)
    return found.with_data(attributes=_attributes_at_centres(grid, found.xyxy, size))


def _keep_peaks(logits: Array, min_score: float) -> None:
    """Silence the cells that score too low, or much lower than a neighbour."""
    best_near = cv2.dilate(logits, np.ones((SETTINGS.peak_window,) * 2, np.uint8))
    logits[logits < np.maximum(best_near - SETTINGS.peak_margin, logit_of(min_score))] = -np.inf


def _attributes_at_centres(grid: Array, boxes: Array, size: tuple[int, int]) -> Array:
    cells = np.array([grid.shape[2], grid.shape[1]])
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 / size
    columns, rows = np.minimum(centres * cells, cells - 1).astype(int).T
    return np.asarray(grid[BOX_CHANNELS:, rows, columns].T)


class DiverDetector:
    """Runs a model's `detector.onnx`. Every network in such a file gives the same kind of grid."""

    def __init__(self, path: Path, record: DetectorRecord, threads: int = 1) -> None:
        self._record = record
        self._network = OnnxNetwork(path, threads)
        self._network.expect((None, None, 3), (BOX_CHANNELS + ATTRIBUTES, None, None))

    def detect(self, picture: Array, min_scores: Sequence[float]) -> Detections:
        """Find the objects in a BGR picture, and return them as `decode_grid` does."""
        size = (picture.shape[1], picture.shape[0])
        small = normalise_contrast(resample(picture, input_size(size, self._record)))
        return decode_grid(self._network(small[None])[0], min_scores, size)
