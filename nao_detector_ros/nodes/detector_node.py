"""`nao_detector_node`: images in, RobotBoxArray out."""

from functools import partial
from typing import Any

from onboard_vision.msg import RobotBox, RobotBoxArray
from pydantic import Field

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.drawing import annotate
from nao_detector_ros.nodes.standard_outputs import to_detections, to_soccer_robots
from nao_detector_ros.observer import Observer
from nao_detector_ros.results import box_fields
from onboard_common.geometry.camera import Camera, fitting
from onboard_common.images.frames import Frame
from onboard_common.messages import stamp_of
from onboard_common.nodes.camera_node import OUTPUT_DEPTH, CameraNode, CameraSettings
from onboard_common.nodes.diagnostics import Health
from onboard_common.nodes.runner import run_with_ros
from onboard_common.nodes.standard_messages import require_messages


class DetectorSettings(CameraSettings):
    model: str = Field(
        "", description="A model folder, or `fast` or `scanlines`. Empty: the default model."
    )
    publish_soccer_msgs: bool = Field(
        False, description="Also publish soccer_vision_2d_msgs, which must be installed."
    )


class DetectorNode(CameraNode[DetectorSettings]):
    def __init__(self) -> None:
        super().__init__("nao_detector_node", DetectorSettings(), "debug_image")
        self._boxes = self.create_lifecycle_publisher(RobotBoxArray, "robot_boxes", OUTPUT_DEPTH)
        self._camera: Camera | None = None

    def load(self) -> None:
        if self.settings.publish_vision_msgs:
            vision = require_messages("vision_msgs", "publish_vision_msgs")
            self.add_standard_output(
                vision.Detection2DArray, "detections", partial(to_detections, vision)
            )
        if self.settings.publish_soccer_msgs:
            soccer = require_messages("soccer_vision_2d_msgs", "publish_soccer_msgs")
            self.add_standard_output(
                soccer.RobotArray, "robots_in_image", partial(to_soccer_robots, soccer)
            )
        self._observer = Observer(Detector(self.settings.model or "default"))

    def start(self) -> None:
        # First, so that a calibration which arrives together with a frame is read before it.
        self.subscribe_info("camera_info", "image_raw", self._on_info)
        self.subscribe("image_raw", self._on_frame)

    def _on_info(self, info: Any) -> None:
        self._camera = Camera.from_info(info)

    def _on_frame(self, image: Any, frame: Frame) -> None:
        self.is_calibrated = fitting(self._camera, frame.size) is not None
        sightings = self._observer.observe(frame, stamp_of(image), self._camera, self.threshold)
        robots = [RobotBox(**box_fields(each)) for each in sightings]
        self._boxes.publish(RobotBoxArray(header=image.header, robots=robots))
        self.finish_frame(image.header, sightings, partial(annotate, frame, sightings))

    def check_health(self) -> Health:
        health = super().check_health()
        if self.is_active:
            detector = self._observer.detector
            health.values |= self.model_values(detector.folder, detector.manifest.threshold)
        return health


def main() -> None:
    run_with_ros(lambda stop: DetectorNode().run(stop))
