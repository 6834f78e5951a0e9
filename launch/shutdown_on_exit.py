"""End the whole launch as soon as one of this package's processes ends.

Our launch files include this. They cannot use XML's `on_exit="shutdown"`, because early releases of
Humble lack it, and because it exits with status 0 even after a failure.
"""

from pathlib import Path
from typing import Any

from launch.actions import RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit

from launch import LaunchDescription


def _on_exit(event: Any, context: Any) -> Any:
    """Shut down after a clean exit. Raise after a failure, so that the launch fails too."""
    if context.is_shutdown or Path(event.cmd[0]).parent.name != "onboard_vision":
        return None
    if event.returncode:
        raise RuntimeError(f"{event.process_name} failed with status {event.returncode}")
    return Shutdown(reason=f"{event.process_name} has ended")


def generate_launch_description() -> Any:
    return LaunchDescription([RegisterEventHandler(OnProcessExit(on_exit=_on_exit))])
