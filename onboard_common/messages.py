"""Helpers for the fields of ROS messages, whether those come from rclpy or from a bag."""

import math
from collections.abc import Callable
from typing import Any

# A function `make(type_name, **fields)` that creates a message. A node passes `make_ros_message`,
# and code that writes a bag passes `make_message`.
Make = Callable[..., Any]


def stamp_of(message: Any) -> int:
    """Return the stamp in a message's header, in nanoseconds."""
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def or_nan(value: float | None) -> float:
    """Return the value, or NaN for None. Our messages use NaN for an unknown number."""
    return math.nan if value is None else float(value)
