"""The base of the nodes that read cameras: inputs, broken frames and diagnostics."""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from pydantic import Field, field_validator
from rclpy.clock import Clock, ClockType

from onboard_common.errors import BadFrameError
from onboard_common.frames import KNOWN_ENCODINGS, Frame, decode_message
from onboard_common.nodes.image_input import ImageInput
from onboard_common.nodes.managed_node import ManagedNode, ManagedSettings

OUTPUT_DEPTH = 100
WARNING_SECONDS = 5.0


class CameraSettings(ManagedSettings):
    threshold: float = Field(
        -1.0, ge=-1, le=1, description="Lowest score that counts. Negative: the model's own."
    )
    encoding: str = Field("", description="Read images as this encoding, whatever they claim.")
    queue_depth: int = Field(
        2, ge=1, le=1000, description="Frames that may wait. Older ones give way to newer."
    )

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        if encoding and encoding not in KNOWN_ENCODINGS:
            raise ValueError(f"must be one of {', '.join(KNOWN_ENCODINGS)}")
        return encoding


SettingsT = TypeVar("SettingsT", bound=CameraSettings)


class CameraNode(ManagedNode[SettingsT]):
    LIVE_PARAMETERS = frozenset({"threshold", "encoding"})

    def __init__(self, name: str, defaults: SettingsT) -> None:
        super().__init__(name, defaults)
        self.processed = 0
        self._dropped: Counter[str] = Counter()
        self._recent_drop: str | None = None
        self._inputs: list[ImageInput] = []
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.25, self._follow_publishers, clock=steady)
        self.create_timer(1.0, self._report, clock=steady)

    @property
    def threshold(self) -> float | None:
        return None if self.settings.threshold < 0 else self.settings.threshold

    def subscribe(self, topic: str, on_frame: Callable[[Any, Frame], None]) -> None:
        """Call `on_frame(message, frame)` for each image that decodes."""

        def on_image(message: Any) -> None:
            try:
                on_frame(message, decode_message(message, self.settings.encoding))
            except BadFrameError as error:
                self.drop("broken", f"dropped a frame from {topic}: {error}")

        self._inputs.append(ImageInput(self, topic, self.settings.queue_depth, on_image))

    def drop(self, cause: str, text: str, count: int = 1) -> None:
        self._dropped[cause] += count
        self._recent_drop = text
        self.get_logger().warning(
            f"{text} ({self._dropped.total()} dropped so far)",
            throttle_duration_sec=WARNING_SECONDS,
        )

    def stop(self) -> None:
        while self._inputs:
            self._inputs.pop().close()

    def _follow_publishers(self) -> None:
        for each in self._inputs:
            each.follow_publishers()

    def _report(self) -> None:
        silences = [text for each in self._inputs if (text := each.complaint())]
        if silences:
            self.get_logger().warning("; ".join(silences), throttle_duration_sec=WARNING_SECONDS)
        problems = silences + ([self._recent_drop] if self._recent_drop else [])
        self._recent_drop = None
        values = {f"received on {each.topic}": each.received for each in self._inputs}
        values |= {"processed": self.processed, "dropped": self._dropped.total()}
        values |= {f"dropped ({cause})": count for cause, count in self._dropped.items()}
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            name=self.get_fully_qualified_name(),
            message="; ".join(problems) or ("running" if self._inputs else "inactive"),
            hardware_id=", ".join(each.topic for each in self._inputs),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)
