"""`nao_detector_node` reads one camera's images, and publishes a RobotBoxArray for each."""

import posixpath
from functools import partial

from onboard_vision.msg import RobotBoxArray
from pydantic import Field, model_validator
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from nao_detector_ros.detection.detector import Detector, Found
from nao_detector_ros.drawing import annotate
from nao_detector_ros.field.ground import GroundProjection
from nao_detector_ros.field.teams import Teams
from nao_detector_ros.nodes.ground_lookup import GroundLookup, GroundSettings
from nao_detector_ros.nodes.markers import to_marking_markers
from nao_detector_ros.nodes.standard_markings import to_line_cloud
from nao_detector_ros.nodes.standard_outputs import OPTIONAL_PACKAGES
from nao_detector_ros.observation import Observation
from nao_detector_ros.observer import Observer
from nao_detector_ros.results import box_array_fields
from onboard_common.geometry.calibration import Calibrator
from onboard_common.geometry.camera import Camera, problem_of
from onboard_common.nodes.camera_node import OUTPUT_DEPTH, Arrival, CameraNode
from onboard_common.nodes.camera_settings import CameraSettings
from onboard_common.nodes.diagnostics import Health
from onboard_common.nodes.own_messages import make_ros_message
from onboard_common.nodes.runner import run_with_ros
from onboard_common.nodes.standard_messages import require_messages
from onboard_common.problems import Problem

IMAGE_TOPIC = "image_raw"
RECTIFIED_IMAGE_TOPIC = "image_rect"
INFO_TOPIC = "camera_info"


class DetectorSettings(CameraSettings, GroundSettings):
    """The node's ROS parameters."""

    other_camera: str = Field(
        "",
        description="A camera's namespace, such as `../front`, read while ours has no publisher.",
    )
    model: str = Field(
        "", description="A model folder, or `fast` or `scanlines`. If empty, the default model."
    )
    markings: bool = Field(
        True, description="Find the field's lines, boundary and marks, if the model can."
    )
    publish_soccer_msgs: bool = Field(
        False, description="Also publish soccer_vision_2d_msgs, which must be installed."
    )
    own_jerseys: str = Field("", description="Our team's jersey colours, separated by commas.")
    opponent_jerseys: str = Field("", description="The other team's jersey colours.")

    @property
    def teams(self) -> Teams:
        return Teams.parse(self.own_jerseys, self.opponent_jerseys)

    @model_validator(mode="after")
    def _check_jerseys(self) -> "DetectorSettings":
        Teams.parse(self.own_jerseys, self.opponent_jerseys)
        return self


class DetectorNode(CameraNode[DetectorSettings]):
    """Detects each frame at once, and publishes the result when the camera's pose has arrived."""

    LIVE_PARAMETERS = CameraNode.LIVE_PARAMETERS | {"own_jerseys", "opponent_jerseys"}

    def __init__(self) -> None:
        super().__init__("nao_detector_node", DetectorSettings(), "debug_image")
        self._boxes = self.create_lifecycle_publisher(RobotBoxArray, "robot_boxes", OUTPUT_DEPTH)
        self._line_cloud = self.create_lifecycle_publisher(PointCloud2, "line_points", OUTPUT_DEPTH)
        self._markers = self.create_publisher(MarkerArray, "marking_markers", 1)
        self._off_field = 0  # boxes dropped so far because nothing could stand there

    def load(self) -> None:
        for package in OPTIONAL_PACKAGES:
            if getattr(self.settings, package.parameter):
                messages = require_messages(package.name, package.parameter)
                for topic, message_name, convert in package.outputs:
                    message_class = getattr(messages, message_name)
                    self.add_standard_output(message_class, topic, partial(convert, messages))
        self._calibrator = Calibrator(self.settings.hints)
        self.settings.check_lengths()
        detector = Detector(self.settings.model or "default", markings=self.settings.markings)
        self._observer = Observer(detector, sizes=self.settings)

    def start(self) -> None:
        self._ground = GroundLookup(self, self.settings, self.warn)
        image_fallbacks, info_fallbacks = [], []
        if other := self.settings.other_camera:
            image_fallbacks.append(posixpath.join(other, IMAGE_TOPIC))
            info_fallbacks.append(posixpath.join(other, INFO_TOPIC))
        if not self.is_remapped(IMAGE_TOPIC):
            image_fallbacks.append(RECTIFIED_IMAGE_TOPIC)
        # CameraInfo is subscribed first, so one that arrives together with a frame is read first.
        self.subscribe_info(INFO_TOPIC, IMAGE_TOPIC, self._calibrator, info_fallbacks)
        self.subscribe(IMAGE_TOPIC, self._on_frame, image_fallbacks)

    def stop(self) -> None:
        super().stop()
        self._ground.close()

    def _on_frame(self, image: Arrival) -> None:
        camera = image.camera(self._calibrator)
        found = self._observer.detect(image.frame, self.threshold)
        self._ground.when_ready(image, camera, partial(self._publish, image, camera, found))

    def _publish(
        self,
        image: Arrival,
        camera: Camera | Problem | None,
        found: Found,
        ground: GroundProjection | None,
    ) -> None:
        """Interpret a frame's detections, and publish the result on every output."""
        interpreter, frame = self._observer.interpreter, image.frame
        interpreter.teams = self.settings.teams
        observation = interpreter.interpret(
            found.detections, frame.size, image.stamp, camera, ground, found.markings
        )
        fields = box_array_fields(observation, self.settings.ground_frame, make_ros_message)
        self._boxes.publish(RobotBoxArray(header=image.header, **fields))
        self._publish_ground_markings(image, observation)
        self._off_field += observation.off_field
        self.finish_frame(image, observation, partial(annotate, frame, observation))
        problems = problem_of(camera), self._ground.problem, *interpreter.problems
        self.report_rig(camera, [each for each in problems if each])

    def _publish_ground_markings(self, image: Arrival, observation: Observation) -> None:
        """Publish the outputs in the ground frame that have a subscriber."""
        if not (observation.markings and observation.view):
            return
        for publisher, make in (
            (self._line_cloud, to_line_cloud),
            (self._markers, to_marking_markers),
        ):
            if publisher.get_subscription_count():
                header = Header(stamp=image.header.stamp, frame_id=self.settings.ground_frame)
                publisher.publish(make(header, observation.markings))

    def check_health(self) -> Health:
        health = super().check_health()
        if self.is_active:
            self._ground.poll()
            detector = self._observer.detector
            health.values |= self.model_values(detector.folder, detector.manifest.threshold)
            health.values |= {"camera pose": self._ground.state, "off the field": self._off_field}
        return health


def main() -> None:
    run_with_ros(lambda stop: DetectorNode().run(stop))
