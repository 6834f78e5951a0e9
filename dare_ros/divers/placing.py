"""Where each diver is: by stereo, or else by the size of their head."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dare_ros.divers.in_view import Diver, centre_of, size_of
from dare_ros.stereo.disparity import find_disparity
from dare_ros.stereo.position import Position, baseline, depth_from, position_at
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import box_iou
from onboard_common.geometry.camera import Camera

HEAD_METRES = 0.225  # the root of its box's area, with hood, mask and regulator


def is_at_edge(box: Box, size: tuple[int, int], share: float = 0.04) -> bool:
    """Whether the box comes within that share of its length of the frame's edge."""
    x0, y0, x1, y1 = box
    return min(x0, y0, size[0] - x1, size[1] - y1) < share * max(x1 - x0, y1 - y0)


def _position(
    diver: Diver,
    is_alone: bool,
    views: tuple[Array, Array | None],
    left: Camera,
    right: Camera | None,
) -> Position:
    (first, second), centre = views, centre_of(diver.box)
    if second is not None and right and baseline(left, right) > 0:
        # The body is nearer than the head when the diver swims away, but its box may hold another.
        for box in filter(None, (diver.box, diver.head)[:: 1 if is_alone else -1]):
            disparity = find_disparity(first, second, box)
            if depth := depth_from(disparity, centre_of(box), left, right):
                return position_at(centre, depth, left)
    if diver.head is None or is_at_edge(diver.head, (left.width, left.height)):
        return position_at(centre, None, left)
    depth = HEAD_METRES * math.sqrt(left.matrix[0, 0] * left.matrix[1, 1]) / size_of(diver.head)
    return replace(position_at(centre, depth, left), is_estimate=True)


def placed(
    divers: Sequence[Diver],
    views: tuple[Array, Array | None],
    left: Camera | None,
    right: Camera | None,
) -> list[Diver]:
    """With the position of each box's centre. `views` are BGR."""
    if left is None or not divers:
        return list(divers)
    boxes = np.array([diver.box for diver in divers])
    is_alone = (box_iou(boxes, boxes) > 0.05).sum(1) == 1
    return [
        replace(diver, position=_position(diver, alone, views, left, right))
        for diver, alone in zip(divers, is_alone.tolist(), strict=True)
    ]
