"""A box as directions from the camera."""

from typing import NamedTuple

from onboard_common.arrays import Box
from onboard_common.geometry.camera import Camera

EDGE_MARGIN = 0.0125  # of the image's side: a detector ends a cut box near the edge, not on it


def cut_sides(box: Box, size: tuple[int, int]) -> tuple[bool, bool, bool, bool]:
    """Whether the left, top, right and bottom of a box lie on the edge of the image."""
    (left, top, right, bottom), (width, height) = box, size
    return (
        left < EDGE_MARGIN * width,
        top < EDGE_MARGIN * height,
        right > (1 - EDGE_MARGIN) * width,
        bottom > (1 - EDGE_MARGIN) * height,
    )


class Outline(NamedTuple):
    """The middle of each edge, undistorted: metres right or down for each metre ahead."""

    left: float
    top: float
    right: float
    bottom: float
    cut_left: bool
    cut_top: bool
    cut_right: bool
    cut_bottom: bool
    pixel: float  # the side of one, in the same unit

    @classmethod
    def of_boxes(cls, boxes: list[Box], camera: Camera) -> list["Outline"]:
        points = []
        for left, top, right, bottom in boxes:
            x, y = (left + right) / 2, (top + bottom) / 2
            points += [(left, y), (x, top), (right, y), (x, bottom)]
        rays = camera.rays(points)
        size, pixel = (camera.width, camera.height), 1 / float(camera.matrix[1, 1])
        return [
            cls(left[0], top[1], right[0], bottom[1], *cut_sides(box, size), pixel)
            for box, left, top, right, bottom in zip(
                boxes, rays[::4], rays[1::4], rays[2::4], rays[3::4], strict=True
            )
        ]

    @classmethod
    def of_image(cls, camera: Camera) -> "Outline":
        return cls.of_boxes([(0, 0, camera.width, camera.height)], camera)[0]

    @property
    def is_cut(self) -> bool:
        return self.cut_left or self.cut_top or self.cut_right or self.cut_bottom

    @property
    def longer_side(self) -> float:
        return max(self.right - self.left, self.bottom - self.top)
