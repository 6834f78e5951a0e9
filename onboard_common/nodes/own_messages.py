"""Messages as rclpy's classes, by name, for the mappings that the nodes share with the commands."""

from importlib import import_module
from typing import Any


def message_class(name: str) -> Any:
    """`name` is one of this package's, such as `RobotBox`, or a full one."""
    module, _, kind = name.replace("/", ".").rpartition(".")
    return getattr(import_module(module or "onboard_vision.msg"), kind)


def make_ros_message(name: str, /, **fields: Any) -> Any:
    return message_class(name)(**fields)
