"""The second stage: a network scores and tightens each proposal from a patch around it."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from nao_detector_ros.detection.classes import JERSEYS, UNKNOWN
from nao_detector_ros.detection.manifest import VerifierSpec
from onboard_common.arrays import Array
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


def output_count(spec: VerifierSpec, classes: int) -> int:
    return 4 + classes + ATTRIBUTE_COLUMNS * spec.attributes


def load_verifier(spec: VerifierSpec, folder: Path, classes: int = 1) -> Callable[[Array], Array]:
    shape = (3, spec.patch_size, spec.patch_size)
    if spec.file.endswith(".npz"):
        from nao_detector_ros.xnor.network import PackedNetwork  # imports numba

        return PackedNetwork(folder / spec.file, shape)
    network = OnnxNetwork(folder / spec.file)
    network.expect(shape, (output_count(spec, classes),))
    return network


def windows_around(boxes: Array, spec: VerifierSpec, frame_width: int) -> Array:
    """What the verifier sees, (N, 4) float32: each box made half-way square, with room around."""
    quarter, margin = spec.context / 4, spec.margin * frame_width
    windows = []
    for left, top, right, bottom in boxes.tolist():
        longest = max(right - left, bottom - top, MIN_SIDE)
        half_width = quarter * (right - left + longest) + margin
        half_height = quarter * (bottom - top + longest) + margin
        x, y = (left + right) / 2, (top + bottom) / 2
        windows.append((x - half_width, y - half_height, x + half_width, y + half_height))
    return np.array(windows, np.float32).reshape(-1, 4)


# Each takes a window to the four sides of a box: as its centre, and as its half size.
_CENTRES = np.array([[1, 0, 1, 0], [0, 1, 0, 1]] * 2, np.float32) / 2
_HALVES = _CENTRES * np.array([[-1], [-1], [1], [1]], np.float32)


def boxes_in_frame(outputs: Array, windows: Array, width: int, height: int) -> Array:
    """The boxes (N, 4) of the network's rows, in the frame's pixels."""
    boxes = windows.dot(_CENTRES) + outputs[:, BOX] * windows.dot(_HALVES)
    return np.minimum(np.maximum(boxes, 0), np.array((width, height, width, height), np.float32))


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
