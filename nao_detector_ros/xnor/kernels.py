"""Bit-packed im2col and GEMM. They need POPCNT (or NEON's CNT) to be quick, and no AVX."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from onboard_common.arrays import Array
from onboard_common.compiling import compiled


def _count_bits(_context: Any, _word: Any) -> Any:
    return types.uint64(types.uint64), lambda _c, builder, _s, words: builder.ctpop(words[0])


_popcount: Any = intrinsic(_count_bits)


@compiled(fastmath=True)
def binarise(features: Array, scale: Array, shift: Array, padding: int) -> tuple[Array, Array]:
    """Normalise one map (height, width, channels); keep each sign and each pixel's mean size.

    A set bit is +1. The padding is -1 with size 0.
    """
    height, width, channels = features.shape
    bits = np.zeros((height + 2 * padding, width + 2 * padding, channels // 8), np.uint8)
    sizes = np.zeros(bits.shape[:2], np.float32)
    values = np.empty(channels, np.float32)
    for y in range(height):
        for x in range(width):
            total = np.float32(0)
            for channel in range(channels):
                values[channel] = features[y, x, channel] * scale[channel] + shift[channel]
                total += abs(values[channel])
            sizes[y + padding, x + padding] = total / channels
            for byte in range(channels // 8):
                packed = 0
                for bit in range(8):
                    packed |= (values[8 * byte + bit] > 0) << bit
                bits[y + padding, x + padding, byte] = packed
    return bits, sizes


@compiled()
def im2col(bits: Array, sizes: Array, kernel: int, words: int) -> tuple[Array, Array]:
    """One row of 64-bit words for each window, and the window's scaling factor."""
    height, width, depth = bits.shape[0] - kernel + 1, bits.shape[1] - kernel + 1, bits.shape[2]
    rows = np.zeros((height * width, 8 * words), np.uint8)
    factors = np.zeros(height * width, np.float32)
    lines, run = bits.reshape(bits.shape[0], -1), kernel * depth
    for y in range(height):
        for x in range(width):
            window = y * width + x
            for line in range(kernel):
                source, target = lines[y + line, x * depth :], rows[window, line * run :]
                for byte in range(run):
                    target[byte] = source[byte]
                for column in range(kernel):
                    factors[window] += sizes[y + line, x + column]
    return rows.view(np.uint64), factors / np.float32(kernel * kernel)


@compiled(fastmath=True)
def gemm(
    rows: Array,
    factors: Array,
    weights: Array,
    length: int,
    alpha: Array,
    bias: Array,
    result: Array,
) -> None:
    """ReLU of the scaled products of ±1 vectors: `length` minus twice the differing bits."""
    words, filters = weights.shape
    differing = np.empty(filters, np.uint64)
    for window in range(len(rows)):
        differing[:] = 0
        for word in range(words):
            row = rows[window, word]
            for index in range(filters):
                differing[index] += _popcount(row ^ weights[word, index])
        for index in range(filters):
            product = np.float32(length - 2 * np.int32(differing[index]))
            result[window, index] = max(
                product * factors[window] * alpha[index] + bias[index], np.float32(0)
            )


@compiled()
def convolve(
    batch: Array,
    scale: Array,
    shift: Array,
    weights: Array,
    alpha: Array,
    bias: Array,
    kernel: int,
    padding: int,
) -> Array:
    count, height, width, channels = batch.shape
    height, width = height + 2 * padding - kernel + 1, width + 2 * padding - kernel + 1
    result = np.empty((count, height * width, len(alpha)), np.float32)
    for index in range(count):
        bits, sizes = binarise(batch[index], scale, shift, padding)
        rows, factors = im2col(bits, sizes, kernel, len(weights))
        gemm(rows, factors, weights, kernel * kernel * channels, alpha, bias, result[index])
    return result.reshape(count, height, width, len(alpha))


@compiled(fastmath=True)
def max_pool(batch: Array, size: int) -> Array:
    """Windows at a stride of 2, over values that a ReLU has made non-negative."""
    count, height, width, channels = batch.shape
    result = np.zeros(
        (count, (height - size) // 2 + 1, (width - size) // 2 + 1, channels), np.float32
    )
    for index, y, x in np.ndindex(result.shape[:3]):
        best = result[index, y, x]
        for down in range(size):
            for across in range(size):
                pixel = batch[index, 2 * y + down, 2 * x + across]
                for channel in range(channels):
                    best[channel] = max(best[channel], pixel[channel])
    return result
