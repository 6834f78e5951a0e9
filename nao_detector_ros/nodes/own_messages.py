"""This package's messages by name, as `bags.own_messages` makes them without ROS."""

from typing import Any

import onboard_vision.msg


def make_ros_message(name: str, /, **fields: Any) -> Any:
    return getattr(onboard_vision.msg, name)(**fields)
