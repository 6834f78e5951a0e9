"""An XNOR verifier: a float first layer, binary layers on packed bits, a float last layer."""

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
    """The signs of (filters, channels, rows, columns) as (words, filters), in im2col's order."""
    signs = (weights > 0).transpose(0, 2, 3, 1).reshape(len(weights), -1)
    padded = np.pad(signs, ((0, 0), (0, -signs.shape[1] % 64)))
    packed = np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little"))
    return np.ascontiguousarray(packed.view(np.uint64).T)


@dataclass(frozen=True)
class PackedLayer:
    """Batch norm, binary convolution, ReLU and an optional max pool, on (N, H, W, C) floats."""

    scale: Array
    shift: Array
    weights: Array
    alpha: Array
    bias: Array
    geometry: Array  # kernel, padding, pool (0 for none)

    def __call__(self, batch: Array) -> Array:
        kernel, padding, pool = self.geometry.tolist()
        result = convolve(
            batch, self.scale, self.shift, self.weights, self.alpha, self.bias, kernel, padding
        )
        return max_pool(result, pool) if pool else result

    def output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Raises ValueError on a misfit, which the kernels would turn into wild reads."""
        kernel, padding, pool = self.geometry.tolist()
        side, channels, filters = shape[0] + 2 * padding - kernel + 1, shape[2], len(self.alpha)
        floats = (self.scale, self.shift, self.alpha, self.bias)
        if not (
            self.scale.shape == self.shift.shape == (channels,)
            and channels % 8 == 0
            and self.bias.shape == self.alpha.shape == (filters,)
            and self.weights.shape == (-(-kernel * kernel * channels // 64), filters)
            and self.weights.dtype == np.uint64
            and all(values.dtype == np.float32 for values in floats)
            and 0 <= padding < kernel
            and 0 <= pool <= side > 0
        ):
            raise ValueError("its layers do not fit together")
        side = (side - pool) // 2 + 1 if pool else side
        return side, side, filters


def save_layers(path: Path, layers: list[PackedLayer]) -> None:
    arrays = {
        f"{index}.{name}": values
        for index, layer in enumerate(layers)
        for name, values in vars(layer).items()
    }
    np.savez(path, **arrays)


class PackedNetwork:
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
        features = self._first(patches)
        for layer in self._layers:
            features = layer(features)
        return self._last(features)
