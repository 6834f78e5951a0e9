"""Load and run an XNOR verifier: binary layers between a first and a last layer in float."""

import math
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from nao_detector_ros.detection.manifest import float_files
from nao_detector_ros.xnor.kernels import convolve, max_pool
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.models.onnx_network import OnnxNetwork


def pack_weights(weights: Array) -> Array:
    """Pack the signs of weights (filters, channels, rows, columns) as uint64 (words, filters).

    The bits are in the order of `im2col`'s rows.
    """
    signs = (weights > 0).transpose(0, 2, 3, 1).reshape(len(weights), -1)
    padded = np.pad(signs, ((0, 0), (0, -signs.shape[1] % 64)))
    packed = np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little"))
    return np.ascontiguousarray(packed.view(np.uint64).T)


@dataclass(frozen=True)
class PackedLayer:
    """Batch norm, binary convolution, ReLU and an optional max pool.

    It takes and returns float32 maps (N, height, width, channels). The field names are the keys of
    the `.npz` file.
    """

    scale: Array  # (channels,): the batch norm's factor
    shift: Array  # (channels,): the batch norm's offset
    weights: Array  # from `pack_weights`
    alpha: Array  # (filters,): each filter's mean absolute weight
    bias: Array  # (filters,)
    geometry: Array  # the kernel's side, the padding, and the pool's window or 0

    def __call__(self, batch: Array) -> Array:
        kernel, padding, pool = self.geometry.tolist()
        result = convolve(
            batch, self.scale, self.shift, self.weights, self.alpha, self.bias, kernel, padding
        )
        return max_pool(result, pool) if pool else result

    def output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the output's (height, width, channels) for a square input of `shape`.

        Raises ValueError if the arrays do not fit that input or each other. The compiled loops
        check no bounds, so this must pass before they run.
        """
        kernel, padding, pool = self.geometry.tolist()
        side, channels, filters = shape[0] + 2 * padding - kernel + 1, shape[2], len(self.alpha)
        floats = (self.scale, self.shift, self.alpha, self.bias)
        if not (
            self.scale.shape == self.shift.shape == (channels,)
            and channels % 8 == 0
            and self.bias.shape == self.alpha.shape == (filters,)
            and self.weights.shape == (math.ceil(kernel * kernel * channels / 64), filters)
            and self.weights.dtype == np.uint64
            and all(values.dtype == np.float32 for values in floats)
            and 0 <= padding < kernel
            and 0 <= pool <= side > 0
        ):
            raise ValueError("its layers do not fit together")
        side = (side - pool) // 2 + 1 if pool else side
        return side, side, filters


def save_layers(path: Path, layers: list[PackedLayer]) -> None:
    """Write the layers to one `.npz` file, under keys such as `0.weights`."""
    arrays = {
        f"{index}.{name}": values
        for index, layer in enumerate(layers)
        for name, values in vars(layer).items()
    }
    np.savez(path, **arrays)


class PackedNetwork:
    """Runs the `.npz` file at `path`, with the two ONNX files that lie beside it."""

    def __init__(self, path: Path, input_shape: tuple[int, ...]) -> None:
        self._first, self._last = map(OnnxNetwork, float_files(path))
        self._first.expect(input_shape)
        names = [field.name for field in fields(PackedLayer)]
        shape = self._first.output_shape
        try:
            with np.load(path, allow_pickle=False) as arrays:
                self._layers = [
                    PackedLayer(*(arrays[f"{index}.{name}"] for name in names))
                    for index in range(len(arrays) // len(names))
                ]
            for layer in self._layers:
                shape = layer.output_shape(shape)
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"model {path.parent}: {path.name} is damaged ({error})") from None
        self._last.expect(shape, (5,))
        self(np.zeros((1, *input_shape), np.float32))  # compile now, not on the first frame

    def __call__(self, patches: Array) -> Array:
        """Map BGR patches (N, 3, side, side) to a robot's logit and a box each, as (N, 5)."""
        features = self._first(patches)
        for layer in self._layers:
            features = layer(features)
        return self._last(features)
