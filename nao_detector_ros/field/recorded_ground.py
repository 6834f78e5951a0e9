"""Look up the camera's pose for each frame of a bag, as the node would from a live /tf."""

from pathlib import Path

from nao_detector_ros.field.ground import GroundProjection
from nao_detector_ros.pose_check.offsets import PoseOffsets
from onboard_common.bags.reader import is_bag
from onboard_common.bags.transforms import READ_AHEAD, RecordedTransforms
from onboard_common.geometry.camera import fitting
from onboard_common.geometry.transforms import TransformError
from onboard_common.problems import Problem
from onboard_common.sources import Shot

NO_TRANSFORMS = Problem(
    "the bag has no /tf for this camera, so there are no ground positions",
    "record /tf and /tf_static",
)


class RecordedGround:
    """Gives the ground projection of each frame on the image `topic`. Ask in recording order.

    The other arguments mean what the detector node's parameters of the same names do. Input that
    is not a bag is accepted, and has no poses.
    """

    def __init__(
        self,
        path: Path,
        topic: str | None,
        ground_frame: str,
        camera_frame: str,
        tilt_stddev: float,
        tf_timeout: float = READ_AHEAD,
        offsets: PoseOffsets | None = None,
    ) -> None:
        self._path = path
        self._topic = topic
        self._ground_frame = ground_frame if is_bag(path) else ""
        self._camera_frame = camera_frame
        self._tilt_stddev = tilt_stddev
        self._tf_timeout = tf_timeout
        self._offsets = offsets or PoseOffsets()
        self.offsets_problem: Problem | None = None  # set if the offsets are for other cameras
        self._transforms: RecordedTransforms | None = None  # opened for the first calibrated frame
        self.failures = 0  # frames for which the bag's transforms gave no usable pose
        self.problem: Problem | None = None  # the reason for the latest of those

    @property
    def lacks_transforms(self) -> bool:
        """Whether the frames have a calibration, but the bag has no transforms for them."""
        return bool(self._transforms and not self._transforms.topics)

    def projection_for(self, shot: Shot) -> GroundProjection | None:
        """Return a frame's projection, or None if it lacks a calibration or a usable pose."""
        camera = fitting(shot.camera, shot.frame.size)
        if not (camera and self._ground_frame) or shot.stamp is None or shot.recorded_at is None:
            return None
        if self._transforms is None:
            self._transforms = RecordedTransforms(self._path, self._topic, self._tf_timeout)
        if not self._transforms.topics:
            return None
        frame, stamp = self._camera_frame or shot.frame_id, self._offsets.pose_stamp(shot.stamp)
        self.offsets_problem = self._offsets.problem_for(frame)
        try:
            pose = self._transforms.lookup(self._ground_frame, frame, stamp, shot.recorded_at)
            return GroundProjection(camera, self._offsets.corrected(pose, frame), self._tilt_stddev)
        except TransformError as error:
            self.failures += 1
            self.problem = Problem(str(error), error.remedy)
            return None

    def close(self) -> None:
        if self._transforms:
            self._transforms.close()
