"""Subscriptions that adapt to a camera's message type and quality of service (QoS).

A fixed QoS cannot suit every camera. A reliable subscriber hears nothing from a best-effort
publisher, and a best-effort subscriber loses most large images. So these classes look at the
publishers several times a second, and subscribe again whenever those change.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from onboard_common.nodes.watchdog import SilenceWatchdog, describe_silence

FOLLOW_SECONDS = 0.25  # between two looks at the publishers
INFO_DEPTH = 5  # the queue of CameraInfo messages
MAX_SUGGESTED_TOPICS = 8
LOSS_REMEDY = (
    "with Fast DDS, start the camera with FASTRTPS_DEFAULT_PROFILES_FILE set to "
    "onboard_vision's config/fastdds_large_images.xml"
)
_IMAGE_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}


class AdaptiveInput:
    """Reads the first of `topics` that has a publisher. Call `follow_publishers` regularly.

    Attributes:
        topic: The full name of the topic that is being read.
    """

    def __init__(self, node: Node, topics: Sequence[str]) -> None:
        self._node = node
        # A name must be remapped only once, so we subscribe by the name as it was given.
        self._given_names: dict[str, str] = {}
        for topic in topics:
            self._given_names.setdefault(node.resolve_topic_name(topic), topic)
        self.topic: str = next(iter(self._given_names))
        self._publishers: list[Any] = []
        self._kind, self._qos = self._choose_type_and_qos([])
        self._subscription = self._subscribe(self._given_names[self.topic])
        self.follow_publishers()

    def follow_publishers(self) -> None:
        """Subscribe again if another topic, message type or QoS suits the publishers now."""
        found = {name: self._node.get_publishers_info_by_topic(name) for name in self._given_names}
        topic = next((name for name, publishers in found.items() if publishers), self.topic)
        self._publishers = found[topic]
        if not self._publishers:
            return
        choice = (topic, *self._choose_type_and_qos(self._publishers))
        if choice != (self.topic, self._kind, self._qos):
            self.close()
            self.topic, self._kind, self._qos = choice
            self._subscription = self._subscribe(self._given_names[topic])

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _choose_type_and_qos(self, publishers: list[Any]) -> tuple[Any, QoSProfile]:
        """Return the message class and the QoS that suit these publishers."""
        raise NotImplementedError

    def _subscribe(self, topic: str) -> Any:
        """Return a new subscription with the chosen message class and QoS."""
        raise NotImplementedError


class InfoInput(AdaptiveInput):
    """Reads CameraInfo, also from a driver that published it only once, before the node started."""

    def __init__(self, node: Node, topics: Sequence[str], on_info: Callable[[Any], None]) -> None:
        self._on_info = on_info
        super().__init__(node, topics)

    def _choose_type_and_qos(self, publishers: list[Any]) -> tuple[Any, QoSProfile]:
        qos = QoSProfile(depth=INFO_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
        durabilities = {each.qos_profile.durability for each in publishers}
        if durabilities == {DurabilityPolicy.TRANSIENT_LOCAL}:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            qos.reliability = best_reliability(publishers)
        return CameraInfo, qos

    def _subscribe(self, topic: str) -> Any:
        return self._node.create_subscription(self._kind, topic, self._on_info, self._qos)


class ImageInput(AdaptiveInput):
    """Reads raw or compressed images, reliably if the publishers offer that.

    Args:
        depth: How many images may wait in the queue.
        on_image: Called with the topic, the message, the `time.time_ns()` of its arrival, and the
            number of images that were missed since the previous one.
        on_loss: Called with the topic and a number of missed images that DDS never delivered.

    Attributes:
        has_sequence_numbers: Whether missed images can be counted. Humble and Cyclone DDS give no
            sequence numbers.
    """

    def __init__(
        self,
        node: Node,
        topics: Sequence[str],
        depth: int,
        on_image: Callable[[str, Any, int, int], None],
        on_loss: Callable[[str, int], None],
    ) -> None:
        self._depth = depth
        self._on_image = on_image
        self._on_loss = on_loss
        self._watchdog = SilenceWatchdog()
        self._last_seen: tuple[Any, int] | None = None  # a publisher's id and a sequence number
        self.has_sequence_numbers = True
        super().__init__(node, topics)

    def silence_error(self) -> str | None:
        """If no images arrive, say so and name the likely cause. Otherwise return None."""
        if not self._watchdog.is_silent:
            return None
        text = describe_silence("images", self.topic, map(_describe_publisher, self._publishers))
        if self._publishers and self._qos.reliability != ReliabilityPolicy.RELIABLE:
            return f"{text}; large best-effort images may be lost in transport: {LOSS_REMEDY}"
        if others := self._other_image_topics()[:MAX_SUGGESTED_TOPICS]:
            return f"{text}; images are published on {', '.join(others)}"
        return text

    def _other_image_topics(self) -> list[str]:
        return [
            topic
            for topic, kinds in self._node.get_topic_names_and_types()
            if _IMAGE_TYPES.keys() & kinds
            and topic != self.topic
            and not topic.endswith("/debug_image")
            and self._node.count_publishers(topic)
        ]

    def _choose_type_and_qos(self, publishers: list[Any]) -> tuple[Any, QoSProfile]:
        cameras = [each for each in publishers if each.topic_type in _IMAGE_TYPES]
        qos = QoSProfile(depth=self._depth, reliability=best_reliability(cameras))
        if cameras:
            return _IMAGE_TYPES[cameras[0].topic_type], qos
        return CompressedImage if self.topic.endswith("/compressed") else Image, qos

    def _subscribe(self, topic: str) -> Any:
        self._last_seen = None
        subscribe = partial(self._node.create_subscription, self._kind, topic)
        if not hasattr(Subscription, "CallbackType"):  # Humble gives a callback no message info
            return subscribe(partial(self._receive, info={}), self._qos)
        # By default rclpy warns of a QoS mismatch. That would mislead, as we are about to mend it.
        events = rclpy.event_handler.SubscriptionEventCallbacks(
            message_lost=lambda lost: self._on_loss(self.topic, lost.total_count_change),
            use_default_callbacks=False,
        )
        return subscribe(self._receive, self._qos, event_callbacks=events)

    def _receive(self, message: Any, info: Mapping[str, Any]) -> None:
        self._watchdog.feed()
        missed = self._count_missed(info.get("publication_sequence_number"))
        arrived_at = info.get("received_timestamp") or time.time_ns()
        self._on_image(self.topic, message, arrived_at, missed)

    def _count_missed(self, number: int | None) -> int:
        """Return how many images were skipped before the one with this sequence number."""
        self.has_sequence_numbers = bool(number)
        previous, self._last_seen = self._last_seen, None
        # Each publisher numbers its own messages, so with several a gap means nothing.
        if not number or len(self._publishers) != 1:
            return 0
        publisher = self._publishers[0].endpoint_gid
        self._last_seen = (publisher, number)
        return max(number - previous[1] - 1, 0) if previous and previous[0] == publisher else 0


def best_reliability(publishers: list[Any]) -> Any:
    """Return the policy RELIABLE if every publisher offers it, and otherwise BEST_EFFORT."""
    is_offered = all(map(_is_reliable, publishers))
    return ReliabilityPolicy.RELIABLE if is_offered else ReliabilityPolicy.BEST_EFFORT


def _is_reliable(publisher: Any) -> bool:
    return bool(publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE)


def _describe_publisher(publisher: Any) -> str:
    """Name a publisher for the user. Since we adapt to its QoS, only its type can mismatch."""
    if publisher.topic_type not in _IMAGE_TYPES:
        return f"{publisher.node_name} (mismatch: {publisher.topic_type} is not an image)"
    reliability = "reliable" if _is_reliable(publisher) else "best effort"
    return f"{publisher.node_name} ({publisher.topic_type}, {reliability})"
