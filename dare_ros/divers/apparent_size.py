"""Estimate a diver's distance from how large they look, for when stereo cannot measure it.

By the pinhole model, depth = focal length * size in metres / size in pixels. A size here is the
square root of a box's area. The head varies least, so it is used when it is in view. The body's
size changes with posture, and is set low because a range that is too short is the safe error.
"""

from dare_ros.divers.boxes import cut_edges, size_of
from dare_ros.divers.findings import Diver

HEAD_METRES = 0.225  # with hood, mask and regulator
BODY_METRES = 1.15  # divers measure from 0.9 m, seen from ahead as they swim, to 1.8 m
CUT_BODY_METRES = 0.95  # as if a third of the box were out of the picture
# A cut box must reach this far into the picture, as a share of its length along the edge.
MIN_SHARE_IN_VIEW = 0.35


def depth_from_size(diver: Diver, focal_pixels: float, image_size: tuple[int, int]) -> float | None:
    """Return metres along the optical axis, or None if the picture does not show enough."""
    if diver.head and not any(cut_edges(diver.head, image_size)):
        return HEAD_METRES * focal_pixels / size_of(diver.head)
    left, top, right, bottom = cut_edges(diver.box, image_size)
    cuts = left + top + right + bottom
    if cuts == 0:
        return BODY_METRES * focal_pixels / size_of(diver.box)
    if cuts == 1 and _is_mostly_in_view(diver, is_cut_at_side=left or right):
        return CUT_BODY_METRES * focal_pixels / size_of(diver.box)
    return None


def _is_mostly_in_view(diver: Diver, is_cut_at_side: bool) -> bool:
    """Return whether a cut box shows a swimmer, and not only a near diver's chest or fin."""
    x0, y0, x1, y1 = diver.box
    into, along = (x1 - x0, y1 - y0) if is_cut_at_side else (y1 - y0, x1 - x0)
    return diver.prone > 0.5 and into >= MIN_SHARE_IN_VIEW * along
