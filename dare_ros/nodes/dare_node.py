"""`dare_node`: stereo images in, DiverAction out."""

from functools import partial
from typing import Any

from onboard_vision.msg import DiverAction
from pydantic import Field

from dare_ros.drawing import annotate
from dare_ros.nodes.standard_outputs import to_classification, to_detections
from dare_ros.observer import DiverObserver
from dare_ros.results import action_fields
from dare_ros.signs.classifier import Classifier, model_folder
from dare_ros.stereo.pairing import DEFAULT_TOLERANCE, LEFT, RIGHT, Pairer
from onboard_common.geometry.camera import Camera, fitting
from onboard_common.images.frames import Frame
from onboard_common.messages import stamp_of
from onboard_common.nodes.camera_node import OUTPUT_DEPTH, CameraNode, CameraSettings
from onboard_common.nodes.diagnostics import Health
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


class DareNode(CameraNode[DareSettings]):
    def __init__(self) -> None:
        super().__init__("dare_node", DareSettings(), "diver/debug_image")
        self._actions = self.create_lifecycle_publisher(DiverAction, "diver/action", OUTPUT_DEPTH)
        self._cameras: list[Camera | None] = [None, None]

    def load(self) -> None:
        if self.settings.publish_vision_msgs:
            vision = require_messages("vision_msgs", "publish_vision_msgs")
            self.add_standard_output(
                vision.Classification, "diver/classification", partial(to_classification, vision)
            )
            self.add_standard_output(
                vision.Detection2DArray, "diver/detections", partial(to_detections, vision)
            )
        self._model = model_folder(self.settings.model)
        self._classifier = Classifier(self._model)

    def start(self) -> None:
        self._observer = DiverObserver(self._classifier)
        depth = self.settings.queue_depth + PAIRING_SLACK
        self._pairer: Pairer[tuple[Any, Frame]] = Pairer(self.settings.stereo_tolerance, depth)
        # First, so that a calibration which arrives together with a frame is read before it.
        for side in (LEFT, RIGHT):
            # Two CameraInfos cannot both lie beside one side-by-side image.
            leader = INFO_TOPICS[side] if self.settings.side_by_side else IMAGE_TOPICS[side]
            self.subscribe_info(INFO_TOPICS[side], leader, partial(self._on_info, side))
        if self.settings.side_by_side:
            self.subscribe(IMAGE_TOPICS[LEFT], self._on_both_views)
        else:
            for side in (LEFT, RIGHT):
                self.subscribe(IMAGE_TOPICS[side], partial(self._on_view, side))

    def _on_info(self, side: int, info: Any) -> None:
        self._cameras[side] = Camera.rectified(info)

    def _on_both_views(self, image: Any, frame: Frame) -> None:
        self._on_pair(image.header, *frame.halves())

    def _on_view(self, side: int, image: Any, frame: Frame) -> None:
        before = self._pairer.unpaired
        pair = self._pairer.add(side, stamp_of(image), (image.header, frame))
        if lost := self._pairer.unpaired - before:
            # A partner that was overtaken or lost says nothing of the stamps.
            text = "dropped frames with no partner within stereo_tolerance"
            self.drop("unpaired", None if self.is_missing_frames else text, lost)
        if pair:
            (header, left), (_, right) = pair
            self._on_pair(header, left, right)

    def _on_pair(self, header: Any, left: Frame, right: Frame) -> None:
        cameras = (self._cameras[LEFT], self._cameras[RIGHT])
        self.is_calibrated = all(fitting(camera, left.size) for camera in cameras)
        observation = self._observer.observe(left, right, cameras, self.threshold)
        self._actions.publish(DiverAction(header=header, **action_fields(observation)))
        action = observation.action
        self.finish_frame(header, action, partial(annotate, left, right, action))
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
