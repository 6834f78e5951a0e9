"""Rectify only the part of a raw view that a measurement needs, since a whole view is slow."""

from functools import cached_property

import cv2
import numpy as np

from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of
from onboard_common.geometry.camera import Camera, Size


class Rectifier:
    """Maps boxes and pixels of one camera's images into its rectified view.

    Images that are already rectified pass through unchanged.

    Attributes:
        camera: The geometry of the rectified view.
    """

    def __init__(self, source: Camera, small_size: Size) -> None:
        self.camera = source.rectified_view or source
        self._source = source
        self._small_size = small_size

    @property
    def is_identity(self) -> bool:
        """Whether the source images need no rectifying."""
        return self.camera is self._source

    def box(self, box: Box) -> Box:
        """Return where a box of the source image lies in the rectified one."""
        if self.is_identity:
            return box
        x0, y0, x1, y1 = box
        x, y = centre_of(box)
        edge_centres = [(x0, y), (x, y0), (x1, y), (x, y1)]
        left, top, right, bottom = self.camera.pixels(self._source.rays(edge_centres))
        return left[0], top[1], right[0], bottom[1]

    def rows(self, picture: Array, rows: slice) -> Array:
        """Return those rows of the rectified picture, at full resolution."""
        if self.is_identity:
            return picture[rows]
        whole_pixels, fractions = self._full_maps
        return _remap(picture, whole_pixels[rows], fractions[rows])

    def small_view(self, picture: Array) -> Array:
        """Return the whole rectified view. If it has to be remapped, it is at `small_size`."""
        return picture if self.is_identity else _remap(picture, *self._small_maps)

    @cached_property
    def _full_maps(self) -> tuple[Array, Array]:
        return self._maps_at(self.camera.size)

    @cached_property
    def _small_maps(self) -> tuple[Array, Array]:
        return self._maps_at(self._small_size)

    def _maps_at(self, size: Size) -> tuple[Array, Array]:
        """Return OpenCV's two fixed-point maps for a rectified picture of that size."""
        source = self._source
        matrix = self.camera.matrix.copy()
        matrix[:2] *= np.divide(size, source.size)[:, None]
        make_maps = (cv2.fisheye if source.fisheye else cv2).initUndistortRectifyMap
        whole_pixels, fractions = make_maps(
            source.matrix, source.distortion, source.rotation, matrix, size, cv2.CV_16SC2
        )
        return whole_pixels, fractions


def _remap(picture: Array, whole_pixels: Array, fractions: Array) -> Array:
    # The border is repeated, because a black one would look like something near.
    return cv2.remap(
        picture, whole_pixels, fractions, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
