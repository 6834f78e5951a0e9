"""Run a network with ONNX Runtime, on a CPU that has other work to do as well."""

from pathlib import Path
from typing import Any

import onnxruntime

from onboard_common.arrays import Array
from onboard_common.errors import InputError

Shape = tuple[int | None, ...]  # None stands for a size that may vary
_LOG_ONLY_FATAL = 4


class OnnxNetwork:
    """A network with one input and one output. Call it with a batch to run it.

    It uses `threads` threads, counting the caller's. A missing or damaged file raises InputError.
    """

    def __init__(self, path: Path, threads: int = 1) -> None:
        if not path.is_file():
            raise InputError(f"model {path.parent}: {path.name} is missing")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Idle threads would otherwise spin between frames.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.inter_op_num_threads = 1
        options.log_severity_level = _LOG_ONLY_FATAL
        try:
            self._session = onnxruntime.InferenceSession(
                str(path), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors have no narrower base class
            cause = str(error).splitlines()[0]
            raise InputError(f"model {path.parent}: {path.name} is damaged ({cause})") from None
        self._path = path
        self._input = self._session.get_inputs()[0].name
        self._outputs = [self._session.get_outputs()[0].name]

    def expect(self, inputs: Shape, outputs: Shape | None = None) -> None:
        """Raise InputError unless the network has these shapes, not counting the batch axis."""
        takes = _shape_of(self._session.get_inputs()[0])
        gives = _shape_of(self._session.get_outputs()[0])
        if takes != inputs or outputs not in (None, gives):
            raise InputError(
                f"model {self._path.parent}: {self._path.name} does not match the manifest"
            )

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of the output, without the batch axis."""
        return tuple(self._session.get_outputs()[0].shape[1:])

    def __call__(self, batch: Array) -> Array:
        result: Array = self._session.run(self._outputs, {self._input: batch})[0]
        return result


def _shape_of(tensor: Any) -> Shape:
    return tuple(size if isinstance(size, int) else None for size in tensor.shape[1:])
