"""An image subscription that follows whatever the camera offers."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import rclpy
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image

SILENCE_SECONDS = 3.0
LOSS_REMEDY = (
    "with Fast DDS, start the camera with FASTRTPS_DEFAULT_PROFILES_FILE set to "
    "onboard_vision's config/fastdds_large_images.xml"
)
_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}


class ImageInput:
    """Raw or compressed; reliable when offered, since best effort loses most large frames."""

    def __init__(
        self,
        node: Node,
        topic: str,
        depth: int,
        on_image: Callable[[Any, int, int], None],
        on_loss: Callable[[int], None],
    ) -> None:
        """`on_image` gets the message, the time.time_ns() of its arrival, and how many were missed
        before it. `on_loss` gets how many of those never reached this process.
        """
        self._node, self._name, self._depth = node, topic, depth
        self._on_image, self._on_loss = on_image, on_loss
        self.topic: str = node.resolve_topic_name(topic)
        self._heard_at = time.monotonic()
        self._publishers: list[Any] = []
        self._subscribe(CompressedImage if self.topic.endswith("/compressed") else Image, True)

    def _subscribe(self, kind: Any, reliable: bool) -> None:
        self._offer = (kind, reliable)
        self._last_number: int | None = None
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=self._depth, reliability=policy)
        subscribe = partial(self._node.create_subscription, kind, self._name)
        if hasattr(Subscription, "CallbackType"):
            # rclpy's own warning of a mismatch would mislead, since the next look mends it.
            events = rclpy.event_handler.SubscriptionEventCallbacks(
                message_lost=lambda lost: self._on_loss(lost.total_count_change),
                use_default_callbacks=False,
            )
            self._subscription = subscribe(self._receive, qos, event_callbacks=events)
        else:  # Humble gives a callback no message info, so there missed images go uncounted
            self._subscription = subscribe(partial(self._receive, info={}), qos)

    def _receive(self, message: Any, info: Mapping[str, Any]) -> None:
        self._heard_at = time.monotonic()
        # Each publisher numbers its own messages.
        number = info.get("publication_sequence_number") if len(self._publishers) == 1 else None
        missed = max(number - self._last_number - 1, 0) if number and self._last_number else 0
        self._last_number = number
        self._on_image(message, info.get("received_timestamp") or time.time_ns(), missed)

    def follow_publishers(self) -> None:
        before = [each.endpoint_gid for each in self._publishers]
        self._publishers = self._node.get_publishers_info_by_topic(self.topic)
        if before != [each.endpoint_gid for each in self._publishers]:
            self._last_number = None
        cameras = [each for each in self._publishers if each.topic_type in _TYPES]
        if cameras:
            offer = (_TYPES[cameras[0].topic_type], all(map(_is_reliable, cameras)))
            if offer != self._offer:
                self.close()
                self._subscribe(*offer)

    def complaint(self) -> str | None:
        """What to tell the user if the topic has gone silent."""
        if time.monotonic() - self._heard_at < SILENCE_SECONDS:
            return None
        publishers = ", ".join(map(_describe, self._publishers))
        text = f"no images on {self.topic}; publishers: {publishers or 'none'}"
        if not self._offer[1] and self._publishers:
            return f"{text}; large best-effort images may be lost in transport: {LOSS_REMEDY}"
        others = [
            topic
            for topic, kinds in self._node.get_topic_names_and_types()
            if _TYPES.keys() & kinds
            and topic != self.topic
            and not topic.endswith("/debug_image")
            and self._node.count_publishers(topic)
        ]
        return f"{text}; images are published on {', '.join(others[:8])}" if others else text

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)


def _is_reliable(publisher: Any) -> bool:
    return bool(publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE)


def _describe(publisher: Any) -> str:
    """Reliability is followed and no other policy is asked for, so only the type can mismatch."""
    if publisher.topic_type not in _TYPES:
        return f"{publisher.node_name} (mismatch: {publisher.topic_type} is not an image)"
    reliability = "reliable" if _is_reliable(publisher) else "best effort"
    return f"{publisher.node_name} ({publisher.topic_type}, {reliability})"
