"""Start and stop a node's process cleanly."""

import signal
import sys
import tempfile
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logging_directory
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from onboard_common.errors import InputError

POLL_SECONDS = 0.2  # how often an idle node checks for a stop request


class StopRequest:
    """A flag, `made`, that Ctrl-C, SIGTERM or SIGHUP sets.

    Unlike a KeyboardInterrupt, a flag never cuts a callback off half-way.
    """

    def __init__(self) -> None:
        self.made = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` ignores it on purpose
            signal.signal(signal.SIGHUP, self._on_signal)

    def _on_signal(self, *_: object) -> None:
        self.made = True


def spin(node: Node, stop: StopRequest) -> None:
    """Run the node's callbacks until a stop is requested, and then destroy the node."""
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not stop.made:
        executor.spin_once(POLL_SECONDS)
    executor.shutdown()
    node.destroy_node()


def _can_write_logs() -> bool:
    try:
        folder = get_logging_directory()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        return False
    return True


def run_with_ros(work: Callable[[StopRequest], None]) -> None:
    """Start ROS, call `work`, and shut ROS down.

    The process exits with status 0 after a signal. After an InputError it prints one line and
    exits with status 1.
    """
    stop = StopRequest()
    # ROS refuses to start if it cannot create its log file, as in a read-only home folder.
    log_flags = [] if _can_write_logs() else ["--ros-args", "--disable-external-lib-logs"]
    try:
        rclpy.init(args=sys.argv + log_flags, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        sys.exit(f"error: bad ROS arguments: {' '.join(str(error).split())}")
    try:
        work(stop)
    except InputError as error:
        sys.exit(f"error: {error}")
    finally:
        # `ros2 launch` repeats the signal. While Python exits, that would kill the process.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        rclpy.try_shutdown()
