"""Convert 16-bit, 32-bit and floating-point pixels to 8 bits."""

import cv2
import numpy as np

from onboard_common.arrays import Array

MAX_UNIT_FLOAT = 2.0  # floats up to this are read as 0 to 1, since resampling overshoots 1
TOO_DARK_BITS = 4  # a picture that leaves this many of the top bits unused is almost black
_UNIT_FLOATS = 0  # stands for the number of bits while all values were floats from 0 to 1


class BitDepth:
    """Learns how many bits a camera's sensor fills, and scales its pixels to 8 bits.

    A 16-bit image often holds only 10 or 12 bits, and nothing says how many. We assume the fewest
    of 8, 10, 12 and so on that hold every value so far. Remembering earlier frames keeps a dark
    frame dark.

    Set `one_camera` to False for pictures that may come from several cameras. Then a picture that
    would come out almost black starts the count again.
    """

    def __init__(self, one_camera: bool = True) -> None:
        self._one_camera = one_camera
        self._bits = _UNIT_FLOATS

    def to_bytes(self, pixels: Array) -> Array:
        """Return integer or floating-point pixels as uint8, in the same shape."""
        if pixels.dtype == np.uint8:
            return pixels
        if pixels.dtype.kind != "u":
            pixels = np.nan_to_num(pixels, posinf=0).clip(0)
        elif pixels.itemsize == 2 and _is_widened_from_8_bits(pixels):
            return (pixels >> 8).astype(np.uint8)
        bits = _bits_needed(pixels)
        is_from_another_camera = not self._one_camera and bits <= self._bits - TOO_DARK_BITS
        if bits > self._bits or is_from_another_camera:
            self._bits = bits
        if self._bits == _UNIT_FLOATS:
            return cv2.convertScaleAbs(pixels.astype(np.float32), alpha=255).reshape(pixels.shape)
        return np.asarray(pixels // 2 ** (self._bits - 8), np.uint8)


def _bits_needed(pixels: Array) -> int:
    """Return the smallest even number of bits, at least 8, that holds the brightest value."""
    brightest = pixels.max()
    if pixels.dtype.kind == "f" and brightest <= MAX_UNIT_FLOAT:
        return _UNIT_FLOATS
    bits = int(brightest).bit_length()
    return max(bits + bits % 2, 8)


def _is_widened_from_8_bits(pixels: Array) -> bool:
    """Return whether every value is a multiple of 256, or of 257, as converters leave them."""
    # A sparse sample rules out most pictures cheaply.
    return any(
        not (pixels[::16, ::16] % factor).any() and not (pixels % factor).any()
        for factor in (256, 257)
    )
