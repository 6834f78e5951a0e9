"""Read /tf and /tf_static for a node, and hold work back until its transforms have arrived.

This does the jobs of tf2's TransformListener and MessageFilter, with one difference. Transform
messages are left in the middleware's queue until a pose is wanted, and are then read all at once.
Waking rclpy's executor for each of them would cost as much as detection does. The executor also
takes one message per topic in turn, so a frame could overtake the transforms sent before it.
"""

import importlib
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from rclpy.callback_groups import CallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from onboard_common.geometry.transforms import TransformBuffer
from onboard_common.nodes.camera_inputs import FOLLOW_SECONDS, best_reliability

QUEUE_DEPTH = 1000  # messages
POLL_SECONDS = 0.005  # between two looks for new transforms, while work is waiting
MAX_WAITING = 100  # with more work waiting, the oldest goes ahead without its transforms
_LATCHED = QoSProfile(depth=QUEUE_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# A best-effort subscription connects to any publisher, whatever its QoS.
BEST_EFFORT = QoSProfile(depth=QUEUE_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)


class _Waiting(NamedTuple):
    """One call of `when_known` that is not answered yet."""

    frames: Sequence[tuple[str, str]]
    stamp: int  # nanoseconds
    timeout: float  # seconds
    deadline: float  # by time.monotonic()
    work: Callable[[], None]


class _Unscheduled(CallbackGroup):  # type: ignore[misc]
    """A callback group whose subscriptions the executor neither waits for nor reads."""

    def can_execute(self, entity: Any) -> bool:
        return False

    def beginning_execution(self, entity: Any) -> bool:
        return False

    def ending_execution(self, entity: Any) -> None:
        pass


class TransformListener:
    """Fills `buffer` with a node's transforms, whenever `when_known` or `poll` is called."""

    def __init__(self, node: Node) -> None:
        self.buffer = TransformBuffer()
        self._node = node
        self._group = _Unscheduled()
        self._subscriptions: list[Any] = []
        self._waiting: deque[_Waiting] = deque()
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._release_timer = node.create_timer(POLL_SECONDS, self._release, clock=steady)
        self._timers = [self._release_timer]
        try:
            self._tf_message = importlib.import_module("tf2_msgs.msg").TFMessage
        except ModuleNotFoundError:
            node.get_logger().warning("/tf is not read: install ros-$ROS_DISTRO-tf2-msgs")
            return
        # Two subscriptions are needed: one for latched links, and one for a volatile publisher.
        for qos in (_LATCHED, BEST_EFFORT):
            self._subscribe_transforms("/tf_static", qos)
        self._tf_subscription = self._subscribe_transforms("/tf", QoSProfile(depth=QUEUE_DEPTH))
        self._timers.append(
            node.create_timer(FOLLOW_SECONDS, self._follow_reliability, clock=steady)
        )

    @property
    def has_publishers(self) -> bool:
        """Whether any transform has arrived, or any node advertises one of the two topics."""
        topics = map(self._node.resolve_topic_name, ("/tf", "/tf_static"))
        return not self.buffer.is_empty or any(map(self._node.count_publishers, topics))

    def _subscribe_transforms(self, topic: str, qos: QoSProfile) -> Any:
        add = partial(self.buffer.add_serialised, static=topic == "/tf_static")
        return self.subscribe(self._tf_message, topic, add, qos, raw=True)

    def _follow_reliability(self) -> None:
        """Subscribe to /tf reliably, unless one of its publishers offers only best effort."""
        publishers = self._node.get_publishers_info_by_topic(self._tf_subscription.topic_name)
        reliability = best_reliability(publishers)
        if publishers and reliability != self._tf_subscription.qos_profile.reliability:
            self.poll()
            self._subscriptions.remove(self._tf_subscription)
            self._node.destroy_subscription(self._tf_subscription)
            qos = QoSProfile(depth=QUEUE_DEPTH, reliability=reliability)
            self._tf_subscription = self._subscribe_transforms("/tf", qos)

    def subscribe(
        self, kind: Any, topic: str, on_message: Callable[[Any], None], qos: Any, raw: bool = False
    ) -> Any:
        """Subscribe to a topic that is read only by `poll`. `on_message` should add to `buffer`."""
        # rclpy inspects the callback's signature, and the lambda gives it a plain one.
        subscription = self._node.create_subscription(
            kind, topic, lambda each: on_message(each), qos, callback_group=self._group, raw=raw
        )
        self._subscriptions.append(subscription)
        return subscription

    def poll(self) -> None:
        """Read every message that has arrived since the last call."""
        for each in self._subscriptions:
            with each.handle:
                for _ in range(QUEUE_DEPTH):
                    if not (taken := each.handle.take_message(each.msg_type, each.raw)):
                        break
                    each.callback(taken[0])

    def when_known(
        self,
        frames: Sequence[tuple[str, str]],
        stamp: int,
        timeout: float,
        work: Callable[[], None],
    ) -> None:
        """Call `work` when the poses at `stamp` have arrived for the (target, source) `frames`.

        This does not block. `work` is called after `timeout` seconds at the latest, and at once if
        the poses are not expected to come. Calls are made in the order of the requests.
        """
        self._waiting.append(_Waiting(frames, stamp, timeout, time.monotonic() + timeout, work))
        self._release()

    def _release(self) -> None:
        """Do the work that need wait no longer, and set the timer if any is left."""
        self.poll()
        while self._waiting and not self._must_wait(self._waiting[0]):
            self._waiting.popleft().work()
        if self._waiting:
            self._release_timer.reset()
        else:
            self._release_timer.cancel()

    def _must_wait(self, first: _Waiting) -> bool:
        has_time = time.monotonic() < first.deadline and len(self._waiting) <= MAX_WAITING
        return has_time and any(
            self.buffer.is_due(*pair, first.stamp, first.timeout) for pair in first.frames
        )

    def close(self) -> None:
        while self._timers:
            self._node.destroy_timer(self._timers.pop())
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())
