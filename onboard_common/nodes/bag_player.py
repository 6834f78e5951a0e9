"""`bag_player`: a node that plays a bag onto topics.

Unlike `ros2 bag play`, it reads damaged bags, upgrades our old messages, and can find a bag's
cameras for our nodes. It waits for those nodes before it starts and before it exits.
"""

import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from pydantic import Field
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.utilities import remove_ros_args

from onboard_common.bags.migration import migrate
from onboard_common.bags.reader import Bag, ignore_damage
from onboard_common.errors import BadFrameError, InputError
from onboard_common.nodes.bag_routes import RouteSettings, image_routes, is_side_by_side, routes
from onboard_common.nodes.own_messages import message_class
from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import StopRequest, run_with_ros
from onboard_common.nodes.watchdog import SilenceWatchdog
from onboard_common.progress import printable

QUEUE_DEPTH = 100
LATCHED = QoSProfile(depth=QUEUE_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
DISCOVERY_SECONDS = 4.0  # nodes that start together may miss each other until DDS announces again
ACKNOWLEDGE_SECONDS = 5  # the longest wait for subscribers to acknowledge the last message
LINGER_SECONDS = 1.0  # for unknown subscribers to handle the last message
STALL_SECONDS = 5.0  # a node that shows no progress for this long is no longer waited for
POLL_SECONDS = 0.05
WARNING_INTERVAL = 5  # seconds
USAGE = "usage: bag_player BAG [--ros-args -p rate:=2 -p loop:=true -p feed:=camera]"
_WAS_LATCHED = re.compile(r"durability: *(1|transient_local)\b")

Publishers = dict[str, list[Any]]  # by the topic's name in the bag


class PlayerSettings(RouteSettings):
    """The parameters of `bag_player`."""

    bag: str = Field("", description="The bag to play. It may also be given as the first argument.")
    rate: float = Field(1.0, ge=0.01, le=100, description="The speed, as a multiple of real time.")
    loop: bool = Field(False, description="Start again at the end.")
    wait: float = Field(
        30.0, ge=0, le=3600, description="Seconds to wait for a subscriber before playing anyway."
    )
    settle: float = Field(
        DISCOVERY_SECONDS,
        ge=0,
        le=60,
        description="Seconds to wait after that, so that the other nodes find each other.",
    )


class BagPlayer(Node):  # type: ignore[misc]
    """Plays one bag at the pace at which it was recorded."""

    def __init__(self, bag: str, stop: StopRequest) -> None:
        super().__init__("bag_player", start_parameter_services=False)
        self._settings = Parameters(self, PlayerSettings(bag=bag)).values
        self._stop = stop

    def play(self) -> None:
        """Wait for subscribers, play the bag, and return once they have taken all of it."""
        settings = self._settings
        if not settings.bag:
            raise InputError(f"no bag given; {USAGE}")
        with closing(Bag(Path(settings.bag).expanduser(), self._warn)) as bag:
            publishers = self._create_publishers(bag)
            awaited = self._awaited_publishers(bag, publishers)
            self._wait_for_subscribers(awaited)
            self._refuse_missing_right_view(bag)
            while self._play_once(bag, publishers) and settings.loop and not self._stop.made:
                pass
            self._wait_for_delivery(publishers, awaited)

    def _create_publishers(self, bag: Bag) -> Publishers:
        publishers: Publishers = {}
        for topic, name in routes(bag, self._settings):
            is_latched = topic.endswith("/tf_static") or _WAS_LATCHED.search(bag.topics[topic].qos)
            qos = LATCHED if is_latched else QUEUE_DEPTH
            try:
                publisher = self.create_publisher(message_class(bag.types[topic]), name, qos)
                publishers.setdefault(topic, []).append(publisher)
            except (ImportError, AttributeError):
                self._warn(f"skipping {topic}: {bag.types[topic]} is not installed")
            except InvalidTopicNameException:  # ROS 1 allows more names, such as /3d_scan
                self._warn(f"skipping {topic}: ROS 2 does not allow its name")
        if not publishers:
            raise InputError(f"{bag.path}: nothing in the bag can be played")
        return publishers

    def _awaited_publishers(self, bag: Bag, publishers: Publishers) -> list[Any]:
        """Return the publishers whose subscribers we wait for: a feed's images, or else any."""
        topics = publishers if self._settings.feed == "all" else image_routes(bag, self._settings)
        return [publishers[topic][0] for topic in topics if not topic.endswith("camera_info")]

    def _wait_for_subscribers(self, awaited: list[Any]) -> None:
        """A feed needs a subscriber on each image topic. For `all`, one on any topic will do."""
        enough = any if self._settings.feed == "all" else all
        self._wait(
            self._settings.wait, lambda: enough(each.get_subscription_count() for each in awaited)
        )
        self._wait(self._settings.settle)

    def _refuse_missing_right_view(self, bag: Bag) -> None:
        """Raise InputError if a node would wait for ever for right images that we do not play."""
        right = self.resolve_topic_name("right/image_rect_color")
        if is_side_by_side(bag, self._settings) and self.count_subscribers(right):
            raise InputError(
                f"{bag.path}: one image topic is played, but a node waits on {right} too; "
                "set its mono, or if each image holds both views its side_by_side"
            )

    def _play_once(self, bag: Bag, publishers: Publishers) -> int:
        """Play the bag from start to end, and return the number of messages that were played."""
        started_at, first_time, count = time.monotonic(), None, 0
        for recorded in bag.read(publishers):
            if first_time is None:
                first_time = recorded.time
            due_at = started_at + (recorded.time - first_time) / 1e9 / self._settings.rate
            self._wait(due_at - time.monotonic())
            if self._stop.made:
                break
            try:
                data = migrate(bag.topics[recorded.topic], recorded.cdr())
            except BadFrameError as error:
                text = printable(f"skipping a message on {recorded.topic}: {error}")
                self.get_logger().warning(text, throttle_duration_sec=WARNING_INTERVAL)
                continue
            for publisher in publishers[recorded.topic]:
                publisher.publish(data)
            count += 1
        self.get_logger().info(f"played {count} messages")
        return count

    def _wait_for_delivery(self, publishers: Publishers, awaited: list[Any]) -> None:
        """Stay alive until the subscribers are done, as a launch file stops them when we exit."""
        for publisher in chain(*publishers.values()):
            timeout = Duration(seconds=0 if self._stop.made else ACKNOWLEDGE_SECONDS)
            publisher.wait_for_all_acked(timeout)
        if self._settings.feed == "all":
            self._wait(LINGER_SECONDS)
        else:
            self._wait_for_empty_queues({f"received on {each.topic_name}" for each in awaited})

    def _wait_for_empty_queues(self, counters: set[str]) -> None:
        """Wait until each of these counters has the same value in two diagnostics in a row."""
        readings: dict[tuple[str, str], list[str]] = defaultdict(list)  # by node and counter
        progress = SilenceWatchdog(STALL_SECONDS)

        def has_settled(values: list[str]) -> bool:
            return len(values) > 1 and values[-1] == values[-2]

        def on_diagnostics(message: Any) -> None:
            for status in message.status:
                for pair in status.values:
                    if pair.key in counters:
                        readings[status.name, pair.key].append(pair.value)
                        if not has_settled(readings[status.name, pair.key]):
                            progress.feed()

        self.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 10)
        while not self._stop.made and not progress.is_silent:
            has_heard_all = {counter for _, counter in readings} == counters
            if has_heard_all and all(map(has_settled, readings.values())):
                return
            rclpy.spin_once(self, timeout_sec=POLL_SECONDS)

    def _wait(self, seconds: float, done: Callable[[], bool] = lambda: False) -> None:
        """Sleep for `seconds`, or until `done()` is true or a stop is requested."""
        deadline = time.monotonic() + seconds
        while not self._stop.made and not done() and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))

    def _warn(self, text: str) -> None:
        self.get_logger().warning(printable(text))


def _nao_feed(path: str, topic: str) -> str:
    """Return the feed that suits a NAO's bag: `nao` for two cameras, and `camera` for one."""
    # If the bag cannot be opened, the player says why when it is started.
    with suppress(InputError), closing(Bag(Path(path).expanduser(), ignore_damage)) as bag:
        if not topic and len(bag.image_topics) > 1:
            return "nao"
    return "camera"


def _run(stop: StopRequest) -> None:
    arguments = remove_ros_args(sys.argv)[1:]
    if arguments in (["-h"], ["--help"]):
        print(USAGE)
    elif arguments == ["--nao-feed"]:
        # replay_nao.launch.xml asks this. It passes both values in the environment, as they would
        # otherwise need quoting for a shell.
        print(_nao_feed(os.environ["REPLAY_BAG"], os.environ["REPLAY_TOPIC"]), end="")
    elif len(arguments) > 1:
        raise InputError(USAGE)
    else:
        BagPlayer(arguments[0] if arguments else "", stop).play()


def main() -> None:
    run_with_ros(_run)
