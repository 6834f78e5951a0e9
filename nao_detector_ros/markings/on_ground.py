"""Project a frame's markings onto the ground."""

import numpy as np

from nao_detector_ros.field.ground import GroundProjection
from nao_detector_ros.markings.found import Markings


def place_on_ground(markings: Markings, ground: GroundProjection) -> None:
    """Fill in the ground points of the markings.

    A line or a mark gets none if any part of it is out of range. A point of the boundary is NaN
    if it is out of range, or on the picture's top or bottom, where it is not the carpet's edge.
    """
    boundary, marks = markings.boundary, markings.marks
    if boundary is None:
        return
    groups = [each.points for each in markings.lines]
    mark_points = np.array([each.point for each in marks]).reshape(-1, 2)
    places = ground.project(np.concatenate([*groups, mark_points, boundary.points]))
    is_unknown, start = np.isnan(places[:, 0]).tolist(), 0
    for line in markings.lines:
        end = start + len(line.points)
        line.ground = None if any(is_unknown[start:end]) else places[start:end]
        start = end
    for row, mark in enumerate(marks, start):
        mark.ground = None if is_unknown[row] else tuple(places[row].tolist())
    rows = boundary.points[:, 1]
    boundary.ground = places[start + len(marks) :]
    boundary.ground[(rows <= 0) | (rows >= ground.camera.height)] = np.nan
