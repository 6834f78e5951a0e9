"""The coarse pixels of divers, and how well each fits one by place, colour, range and speed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from onboard_common.arrays import Array, Box

GRID = (80, 60)  # specks across and down
LEVELS = 8  # of each colour channel
MIN_WEIGHT = 0.3
MIN_MASS = 8.0  # the weight of specks that is worth measuring
RANGE_SPREAD, SPEED_SPREAD = 0.15, 0.06  # of one diver's specks, in logs and in widths a second
# Likelihoods: of a speck at the wrong range or speed, of one of a colour not seen on the diver, and
# of any speck for a diver who is not yet known. One that fits in every way has about 1.
ODD_RANGE, ODD_SPEED, ODD_COLOUR, STRANGER = 0.03, 0.15, 0.0225, 0.02
REACH = 2.5  # deviations from their centre to which a diver's specks reach
_LEVEL_OF = (LEVELS * np.sqrt(np.arange(256) / 256)).astype(np.uint8)  # finer in the dark


def _histogram(colours: Array, weights: Array | None = None) -> Array:
    counts = np.bincount(colours, weights, LEVELS**3)
    return np.asarray(counts / max(counts.sum(), 1e-6))


def _median(values: Array | None, weights: Array) -> float | None:
    """Of those that are known, if they weigh enough."""
    if values is None:
        return None
    counts = (weights > 0) & np.isfinite(values)
    values, order = values[counts], values[counts].argsort()
    totals = weights[counts][order].cumsum()
    if not len(totals) or totals[-1] < MIN_MASS:
        return None
    return float(values[order[np.searchsorted(totals, totals[-1] / 2)]])


@dataclass(frozen=True)
class Specks:
    """Those in a frame's boxes that lack the water's colours, as parallel arrays."""

    x: Array
    y: Array
    weights: Array  # how sure it is that each is not water
    colours: Array  # bins of a histogram
    log_ranges: Array | None = None  # NaN where unknown
    speeds: Array | None = None  # to the right, in widths of the picture a second

    @classmethod
    def of(
        cls,
        picture: Array,
        boxes: Sequence[Box],
        ranges: Array | None = None,
        speeds: Array | None = None,
    ) -> "Specks":
        """Places are in pixels of the BGR `picture`. `ranges` and `speeds` are at GRID."""
        small = cv2.resize(picture, GRID)
        blue, green, red = cv2.split(cv2.LUT(small, _LEVEL_OF))
        colours = (blue.astype(np.intp) * LEVELS + green) * LEVELS + red
        step, is_boxed = np.divide(picture.shape[1::-1], GRID), np.zeros(colours.shape, bool)
        cells = (np.reshape(boxes, (-1, 2, 2)) / step).astype(int).clip(0, np.subtract(GRID, 1))
        for (x0, y0), (x1, y1) in cells.tolist():
            is_boxed[y0 : y1 + 1, x0 : x1 + 1] = True
        boxed, water = _histogram(colours[is_boxed]), _histogram(colours[~is_boxed])
        weights = (1 - water / (boxed + 1e-9))[colours] * is_boxed
        # So that a diver of the water's own colour still has one.
        weights[tuple((cells.sum(1) // 2).T[::-1])] = 1
        rows, columns = chosen = np.nonzero(weights > MIN_WEIGHT)
        x, y = (columns + 0.5) * step[0], (rows + 0.5) * step[1]
        log_ranges = None if ranges is None else np.log(ranges[chosen])
        return cls(
            x,
            y,
            weights[chosen],
            colours[chosen],
            log_ranges,
            None if speeds is None else speeds[chosen],
        )

    def gaps(self, box: Box) -> Array:
        """Each one's distance from the box, squared."""
        across, down = self.x.clip(box[0], box[2]) - self.x, self.y.clip(box[1], box[3]) - self.y
        return np.asarray(across**2 + down**2)

    def inside(self, box: Box) -> Array:
        return np.asarray(self.gaps(box) == 0)

    def histogram(self, weights: Array) -> Array:
        return _histogram(self.colours, weights)

    @cached_property
    def _commonness(self) -> Array:
        return np.asarray(self.histogram(self.weights)[self.colours])

    def centre(self, weights: Array) -> Array | None:
        mass = weights.sum()
        return None if mass < MIN_MASS else np.array([self.x @ weights, self.y @ weights]) / mass

    def trimmed(self, box: Box, weights: Array) -> Box:
        """The part of the box that those specks take up."""
        if (centre := self.centre(weights)) is None:
            return box
        squares = np.array([self.x**2 @ weights, self.y**2 @ weights]) / weights.sum()
        reach = REACH * np.sqrt(squares - centre**2 + 1)
        corners = np.clip([centre - reach, centre + reach], box[:2], box[2:])
        x0, y0, x1, y1 = corners.ravel().tolist()
        return x0, y0, x1, y1

    def median_range(self, weights: Array) -> float | None:
        log_range = _median(self.log_ranges, weights)
        return None if log_range is None else math.exp(log_range)

    def median_speed(self, weights: Array) -> float | None:
        return _median(self.speeds, weights)

    def likelihood(
        self,
        box: Box,
        edge: float,
        colours: Array | None,
        metres: float | None,
        speed: float | None,
    ) -> Array:
        """Of each, for a diver within `edge` pixels of that box, with those measures."""
        likelihood = 1 / (1 + self.gaps(box) / edge**2) ** 2
        if colours is not None:
            own = colours[self.colours]
            likelihood *= (ODD_COLOUR**0.5 + 2 * own / (own + self._commonness)) ** 2
        if metres and self.log_ranges is not None:
            errors = np.nan_to_num((self.log_ranges - math.log(metres)) / RANGE_SPREAD, nan=1.5)
            likelihood *= ODD_RANGE + np.exp(-(errors**2) / 2)
        if speed is not None and self.speeds is not None:
            likelihood *= ODD_SPEED + np.exp(-(((self.speeds - speed) / SPEED_SPREAD) ** 2) / 2)
        return np.asarray(likelihood)
