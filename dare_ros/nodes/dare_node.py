"""`dare_node`: images in, DiverArray and DiverAction out."""

from functools import partial
from typing import Any

from onboard_vision.msg import DiverAction, DiverArray
from pydantic import Field
from visualization_msgs.msg import MarkerArray

from dare_ros.drawing import annotate
from dare_ros.nodes.markers import to_markers
from dare_ros.nodes.standard_outputs import to_classification, to_detections, to_diver_detections
from dare_ros.observer import DiverObserver
from dare_ros.results import action_fields, track_fields
from dare_ros.signs.classifier import Classifier, model_folder
from dare_ros.stereo.pairing import DEFAULT_TOLERANCE, LEFT, RIGHT, Pairer
from onboard_common.errors import InputError
from onboard_common.geometry.camera import Camera, fitting
from onboard_common.images.frames import Frame
from onboard_common.messages import stamp_of
from onboard_common.nodes.camera_node import OUTPUT_DEPTH, CameraNode, CameraSettings
from onboard_common.nodes.diagnostics import Health
from onboard_common.nodes.own_messages import make_ros_message
from onboard_common.nodes.runner import run_with_ros
from onboard_common.nodes.standard_messages import require_messages

PAIRING_SLACK = 8  # frames by which one camera may run ahead of the other
IMAGE_TOPICS = ("left/image_rect_color", "right/image_rect_color")
INFO_TOPICS = ("left/camera_info", "right/camera_info")


class DareSettings(CameraSettings):
    model: str = Field("", description="A model folder. Empty: the default model.")
    stereo_tolerance: float = Field(
        DEFAULT_TOLERANCE, ge=0, le=0.5, description="Seconds by which a pair's stamps may differ."
    )
    side_by_side: bool = Field(
        False, description="The left topic's images hold both views, the left one on the left."
    )
    mono: bool = Field(False, description="There is one camera, on the left topic.")
    diver_threshold: float = Field(
        -1.0, ge=-1, le=1, description="Lowest score of a diver. Negative: the model's own."
    )


class DareNode(CameraNode[DareSettings]):
    LIVE_PARAMETERS = CameraNode.LIVE_PARAMETERS | {"diver_threshold"}

    def __init__(self) -> None:
        super().__init__("dare_node", DareSettings(), "diver/debug_image")
        self._actions = self.create_lifecycle_publisher(DiverAction, "diver/action", OUTPUT_DEPTH)
        self._tracks = self.create_lifecycle_publisher(DiverArray, "diver/tracks", OUTPUT_DEPTH)
        self._markers = self.create_publisher(MarkerArray, "diver/markers", 1)
        self._cameras: list[Camera | None] = [None, None]

    def load(self) -> None:
        if self.settings.mono and self.settings.side_by_side:
            raise InputError("mono and side_by_side cannot both be true")
        if self.settings.publish_vision_msgs:
            vision = require_messages("vision_msgs", "publish_vision_msgs")
            for kind, topic, mapping in (
                (vision.Classification, "diver/classification", to_classification),
                (vision.Detection2DArray, "diver/detections", to_detections),
                (vision.Detection2DArray, "diver/track_detections", to_diver_detections),
            ):
                self.add_standard_output(kind, topic, partial(mapping, vision))
        self._model = model_folder(self.settings.model)
        self._classifier = Classifier(self._model)

    def start(self) -> None:
        self._observer = DiverObserver(self._classifier)
        depth = self.settings.queue_depth + PAIRING_SLACK
        self._pairer: Pairer[tuple[Any, Frame]] = Pairer(self.settings.stereo_tolerance, depth)
        left, right = map(self.resolve_topic_name, IMAGE_TOPICS)
        is_mono = self.settings.mono or (left == right and not self.settings.side_by_side)
        # First, so that a calibration which arrives together with a frame is read before it.
        for side in (LEFT,) if is_mono else (LEFT, RIGHT):
            # Two CameraInfos cannot both lie beside one side-by-side image.
            leader = INFO_TOPICS[side] if self.settings.side_by_side else IMAGE_TOPICS[side]
            self.subscribe_info(INFO_TOPICS[side], leader, partial(self._on_info, side))
        if is_mono:
            self.subscribe(
                IMAGE_TOPICS[LEFT], lambda image, frame: self._on_pair(image, frame, None)
            )
        elif self.settings.side_by_side:
            self.subscribe(IMAGE_TOPICS[LEFT], self._on_both_views)
        else:
            for side in (LEFT, RIGHT):
                self.subscribe(IMAGE_TOPICS[side], partial(self._on_view, side))

    def _on_info(self, side: int, info: Any) -> None:
        self._cameras[side] = Camera.rectified(info)

    def _on_both_views(self, image: Any, frame: Frame) -> None:
        self._on_pair(image, *frame.halves())

    def _on_view(self, side: int, image: Any, frame: Frame) -> None:
        before = self._pairer.unpaired
        pair = self._pairer.add(side, stamp_of(image), (image, frame))
        if lost := self._pairer.unpaired - before:
            # A partner that was overtaken or lost says nothing of the stamps.
            text = "dropped frames with no partner within stereo_tolerance"
            self.drop("unpaired", None if self.is_missing_frames else text, lost)
        if pair:
            (left_image, left), (_, right) = pair
            self._on_pair(left_image, left, right)

    def _on_pair(self, image: Any, left: Frame, right: Frame | None) -> None:
        header, cameras = (
            image.header,
            (self._cameras[LEFT], self._cameras[RIGHT] if right else None),
        )
        self.is_calibrated = all(fitting(each, left.size) for each in cameras[: 2 if right else 1])
        least = None if self.settings.diver_threshold < 0 else self.settings.diver_threshold
        seen = self._observer.observe(left, right, cameras, stamp_of(image), self.threshold, least)
        tracks = DiverArray(header=header, **track_fields(seen, make_ros_message))
        self._tracks.publish(tracks)
        self._actions.publish(DiverAction(header=header, **action_fields(seen, make_ros_message)))
        self.finish_frame(header, seen, partial(annotate, left, right, seen))
        if self._markers.get_subscription_count():
            self._markers.publish(to_markers(tracks))
        if warning := self._observer.warning:
            self.warn("swapped", warning)

    def check_health(self) -> Health:
        health = super().check_health()
        if self.is_active:
            health.values |= self.model_values(self._model, self._classifier.manifest.threshold)
            if self._pairer.skew is not None:
                health.values["stereo skew (ms)"] = f"{self._pairer.skew * 1e3:.1f}"
        return health


def main() -> None:
    run_with_ros(lambda stop: DareNode().run(stop))
