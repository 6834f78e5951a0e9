"""Where each diver is: by stereo, or else by the size of their head."""

import math
from collections.abc import Sequence
from dataclasses import replace

from dare_ros.divers.in_view import Diver, size_of
from dare_ros.stereo.disparity import find_disparity
from dare_ros.stereo.position import Position, baseline, depth_from, position_at
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of
from onboard_common.geometry.camera import Camera

HEAD_METRES = 0.225  # the root of its box's area, with hood, mask and regulator
MIN_UNSHARED = 0.4  # of a box's size
LEFT_EDGE = 0.1  # of the width


def is_at_edge(box: Box, size: tuple[int, int], share: float = 0.04) -> bool:
    """Whether the box comes within that share of its length of the frame's edge."""
    x0, y0, x1, y1 = box
    return min(x0, y0, size[0] - x1, size[1] - y1) < share * max(x1 - x0, y1 - y0)


def _unshared_part(box: Box, others: Sequence[Box]) -> Box:
    """The largest strip of the box that no other one covers, or all of it if that is a sliver."""
    part = box
    for left, top, right, bottom in others:
        x0, y0, x1, y1 = part
        if left < x1 and right > x0 and top < y1 and bottom > y0:
            strips = (
                (x0, y0, left, y1),
                (right, y0, x1, y1),
                (x0, y0, x1, top),
                (x0, bottom, x1, y1),
            )
            part = max(strips, key=size_of)
    return part if size_of(part) >= MIN_UNSHARED * size_of(box) else box


def _position(
    diver: Diver, part: Box, views: tuple[Array, Array | None], left: Camera, right: Camera | None
) -> Position:
    (first, second), centre = views, centre_of(diver.box)
    if second is not None and right and baseline(left, right) > 0:
        # The body comes first: it is nearer than the head when the diver swims away.
        for box in filter(None, (part, diver.head)):
            # What is at the left view's left edge is out of the right view.
            box = (max(box[0], LEFT_EDGE * left.width), *box[1:])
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
    if left is None:
        return list(divers)
    found = []
    for diver in divers:
        others = [each.box for each in divers if each is not diver and each.score > diver.score / 2]
        position = _position(diver, _unshared_part(diver.box, others), views, left, right)
        found.append(replace(diver, position=position))
    return found
