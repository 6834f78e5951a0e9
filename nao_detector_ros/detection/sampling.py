"""Shrink a frame and cut patches from it, without converting the whole frame's colours."""

from typing import Literal, Protocol

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.detections import Row
from onboard_common.images.frames import Frame

Sampling = Literal["bilinear", "four_taps"]
OUTSIDE = 114  # the grey beyond the frame's edge

# BT.601 with video range, as OpenCV and cv_bridge read it: BGR from Y, U, Y, V and 1.
_FROM_YUYV = np.array(
    [
        [0.582, 2.018, 0.582, 0, -276.9],
        [0.582, -0.391, 0.582, -0.813, 135.5],
        [0.582, 0, 0.582, 1.596, -222.9],
    ]
)
_FROM_YUV = {"yuyv": _FROM_YUYV, "uyvy": _FROM_YUYV[:, [1, 0, 3, 2, 4]].copy()}
_BGR_CHANNELS = {
    "bgr8": (0, 1, 2),
    "rgb8": (2, 1, 0),
    "bgra8": (0, 1, 2),
    "rgba8": (2, 1, 0),
    "mono8": (0, 0, 0),
}


class Sampler(Protocol):
    """One frame. Pixels come back as BGR float32 from 0 to 255."""

    width: int
    height: int

    def __init__(self, frame: Frame) -> None: ...

    def whole(self, width: int, height: int) -> Array:
        """The thumbnail (1, 3, height, width)."""

    def cut(self, windows: list[Row], width: int, height: int) -> Array:
        """Patches (N, 3, height, width) of N boxes, which may reach past the frame."""


class BilinearSampler:
    def __init__(self, frame: Frame) -> None:
        if frame.encoding not in _BGR_CHANNELS and frame.encoding not in _FROM_YUV:
            frame = Frame(frame.bgr())
        self._pixels, self._encoding = np.ascontiguousarray(frame.pixels), frame.encoding
        self.height, self.width, _ = self._pixels.shape
        self._channels = _BGR_CHANNELS.get(frame.encoding, (0, 1, 2))

    def whole(self, width: int, height: int) -> Array:
        if self._encoding in _FROM_YUV:  # two pixels at a time, as one of four channels
            pairs = cv2.resize(self._pixels.reshape(self.height, -1, 4), (width, height))
            return self._planes([cv2.transform(pairs, _FROM_YUV[self._encoding])], width, height)
        return self._planes([cv2.resize(self._pixels, (width, height))], width, height)

    def cut(self, windows: list[Row], width: int, height: int) -> Array:
        patches = []
        for left, top, right, bottom in windows:
            step_x, step_y = (right - left) / width, (bottom - top) / height
            x, y, pixels = left + (step_x - 1) / 2, top + (step_y - 1) / 2, self._pixels
            if self._encoding in _FROM_YUV:
                column = min(max(int(x), 0), self.width - 1) & ~1
                row = min(max(int(y), 0), self.height - 1)
                part = pixels[row : max(int(bottom), 0) + 2, column : (max(int(right), 0) + 3) & ~1]
                x, y, pixels = x - column, y - row, Frame(part, self._encoding).bgr()
            patches.append(
                cv2.warpAffine(
                    pixels,
                    np.array(((step_x, 0, x), (0, step_y, y))),
                    (width, height),
                    flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                    borderValue=(OUTSIDE,) * 4,
                )
            )
        return self._planes(patches, width, height)

    def _planes(self, images: list[Array], width: int, height: int) -> Array:
        batch = np.empty((len(images), 3, height, width), np.float32)
        blue, green, red = self._channels
        for index, image in enumerate(images):
            planes = cv2.split(image)
            batch[index, 0], batch[index, 1] = planes[blue], planes[green]
            batch[index, 2] = planes[red]
        return batch
