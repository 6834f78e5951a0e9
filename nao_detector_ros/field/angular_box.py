"""A box as directions from the camera, free of the lens's distortion and focal length."""

from typing import NamedTuple

from onboard_common.arrays import Box
from onboard_common.geometry.camera import Camera, Size

# A detector ends the box of a truncated object near the image's border, not exactly on it.
BORDER_MARGIN = 0.0125  # as a share of the image's width or height


def cut_sides(box: Box, size: Size) -> tuple[bool, bool, bool, bool]:
    """Return whether the left, top, right and bottom of a box touch the image's border."""
    left, top, right, bottom = box
    width, height = size
    return (
        left < BORDER_MARGIN * width,
        top < BORDER_MARGIN * height,
        right > (1 - BORDER_MARGIN) * width,
        bottom > (1 - BORDER_MARGIN) * height,
    )


class AngularBox(NamedTuple):
    """A box in normalised image coordinates, taken at the middle of each of its sides.

    A coordinate is the tangent of the angle from the optical axis: `left` and `right` are x / z in
    the optical frame, and `top` and `bottom` are y / z. A `cut_` flag says that the object goes on
    beyond that side, outside the image.
    """

    left: float
    top: float
    right: float
    bottom: float
    cut_left: bool
    cut_top: bool
    cut_right: bool
    cut_bottom: bool
    pixel: float  # the size of one pixel, in the same unit

    @classmethod
    def from_pixels(cls, boxes: list[Box], camera: Camera) -> list["AngularBox"]:
        """Convert boxes of (x_min, y_min, x_max, y_max) in pixels, all in one call to OpenCV."""
        midpoints = []
        for left, top, right, bottom in boxes:
            x, y = (left + right) / 2, (top + bottom) / 2
            midpoints += [(left, y), (x, top), (right, y), (x, bottom)]
        rays = camera.rays(midpoints)
        pixel = 1 / float(camera.matrix[1, 1])
        return [
            cls(left[0], top[1], right[0], bottom[1], *cut_sides(box, camera.size), pixel)
            for box, left, top, right, bottom in zip(
                boxes, rays[::4], rays[1::4], rays[2::4], rays[3::4], strict=True
            )
        ]

    @classmethod
    def whole_image(cls, camera: Camera) -> "AngularBox":
        """Return the box of the camera's whole image."""
        return cls.from_pixels([(0, 0, camera.width, camera.height)], camera)[0]

    @property
    def is_cut(self) -> bool:
        return self.cut_left or self.cut_top or self.cut_right or self.cut_bottom

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def longer_side(self) -> float:
        return max(self.width, self.height)
