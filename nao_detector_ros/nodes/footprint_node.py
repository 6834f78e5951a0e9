"""`nao_footprint_node` adds `base_footprint` to /tf, for a robot whose URDF lacks it."""

from typing import Any

from geometry_msgs.msg import TransformStamped
from pydantic import Field
from rclpy.clock import Clock, ClockType

from nao_detector_ros.field.footprint import footprint
from nao_detector_ros.field.ground import GROUND_FRAME
from nao_detector_ros.nodes.transform_listener import TransformListener
from onboard_common.geometry.pose import Pose
from onboard_common.geometry.transforms import TransformError
from onboard_common.nodes.managed_node import ManagedNode, ManagedSettings
from onboard_common.nodes.runner import run_with_ros
from onboard_common.nodes.standard_messages import require_messages

QUEUE_DEPTH = 100


class FootprintSettings(ManagedSettings):
    """The node's ROS parameters."""

    base_frame: str = Field("base_link", description="The torso's frame, with x forward.")
    left_sole_frame: str = Field("l_sole", description="A frame under the left foot, with z up.")
    right_sole_frame: str = Field("r_sole", description="A frame under the right foot, with z up.")
    ground_frame: str = Field(GROUND_FRAME, description="The frame to publish.")
    rate: float = Field(50.0, ge=1, le=200, description="The highest rate of publishing, in Hz.")


class FootprintNode(ManagedNode[FootprintSettings]):
    """Publishes the ground frame whenever both soles have a newer transform."""

    def __init__(self) -> None:
        super().__init__("nao_footprint_node", FootprintSettings())
        self._tf_message = require_messages("tf2_msgs", "nao_footprint_node").TFMessage
        self._publisher = self.create_publisher(self._tf_message, "/tf", QUEUE_DEPTH)
        self._last_stamp: int | None = None
        self._problem = ""  # what to report if nothing is published until the next diagnostics

    def start(self) -> None:
        self._transforms = TransformListener(self)
        self._has_published = False
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = self.create_timer(1 / self.settings.rate, self._update, clock=steady)

    def stop(self) -> None:
        self.destroy_timer(self._timer)
        self._transforms.close()

    def _update(self) -> None:
        settings, buffer = self.settings, self._transforms.buffer
        soles = settings.left_sole_frame, settings.right_sole_frame
        self._transforms.poll()
        try:
            stamp = min(buffer.latest_stamp(settings.base_frame, sole) for sole in soles)
            left, right = (buffer.lookup(settings.base_frame, sole, stamp) for sole in soles)
        except TransformError as error:
            self._problem = str(error)
            return
        self._problem = "the soles' transforms have stopped"
        if stamp != self._last_stamp:
            self._last_stamp = stamp
            self._has_published = True
            self._publisher.publish(self._message(footprint(left, right), stamp))

    def _message(self, pose: Pose, stamp: int) -> Any:
        link = TransformStamped(child_frame_id=self.settings.ground_frame)
        link.header.frame_id = self.settings.base_frame
        link.header.stamp.sec, link.header.stamp.nanosec = divmod(stamp, 10**9)
        translation, rotation = link.transform.translation, link.transform.rotation
        translation.x, translation.y, translation.z = map(float, pose[:3])
        rotation.x, rotation.y, rotation.z, rotation.w = map(float, pose[3:])
        return self._tf_message(transforms=[link])

    def check_inputs(self) -> list[str]:
        problem = "" if self._has_published else self._problem
        if problem:
            self.log_throttled("no output", problem)
        self._has_published = False
        return [problem] if problem else []


def main() -> None:
    run_with_ros(lambda stop: FootprintNode().run(stop))
