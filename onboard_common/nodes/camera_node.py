"""The base class of the nodes that read cameras."""

import array
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import cv2
from rclpy.clock import Clock, ClockType
from sensor_msgs.msg import Image

from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError
from onboard_common.geometry.calibration import NO_CAMERA_INFO, Calibrator
from onboard_common.geometry.camera import Camera, Size
from onboard_common.geometry.camera_topics import info_topic_beside
from onboard_common.images.bit_depth import BitDepth
from onboard_common.images.frames import Frame
from onboard_common.images.image_messages import decode_message
from onboard_common.memory import reuse_freed_memory
from onboard_common.messages import stamp_of
from onboard_common.nodes.camera_inputs import FOLLOW_SECONDS, LOSS_REMEDY, ImageInput, InfoInput
from onboard_common.nodes.camera_settings import CameraSettings
from onboard_common.nodes.diagnostics import Health
from onboard_common.nodes.frame_statistics import LOST, FrameStatistics
from onboard_common.nodes.managed_node import ManagedNode
from onboard_common.problems import Problem

OUTPUT_DEPTH = 100  # the queue of each result topic, in messages

SettingsT = TypeVar("SettingsT", bound=CameraSettings)


@dataclass(frozen=True)
class Arrival:
    """A decoded image, with the topic and the time at which it arrived."""

    header: Any
    stamp: int  # the header's stamp, in nanoseconds
    frame: Frame
    topic: str
    arrived_at: int  # by time.time_ns()

    def camera(self, calibrator: Calibrator, size: Size | None = None) -> Camera | Problem | None:
        """Return the image's camera model. If it holds two views, pass the `size` of one."""
        return calibrator.camera_for(size or self.frame.size, self.header.frame_id, self.topic)


class CameraNode(ManagedNode[SettingsT]):
    """Subscribes to cameras, decodes their images, and reports on them in the diagnostics.

    A subclass calls `subscribe` and `subscribe_info` in its `start`. For each frame it publishes
    its result, and then calls `finish_frame` and `report_rig`. To drop a frame, it raises
    BadFrameError.
    """

    LIVE_PARAMETERS = frozenset({"threshold", "encoding"})

    def __init__(self, name: str, defaults: SettingsT, debug_topic: str) -> None:
        super().__init__(name, defaults)
        cv2.setNumThreads(1)
        reuse_freed_memory()

        self._inputs: list[ImageInput] = []
        self._infos: list[InfoInput] = []
        self._bit_depth = BitDepth()
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(FOLLOW_SECONDS, self._follow_publishers, clock=steady)

        self._standard_outputs: list[tuple[Any, Callable[[Any, Any], Any]]] = []
        self._debug = self.create_publisher(Image, debug_topic, 1)

        self._statistics = FrameStatistics()
        self._warnings: dict[str, str] = {}  # by cause, since the last diagnostics
        self._calibration = "no frame yet"
        self._rig_problems: list[Problem] = []
        self._has_logged_missing_info = False

    @property
    def threshold(self) -> float | None:
        """The `threshold` parameter, or None if the model's own should be used."""
        return None if self.settings.threshold < 0 else self.settings.threshold

    # Inputs.

    def subscribe(
        self, topic: str, on_frame: Callable[[Arrival], None], fallbacks: Sequence[str] = ()
    ) -> None:
        """Call `on_frame` with each image on `topic` that can be decoded.

        While `topic` has no publisher, the first of `fallbacks` that has one is read instead.
        Those are relative to the node's namespace, and may begin with `..`.
        """
        topics = [topic, *map(self._absolute, fallbacks)]
        on_image, depth = partial(self._on_image, on_frame), self.settings.queue_depth
        self._inputs.append(ImageInput(self, topics, depth, on_image, self._on_loss))

    def subscribe_info(
        self, topic: str, image_topic: str, calibrator: Calibrator, fallbacks: Sequence[str] = ()
    ) -> None:
        """Pass each CameraInfo on `topic` to the calibrator.

        If the user remapped `image_topic` but not `topic`, the CameraInfo is read from beside the
        remapped images, as image_transport does.
        """
        if not self.is_remapped(topic) and self.is_remapped(image_topic):
            topic = info_topic_beside(self.resolve_topic_name(image_topic))
        topics = [topic, *map(self._absolute, fallbacks)]
        self._infos.append(InfoInput(self, topics, calibrator.add))

    def is_remapped(self, topic: str) -> bool:
        without_remapping = self.resolve_topic_name(topic, only_expand=True)
        return bool(self.resolve_topic_name(topic) != without_remapping)

    def stop(self) -> None:
        for each in (*self._inputs, *self._infos):
            each.close()
        self._inputs = []
        self._infos = []
        self._bit_depth = BitDepth()
        self._rig_problems = []

    def _absolute(self, topic: str) -> str:
        return posixpath.normpath(posixpath.join(self.get_namespace(), topic))

    def _follow_publishers(self) -> None:
        for each in (*self._infos, *self._inputs):
            each.follow_publishers()

    def _on_image(
        self,
        on_frame: Callable[[Arrival], None],
        topic: str,
        message: Any,
        arrived_at: int,
        missed: int,
    ) -> None:
        self._statistics.add_missed(missed)
        try:
            frame = decode_message(message, self.settings.encoding, self._bit_depth)
            on_frame(Arrival(message.header, stamp_of(message), frame, topic, arrived_at))
        except BadFrameError as error:
            self.drop(error.cause, f"dropped a frame from {topic}: {error}")

    def _on_loss(self, topic: str, count: int) -> None:
        self.drop(LOST, f"frames from {topic} are lost in transport: {LOSS_REMEDY}", count)

    # Optional outputs.

    def add_standard_output(self, kind: Any, topic: str, make: Callable[[Any, Any], Any]) -> None:
        """Publish `make(header, result)` for each frame until the clean-up, unless it is None."""
        self._standard_outputs.append((self.create_publisher(kind, topic, OUTPUT_DEPTH), make))

    def finish_frame(self, image: Arrival, result: Any, draw: Callable[[], Array]) -> None:
        """Publish the optional outputs and count the frame. Call it after publishing the result.

        `draw` returns the debug image in BGR. It is called only if that topic has a subscriber.
        """
        for publisher, make in self._standard_outputs:
            if (message := make(image.header, result)) is not None:
                publisher.publish(message)
        self._statistics.add_processed(image.arrived_at)
        if self._debug.get_subscription_count():
            self._debug.publish(_to_image_message(image.header, draw()))

    def unload(self) -> None:
        while self._standard_outputs:
            publisher, _ = self._standard_outputs.pop()
            self.destroy_publisher(publisher)

    # Diagnostics.

    @property
    def is_missing_frames(self) -> bool:
        """Whether a frame was overtaken or lost in the last second."""
        return self._statistics.missed_recently

    def drop(self, cause: str, text: str | None, count: int = 1) -> None:
        """Count dropped frames under `cause`, and warn with `text` unless that is None."""
        dropped = self._statistics.dropped
        dropped[cause] += count
        if text:
            self.warn(cause, f"{text} ({dropped[cause]} so far)")

    def warn(self, cause: str, text: str) -> None:
        """Put a warning in the next diagnostics, and in the log at a limited rate."""
        self._warnings[cause] = text
        self.log_throttled(cause, text)

    def report_rig(self, camera: Camera | Problem | None, problems: Sequence[Problem]) -> None:
        """Keep a frame's camera model and the rig's problems for the next diagnostics.

        Only the latest frame counts. So a CameraInfo that starts just after the images causes no
        warning.
        """
        self._calibration = "known" if isinstance(camera, Camera) else str(camera or NO_CAMERA_INFO)
        self._rig_problems = list(problems)

    def model_values(self, folder: Path, own_threshold: float) -> dict[str, object]:
        """Return the model and the threshold in use, as diagnostic values."""
        threshold = own_threshold if self.threshold is None else self.threshold
        return {"model": folder, "threshold": threshold}

    def check_inputs(self) -> list[str]:
        errors = [text for each in self._inputs if (text := each.silence_error())]
        if errors:
            self.log_throttled("silence", "; ".join(errors))
        return errors

    def check_health(self) -> Health:
        health = super().check_health()
        health.hardware = ", ".join(each.topic for each in self._inputs) or health.hardware
        if self.is_active:
            self._add_rig_health(health)
        health.warnings += self._warnings.values()
        self._warnings.clear()
        has_sequence_numbers = all(each.has_sequence_numbers for each in self._inputs)
        health.values |= self._statistics.read(has_sequence_numbers)
        return health

    def _add_rig_health(self, health: Health) -> None:
        for index, problem in enumerate(self._rig_problems):
            self.warn(f"rig {index}", str(problem))
        # CameraInfo is optional, so its absence is logged once and is no warning.
        if self._calibration == str(NO_CAMERA_INFO) and not self._has_logged_missing_info:
            self._has_logged_missing_info = True
            self.get_logger().info(f"{self._infos[0].topic}: {NO_CAMERA_INFO}")
        health.values["calibrated"] = self._calibration == "known"
        health.values["calibration"] = self._calibration


def _to_image_message(header: Any, bgr: Array) -> Image:
    height, width, channels = bgr.shape
    message = Image(header=header, height=height, width=width, encoding="bgr8")
    message.step = channels * width
    message.data = array.array("B", bgr.tobytes())
    return message
