"""Create rclpy messages by the name of their type.

`onboard_common.bags.own_messages.make_message` does the same without ROS. Code that is given one of
these two functions can therefore fill a message for a node and for a bag alike.
"""

from importlib import import_module
from typing import Any


def message_class(name: str) -> Any:
    """Return the class for a full name such as `std_msgs/msg/Header`, or ours such as `Diver`."""
    module, _, kind = name.replace("/", ".").rpartition(".")
    return getattr(import_module(module or "onboard_vision.msg"), kind)


def make_ros_message(name: str, /, **fields: Any) -> Any:
    """Create a message of the named type. Fields that are not given keep their defaults."""
    return message_class(name)(**fields)
