"""The camera's pose from a live /tf, for the nodes that place boxes on the ground."""

from collections.abc import Callable
from typing import Any

from pydantic import Field
from rclpy.node import Node

from nao_detector_ros.field.ground import GROUND_FRAME, TF_TIMEOUT, TILT_STDDEV, GroundProjection
from nao_detector_ros.field.sizes import ObjectSizes
from nao_detector_ros.nodes.transform_listener import TransformListener
from nao_detector_ros.pose_check.offsets import PoseOffsets
from onboard_common.geometry.camera import Camera
from onboard_common.geometry.transforms import TransformError, UnconnectedError
from onboard_common.messages import stamp_of
from onboard_common.problems import Problem


class GroundSettings(ObjectSizes, PoseOffsets):
    """The ROS parameters that ground positions depend on."""

    ground_frame: str = Field(
        GROUND_FRAME,
        description="The frame of all positions, level on the ground. If empty, /tf is not read.",
    )
    camera_frame: str = Field(
        "", description="The camera's optical frame in /tf. If empty, the input's frame_id is used."
    )
    tilt_stddev: float = Field(
        TILT_STDDEV,
        ge=0,
        le=0.2,
        description="The error of the camera's pitch and roll, in radians.",
    )
    tf_timeout: float = Field(
        TF_TIMEOUT, ge=0, le=1, description="The seconds that a frame may wait for its transforms."
    )


class GroundLookup:
    """Finds the ground projection of each frame, and knows why when it cannot.

    `warn(cause, text)` is called when a single frame has no pose, as during a fall.

    Attributes:
        state: `known`, or why the latest frame had no pose. It is for the diagnostics.
        problem: A fault of the set-up that the latest frame showed, such as a missing link in /tf.
    """

    def __init__(
        self, node: Node, settings: GroundSettings, warn: Callable[[str, str], None]
    ) -> None:
        self._settings = settings
        self._warn = warn
        self._transforms = TransformListener(node) if settings.ground_frame else None
        self.state = "no frame yet"
        self.problem: Problem | None = None

    def when_ready(
        self,
        stamped: Any,
        camera: Camera | Problem | None,
        answer: Callable[[GroundProjection | None], None],
    ) -> None:
        """Call `answer` with the projection for the `header` of `stamped`, or with None.

        The call waits up to `tf_timeout` for a transform that is due, without blocking the node.
        Answers keep the order of the frames.
        """
        frames = self._settings.ground_frame, self._settings.camera_frame or stamped.header.frame_id
        stamp = self._settings.pose_stamp(stamp_of(stamped))

        def look_up_and_answer() -> None:
            answer(self._look_up(frames, stamp, camera))

        if self._transforms:
            wanted = [frames] if isinstance(camera, Camera) else []
            timeout = self._settings.tf_timeout
            self._transforms.when_known(wanted, stamp, timeout, look_up_and_answer)
        else:
            look_up_and_answer()

    def poll(self) -> None:
        """Read the waiting transforms. Call it now and then, so that none pile up while idle."""
        if self._transforms:
            self._transforms.poll()

    def close(self) -> None:
        if self._transforms:
            self._transforms.close()

    def _look_up(
        self, frames: tuple[str, str], stamp: int, camera: Camera | Problem | None
    ) -> GroundProjection | None:
        self.problem = None
        if not (self._transforms and isinstance(camera, Camera)):
            self.state = "no calibration" if self._transforms else "ground_frame is empty"
            return None
        try:
            pose = self._settings.corrected(
                self._transforms.buffer.lookup(*frames, stamp), frames[1]
            )
            projection = GroundProjection(camera, pose, self._settings.tilt_stddev)
        except TransformError as error:
            self.state = str(error)
            problem = Problem(f"no ground positions, since {error}", error.remedy)
            if not isinstance(error, UnconnectedError):
                self._warn("pose", str(problem))
            elif self._transforms.has_publishers:  # it is no fault to publish no transforms at all
                self.problem = problem
            return None
        self.state, self.problem = "known", self._settings.problem_for(frames[1])
        return projection
