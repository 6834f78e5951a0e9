"""Where each diver is: by stereo, or else by the size of their head."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dare_ros.divers.in_view import Diver, size_of
from dare_ros.stereo.disparity import find_disparity
from dare_ros.stereo.position import Position, baseline, depth_from, position_at
from dare_ros.stereo.range_map import range_map
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of
from onboard_common.geometry.camera import Camera

HEAD_METRES = 0.225  # the root of its box's area, with hood, mask and regulator
MIN_UNSHARED = 0.4  # of a box's size
AT_EDGE = 0.04  # of a box's length
LEFT_EDGE = 0.1  # of the width


def is_at_edge(box: Box, size: tuple[int, int]) -> bool:
    x0, y0, x1, y1 = box
    return min(x0, y0, size[0] - x1, size[1] - y1) < AT_EDGE * max(x1 - x0, y1 - y0)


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


@dataclass(frozen=True)
class Survey:
    """One frame's BGR views and their cameras."""

    picture: Array
    second: Array | None = None
    left: Camera | None = None
    right: Camera | None = None

    def ranges(self, size: tuple[int, int]) -> Array | None:
        """As `range_map` gives them."""
        if (
            self.second is None
            or not (self.left and self.right)
            or baseline(self.left, self.right) <= 0
        ):
            return None
        return range_map((self.picture, self.second), self.left, self.right, size)

    def position(
        self, diver: Diver, others: Sequence[Box], metres: float | None = None
    ) -> Position:
        """Of the box's centre. `others` are other divers' boxes, and `metres` a range, if known."""
        left, right, centre = self.left, self.right, centre_of(diver.box)
        if left is None:
            return Position()
        if metres:
            return position_at(centre, metres / math.hypot(1, *left.ray(*centre)), left)
        if self.second is not None and baseline(left, right) > 0:
            # The body comes first: it is nearer than the head when the diver swims away.
            for box in filter(None, (_unshared_part(diver.box, others), diver.head)):
                # What is at the left view's left edge is out of the right view.
                box = (max(box[0], LEFT_EDGE * left.width), *box[1:])
                disparity = find_disparity(self.picture, self.second, box)
                if depth := depth_from(disparity, centre_of(box), left, right):
                    return position_at(centre, depth, left)
        if diver.head is None or is_at_edge(diver.head, (left.width, left.height)):
            return position_at(centre, None, left)
        depth = HEAD_METRES * math.sqrt(left.matrix[0, 0] * left.matrix[1, 1]) / size_of(diver.head)
        return replace(position_at(centre, depth, left), is_estimate=True)

    def placed(self, divers: Sequence[Diver]) -> list[Diver]:
        """In a still picture."""
        return [
            replace(
                diver,
                position=self.position(diver, [each.box for each in divers if each is not diver]),
            )
            for diver in divers
        ]
