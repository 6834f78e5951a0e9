"""Start and stop a node's process cleanly."""

import signal
import sys
from collections.abc import Callable

import cv2
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from onboard_common.errors import InputError

POLL_SECONDS = 0.2


class StopRequest:
    """Set by Ctrl-C or SIGTERM. A flag, so that no callback is cut off half-way."""

    def __init__(self) -> None:
        self.made = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    def _on_signal(self, *_: object) -> None:
        self.made = True


def spin(node: Node, stop: StopRequest) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not stop.made:
        executor.spin_once(POLL_SECONDS)
    executor.shutdown()
    node.destroy_node()


def run_with_ros(work: Callable[[StopRequest], None]) -> None:
    """Exit 0 on a signal, and 1 with one line when the user's input is at fault."""
    stop = StopRequest()
    cv2.setNumThreads(1)
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        sys.exit(f"error: bad ROS arguments: {' '.join(str(error).split())}")
    try:
        work(stop)
    except InputError as error:
        sys.exit(f"error: {error}")
    finally:
        # A launcher repeats the signal, and Python restores the fatal default as it exits.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        rclpy.try_shutdown()
