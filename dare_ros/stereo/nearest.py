"""Measure the distance to the nearest thing ahead from a rectified pair, with no detector.

Both views are shrunk to a small grey grid, whose pixels are called cells. Two cues are then read:

1. Semi-global matching (SGM) finds surfaces by their texture, however faint it is.
2. A surface with no texture still hides a different part of the background in each view. The
   width of the parts that only one camera sees is a lower bound on that surface's disparity.

The larger of the two disparities gives the range.
"""

from bisect import bisect_left
from dataclasses import dataclass

import cv2
import numpy as np

from dare_ros.stereo.position import baseline
from onboard_common.arrays import Array
from onboard_common.geometry.camera import Camera, Size

_SUBPIXELS = 16  # OpenCV gives disparities as integers, in sixteenths of a cell
_UNMATCHED = -_SUBPIXELS
_MID_GREY = 128


@dataclass(frozen=True)
class NearestRangeSettings:
    """What counts as a surface, and how surfaces are matched."""

    # Cells across the grid. Raising it resolves longer ranges and is slower.
    width: int = 80
    # Cells down the grid. Raising it resolves thinner things and is slower.
    height: int = 60
    # Pixels averaged along each side of a cell. Raising it removes more noise and is slower.
    samples_per_cell: int = 4
    # Cells that SGM searches; a multiple of 16. With a baseline of 12 cm and a view 56 degrees
    # wide, 48 reaches in to 0.2 m. Raising it reaches nearer.
    max_disparity: int = 48
    # Cells. With less, vignetting would pass for a far surface. Raising it shortens the reach.
    min_disparity: float = 1.0
    # Cells that a surface covers; 90 is about 2% of the picture. Raising it ignores larger things.
    min_area: int = 90
    # Cells. Bright things that are narrower, such as particles and bubbles, are erased.
    # Raising it erases larger ones.
    particle_width: int = 5
    # Cells on the side of SGM's window. Raising it matches fainter texture and blurs outlines.
    block_side: int = 5
    # The factor that lifts a wetsuit's folds above SGM's 8-bit steps. Raising it lifts noise too.
    texture_gain: float = 12.0
    # Percent by which SGM's best match must beat its second best. Raising it matches fewer cells.
    uniqueness: int = 15
    # Cells on the side of the window that verifies a match. Raising it rejects more at outlines.
    verify_side: int = 9
    # The correlation needed in that window; noise gives about 0.1. Raising it rejects more.
    min_correlation: float = 0.6
    # Grey levels of 255 by which one point may differ between the views. Raising it tolerates
    # less equal cameras, and misses plain surfaces of lower contrast.
    brightness_tolerance: float = 16.0

    @property
    def sampled_size(self) -> Size:
        """The size to which a view is scaled before its pixels are averaged into cells."""
        return self.samples_per_cell * self.width, self.samples_per_cell * self.height


DEFAULTS = NearestRangeSettings()


def nearest_range(
    views: tuple[Array, Array],
    left: Camera,
    right: Camera,
    settings: NearestRangeSettings = DEFAULTS,
) -> float | None:
    """Return metres along the optical axis to the nearest thing in the rectified BGR views.

    None means that nothing was matched, as in open water.
    """
    cell = left.width / settings.width  # pixels
    left_grid, right_grid = _to_grid(views[0], settings), _to_grid(views[1], settings)
    # The views may be cropped differently, so their principal points are lined up first.
    right_grid = _shift_right(right_grid, (left.matrix[0, 2] - right.matrix[0, 2]) / cell)
    left_clean = _erase_particles(left_grid, settings)
    right_clean = _erase_particles(right_grid, settings)

    matches = _match_texture(left_clean, right_clean, settings)
    disparities = _verify_matches(matches, left_grid, right_grid, settings)
    disparity = _largest_disparity(disparities, settings)

    right_clean *= _exposure_ratio(left_clean, right_clean, disparities)
    disparity = _bound_by_occlusion(left_clean, right_clean, disparity, settings)
    if disparity < settings.min_disparity:
        return None
    return float(left.matrix[0, 0] * baseline(left, right) / (cell * disparity))


def _to_grid(picture: Array, settings: NearestRangeSettings) -> Array:
    """Return a view as float32 grey cells from 0 to 255, with the shadows brightened."""
    grey = cv2.cvtColor(cv2.resize(picture, settings.sampled_size), cv2.COLOR_BGR2GRAY)
    size = settings.width, settings.height
    grid = cv2.resize(grey.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return np.asarray(np.sqrt(255 * grid))


def _shift_right(grid: Array, cells: float) -> Array:
    height, width = grid.shape
    shift = np.array([[1, 0, cells], [0, 1, 0]])
    return cv2.warpAffine(grid, shift, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _erase_particles(grid: Array, settings: NearestRangeSettings) -> Array:
    """Remove small bright things, such as lit particles and bubbles, by morphological opening."""
    kernel = np.ones((settings.particle_width, settings.particle_width), np.uint8)
    return cv2.morphologyEx(grid, cv2.MORPH_OPEN, kernel)


def _match_texture(left: Array, right: Array, settings: NearestRangeSettings) -> Array:
    """Return SGM's disparity for each left cell, in sixteenths, and negative where it has none."""
    block, gain, search = settings.block_side, settings.texture_gain, settings.max_disparity

    def high_pass(grid: Array) -> Array:
        smooth = cv2.blur(grid, (block, block), borderType=cv2.BORDER_REPLICATE)
        detail = cv2.addWeighted(grid, gain, smooth, -gain, _MID_GREY, dtype=cv2.CV_8U)
        # SGM skips as many columns at the left as it searches, so it gets spare ones.
        return cv2.copyMakeBorder(detail, 0, 0, search, 0, cv2.BORDER_CONSTANT, value=(_MID_GREY,))

    matcher = cv2.StereoSGBM.create(
        numDisparities=search,
        blockSize=block,
        P1=8 * block**2,  # the two smoothness penalties that OpenCV recommends
        P2=32 * block**2,
        disp12MaxDiff=1,
        preFilterCap=63,
        uniquenessRatio=settings.uniqueness,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    return matcher.compute(high_pass(left), high_pass(right))[:, search:]


def _verify_matches(
    matches: Array, left: Array, right: Array, settings: NearestRangeSettings
) -> Array:
    """Return SGM's disparities in cells on surfaces whose details correlate, and -1 elsewhere.

    This is needed because SGM's smoothing invents surfaces in open water, which is only noise.
    """
    # Only detail along a row counts, since a horizontal edge fits every disparity.
    left_detail, right_detail = (
        grid - cv2.blur(grid, (settings.block_side, 1)) for grid in (left, right)
    )
    rows, columns = np.indices(matches.shape, np.float32)
    matched_columns = columns - matches / np.float32(_SUBPIXELS)
    warped = cv2.remap(right_detail, matched_columns, rows, cv2.INTER_LINEAR)
    covariance, left_variance, right_variance = (
        cv2.blur(product, (settings.verify_side, settings.verify_side))
        for product in (left_detail * warped, left_detail * left_detail, warped * warped)
    )
    needed = settings.min_correlation * np.sqrt(abs(left_variance * right_variance))
    is_correlated = covariance > needed + 1e-3  # so that a perfectly flat window fails
    verified = np.where(is_correlated, matches, np.int16(_UNMATCHED))
    cv2.filterSpeckles(verified, _UNMATCHED, settings.min_area, _SUBPIXELS)
    return np.asarray(verified / np.float32(_SUBPIXELS))


def _largest_disparity(disparities: Array, settings: NearestRangeSettings) -> float:
    """Return the largest disparity in cells, ignoring outliers of up to half a smallest surface."""
    rank = disparities.size - settings.min_area // 2
    return max(float(np.partition(disparities, rank, axis=None)[rank]), 0.0)


def _exposure_ratio(left: Array, right: Array, disparities: Array) -> float:
    """Return how many times brighter the matched cells are in the left view."""
    rows, columns = np.nonzero(disparities >= 0)
    if not len(rows):
        return 1.0
    right_columns = columns - disparities[rows, columns].astype(int)
    return float(np.median((left[rows, columns] + 1) / (right[rows, right_columns] + 1)))


def _bound_by_occlusion(
    left: Array, right: Array, disparity: float, settings: NearestRangeSettings
) -> float:
    """Return the smallest disparity, from the given one upward, that can explain both views.

    A disparity explains the views if nearly every cell of each has a cell of like brightness
    within that distance in the other. A near, plain surface breaks this for all small disparities.
    """

    def explains_both_views(reach: int) -> bool:
        in_left = _count_unexplained(left, right, reach, settings)
        in_right = _count_unexplained(right[:, ::-1], left[:, ::-1], reach, settings)
        return max(in_left, in_right) < settings.min_area

    first_reach = int(disparity) + 1
    if explains_both_views(first_reach):
        return disparity
    # This finds the smallest reach that explains both views, or else gives the whole width.
    return bisect_left(range(settings.width), True, lo=first_reach, key=explains_both_views)


def _count_unexplained(
    view: Array, other: Array, reach: int, settings: NearestRangeSettings
) -> int:
    """Count the cells of `view` that are unlike all cells up to `reach` further left in `other`."""
    window, anchor = np.ones((1, reach + 1), np.uint8), (reach, 0)
    darkest = cv2.erode(other, window, anchor=anchor) - settings.brightness_tolerance
    brightest = cv2.dilate(other, window, anchor=anchor) + settings.brightness_tolerance
    is_unlike = (view < darkest) | (view > brightest)
    # The first columns may lie outside the other view.
    return int(np.count_nonzero(is_unlike[:, min(reach, settings.width - 1) :]))
