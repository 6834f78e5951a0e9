"""Shrink a frame and cut patches from it, without converting the whole frame's colours.

Converting a 640x480 YUYV frame would take a large part of the detector's time. So a sampler reads
the camera's own bytes, and converts only the pixels that a network will see.
"""

from functools import lru_cache
from typing import Literal, Protocol

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.detections import Row
from onboard_common.images.frames import Frame

Sampling = Literal["bilinear", "nearest", "four_taps"]
OUTSIDE = 114  # the grey level that a patch has beyond the frame's edge

# These matrices map the four bytes of a pixel pair, and a constant 1, to the pair's mean in BGR.
# They are BT.601 with video range, as OpenCV and cv_bridge read it.
_BGR_FROM_YUYV = np.array(
    [
        [0.582, 2.018, 0.582, 0, -276.9],
        [0.582, -0.391, 0.582, -0.813, 135.5],
        [0.582, 0, 0.582, 1.596, -222.9],
    ]
)
_BGR_FROM_PAIR = {"yuyv": _BGR_FROM_YUYV, "uyvy": _BGR_FROM_YUYV[:, [1, 0, 3, 2, 4]].copy()}
# Which channels of the other encodings are blue, green and red.
_BGR_CHANNELS = {
    "bgr8": slice(0, 3),
    "bgra8": slice(0, 3),
    "rgb8": slice(2, None, -1),
    "rgba8": slice(2, None, -1),
    "mono8": slice(0, 1),
}


class Sampler(Protocol):
    """Reads one frame. All pixels come back as BGR float32 from 0 to 255."""

    width: int
    height: int

    def __init__(self, frame: Frame) -> None: ...

    def whole(self, width: int, height: int) -> Array:
        """Return the whole frame as a thumbnail (1, 3, height, width)."""

    def cut(self, windows: list[Row], width: int, height: int) -> Array:
        """Return patches (N, 3, height, width) of N boxes, which may reach past the frame."""


class BilinearSampler:
    """A `Sampler` on OpenCV's bilinear interpolation."""

    def __init__(self, frame: Frame) -> None:
        if frame.encoding not in _BGR_CHANNELS and frame.encoding not in _BGR_FROM_PAIR:
            frame = Frame(frame.bgr())
        self._pixels, self._encoding = np.ascontiguousarray(frame.pixels), frame.encoding
        self.height, self.width, _ = self._pixels.shape
        self._channels = _BGR_CHANNELS.get(frame.encoding, _BGR_CHANNELS["bgr8"])

    def whole(self, width: int, height: int) -> Array:
        if self._encoding in _BGR_FROM_PAIR:
            # Two pixels share their colour, so OpenCV is shown each pair as one of four channels.
            pairs = self._shrink(self._pixels.reshape(self.height, -1, 4), width, height)
            small = cv2.transform(pairs, _BGR_FROM_PAIR[self._encoding])
        else:
            small = self._shrink(self._pixels, width, height)
        # On a picture of this size, OpenCV separates the channels faster than NumPy does.
        planes = np.empty((small.size // (width * height), height, width), np.uint8)
        cv2.split(small, list(planes))
        thumbnail = np.empty((1, 3, height, width), np.float32)
        thumbnail[0] = planes[self._channels]
        return thumbnail

    def cut(self, windows: list[Row], width: int, height: int) -> Array:
        batch = np.empty((len(windows), 3, height, width), np.float32)
        for index, window in enumerate(windows):
            patch = self._warp(window, width, height).reshape(height, width, -1)
            batch[index] = patch.transpose(2, 0, 1)[self._channels]
        return batch

    def _shrink(self, pixels: Array, width: int, height: int) -> Array:
        return cv2.resize(pixels, (width, height))

    def _warp(self, window: Row, width: int, height: int) -> Array:
        """Scale one window to a uint8 patch. YUV becomes BGR, and other encodings stay."""
        left, top, right, bottom = window
        step_x, step_y = (right - left) / width, (bottom - top) / height
        # The centre of the patch's first pixel, in OpenCV's coordinates of the frame.
        x, y, pixels = left + (step_x - 1) / 2, top + (step_y - 1) / 2, self._pixels
        if self._encoding in _BGR_FROM_PAIR:
            # Convert only the window. `& ~1` rounds down to an even column, to keep pairs whole.
            column = min(max(int(x), 0), self.width - 1) & ~1
            row = min(max(int(y), 0), self.height - 1)
            part = pixels[row : max(int(bottom), 0) + 2, column : (max(int(right), 0) + 3) & ~1]
            x, y, pixels = x - column, y - row, Frame(part, self._encoding).bgr()
        return cv2.warpAffine(
            pixels,
            np.array(((step_x, 0, x), (0, step_y, y))),
            (width, height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=(OUTSIDE,) * 4,
        )


class NearestSampler(BilinearSampler):
    """A `BilinearSampler` whose thumbnail only picks pixels, and so reads half as many rows."""

    def _shrink(self, pixels: Array, width: int, height: int) -> Array:
        # Copying the rows first halves the time, since a copy reads memory faster than OpenCV does.
        rows = pixels.take(_nearest_rows(len(pixels), height), axis=0)
        return cv2.resize(rows, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


@lru_cache(maxsize=8)
def _nearest_rows(frame_height: int, height: int) -> Array:
    """Return the frame's row (height,) at the middle of each row of a thumbnail."""
    return np.asarray((2 * np.arange(height) + 1) * frame_height // (2 * height))
