"""Publish a node's health on `/diagnostics` once a second, as REP 107 describes."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from onboard_common.progress import printable

PERIOD = 1.0  # seconds
QUEUE_DEPTH = 10


@dataclass
class Health:
    """The contents of one diagnostic status."""

    state: str  # shown as the message while there is no error or warning
    errors: list[str] = field(default_factory=list)  # why the node can give no results
    warnings: list[str] = field(default_factory=list)
    values: dict[str, object] = field(default_factory=dict)
    hardware: str = "none"


class RateMeter:
    """Counts events. The caller adds to `count`."""

    def __init__(self) -> None:
        self.count = 0
        self._last_count = 0
        self._last_time = time.monotonic()

    def read(self, name: str) -> dict[str, object]:
        """Return the total, and the rate since the last reading, as diagnostic values."""
        now = time.monotonic()
        rate = (self.count - self._last_count) / (now - self._last_time)
        self._last_count, self._last_time = self.count, now
        return {name: self.count, f"{name} (Hz)": f"{rate:.1f}"}


def publish_diagnostics(node: Node, check: Callable[[], Health]) -> None:
    """Start a timer that publishes what `check` returns. It runs even if simulated time stops."""
    publisher = node.create_publisher(DiagnosticArray, "/diagnostics", QUEUE_DEPTH)

    def publish() -> None:
        message = DiagnosticArray(status=[_to_status(node.get_fully_qualified_name(), check())])
        message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)

    node.create_timer(PERIOD, publish, clock=Clock(clock_type=ClockType.STEADY_TIME))


def _to_status(name: str, health: Health) -> DiagnosticStatus:
    status = DiagnosticStatus(
        name=name,
        message=printable("; ".join(health.errors + health.warnings)) or health.state,
        hardware_id=health.hardware,
        values=[KeyValue(key=key, value=printable(value)) for key, value in health.values.items()],
    )
    if health.errors:
        status.level = DiagnosticStatus.ERROR
    elif health.warnings:
        status.level = DiagnosticStatus.WARN
    return status
