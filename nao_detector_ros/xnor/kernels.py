"""The compiled loops of an XNOR layer: binarise, im2col, matrix product and max pool.

A value of +1 is a set bit, and -1 a clear one. The dot product of two such vectors is their length
minus twice the number of bits that differ, so one XOR and one popcount handle 64 values. The loops
need POPCNT (or NEON's CNT) to be quick, and need no AVX.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from onboard_common.arrays import Array
from onboard_common.compiling import compiled


def _count_bits(_context: Any, _word: Any) -> Any:
    """Give numba LLVM's popcount, which becomes one CPU instruction."""
    return types.uint64(types.uint64), lambda _c, builder, _s, words: builder.ctpop(words[0])


_popcount: Any = intrinsic(_count_bits)


@compiled(fastmath=True)
def binarise(features: Array, scale: Array, shift: Array, padding: int) -> tuple[Array, Array]:
    """Apply the batch norm to one map (height, width, channels), pad it, and pack its signs.

    Returns the bits as bytes (rows, columns, channels / 8), and each pixel's mean absolute value
    (rows, columns). The padding has the sign -1 and an absolute value of 0.
    """
    height, width, channels = features.shape
    bits = np.zeros((height + 2 * padding, width + 2 * padding, channels // 8), np.uint8)
    magnitudes = np.zeros(bits.shape[:2], np.float32)
    values = np.empty(channels, np.float32)
    for y in range(height):
        for x in range(width):
            total = np.float32(0)
            for channel in range(channels):
                values[channel] = features[y, x, channel] * scale[channel] + shift[channel]
                total += abs(values[channel])
            magnitudes[y + padding, x + padding] = total / channels
            for byte in range(channels // 8):
                packed = 0
                for bit in range(8):
                    packed |= (values[8 * byte + bit] > 0) << bit
                bits[y + padding, x + padding, byte] = packed
    return bits, magnitudes


@compiled()
def im2col(bits: Array, magnitudes: Array, kernel: int, words: int) -> tuple[Array, Array]:
    """Gather each `kernel` x `kernel` window of the result of `binarise` into one row.

    Returns the rows (windows, words) as uint64, and each window's mean absolute value (windows,).
    """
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
                    factors[window] += magnitudes[y + line, x + column]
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
    """Fill `result` (windows, filters) with the ReLU of the scaled binary products.

    `rows` and `factors` come from `im2col`, and `weights` (words, filters) from `pack_weights`.
    `length` is the number of bits in use in a row. `alpha` and `bias` are (filters,).
    """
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
    """Apply an XNOR layer, without its pool, to float maps (N, height, width, channels)."""
    count, height, width, channels = batch.shape
    height, width = height + 2 * padding - kernel + 1, width + 2 * padding - kernel + 1
    result = np.empty((count, height * width, len(alpha)), np.float32)
    for index in range(count):
        bits, magnitudes = binarise(batch[index], scale, shift, padding)
        rows, factors = im2col(bits, magnitudes, kernel, len(weights))
        gemm(rows, factors, weights, kernel * kernel * channels, alpha, bias, result[index])
    return result.reshape(count, height, width, len(alpha))


@compiled(fastmath=True)
def max_pool(batch: Array, size: int) -> Array:
    """Pool maps (N, height, width, channels) over windows of `size`, at a stride of 2.

    The values must not be negative, which holds after a ReLU.
    """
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
