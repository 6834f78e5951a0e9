"""Pair left and right frames by their stamps."""

from collections import deque
from typing import Generic, TypeVar

LEFT = 0
RIGHT = 1
DEFAULT_TOLERANCE = 0.01  # seconds; well under half a frame at 30 Hz

ItemT = TypeVar("ItemT")


class Pairer(Generic[ItemT]):
    """An approximate-time synchroniser for two cameras.

    Two frames make a pair if their stamps differ by at most `tolerance` seconds. At most `depth`
    frames of each side wait for a partner, so memory stays bounded when one camera dies.

    Attributes:
        unpaired: The number of frames that were dropped without a partner.
        skew: Seconds between the latest frame and the nearest one of the other side, once known.
    """

    def __init__(self, tolerance: float = DEFAULT_TOLERANCE, depth: int = 30) -> None:
        self.unpaired = 0
        self.skew: float | None = None
        self._tolerance_ns = round(tolerance * 1e9)
        self._depth = depth
        self._queues: tuple[deque[tuple[int, ItemT]], ...] = (deque(), deque())
        self._latest_stamps = [0, 0]

    @property
    def waiting(self) -> int:
        """The number of frames that still wait for a partner."""
        return sum(map(len, self._queues))

    def add(self, side: int, stamp: int, item: ItemT) -> tuple[ItemT, ItemT] | None:
        """Take a frame of side LEFT or RIGHT, and return (left, right) if it completes a pair.

        `stamp` is in nanoseconds. When a pair is made, all older frames are dropped.
        """
        own_queue, other_queue = self._queues[side], self._queues[1 - side]
        if stamp <= self._latest_stamps[side]:  # a bag has looped, or the stamps stand still
            self._drop_oldest(own_queue, len(own_queue))
        self._latest_stamps[side] = stamp

        skews = [abs(stamp - other_stamp) for other_stamp, _ in other_queue]
        if skews:
            self.skew = min(skews) / 1e9
        if not skews or min(skews) > self._tolerance_ns:
            own_queue.append((stamp, item))
            self._drop_oldest(own_queue, len(own_queue) - self._depth)
            return None

        self._drop_oldest(own_queue, len(own_queue))
        self._drop_oldest(other_queue, skews.index(min(skews)))
        _, partner = other_queue.popleft()
        return (item, partner) if side == LEFT else (partner, item)

    def _drop_oldest(self, queue: deque[tuple[int, ItemT]], count: int) -> None:
        for _ in range(count):
            queue.popleft()
            self.unpaired += 1
