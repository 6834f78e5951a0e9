"""Compile functions with numba, so that a fault of its cache costs only time."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


class _ForgivingCache(FunctionCache):
    """numba's cache on disk, but a failure to read or write it counts as a cache miss."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return cast(Any, super()).load_overload(sig, target_context)
        except Exception:  # a file that a power cut damaged can raise anything as it is unpickled
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            cast(Any, super()).save_overload(sig, data)


def compiled(signature: Any = None, **options: Any) -> Callable[[FunctionT], FunctionT]:
    """Decorate like `numba.njit(cache=True)`, but survive a damaged cache or a read-only disk.

    With a `signature`, the function is compiled at once, and only for those types.
    """

    def decorate(function: FunctionT) -> FunctionT:
        kernel: Any = numba.njit(**options)(function)
        with suppress(RuntimeError):  # raised if no cache folder can be written
            kernel._cache = _ForgivingCache(function)
        if signature:
            kernel.compile(signature)
            kernel.disable_compile()
        return cast(FunctionT, kernel)

    return decorate
