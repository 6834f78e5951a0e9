"""Look up the robot's odometry for each frame of a bag, as the field node would live."""

from contextlib import suppress
from pathlib import Path

from nao_detector_ros.field.ground import TF_TIMEOUT
from nao_detector_ros.field_observer import (
    ODOM_TOPIC_FRAMES,
    ODOMETRY_TIMEOUT,
    add_odometry,
    find_odometry,
    odometry_sources,
)
from onboard_common.bags.reader import Bag, ignore_damage
from onboard_common.bags.transforms import RecordedTransforms
from onboard_common.errors import BadFrameError
from onboard_common.geometry.pose import Pose
from onboard_common.geometry.transforms import TransformBuffer

ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
# The most seconds after an image for which the nodes wait: first for its pose, then for odometry.
READ_AHEAD = TF_TIMEOUT + ODOMETRY_TIMEOUT


class RecordedOdometry:
    """The odometry of the robot whose camera is on `image_topic`. Call `close` when done.

    It comes from /tf, or else from the bag's nav_msgs/Odometry topic, if there is just one.
    """

    def __init__(self, path: Path, image_topic: str, odom_frame: str, ground_frame: str) -> None:
        self._sources = odometry_sources(odom_frame, ground_frame)
        self._transforms = RecordedTransforms(path, image_topic, READ_AHEAD)
        self._bag = Bag(path, ignore_damage)
        topics = self._bag.topics_of(ODOMETRY_TYPE)
        self._messages = self._bag.read(topics) if len(topics) == 1 else iter(())
        self._next = next(self._messages, None)
        self._topic_poses = TransformBuffer()

    def pose_at(self, stamp: int, recorded_at: int) -> Pose | None:
        """Return the ground frame's pose for an image, or None. Ask in recording order.

        `stamp` is the image's, and `recorded_at` is when it was recorded, both in nanoseconds.
        """
        while self._next and self._next.time <= recorded_at + READ_AHEAD * 1e9:
            with suppress(BadFrameError):
                add_odometry(self._topic_poses, self._next.message())
            self._next = next(self._messages, None)

        def look_up(target: str, source: str) -> Pose:
            if (target, source) == ODOM_TOPIC_FRAMES:
                return self._topic_poses.lookup(target, source, stamp)
            return self._transforms.lookup(target, source, stamp, recorded_at)

        return find_odometry(self._sources, look_up)

    def close(self) -> None:
        self._transforms.close()
        self._bag.close()
