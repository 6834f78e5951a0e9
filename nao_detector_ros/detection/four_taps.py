"""A compiled `Sampler`, for the scanlines' many patches and for models of format 1.

Each output pixel is the mean of four input pixels, its taps. So the time does not depend on the
frame's size, and a YUYV frame is never converted whole.
"""

import numpy as np
from numba import types

from nao_detector_ros.detection.sampling import OUTSIDE
from onboard_common.arrays import Array
from onboard_common.compiling import compiled
from onboard_common.detection.detections import Row
from onboard_common.images.frames import Frame

# For each of B, G, R (or Y, U, V) a layout has (shift, stride, offset). That channel of column x is
# byte (x >> shift) * stride + offset of its row.
_LAYOUTS = {
    name: np.array(channels, np.int64)
    for name, channels in {
        "bgr8": [(0, 3, 0), (0, 3, 1), (0, 3, 2)],
        "rgb8": [(0, 3, 2), (0, 3, 1), (0, 3, 0)],
        "bgra8": [(0, 4, 0), (0, 4, 1), (0, 4, 2)],
        "rgba8": [(0, 4, 2), (0, 4, 1), (0, 4, 0)],
        "mono8": [(0, 1, 0), (0, 1, 0), (0, 1, 0)],
        "yuyv": [(0, 2, 0), (1, 4, 1), (1, 4, 3)],
        "uyvy": [(0, 2, 1), (1, 4, 0), (1, 4, 2)],
    }.items()
}


class FourTapSampler:
    """A `Sampler` that averages four pixels of the frame for each pixel of its output."""

    def __init__(self, frame: Frame) -> None:
        if frame.encoding not in _LAYOUTS:
            frame = Frame(frame.bgr())
        self.width, self.height = frame.width, frame.height
        self._rows = np.ascontiguousarray(frame.pixels).reshape(self.height, -1)
        self._layout = _LAYOUTS[frame.encoding]
        self._is_yuv = frame.encoding in ("yuyv", "uyvy")

    def whole(self, width: int, height: int) -> Array:
        return self.cut([(0, 0, self.width, self.height)], width, height)

    def cut(self, windows: list[Row], width: int, height: int) -> Array:
        patches = np.empty((len(windows), 3, height, width), np.float32)
        boxes = np.array(windows, np.float32).reshape(-1, 4)
        _sample(self._rows, self.width, self._layout, self._is_yuv, boxes, patches)
        return patches


@compiled(fastmath=True)
def _yuv_to_bgr(first: Array, second: Array, third: Array) -> None:
    """Convert one row's three planes from Y, U, V to B, G, R in place.

    The coefficients are BT.601 with video range, as OpenCV and cv_bridge read it.
    """
    for x in range(len(first)):
        luma = np.float32(1.164) * max(first[x] - np.float32(16), np.float32(0))
        u, v = second[x] - np.float32(128), third[x] - np.float32(128)
        blue = luma + np.float32(2.018) * u
        green = luma - np.float32(0.391) * u - np.float32(0.813) * v
        red = luma + np.float32(1.596) * v
        first[x] = min(max(blue, np.float32(0)), np.float32(255))
        second[x] = min(max(green, np.float32(0)), np.float32(255))
        third[x] = min(max(red, np.float32(0)), np.float32(255))


@compiled()
def _find_taps(
    left: float, step: float, columns: int, layout: Array, offsets: Array
) -> tuple[int, int]:
    """Fill `offsets` (3, width, 2) with the bytes of a row that each output pixel reads.

    The taps lie at a quarter and at three quarters of the output pixel. Returns the start and the
    stop of the output columns that are inside the frame.
    """
    width = offsets.shape[1]
    start, stop = width, 0
    for x in range(width):
        if 0 <= left + (x + 0.5) * step < columns:
            start, stop = min(start, x), x + 1
        for tap in range(2):
            column = min(max(int(left + (x + 0.25 + tap / 2) * step), 0), columns - 1)
            for channel in range(3):
                shift, stride, offset = layout[channel]
                offsets[channel, x, tap] = (column >> shift) * stride + offset
    return start, stop


@compiled(
    types.void(
        types.Array(types.uint8, 2, "C", readonly=True),
        types.int64,
        types.int64[:, ::1],
        types.boolean,
        types.float32[:, ::1],
        types.float32[:, :, :, ::1],
    ),
)
def _sample(
    rows: Array, columns: int, layout: Array, is_yuv: bool, windows: Array, patches: Array
) -> None:
    """Fill `patches` (N, 3, height, width) from `windows` (N, 4), which are in the frame's pixels.

    `rows` holds the frame's bytes, one row a line. `columns` is its width in pixels, and `layout`
    is its entry of `_LAYOUTS`.
    """
    _, _, height, width = patches.shape
    last_row = len(rows) - 1
    offsets = np.empty((3, width, 2), np.uint32)
    for index in range(len(windows)):
        left, top, right, bottom = windows[index]
        step_x, step_y = (right - left) / width, (bottom - top) / height
        start, stop = _find_taps(left, step_x, columns, layout, offsets)
        patch = patches[index]
        for y in range(height):
            if not 0 <= top + (y + 0.5) * step_y < len(rows):
                patch[:, y] = OUTSIDE
                continue
            upper = rows[min(max(int(top + (y + 0.25) * step_y), 0), last_row)]
            lower = rows[min(max(int(top + (y + 0.75) * step_y), 0), last_row)]
            for channel in range(3):
                for x in range(width):
                    a, b = offsets[channel, x, 0], offsets[channel, x, 1]
                    total = np.int32(upper[a]) + upper[b] + lower[a] + lower[b]
                    patch[channel, y, x] = np.float32(total) * np.float32(0.25)
            if is_yuv:
                _yuv_to_bgr(patch[0, y], patch[1, y], patch[2, y])
            if start > 0 or stop < width:
                patch[:, y, :start] = OUTSIDE
                patch[:, y, stop:] = OUTSIDE
