"""A camera that sends broken frames, restarts and jumps in time."""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from benchmarks.clips import Clip
from onboard_common.bags.own_messages import own_types

FRAME = "camera"
SECONDS_BETWEEN_BROKEN_FRAMES = 2
SECONDS_BETWEEN_JUMPS = 37
SECONDS_BETWEEN_RESTARTS = 50
RESTART_SECONDS = 1
_BROKEN = (
    {"width": 640, "height": 480, "step": 1920, "encoding": "bgr8", "data": bytes(1000)},
    {"encoding": "bgr8"},
    {"width": 4, "height": 4, "step": 12, "encoding": "martian", "data": bytes(48)},
    {"width": 60_000, "height": 60_000, "step": 180_000, "encoding": "bgr8"},
)


class FaultyCamera:
    """`sent_at` has each good frame's time by its stamp. `companions` gives, for a stamp, the bag
    messages that go out before the images, by topic.
    """

    def __init__(
        self,
        node: Node,
        topics: Sequence[str],
        clip: Clip,
        rate: int,
        companions: Callable[[int], dict[str, Any]],
    ) -> None:
        self._node, self._topics, self._rate, self._step = node, topics, rate, clip.step
        self._moments = itertools.cycle(clip.moments)
        self._broken = itertools.cycle(Image(**fields) for fields in _BROKEN)
        self._jumps = itertools.cycle((-3600 * 10**9, 600 * 10**9))
        self._policies = itertools.cycle(
            (ReliabilityPolicy.RELIABLE, ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT)
        )
        self._stamp, self._ticks = time.time_ns(), 0
        self.sent_at: dict[int, float] = {}
        self.sent, self._companions = 0, companions
        self._others = {
            topic: node.create_publisher(TFMessage if topic == "/tf" else CameraInfo, topic, 100)
            for topic in companions(self._stamp)
        }
        self.faults = {"broken frames": 0, "time jumps": 0, "restarts": 0}
        self._switch_on()

    @property
    def is_heard(self) -> bool:
        return all(each.get_subscription_count() for each in self._publishers)

    def _switch_on(self) -> None:
        qos = QoSProfile(depth=5, reliability=next(self._policies))
        self._publishers = [self._node.create_publisher(Image, name, qos) for name in self._topics]

    def _is_due(self, period: int, later: int = 0) -> bool:
        ticks = self._ticks - later * self._rate
        return ticks > 0 and ticks % (period * self._rate) == 0

    def tick(self) -> None:
        self._ticks += 1
        self._stamp += self._step
        if self._is_due(SECONDS_BETWEEN_JUMPS):
            self._stamp += next(self._jumps)
            self.faults["time jumps"] += 1
        if self._is_due(SECONDS_BETWEEN_RESTARTS):
            while self._publishers:
                self._node.destroy_publisher(self._publishers.pop())
            self.faults["restarts"] += 1
        elif self._is_due(SECONDS_BETWEEN_RESTARTS, later=RESTART_SECONDS):
            self._switch_on()
        for topic, message in self._companions(self._stamp).items():
            self._others[topic].publish(
                bytes(own_types().serialize_cdr(message, message.__msgtype__))
            )
        if not self._publishers:
            return
        images = list(next(self._moments))
        if self._is_due(SECONDS_BETWEEN_BROKEN_FRAMES):
            images[self.faults["broken frames"] % len(images)] = next(self._broken)
            self.faults["broken frames"] += 1
        else:
            self.sent, self.sent_at[self._stamp] = self.sent + 1, time.monotonic()
        for publisher, image in zip(self._publishers, images, strict=True):
            image.header.frame_id = FRAME
            image.header.stamp.sec, image.header.stamp.nanosec = divmod(self._stamp, 10**9)
            publisher.publish(image)
