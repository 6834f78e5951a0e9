"""Measure depths in a calibrated pair of views, raw or rectified.

A depth is in metres along the left camera's optical axis.
"""

from dataclasses import dataclass

import numpy as np

from dare_ros.stereo import nearest
from dare_ros.stereo.disparity import find_disparity
from dare_ros.stereo.position import depth_from_disparity
from dare_ros.stereo.rectifier import Rectifier
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of
from onboard_common.geometry.camera import Camera

Views = tuple[Array, Array]  # the left and the right picture, BGR of shape (H, W, 3)


@dataclass(frozen=True)
class MatcherSettings:
    """Which part of the views is matched for a box."""

    # The share of the left view's width, at its left edge, that the right camera may not see.
    # Raising it suits nearer divers, and leaves less of them to match.
    left_edge: float = 0.1
    # The share of a box's longer side that is also rectified above and below it, since template
    # matching searches there too. Raising it only costs time.
    row_margin: float = 0.05


DEFAULTS = MatcherSettings()


class StereoMatcher:
    """Measures depths with two cameras that have passed `rig.check_rig`.

    Boxes are in pixels of the left view as it was published. Each method returns None if it finds
    no match.
    """

    def __init__(self, left: Camera, right: Camera, settings: MatcherSettings = DEFAULTS) -> None:
        self._left = Rectifier(left, nearest.DEFAULTS.sampled_size)
        self._right = Rectifier(right, nearest.DEFAULTS.sampled_size)
        self._cameras = self._left.camera, self._right.camera
        self._settings = settings

    def body_depth(self, views: Views, box: Box) -> float | None:
        """Return the depth of a large thing, from the part of it that both cameras see."""
        x0, y0, x1, y1 = box
        first_shared_column = self._settings.left_edge * self._left.camera.width
        return self._match_box(views, (max(x0, first_shared_column), y0, x1, y1))

    def hand_depth(self, views: Views, box: Box, disparity: float | None) -> float | None:
        """Return the depth of a hand whose `disparity` was measured in the published views.

        That disparity is wrong in raw views, so there the hand is matched again.
        """
        if self._left.is_identity and self._right.is_identity:
            return depth_from_disparity(disparity, centre_of(box), *self._cameras)
        return self._match_box(views, box)

    def nearest_range(self, views: Views) -> float | None:
        """Return the depth of the nearest thing in view, whatever it is."""
        rectified = self._left.small_view(views[0]), self._right.small_view(views[1])
        return nearest.nearest_range(rectified, *self._cameras)

    def _match_box(self, views: Views, box: Box) -> float | None:
        """Rectify the rows that the box covers, find it in the right view, and return its depth."""
        x0, y0, x1, y1 = box = self._left.box(box)
        margin = self._settings.row_margin * max(x1 - x0, y1 - y0) + 1
        top, bottom = np.clip((y0 - margin, y1 + margin), 0, self._left.camera.height)
        if not bottom - top >= 1:  # written so that NaN fails too
            return None
        rows = slice(int(top), int(bottom) + 1)
        strips = self._left.rows(views[0], rows), self._right.rows(views[1], rows)
        disparity = find_disparity(*strips, (x0, y0 - rows.start, x1, y1 - rows.start))
        return depth_from_disparity(disparity, centre_of(box), *self._cameras)
