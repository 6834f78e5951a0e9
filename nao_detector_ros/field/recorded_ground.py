"""The ground under each frame of a bag."""

from pathlib import Path

from nao_detector_ros.field.ground import GroundProjection
from onboard_common.bags.transforms import RecordedTransforms
from onboard_common.geometry.camera import fitting
from onboard_common.geometry.transforms import TransformError
from onboard_common.progress import warn
from onboard_common.sources import Shot


class RecordedGround:
    """`tilt` is the node's `tilt_stddev`. Closing it reports the frames that had no pose."""

    def __init__(
        self, path: Path, topic: str | None, ground_frame: str, camera_frame: str, tilt: float
    ) -> None:
        self._path, self._topic, self._tilt_stddev = path, topic, tilt
        self._ground_frame, self._camera_frame = ground_frame, camera_frame
        self._transforms: RecordedTransforms | None = None
        self._failures, self._first_failure = 0, ""

    def under(self, shot: Shot) -> GroundProjection | None:
        """None unless the frame has a calibration and a usable pose."""
        camera = fitting(shot.camera, shot.frame.size)
        if not (camera and self._ground_frame) or shot.stamp is None or shot.recorded_at is None:
            return None
        self._transforms = self._transforms or RecordedTransforms(self._path, self._topic)
        if not self._transforms.topics:
            return None
        frames = self._ground_frame, self._camera_frame or shot.frame_id
        try:
            pose = self._transforms.lookup(*frames, shot.stamp, shot.recorded_at)
            return GroundProjection(camera, pose, self._tilt_stddev)
        except TransformError as error:
            self._failures += 1
            self._first_failure = self._first_failure or str(error)
            return None

    def close(self) -> None:
        if self._transforms:
            self._transforms.close()
        if self._failures:
            warn(f"{self._failures} frames have no ground positions: {self._first_failure}")
