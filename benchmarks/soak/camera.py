"""A camera that sends broken frames, restarts and jumps in time."""

import time
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from benchmarks.clips import Clip
from scripts.harness import publish_bag_message

FRAME_ID = "camera"
SECONDS_BETWEEN_BROKEN_FRAMES = 2
SECONDS_BETWEEN_JUMPS = 37
SECONDS_BETWEEN_RESTARTS = 50
RESTART_SECONDS = 1  # for which the camera stays off
JUMP_SECONDS = (-3600, 600)  # the stamps jump by these in turn
# After each restart the camera offers the next of these.
RELIABILITIES = (
    ReliabilityPolicy.RELIABLE,
    ReliabilityPolicy.RELIABLE,
    ReliabilityPolicy.BEST_EFFORT,
)
# A short buffer, no size, an unknown encoding, and a huge size with no data.
BROKEN_IMAGES = (
    {"width": 640, "height": 480, "step": 1920, "encoding": "bgr8", "data": bytes(1000)},
    {"encoding": "bgr8"},
    {"width": 4, "height": 4, "step": 12, "encoding": "martian", "data": bytes(48)},
    {"width": 60_000, "height": 60_000, "step": 180_000, "encoding": "bgr8"},
)


class FaultyCamera:
    """Plays a clip in a loop, with one topic for each view, and with faults at fixed periods.

    The caller calls `tick` `rate` times a second. `robot_state(stamp)` returns the other messages
    that go out before each frame, by their topic.
    """

    def __init__(
        self,
        node: Node,
        topics: Sequence[str],
        clip: Clip,
        rate: int,
        robot_state: Callable[[int], dict[str, Any]],
    ) -> None:
        self._node, self._topics, self._rate, self._period = node, topics, rate, clip.period
        self._frames = cycle(clip.frames)
        self._broken_images = cycle(Image(**fields) for fields in BROKEN_IMAGES)
        self._jumps = cycle(JUMP_SECONDS)
        self._reliabilities = cycle(RELIABILITIES)
        self._stamp, self._ticks = time.time_ns(), 0
        self._robot_state = robot_state
        self._state_publishers = {
            topic: node.create_publisher(TFMessage if topic == "/tf" else CameraInfo, topic, 100)
            for topic in robot_state(self._stamp)
        }
        self.sent = 0  # good frames
        self.sent_at: dict[int, float] = {}  # the time.monotonic() of each, by its stamp
        self.faults = {"broken frames": 0, "time jumps": 0, "restarts": 0}
        self._switch_on()

    @property
    def has_subscribers(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self._publishers)

    def tick(self) -> None:
        """Advance by one frame, and publish it unless the camera is off."""
        self._ticks += 1
        self._stamp += self._period
        if self._is_due(SECONDS_BETWEEN_JUMPS):
            self._stamp += next(self._jumps) * 10**9
            self.faults["time jumps"] += 1
        if self._is_due(SECONDS_BETWEEN_RESTARTS):
            self._switch_off()
            self.faults["restarts"] += 1
        elif self._is_due(SECONDS_BETWEEN_RESTARTS, delay=RESTART_SECONDS):
            self._switch_on()
        for topic, message in self._robot_state(self._stamp).items():
            publish_bag_message(self._state_publishers[topic], message)
        if self._publishers:
            self._publish_frame()

    def _is_due(self, period: int, delay: int = 0) -> bool:
        """Return whether this tick comes `delay` seconds after a multiple of `period` seconds."""
        ticks = self._ticks - delay * self._rate
        return ticks > 0 and ticks % (period * self._rate) == 0

    def _switch_on(self) -> None:
        qos = QoSProfile(depth=5, reliability=next(self._reliabilities))
        self._publishers = [self._node.create_publisher(Image, name, qos) for name in self._topics]

    def _switch_off(self) -> None:
        while self._publishers:
            self._node.destroy_publisher(self._publishers.pop())

    def _publish_frame(self) -> None:
        views = list(next(self._frames))
        if self._is_due(SECONDS_BETWEEN_BROKEN_FRAMES):
            views[self.faults["broken frames"] % len(views)] = next(self._broken_images)
            self.faults["broken frames"] += 1
        else:
            self.sent += 1
            self.sent_at[self._stamp] = time.monotonic()
        for publisher, image in zip(self._publishers, views, strict=True):
            image.header.frame_id = FRAME_ID
            image.header.stamp.sec, image.header.stamp.nanosec = divmod(self._stamp, 10**9)
            publisher.publish(image)
