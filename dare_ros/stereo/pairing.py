"""Pair left and right frames by their stamps."""

from collections import deque
from typing import Generic, TypeVar

LEFT, RIGHT = 0, 1
DEFAULT_TOLERANCE = 0.01  # seconds; well under half a frame at 30 Hz

ItemT = TypeVar("ItemT")


class Pairer(Generic[ItemT]):
    """Holds at most `depth` frames a side, so a dead camera costs no memory."""

    def __init__(self, tolerance: float = DEFAULT_TOLERANCE, depth: int = 30) -> None:
        self._tolerance = round(tolerance * 1e9)
        self._depth = depth
        self._waiting: tuple[deque[tuple[int, ItemT]], ...] = (deque(), deque())
        self._latest = [0, 0]
        self.unpaired = 0
        self.skew: float | None = None  # seconds from the latest frame to the other side's nearest

    @property
    def waiting(self) -> int:
        return sum(map(len, self._waiting))

    def add(self, side: int, stamp: int, item: ItemT) -> tuple[ItemT, ItemT] | None:
        """Returns (left, right) when this frame completes a pair."""
        own, other = self._waiting[side], self._waiting[1 - side]
        if stamp <= self._latest[side]:  # a bag has looped, or the stamps stand still
            self._discard(own, len(own))
        self._latest[side] = stamp
        skews = [abs(stamp - theirs) for theirs, _ in other]
        if skews:
            self.skew = min(skews) / 1e9
        if not skews or min(skews) > self._tolerance:
            own.append((stamp, item))
            self._discard(own, len(own) - self._depth)
            return None
        self._discard(own, len(own))
        self._discard(other, skews.index(min(skews)))
        partner = other.popleft()[1]
        return (item, partner) if side == LEFT else (partner, item)

    def _discard(self, queue: deque[tuple[int, ItemT]], count: int) -> None:
        for _ in range(count):
            queue.popleft()
            self.unpaired += 1
