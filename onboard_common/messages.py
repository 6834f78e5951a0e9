"""Fields of ROS messages, whether rclpy or a bag made them."""

import math
from collections.abc import Callable
from typing import Any

# `make(name, **fields)` builds a message: rclpy's in a node, rosbags' for a bag.
Make = Callable[..., Any]


def stamp_of(message: Any) -> int:
    """A message's header stamp in nanoseconds."""
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def or_nan(value: float | None) -> float:
    """An unknown number, as our messages write it."""
    return math.nan if value is None else float(value)
