"""/tf and /tf_static for a node, read when a pose is wanted."""

import importlib
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from onboard_common.geometry.pose import Pose
from onboard_common.geometry.transforms import TransformBuffer, TransformError, UnconnectedError

QUEUE_DEPTH = 1000
POLL_SECONDS = 0.002
MAX_TIMEOUTS, REST_SECONDS = 3, 2.0


class _Unscheduled(CallbackGroup):  # type: ignore[misc]
    """The executor neither waits for nor reads the subscriptions in this group."""

    def can_execute(self, entity: Any) -> bool:
        return False

    def beginning_execution(self, entity: Any) -> bool:
        return False

    def ending_execution(self, entity: Any) -> None:
        pass


class TransformListener:
    """Messages wait in DDS until `lookup` or `poll` takes them.

    Waking rclpy's executor for each would cost as much as detection does, and it takes one message
    a topic in turn, so a frame could overtake the transforms that came before it.
    """

    def __init__(self, node: Node) -> None:
        self.buffer = TransformBuffer()
        self._node, self._group = node, _Unscheduled()
        self._subscriptions: list[Any] = []
        self._timeouts, self._timed_out_at = 0, 0.0
        try:
            kind = importlib.import_module("tf2_msgs.msg").TFMessage
        except ModuleNotFoundError:
            node.get_logger().warning("/tf is not read: install ros-$ROS_DISTRO-tf2-msgs")
            return
        latched = QoSProfile(depth=QUEUE_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        for topic, qos, static in (("/tf_static", latched, True), ("/tf", QUEUE_DEPTH, False)):
            self.subscribe(
                kind, topic, partial(self.buffer.add_serialised, static=static), qos, True
            )

    def subscribe(
        self, kind: Any, topic: str, on_message: Callable[[Any], None], qos: Any, raw: bool = False
    ) -> None:
        """Another topic to be read in the same way, whose `on_message` adds to `buffer`."""
        subscription = self._node.create_subscription(
            kind, topic, lambda each: on_message(each), qos, callback_group=self._group, raw=raw
        )
        self._subscriptions.append(subscription)

    def poll(self) -> None:
        for each in self._subscriptions:
            with each.handle:
                for _ in range(QUEUE_DEPTH):
                    if not (taken := each.handle.take_message(each.msg_type, each.raw)):
                        break
                    each.callback(taken[0])

    def lookup(self, target: str, source: str, stamp: int, timeout: float) -> Pose:
        """As the buffer's, after waiting up to `timeout` seconds for a sample that is due."""
        began = time.monotonic()
        if self._timeouts >= MAX_TIMEOUTS and began < self._timed_out_at + REST_SECONDS:
            timeout = 0  # transforms that are always too late must not slow every frame
        while True:
            self.poll()
            try:
                pose = self.buffer.lookup(target, source, stamp, hold=False)
            except UnconnectedError:
                raise
            except TransformError as error:
                if not timeout or error.due_in > timeout:
                    break
                if time.monotonic() - began >= timeout:
                    self._timeouts, self._timed_out_at = self._timeouts + 1, time.monotonic()
                    break
                time.sleep(POLL_SECONDS)
            else:
                self._timeouts = 0
                return pose
        return self.buffer.lookup(target, source, stamp)

    def close(self) -> None:
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())
