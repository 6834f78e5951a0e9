"""Take every camera's RobotBoxArray to one `FieldList`. The node and the command both use this.

They differ only in where the messages and the odometry come from: live topics, or a bag.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from nao_detector_ros.field.field_list import FieldList
from nao_detector_ros.field.tracker import FieldTracker
from nao_detector_ros.field.tracker_settings import TrackerSettings
from nao_detector_ros.results import read_balls, read_measurements
from onboard_common.geometry.pose import Pose
from onboard_common.geometry.transforms import TransformBuffer, TransformError
from onboard_common.messages import stamp_of

ODOM_FRAME = "odom"
ODOMETRY_TIMEOUT = 0.05  # seconds that a frame's boxes may wait for their odometry
# Poses from an Odometry topic are stored among the transforms, as a link between these two made-up
# frames. They cannot clash with real ones, whose names have no spaces.
ODOM_TOPIC_FRAMES = ("the odom topic's origin", "the odom topic")


def add_odometry(buffer: TransformBuffer, odometry: Any) -> None:
    """Store the pose of a nav_msgs/Odometry message in the buffer."""
    point, rotation = odometry.pose.pose.position, odometry.pose.pose.orientation
    pose = Pose(point.x, point.y, point.z, rotation.x, rotation.y, rotation.z, rotation.w)
    buffer.add(*ODOM_TOPIC_FRAMES, stamp_of(odometry), pose)


def odometry_sources(odom_frame: str, ground_frame: str) -> list[tuple[str, str]]:
    """Return the (target, source) frames that give odometry, the preferred pair first."""
    return [(odom_frame, ground_frame), ODOM_TOPIC_FRAMES]


def find_odometry(
    sources: list[tuple[str, str]], look_up: Callable[[str, str], Pose]
) -> Pose | None:
    """Return the pose of the first of the `sources` for which `look_up(target, source)` has one."""
    for frames in sources:
        with suppress(TransformError):
            return look_up(*frames)
    return None


class FieldObserver:
    """Joins the results of all cameras. Give it their messages in the order of arrival."""

    def __init__(self, settings: TrackerSettings | None = None) -> None:
        self.tracker = FieldTracker(settings)
        self.ground_frame = ""

    def restart(self, settings: TrackerSettings) -> None:
        """Begin a new list with these settings. The robots' ids are not used again."""
        self.tracker.settings = settings
        self.tracker.reset()
        self.ground_frame = ""

    def observe(self, camera: str, boxes: Any, odometry: Pose | None) -> FieldList | None:
        """Take in a RobotBoxArray from the camera of this name, and return the list.

        `odometry` is the pose of the boxes' ground frame at their stamp, in a frame that is fixed
        to the field. Boxes in a new ground frame start a new list.

        The result is None if the boxes have no positions, since an empty list would say that the
        way is clear. It is also None if they are skipped because their stamp has jumped.
        """
        if not boxes.ground_frame:
            return None
        tracker = self.tracker
        if boxes.ground_frame != self.ground_frame:
            self.ground_frame = boxes.ground_frame
            tracker.reset()
        robots, view = read_measurements(boxes)
        if not tracker.update(camera, stamp_of(boxes), robots, view, odometry, read_balls(boxes)):
            return None
        return FieldList(
            stamp=tracker.stamp or 0,
            ground_frame=self.ground_frame,
            odometry_known=odometry is not None,
            robots=tracker.robots(),
            ball=tracker.ball(),
            ball_candidates=tracker.ball_candidates(),
        )
