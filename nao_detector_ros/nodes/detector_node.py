"""`nao_detector_node`: images in, RobotBoxArray out."""

import math
from typing import Any

from onboard_vision.msg import RobotBox, RobotBoxArray
from pydantic import Field
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo

from nao_detector_ros.detector import Detector
from nao_detector_ros.tracking import Sighting, Tracker
from onboard_common.bags import stamp_of
from onboard_common.camera import Camera
from onboard_common.frames import Frame
from onboard_common.nodes.camera_node import OUTPUT_DEPTH, CameraNode, CameraSettings
from onboard_common.nodes.runner import run_with_ros


class DetectorSettings(CameraSettings):
    model: str = Field(
        "", description="A model folder, or `fast` or `scanlines`. Empty: the default model."
    )


def _to_message(sighting: Sighting) -> RobotBox:
    x_min, y_min, x_max, y_max = sighting.robot.box
    return RobotBox(
        x_min=x_min,
        y_min=y_min,
        x_max=x_max,
        y_max=y_max,
        score=sighting.robot.score,
        track_id=sighting.track_id or RobotBox.UNKNOWN_TRACK,
        bearing_known=sighting.bearing is not None,
        bearing=math.nan if sighting.bearing is None else sighting.bearing,
    )


class DetectorNode(CameraNode[DetectorSettings]):
    def __init__(self) -> None:
        super().__init__("nao_detector_node", DetectorSettings())
        self._boxes = self.create_lifecycle_publisher(RobotBoxArray, "robot_boxes", OUTPUT_DEPTH)
        self._tracker = Tracker()
        self._camera: Camera | None = None

    def load(self) -> None:
        self._detector = Detector(self.settings.model or "default")

    def start(self) -> None:
        # First, so that a calibration which arrives together with a frame is read before it.
        self._info = self.create_subscription(
            CameraInfo, "camera_info", self._on_info, qos_profile_sensor_data
        )
        self.subscribe("image_raw", self._on_frame)

    def stop(self) -> None:
        self.destroy_subscription(self._info)
        super().stop()

    def _on_info(self, info: CameraInfo) -> None:
        self._camera = Camera.from_info(info)

    def _on_frame(self, image: Any, frame: Frame) -> None:
        robots = self._detector.detect(frame, self.threshold)
        sightings = self._tracker.update(
            robots, (frame.width, frame.height), stamp_of(image), self._camera
        )
        self._boxes.publish(
            RobotBoxArray(header=image.header, robots=[_to_message(each) for each in sightings])
        )
        self.processed += 1


def main() -> None:
    run_with_ros(lambda stop: DetectorNode().run(stop))
