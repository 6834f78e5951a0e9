"""An image subscription that follows whatever the camera offers."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

SILENCE_SECONDS = 3.0
_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}


class ImageInput:
    """Raw or compressed; reliable when offered, since best effort loses most large frames."""

    def __init__(self, node: Node, topic: str, depth: int, on_image: Callable[[Any], None]) -> None:
        self._node, self._name, self._depth, self._on_image = node, topic, depth, on_image
        self.topic: str = node.resolve_topic_name(topic)
        self.received = 0
        self._heard_at = time.monotonic()
        self._publishers: list[Any] = []
        self._subscribe(CompressedImage if self.topic.endswith("/compressed") else Image, True)

    def _subscribe(self, kind: Any, reliable: bool) -> None:
        self._offer = (kind, reliable)
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=self._depth, reliability=policy)
        self._subscription = self._node.create_subscription(kind, self._name, self._receive, qos)

    def _receive(self, message: Any) -> None:
        self.received += 1
        self._heard_at = time.monotonic()
        self._on_image(message)

    def follow_publishers(self) -> None:
        self._publishers = self._node.get_publishers_info_by_topic(self.topic)
        cameras = [each for each in self._publishers if each.topic_type in _TYPES]
        if cameras:
            reliable = all(
                each.qos_profile.reliability == ReliabilityPolicy.RELIABLE for each in cameras
            )
            offer = (_TYPES[cameras[0].topic_type], reliable)
            if offer != self._offer:
                self.close()
                self._subscribe(*offer)

    def complaint(self) -> str | None:
        """What to tell the user if the topic has gone silent."""
        if time.monotonic() - self._heard_at < SILENCE_SECONDS:
            return None
        publishers = ", ".join(
            f"{each.node_name} ({each.topic_type}, {each.qos_profile.reliability.name.lower()})"
            for each in self._publishers
        )
        return f"no images on {self.topic}; publishers: {publishers or 'none'}"

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)
