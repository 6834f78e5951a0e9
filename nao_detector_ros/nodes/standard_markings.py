"""Convert the field's markings to the messages that other teams' localisation reads.

`soccer_vision_2d_msgs` need not be installed, so its functions are given its `msg` module.
"""

import array
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import PointCloud2, PointField

from nao_detector_ros.markings.found import Markings
from nao_detector_ros.observation import Observation
from onboard_common.arrays import Array

MAX_DEVIATION = 1.5  # pixels between a line and the straight segments that stand for it
CROSSING_RAYS = {"L": 2, "T": 3, "X": 4}


def to_soccer_markings(soccer_msgs: Any, header: Any, observation: Observation) -> Any:
    """Return a MarkingArray, or None if markings were not looked for.

    A penalty mark is an ellipse of no size. The directions of a crossing's rays are left unknown.
    """
    if (markings := observation.markings) is None:
        return None
    message = soccer_msgs.MarkingArray(header=header)
    for line in markings.lines:
        for start, end in pairwise(_simplified(line.points)):
            segment = soccer_msgs.MarkingSegment()
            (segment.start.x, segment.start.y), (segment.end.x, segment.end.y) = start, end
            segment.confidence.confidence = line.score
            message.segments.append(segment)
    for mark in markings.marks:
        if mark.kind in CROSSING_RAYS:
            each = soccer_msgs.MarkingIntersection(num_rays=CROSSING_RAYS[mark.kind])
            message.intersections.append(each)
        else:
            each = soccer_msgs.MarkingEllipse()
            each.bb.center.position.x, each.bb.center.position.y = mark.point
            message.ellipses.append(each)
        each.center.x, each.center.y = mark.point
        each.confidence.confidence = mark.score
    return message


def to_soccer_boundary(soccer_msgs: Any, header: Any, observation: Observation) -> Any:
    """Return a FieldBoundary, or None without one, since `soccer_ipm` fails on an empty one."""
    boundary = observation.markings and observation.markings.boundary
    if not boundary:
        return None
    message = soccer_msgs.FieldBoundary(header=header)
    message.confidence.confidence = boundary.score
    point_class = type(soccer_msgs.MarkingSegment().start)
    message.points = [point_class(x=x, y=y) for x, y in boundary.points.tolist()]
    return message


def to_line_cloud(header: Any, markings: Markings) -> Any:
    """Return the lines' points on the ground as a PointCloud2. `header` names the ground frame."""
    known = [each.ground for each in markings.lines if each.ground is not None]
    points = np.pad(np.concatenate([np.zeros((0, 2)), *known]), ((0, 0), (0, 1))).astype("<f4")
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate("xyz")
    ]
    cloud = PointCloud2(header=header, height=1, width=len(points), fields=fields, is_dense=True)
    cloud.point_step, cloud.row_step = 3 * points.itemsize, points.nbytes
    cloud.data = array.array("B", points.tobytes())
    return cloud


def _simplified(points: Array) -> Any:
    return cv2.approxPolyDP(points.astype(np.float32), MAX_DEVIATION, False)[:, 0].tolist()
