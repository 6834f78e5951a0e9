"""Included by our launch files: when one of this package's processes ends, they all do.

XML's `on_exit="shutdown"` is missing from early Humble, and hides a failure behind status 0.
"""

from pathlib import Path
from typing import Any

from launch.actions import RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit

from launch import LaunchDescription


def _on_exit(event: Any, context: Any) -> Any:
    if context.is_shutdown or Path(event.cmd[0]).parent.name != "onboard_vision":
        return None
    if event.returncode:
        raise RuntimeError(f"{event.process_name} failed with status {event.returncode}")
    return Shutdown(reason=f"{event.process_name} has ended")


def generate_launch_description() -> Any:
    return LaunchDescription([RegisterEventHandler(OnProcessExit(on_exit=_on_exit))])
