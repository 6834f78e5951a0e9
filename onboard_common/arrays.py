"""Type names for arrays and boxes."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# The element type is left open, because NumPy 1, NumPy 2 and OpenCV's stubs infer different ones.
Array: TypeAlias = NDArray[Any]
Box = tuple[float, float, float, float]  # x_min, y_min, x_max, y_max in pixels
