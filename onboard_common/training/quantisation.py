"""Quantise ONNX files to 8-bit integers, with ONNX Runtime's quantiser."""

import io
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import onnx
from onnxruntime import quantization

from onboard_common.arrays import Array


class _Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
    """Feeds batches to the quantiser in the form that it expects."""

    def __init__(self, batches: Iterable[Array]) -> None:
        self._inputs = ({"input": batch} for batch in batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


@contextmanager
def _options() -> Iterator[dict[str, object]]:
    """Yield the quantiser's options, and silence its messages meanwhile.

    The weights keep to 7 bits. On a CPU without VNNI, sums of full 8-bit products would saturate.
    """
    logging.disable(logging.WARNING)  # the quantiser's advice and progress are not for our users
    try:
        with redirect_stdout(io.StringIO()):
            weights = quantization.QuantType.QInt8
            yield {"per_channel": True, "reduce_range": True, "weight_type": weights}
    finally:
        logging.disable(logging.NOTSET)


def stem_of(path: Path) -> str:
    """Return the name of the first convolution's node. On three channels it is faster in float."""
    return str(next(node.name for node in onnx.load(path).graph.node if node.op_type == "Conv"))


def quantise_convolutions(
    source: Path,
    target: Path,
    examples: Iterable[Array],
    exact: Sequence[str] = (),
    clips_outliers: bool = False,
) -> None:
    """Write `source` to `target` with its convolutions, and the layers between them, in int8.

    The activations' ranges are measured on `examples`, which are input batches. The nodes named in
    `exact` stay in float. `clips_outliers` takes a percentile for each range, in place of its
    extremes, and needs batches of one size.
    """
    methods = quantization.CalibrationMethod
    with _options() as options:
        quantization.quantize_static(
            source,
            target,
            _Examples(examples),
            op_types_to_quantize=["Conv", "Relu", "Clip", "Add", "MaxPool", "Resize"],
            nodes_to_exclude=list(exact),
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=methods.Percentile if clips_outliers else methods.MinMax,
            **options,
        )
    _drop_unused_constants(target)


def _drop_unused_constants(path: Path) -> None:
    """Remove the limits that a quantised Clip leaves behind, of which ONNX Runtime would warn."""
    model = onnx.load(path)
    used = {name for node in model.graph.node for name in node.input}
    for node in list(model.graph.node):
        if node.op_type == "Constant" and node.output[0] not in used:
            model.graph.node.remove(node)
    onnx.save(model, path)


def quantise_weights(source: Path, target: Path, operators: list[str] | None = None) -> None:
    """Write `source` to `target` with int8 weights, for all operator types or only `operators`.

    No examples are needed, since the activations' ranges are found as the network runs.
    """
    with _options() as options:
        quantization.quantize_dynamic(source, target, op_types_to_quantize=operators, **options)
