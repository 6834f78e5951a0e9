"""Eight-bit pixels from deeper ones, whose type does not say how many bits the sensor fills."""

import cv2
import numpy as np

from onboard_common.arrays import Array

MAX_UNIT_FLOAT = 2.0  # floats from 0 to 1 overshoot after resampling
TOO_DARK_BITS = 4


class BitDepth:
    """Takes the fewest bits, of 8, 10, 12 and so on, that hold every value a camera has sent.

    So a dark frame in a recording stays dark. `one_camera` is false for pictures that may have
    different origins: there, one that would come out almost black starts the count again.
    """

    def __init__(self, one_camera: bool = True) -> None:
        self._one_camera = one_camera
        self._bits = 0

    def to_bytes(self, pixels: Array) -> Array:
        """uint8 of the same shape, from integers or floats."""
        if pixels.dtype == np.uint8:
            return pixels
        if pixels.dtype.kind != "u":
            pixels = np.nan_to_num(pixels, posinf=0).clip(0)
        elif pixels.itemsize == 2 and _is_widened(pixels):
            return (pixels >> 8).astype(np.uint8)
        peak = pixels.max()
        is_unit = pixels.dtype.kind == "f" and peak <= MAX_UNIT_FLOAT
        bits = 0 if is_unit else max((int(peak).bit_length() + 1) // 2 * 2, 8)
        if bits > self._bits or (not self._one_camera and bits <= self._bits - TOO_DARK_BITS):
            self._bits = bits
        if not self._bits:
            return cv2.convertScaleAbs(pixels.astype(np.float32), alpha=255).reshape(pixels.shape)
        return np.asarray(pixels // 2 ** (self._bits - 8), np.uint8)


def _is_widened(pixels: Array) -> bool:
    """Whether 8-bit values were multiplied by 256 or 257, as converters do."""
    return any(
        not (pixels[::16, ::16] % factor).any() and not (pixels % factor).any()
        for factor in (256, 257)
    )
