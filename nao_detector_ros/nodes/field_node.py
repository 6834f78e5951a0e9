"""`nao_field_node` joins each camera's RobotBoxArray into one list of robots, and the ball."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped, TwistWithCovarianceStamped
from nav_msgs.msg import Odometry
from onboard_vision.msg import BallTrack, RobotBoxArray, RobotTrackArray
from pydantic import Field
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from nao_detector_ros.field.field_list import FieldList
from nao_detector_ros.field.sizes import NAO_HEIGHT, RobotHeight
from nao_detector_ros.field.tracker_settings import MAX_MEMORY, MIN_MEMORY, TrackerSettings
from nao_detector_ros.field_observer import (
    ODOM_FRAME,
    ODOMETRY_TIMEOUT,
    FieldObserver,
    add_odometry,
    find_odometry,
    odometry_sources,
)
from nao_detector_ros.field_results import ball_track_fields, track_array_fields
from nao_detector_ros.nodes.markers import to_markers
from nao_detector_ros.nodes.standard_ball import to_ball_pose, to_ball_twist
from nao_detector_ros.nodes.transform_listener import BEST_EFFORT, TransformListener
from onboard_common.messages import stamp_of
from onboard_common.nodes.diagnostics import Health
from onboard_common.nodes.managed_node import ManagedNode, ManagedSettings
from onboard_common.nodes.own_messages import make_ros_message
from onboard_common.nodes.runner import run_with_ros
from onboard_common.nodes.watchdog import SilenceWatchdog

INPUT_TOPICS = ("camera/top/robot_boxes", "camera/bottom/robot_boxes", "robot_boxes")
QUEUE_DEPTH = 100


class FieldSettings(ManagedSettings):
    """The node's ROS parameters."""

    memory: float = Field(
        TrackerSettings.memory,
        ge=MIN_MEMORY,
        le=MAX_MEMORY,
        description="The seconds for which a robot that is out of view stays in the list.",
    )
    odom_frame: str = Field(ODOM_FRAME, description="The frame in /tf that is fixed to the field.")
    robot_height: RobotHeight = NAO_HEIGHT


class FieldNode(ManagedNode[FieldSettings]):
    """Feeds the field tracker, and publishes its list after every frame."""

    LIVE_PARAMETERS = frozenset({"memory"})

    def __init__(self) -> None:
        super().__init__("nao_field_node", FieldSettings())
        self._robots = self.create_lifecycle_publisher(RobotTrackArray, "robots", QUEUE_DEPTH)
        self._ball = self.create_lifecycle_publisher(BallTrack, "ball", QUEUE_DEPTH)
        self._ball_pose = self.create_lifecycle_publisher(
            PoseWithCovarianceStamped, "ball_pose", QUEUE_DEPTH
        )
        self._ball_twist = self.create_lifecycle_publisher(
            TwistWithCovarianceStamped, "ball_twist", QUEUE_DEPTH
        )
        self._markers = self.create_publisher(MarkerArray, "robot_markers", 1)
        self._observer = FieldObserver()
        self._problems: dict[str, str] = {}  # by topic, since the last diagnostics

    def start(self) -> None:
        self._observer.restart(TrackerSettings.for_robots(self.settings.robot_height))
        self._latest = FieldList(0, "", False, [], None, [])
        self._any_input_watchdog = SilenceWatchdog()
        self._topic_watchdogs: dict[str, SilenceWatchdog] = defaultdict(SilenceWatchdog)
        self._output_watchdog = SilenceWatchdog()
        self._transforms = TransformListener(self)
        on_odometry = partial(add_odometry, self._transforms.buffer)
        self._transforms.subscribe(Odometry, "odom", on_odometry, BEST_EFFORT)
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

    # Tracking

    def _on_boxes(self, topic: str, boxes: Any) -> None:
        self._any_input_watchdog.feed()
        self._topic_watchdogs[topic].feed()
        sources = odometry_sources(self.settings.odom_frame, boxes.ground_frame)
        track = partial(self._track, topic, boxes, sources)
        self._transforms.when_known(sources, stamp_of(boxes), ODOMETRY_TIMEOUT, track)

    def _track(self, topic: str, boxes: Any, sources: list[tuple[str, str]]) -> None:
        """Give one frame to the tracker, with the odometry from `sources`, and publish its list."""
        if not self._accept_ground_frame(topic, boxes.ground_frame):
            return  # nothing is published, since an empty list would say that the way is clear
        tracker = self._observer.tracker
        if tracker.settings.memory != self.settings.memory:
            tracker.settings = replace(tracker.settings, memory=self.settings.memory)
        camera = f"{topic} {boxes.header.frame_id}"
        look_up = partial(self._transforms.buffer.lookup, stamp=stamp_of(boxes))
        if field := self._observer.observe(camera, boxes, find_odometry(sources, look_up)):
            self._publish(field)
        if not tracker.clocks.is_in_sync(camera):
            self._problems[topic] = f"the stamps on {topic} are far from the other camera's"

    def _accept_ground_frame(self, topic: str, ground_frame: str) -> bool:
        """Return whether positions in this frame can be used. If not, note the reason."""
        if not ground_frame:
            self._problems[topic] = f"{topic} has no positions: see its detector's `camera pose`"
            return False
        # Changing the frame empties the list. Two cameras with different frames would do that in
        # turn, so the frame changes only once the old one has stopped arriving.
        in_use = self._observer.ground_frame
        if in_use not in ("", ground_frame) and not self._output_watchdog.is_silent:
            frames = f"{ground_frame}, not {in_use}"
            self._problems[topic] = f"{topic} is in {frames}: give both detectors one frame"
            return False
        return True

    def _publish(self, field: FieldList) -> None:
        header = Header(frame_id=field.ground_frame)
        header.stamp.sec, header.stamp.nanosec = divmod(field.stamp, 10**9)
        self._ball.publish(BallTrack(header=header, **ball_track_fields(field, make_ros_message)))
        robots = track_array_fields(field, make_ros_message)
        self._robots.publish(RobotTrackArray(header=header, **robots))
        self._latest = field
        self._output_watchdog.feed()
        if self._ball_pose.get_subscription_count():
            self._ball_pose.publish(to_ball_pose(header, field.ball))
        if self._ball_twist.get_subscription_count():
            self._ball_twist.publish(to_ball_twist(header, field.ball))
        if self._markers.get_subscription_count():
            self._markers.publish(to_markers(header, field, self.settings.robot_height))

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
            health.values |= {
                "robots": len(self._latest.robots),
                "ball": self._latest.ball is not None,
                "ball candidates": len(self._latest.ball_candidates),
                "odometry": self._latest.odometry_known,
            }
        self._problems.clear()
        return health


def main() -> None:
    run_with_ros(lambda stop: FieldNode().run(stop))
