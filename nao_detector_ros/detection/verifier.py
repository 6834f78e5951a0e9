"""The second stage: a network scores and refines each proposal from a patch around it.

A *window* is the rectangle of the frame that is scaled to the network's square patch.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from nao_detector_ros.detection.classes import JERSEYS, UNKNOWN
from nao_detector_ros.detection.manifest import VerifierSpec
from onboard_common.arrays import Array
from onboard_common.detection.detections import Row
from onboard_common.detection.heatmap import logit_of, sigmoid
from onboard_common.models.onnx_network import OnnxNetwork

BOX = slice(1, 5)  # the output columns of the refined box
NO_JERSEY = len(JERSEYS)  # the jersey class of a robot that wears none, or shows none
MIN_WINDOW_SIDE = 2.0  # pixels, so that an empty box still has a window


@dataclass(frozen=True)
class AttributeThresholds:
    """When a robot's attributes are reported. The first three values are probabilities."""

    # Raising it names fewer jerseys, and fewer wrong ones.
    jersey: float = 0.6
    # For "fallen" and "upright" alike. Raising it leaves more postures unknown.
    posture: float = 0.7
    # It is low because a false flag only widens a position's ellipse. Raising it flags fewer
    # robots, so that more near ones are placed too far away, and with confidence.
    feet_cut_off: float = 0.15
    # The network is asked about feet only if the box ends within this many box
    # heights of the frame's bottom edge. It is trained on such robots alone.
    max_edge_gap: float = 0.3


@dataclass(frozen=True)
class OutputColumns:
    """Where each prediction lies in a row of the verifier's output.

    A row begins with the robot's logit and the box (`BOX`). The logits of further classes follow.
    Then come, if the model has them, a logit for each jersey and for `NO_JERSEY`, the logit of
    "fallen", and the logit of "feet cut off". A prediction that the model lacks is None here.
    """

    scores: tuple[int, ...]  # by class id
    jersey: slice | None
    fallen: int | None
    feet: int | None
    count: int

    @classmethod
    def of(cls, spec: VerifierSpec) -> "OutputColumns":
        count = BOX.stop + spec.classes - 1
        scores = (0, *range(BOX.stop, count))
        jersey = fallen = feet = None
        if spec.attributes:
            jersey = slice(count, count + NO_JERSEY + 1)
            fallen = count + NO_JERSEY + 1
            count = fallen + 1
        if spec.feet:
            feet = count
            count += 1
        return cls(scores, jersey, fallen, feet, count)


class AttributeReader:
    """Reads a robot's jersey, posture and feet from a row of the verifier's output."""

    def __init__(self, columns: OutputColumns, thresholds: AttributeThresholds) -> None:
        self._columns = columns
        self._min_jersey_probability = thresholds.jersey
        self._min_posture_logit = logit_of(thresholds.posture)
        self._min_feet_logit = logit_of(thresholds.feet_cut_off)
        self._max_edge_gap = thresholds.max_edge_gap

    def __call__(self, output: list[float], box: Row, frame_height: int) -> tuple[int, int, int]:
        """Return the values of `ATTRIBUTE_NAMES`, with UNKNOWN for what the model cannot tell."""
        columns = self._columns
        jersey = fallen = feet_cut_off = UNKNOWN
        if columns.jersey is not None:
            logits = output[columns.jersey]
            highest = max(logits)
            probability = 1 / sum([math.exp(logit - highest) for logit in logits])
            if probability >= self._min_jersey_probability and highest != logits[NO_JERSEY]:
                jersey = logits.index(highest)
        if columns.fallen is not None and abs(output[columns.fallen]) >= self._min_posture_logit:
            fallen = int(output[columns.fallen] > 0)
        if columns.feet is not None:
            is_near_edge = frame_height - box[3] <= self._max_edge_gap * (box[3] - box[1])
            feet_cut_off = int(is_near_edge and output[columns.feet] >= self._min_feet_logit)
        return jersey, fallen, feet_cut_off


def load_verifier(spec: VerifierSpec, folder: Path) -> Callable[[Array], Array]:
    """Load the network, which maps BGR patches (N, 3, side, side) to outputs (N, columns)."""
    shape = (3, spec.patch_size, spec.patch_size)
    if spec.is_xnor:
        from nao_detector_ros.xnor.network import PackedNetwork  # imports numba, which is slow

        return PackedNetwork(folder / spec.file, shape)
    network = OnnxNetwork(folder / spec.file)
    network.expect(shape, (OutputColumns.of(spec).count,))
    return network


def windows_around(boxes: Iterable[Row], spec: VerifierSpec, frame_width: int) -> list[Row]:
    """Return the window of each box, in pixels. A window may reach past the frame.

    Each side of the window is the mean of the box's own side and its longer side, enlarged by the
    spec's context and margin. So a tall robot is stretched, but less than a square would need.
    """
    quarter, margin = spec.context / 4, spec.margin * frame_width
    windows: list[Row] = []
    for box in boxes:
        left, top, right, bottom = box[:4]
        longest = max(right - left, bottom - top, MIN_WINDOW_SIDE)
        half_width = quarter * (right - left + longest) + margin
        half_height = quarter * (bottom - top + longest) + margin
        x, y = (left + right) / 2, (top + bottom) / 2
        windows.append((x - half_width, y - half_height, x + half_width, y + half_height))
    return windows


def decode_box(output: list[float], window: Row, score_column: int, width: int, height: int) -> Row:
    """Return (x_min, y_min, x_max, y_max, score), clipped to a `width` x `height` frame.

    The network gives the box relative to its window, whose edges are at -1 and 1.
    """
    left, top, right, bottom = window
    x, y = (left + right) / 2, (top + bottom) / 2
    half_width, half_height = (right - left) / 2, (bottom - top) / 2
    x_min, y_min = x + output[1] * half_width, y + output[2] * half_height
    x_max, y_max = x + output[3] * half_width, y + output[4] * half_height
    return (
        x_min if x_min > 0 else 0,
        y_min if y_min > 0 else 0,
        x_max if x_max < width else width,
        y_max if y_max < height else height,
        sigmoid(output[score_column]),
    )
