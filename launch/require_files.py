"""Refuse a launch whose `config` or `offsets` file is missing.

ROS would only warn, and the nodes would then run with other settings than the user meant.
"""

from pathlib import Path
from typing import Any

from launch.actions import OpaqueFunction

from launch import LaunchDescription


def _check(context: Any) -> None:
    for argument in ("config", "offsets"):
        path = context.launch_configurations.get(argument)
        if path and not Path(path).is_file():
            raise RuntimeError(f"{argument}:={path} is not a file")


def generate_launch_description() -> Any:
    return LaunchDescription([OpaqueFunction(function=_check)])
