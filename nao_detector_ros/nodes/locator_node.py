"""`nao_locator_node` places the boxes of a team's own detector on the ground.

It reads `vision_msgs/Detection2DArray` and publishes RobotBoxArray, so it can take the place of
`nao_detector_node` in front of `nao_field_node`. It needs no images and runs no network.
"""

from functools import partial
from typing import Any

from onboard_vision.msg import RobotBoxArray
from pydantic import Field, model_validator
from rclpy.clock import Clock, ClockType

from nao_detector_ros.external_boxes import ExternalBoxReader
from nao_detector_ros.field.ground import GroundProjection
from nao_detector_ros.nodes.ground_lookup import GroundLookup, GroundSettings
from nao_detector_ros.nodes.transform_listener import BEST_EFFORT
from nao_detector_ros.observation import BALL_LABEL, GOAL_POST_LABEL, ROBOT_LABEL
from nao_detector_ros.observer import Interpreter
from nao_detector_ros.results import box_array_fields
from onboard_common.detection.detections import Detections
from onboard_common.errors import BadFrameError
from onboard_common.geometry.calibration import (
    MAX_FOV,
    MIN_FOV,
    NO_CAMERA_INFO,
    Calibrator,
    CameraHints,
)
from onboard_common.geometry.camera import Camera, Size, problem_of, published_size
from onboard_common.geometry.camera_topics import ImageKind
from onboard_common.images.frames import MAX_SIDE
from onboard_common.messages import stamp_of
from onboard_common.nodes.camera_inputs import FOLLOW_SECONDS, InfoInput
from onboard_common.nodes.camera_node import OUTPUT_DEPTH
from onboard_common.nodes.diagnostics import Health
from onboard_common.nodes.managed_node import ManagedNode, ManagedSettings
from onboard_common.nodes.own_messages import make_ros_message
from onboard_common.nodes.runner import run_with_ros
from onboard_common.nodes.standard_messages import require_messages
from onboard_common.nodes.watchdog import SilenceWatchdog, describe_silence
from onboard_common.problems import Problem


class LocatorSettings(ManagedSettings, GroundSettings):
    """The node's ROS parameters."""

    robot_classes: str = Field(
        "robot,nao", description="The detector's class ids for robots, separated by commas."
    )
    ball_classes: str = Field("", description="Its class ids for the ball, if it finds balls.")
    goal_post_classes: str = Field("", description="Its class ids for goal posts, if it has any.")
    threshold: float = Field(0.0, ge=0, le=1, description="Ignore boxes with a lower score.")
    image_width: int = Field(
        0, ge=0, le=MAX_SIDE, description="The image's width in pixels. 0: as CameraInfo says."
    )
    image_height: int = Field(
        0, ge=0, le=MAX_SIDE, description="The image's height in pixels. 0: as CameraInfo says."
    )
    image_kind: ImageKind = Field(
        "raw", description="Whether the detector's images are `raw` or `rectified`."
    )
    fov: float = Field(
        0.0,
        ge=0,
        le=MAX_FOV,
        description="The horizontal field of view in degrees, for when there is no usable "
        "CameraInfo. 0 means unknown.",
    )

    def box_reader(self) -> ExternalBoxReader:
        return ExternalBoxReader(
            {
                ROBOT_LABEL: self.robot_classes,
                BALL_LABEL: self.ball_classes,
                GOAL_POST_LABEL: self.goal_post_classes,
            }
        )

    @model_validator(mode="after")
    def _check_classes_and_fov(self) -> "LocatorSettings":
        if ROBOT_LABEL not in self.box_reader().labels:
            raise ValueError("robot_classes must name at least one class")
        if 0 < self.fov < MIN_FOV:
            raise ValueError(f"fov must be in degrees, and at least {MIN_FOV:g}")
        return self


class LocatorNode(ManagedNode[LocatorSettings]):
    """Publishes a RobotBoxArray for each Detection2DArray of one camera."""

    LIVE_PARAMETERS = frozenset({"threshold"})

    def __init__(self) -> None:
        super().__init__("nao_locator_node", LocatorSettings())
        self._boxes = self.create_lifecycle_publisher(RobotBoxArray, "robot_boxes", OUTPUT_DEPTH)
        self._warnings: dict[str, str] = {}  # by cause, since the last diagnostics
        self._dropped = 0  # messages that could not be used
        self._off_field = 0  # boxes dropped because nothing could stand there

    def load(self) -> None:
        self._vision_msgs = require_messages("vision_msgs", "nao_locator_node")
        self.settings.check_lengths()
        self._calibrator = Calibrator(
            CameraHints(self.settings.image_kind, self.settings.fov or None)
        )
        self._reader = self.settings.box_reader()
        self._interpreter = Interpreter(self._reader.labels, sizes=self.settings)
        self._info_size: Size = (0, 0)
        self._has_seen_a_robot = False

    def start(self) -> None:
        self._watchdog = SilenceWatchdog()
        self._rig_problems: list[Problem | None] = []  # of the latest frame
        self._ground = GroundLookup(self, self.settings, self._warn)
        self._info = InfoInput(self, ["camera_info"], self._on_info)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = self.create_timer(FOLLOW_SECONDS, self._info.follow_publishers, clock=steady)
        self._input = self.create_subscription(
            self._vision_msgs.Detection2DArray, "detections", self._on_detections, BEST_EFFORT
        )

    def stop(self) -> None:
        self.destroy_subscription(self._input)
        self.destroy_timer(self._timer)
        self._info.close()
        self._ground.close()

    def _on_info(self, info: Any) -> None:
        self._calibrator.add(info)
        self._info_size = published_size(info)

    def _on_detections(self, message: Any) -> None:
        self._watchdog.feed()
        try:
            size = self._image_size()
            detections = self._reader.read(message, size, self.settings.threshold)
        except BadFrameError as error:
            self._dropped += 1
            self._warn("dropped", f"dropped a message from {self._input.topic_name}: {error}")
            return
        camera = self._calibrator.camera_for(size, message.header.frame_id)
        publish = partial(self._publish, message, detections, size, camera)
        self._ground.when_ready(message, camera, publish)

    def _image_size(self) -> Size:
        """Return the size of the detector's images, which its messages do not state."""
        width = self.settings.image_width or self._info_size[0]
        height = self.settings.image_height or self._info_size[1]
        if not (width and height):
            raise BadFrameError(
                f"the image's size is unknown: publish {self._info.topic}, or set image_width, "
                "image_height and fov"
            )
        return width, height

    def _publish(
        self,
        message: Any,
        detections: Detections,
        size: Size,
        camera: Camera | Problem | None,
        ground: GroundProjection | None,
    ) -> None:
        interpreter = self._interpreter
        observation = interpreter.interpret(detections, size, stamp_of(message), camera, ground)
        fields = box_array_fields(observation, self.settings.ground_frame, make_ros_message)
        self._boxes.publish(RobotBoxArray(header=message.header, **fields))
        self._off_field += observation.off_field
        self._has_seen_a_robot |= bool(observation.robots)
        calibration_problem = problem_of(camera) if camera else NO_CAMERA_INFO
        self._rig_problems = [calibration_problem, self._ground.problem, *interpreter.problems]

    def _warn(self, cause: str, text: str) -> None:
        self._warnings[cause] = text
        self.log_throttled(cause, text)

    def check_inputs(self) -> list[str]:
        if not self._watchdog.is_silent:
            return []
        topic = self._input.topic_name
        publishers = [
            f"{each.node_name} ({each.topic_type})"
            for each in self.get_publishers_info_by_topic(topic)
        ]
        error = describe_silence("detections", topic, publishers)
        self.log_throttled("silence", error)
        return [error]

    def check_health(self) -> Health:
        health = super().check_health()
        if self.is_active:
            self._ground.poll()
            for index, problem in enumerate(self._rig_problems):
                if problem:
                    self._warn(f"rig {index}", str(problem))
            ignored = ", ".join(sorted(self._reader.ignored))
            # A wrong class name would otherwise look like an empty field.
            if ignored and not self._has_seen_a_robot:
                self._warn(
                    "classes", f"no robot yet, only the classes {ignored}: check robot_classes"
                )
            health.warnings += self._warnings.values()
            health.values |= {
                "camera pose": self._ground.state,
                "off the field": self._off_field,
                "dropped": self._dropped,
                "ignored classes": ignored,
            }
        self._warnings.clear()
        return health


def main() -> None:
    run_with_ros(lambda stop: LocatorNode().run(stop))
