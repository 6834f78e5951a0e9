"""Run the markings network on a thumbnail, and decode its grid."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nao_detector_ros.markings.found import MARK_KINDS, Mark, Markings, Polyline
from nao_detector_ros.markings.grid import (
    CELL,
    CHANNELS,
    HEIGHT,
    INPUT_SIZE,
    MARK_SIDE,
    STEP,
    WIDTH,
    Scans,
    split_grids,
)
from nao_detector_ros.markings.tracing import trace_lines
from onboard_common.arrays import Array
from onboard_common.detection.heatmap import decode_heatmap, sigmoid
from onboard_common.geometry.camera import Size
from onboard_common.models.onnx_network import OnnxNetwork

# The boundary's points lie on the vertical scanlines, and at both borders.
_BOUNDARY_COLUMNS = np.r_[0, np.arange(CELL / 2, WIDTH, CELL), WIDTH]
_BOUNDARY_SCANLINES = (_BOUNDARY_COLUMNS // CELL).clip(max=WIDTH // CELL - 1).astype(int)


@dataclass(frozen=True)
class FinderSettings:
    """What is reported. Raising a value reports less."""

    min_mark_score: float = 0.45
    min_mark_distance: float = 30.0  # pixels of the grid's frame; a near mark gives several peaks
    min_field_share: float = 0.015  # of the picture; with less, no field is in view
    min_field_score: float = 0.9  # of the mean logit below the boundary; the same holds for less


SETTINGS = FinderSettings()


class MarkingsFinder:
    """Finds the markings with the network in the file `path`."""

    def __init__(self, path: Path) -> None:
        self._network = OnnxNetwork(path)
        self._network.expect((3, *INPUT_SIZE[::-1]), (CHANNELS, HEIGHT // CELL, WIDTH // CELL))

    def find(self, thumbnail: Array, size: Size) -> Markings:
        """Return the markings of a thumbnail (1, 3, rows, columns), in the frame of this `size`."""
        return decode(split_grids(self._network(thumbnail)), size)


def decode(scans: Scans, size: Size) -> Markings:
    """Return the markings that a batch of one grid shows. Without a field there are none."""
    scale = size[0] / WIDTH, size[1] / HEIGHT
    boundary = _find_boundary(scans.field[0], scale)
    if boundary is None:
        return Markings([], None, [], [])
    marks = find_marks(scans.marks[0], size, SETTINGS.min_mark_score)
    crossings = [each for each in marks if each.kind != "penalty_mark"]
    penalty_marks = [each for each in marks if each.kind == "penalty_mark"]
    return Markings(_find_lines(scans, scale), boundary, crossings, penalty_marks)


def _find_lines(scans: Scans, scale: tuple[float, float]) -> list[Polyline]:
    level, upright = trace_lines(scans.vertical[0]), trace_lines(scans.horizontal[0])
    # One array holds the points of all lines, since making each of them an array is slow.
    flat = [value for chain, _ in level for point in chain for value in (point[0], point[1])]
    flat += [value for chain, _ in upright for point in chain for value in (point[1], point[0])]
    points, lines, start = np.array(flat).reshape(-1, 2) * scale, [], 0
    for chain, logit in level + upright:
        lines.append(Polyline(points[start : start + len(chain)], sigmoid(logit)))
        start += len(chain)
    return lines


def field_starts(logits: Array) -> Array:
    """Return the first sample of the field on each scanline, given logits (scanlines, samples).

    That is the likeliest split into no field above and field below. It is the number of samples
    for a scanline that has no field.
    """
    above = np.zeros((len(logits), logits.shape[1] + 1), np.float32)
    np.cumsum(logits, 1, out=above[:, 1:])
    return np.asarray(above.argmin(1))


def _find_boundary(logits: Array, scale: tuple[float, float]) -> Polyline | None:
    starts = field_starts(logits)
    field = logits[np.arange(logits.shape[1]) >= starts[:, None]]
    if field.size < SETTINGS.min_field_share * logits.size:
        return None
    if (score := sigmoid(float(field.mean()))) < SETTINGS.min_field_score:
        return None
    points = np.empty((len(_BOUNDARY_COLUMNS), 2))
    points[:, 0] = _BOUNDARY_COLUMNS * scale[0]
    points[:, 1] = starts[_BOUNDARY_SCANLINES] * (STEP * scale[1])
    return Polyline(points, score)


def find_marks(heat_map: Array, size: Size, min_score: float) -> list[Mark]:
    """Return the crossings and penalty marks, best first. One place has only one kind."""
    marks: list[Mark] = []
    places: list[complex] = []
    rows = decode_heatmap(heat_map, min_score, WIDTH, HEIGHT)
    for left, top, right, bottom, score, kind in sorted(rows, key=lambda row: -row[4]):
        x, y = _middle(left, right, WIDTH), _middle(top, bottom, HEIGHT)
        if all(abs(complex(x, y) - other) > SETTINGS.min_mark_distance for other in places):
            places.append(complex(x, y))
            marks.append(Mark(MARK_KINDS[kind], (x * size[0] / WIDTH, y * size[1] / HEIGHT), score))
    return marks


def _middle(low: float, high: float, border: float) -> float:
    """Return the middle of a mark's box along one axis, even if the picture's border cuts it."""
    if low <= 0:
        low = high - MARK_SIDE
    elif high >= border:
        high = low + MARK_SIDE
    return min(max((low + high) / 2, 0), border)
