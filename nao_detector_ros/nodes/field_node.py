"""`nao_field_node` joins each camera's RobotBoxArray into one RobotTrackArray."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from nav_msgs.msg import Odometry
from onboard_vision.msg import RobotBoxArray, RobotTrackArray
from pydantic import Field
from visualization_msgs.msg import MarkerArray

from nao_detector_ros.field.sizes import NAO_HEIGHT, RobotHeight
from nao_detector_ros.field.tracker import FieldTracker
from nao_detector_ros.field.tracker_settings import TrackerSettings
from nao_detector_ros.nodes.markers import to_markers
from nao_detector_ros.nodes.transform_listener import BEST_EFFORT, TransformListener
from nao_detector_ros.results import read_measurements, track_message
from onboard_common.geometry.pose import Pose
from onboard_common.geometry.transforms import TransformError
from onboard_common.messages import stamp_of
from onboard_common.nodes.diagnostics import Health
from onboard_common.nodes.managed_node import ManagedNode, ManagedSettings
from onboard_common.nodes.own_messages import make_ros_message
from onboard_common.nodes.runner import run_with_ros
from onboard_common.nodes.watchdog import SilenceWatchdog

INPUT_TOPICS = ("camera/top/robot_boxes", "camera/bottom/robot_boxes", "robot_boxes")
QUEUE_DEPTH = 100
ODOMETRY_TIMEOUT = 0.05  # seconds that a frame may wait for its odometry
# Poses from the `odom` topic are stored among the transforms, as a link between these two made-up
# frames. They cannot clash with real ones, whose names have no spaces.
ODOM_TOPIC_FRAMES = ("the odom topic's origin", "the odom topic")


class FieldSettings(ManagedSettings):
    """The node's ROS parameters."""

    memory: float = Field(
        TrackerSettings.memory,
        ge=0.1,
        le=60,
        description="The seconds for which a robot that is out of view stays in the list.",
    )
    odom_frame: str = Field("odom", description="The frame in /tf that is fixed to the field.")
    robot_height: RobotHeight = NAO_HEIGHT


class FieldNode(ManagedNode[FieldSettings]):
    """Feeds the field tracker, and publishes its list after every frame."""

    LIVE_PARAMETERS = frozenset({"memory"})

    def __init__(self) -> None:
        super().__init__("nao_field_node", FieldSettings())
        self._robots = self.create_lifecycle_publisher(RobotTrackArray, "robots", QUEUE_DEPTH)
        self._markers = self.create_publisher(MarkerArray, "robot_markers", 1)
        self._tracker = FieldTracker()
        self._has_odometry = False
        self._problems: dict[str, str] = {}  # by topic, since the last diagnostics

    def start(self) -> None:
        self._tracker.reset()
        self._tracker.settings = TrackerSettings.for_robots(self.settings.robot_height)
        self._ground_frame = ""
        self._any_input_watchdog = SilenceWatchdog()
        self._topic_watchdogs: dict[str, SilenceWatchdog] = defaultdict(SilenceWatchdog)
        self._output_watchdog = SilenceWatchdog()
        self._transforms = TransformListener(self)
        self._transforms.subscribe(Odometry, "odom", self._on_odometry, BEST_EFFORT)
        # Two inputs may be remapped to one topic, which must then be read only once.
        given_names = {self.resolve_topic_name(name): name for name in INPUT_TOPICS}
        self._inputs = [
            self.create_subscription(
                RobotBoxArray, name, partial(self._on_boxes, topic), QUEUE_DEPTH
            )
            for topic, name in given_names.items()
        ]

    def stop(self) -> None:
        self._transforms.close()
        while self._inputs:
            self.destroy_subscription(self._inputs.pop())

    # Odometry

    def _on_odometry(self, odometry: Any) -> None:
        point, rotation = odometry.pose.pose.position, odometry.pose.pose.orientation
        pose = Pose(point.x, point.y, point.z, rotation.x, rotation.y, rotation.z, rotation.w)
        self._transforms.buffer.add(*ODOM_TOPIC_FRAMES, stamp_of(odometry), pose)

    def _odometry_sources(self, ground_frame: str) -> list[tuple[str, str]]:
        """Return the (target, source) frames that give odometry, the preferred pair first."""
        return [(self.settings.odom_frame, ground_frame), ODOM_TOPIC_FRAMES]

    def _odometry_at(self, stamp: int) -> Pose | None:
        for frames in self._odometry_sources(self._ground_frame):
            with suppress(TransformError):
                return self._transforms.buffer.lookup(*frames, stamp)
        return None

    # Tracking

    def _on_boxes(self, topic: str, boxes: Any) -> None:
        self._any_input_watchdog.feed()
        self._topic_watchdogs[topic].feed()
        sources = self._odometry_sources(boxes.ground_frame)
        track = partial(self._track, topic, boxes)
        self._transforms.when_known(sources, stamp_of(boxes), ODOMETRY_TIMEOUT, track)

    def _track(self, topic: str, boxes: Any) -> None:
        """Give one frame's robots to the tracker, and publish its list."""
        if not self._accept_ground_frame(topic, boxes.ground_frame):
            return  # nothing is published, since an empty list would say that the way is clear
        tracker, stamp = self._tracker, stamp_of(boxes)
        if tracker.settings.memory != self.settings.memory:
            tracker.settings = replace(tracker.settings, memory=self.settings.memory)
        camera = f"{topic} {boxes.header.frame_id}"
        measurements, view = read_measurements(boxes)
        odometry = self._odometry_at(stamp)
        if tracker.update(camera, stamp, measurements, view, odometry):
            self._has_odometry = odometry is not None
            self._publish()
        if not tracker.clocks.is_in_sync(camera):
            self._problems[topic] = f"the stamps on {topic} are far from the other camera's"

    def _accept_ground_frame(self, topic: str, ground_frame: str) -> bool:
        """Return whether positions in this frame can be used. If not, note the reason."""
        if not ground_frame:
            self._problems[topic] = f"{topic} has no positions: see its detector's `camera pose`"
            return False
        if ground_frame == self._ground_frame:
            return True
        # Changing the frame empties the list. Two cameras with different frames would do that in
        # turn, so the frame changes only once the old one has stopped arriving.
        if self._ground_frame and not self._output_watchdog.is_silent:
            frames = f"{ground_frame}, not {self._ground_frame}"
            self._problems[topic] = f"{topic} is in {frames}: give both detectors one frame"
            return False
        self._ground_frame = ground_frame
        self._tracker.reset()
        return True

    def _publish(self) -> None:
        robots = [track_message(each, make_ros_message) for each in self._tracker.robots()]
        tracks = RobotTrackArray(robots=robots, odometry_known=self._has_odometry)
        header = tracks.header
        header.frame_id = self._ground_frame
        header.stamp.sec, header.stamp.nanosec = divmod(self._tracker.stamp or 0, 10**9)
        self._robots.publish(tracks)
        self._output_watchdog.feed()
        if self._markers.get_subscription_count():
            self._markers.publish(to_markers(tracks, self.settings.robot_height))

    # Diagnostics

    def check_inputs(self) -> list[str]:
        if self._any_input_watchdog.is_silent:
            return [f"no boxes on {', '.join(each.topic_name for each in self._inputs)}"]
        return sorted(self._problems.values()) if self._output_watchdog.is_silent else []

    def check_health(self) -> Health:
        health = super().check_health()
        if self.is_active:
            self._transforms.poll()
            if health.errors:
                self.log_throttled("no output", "; ".join(health.errors))
            else:  # one camera still works, so the other's trouble is only a warning
                health.warnings += self._problems.values()
                health.warnings += [
                    f"no boxes on {topic}"
                    for topic, watchdog in self._topic_watchdogs.items()
                    if watchdog.is_silent
                ]
            health.values |= {"robots": len(self._tracker.robots()), "odometry": self._has_odometry}
        self._problems.clear()
        return health


def main() -> None:
    run_with_ros(lambda stop: FieldNode().run(stop))
