"""The second stage: a network scores and tightens each proposal from a patch around it."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path

from nao_detector_ros.detection.classes import JERSEYS, UNKNOWN
from nao_detector_ros.detection.manifest import VerifierSpec
from onboard_common.arrays import Array
from onboard_common.detection.detections import Row
from onboard_common.detection.heatmap import sigmoid
from onboard_common.models.onnx_network import OnnxNetwork

# A row of the network's output: the robot's logit and the box in half-windows from the centre,
# the logits of any further classes, and last, if it has attributes, those below.
BOX = slice(1, 5)
SCORE_COLUMNS = (0, 5, 6)  # by class
NO_JERSEY = len(JERSEYS)  # it wears none, or none is in view
JERSEY, FALLEN = slice(-NO_JERSEY - 2, -1), -1
ATTRIBUTE_COLUMNS = NO_JERSEY + 2

MIN_SIDE = 2.0
SURE_OF_JERSEY = 0.6
SURE_OF_POSTURE = 0.85  # a logit: a probability of 0.7


def output_count(spec: VerifierSpec) -> int:
    return 4 + spec.classes + ATTRIBUTE_COLUMNS * spec.attributes


def load_verifier(spec: VerifierSpec, folder: Path) -> Callable[[Array], Array]:
    shape = (3, spec.patch_size, spec.patch_size)
    if spec.file.endswith(".npz"):
        from nao_detector_ros.xnor.network import PackedNetwork  # imports numba

        return PackedNetwork(folder / spec.file, shape)
    network = OnnxNetwork(folder / spec.file)
    network.expect(shape, (output_count(spec),))
    return network


def windows_around(boxes: Iterable[Row], spec: VerifierSpec, frame_width: int) -> list[Row]:
    """What the verifier sees: each box made half-way square, with room around it."""
    quarter, margin = spec.context / 4, spec.margin * frame_width
    windows: list[Row] = []
    for box in boxes:
        left, top, right, bottom = box[:4]
        longest = max(right - left, bottom - top, MIN_SIDE)
        half_width = quarter * (right - left + longest) + margin
        half_height = quarter * (bottom - top + longest) + margin
        x, y = (left + right) / 2, (top + bottom) / 2
        windows.append((x - half_width, y - half_height, x + half_width, y + half_height))
    return windows


def read_verdict(output: list[float], window: Row, class_id: int, width: int, height: int) -> Row:
    """The box of a row of the network's output, inside the frame, then its score."""
    left, top, right, bottom = window
    x, y, across, down = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    x0, y0 = x + output[1] * across / 2, y + output[2] * down / 2
    x1, y1 = x + output[3] * across / 2, y + output[4] * down / 2
    return (
        x0 if x0 > 0 else 0,
        y0 if y0 > 0 else 0,
        x1 if x1 < width else width,
        y1 if y1 < height else height,
        sigmoid(output[SCORE_COLUMNS[class_id]]),
    )


def read_attributes(row: list[float]) -> tuple[int, int]:
    """A robot's jersey and whether it has fallen, each UNKNOWN unless the network is sure."""
    logits, fallen = row[JERSEY], row[FALLEN]
    best = max(logits)
    jersey = logits.index(best)
    is_sure = SURE_OF_JERSEY * sum([math.exp(logit - best) for logit in logits]) <= 1
    return (
        jersey if is_sure and jersey != NO_JERSEY else UNKNOWN,
        int(fallen > 0) if abs(fallen) >= SURE_OF_POSTURE else UNKNOWN,
    )
