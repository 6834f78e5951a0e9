"""Replay a bag onto topics, for machines without `ros2 bag`."""

import importlib
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.utilities import remove_ros_args

from onboard_common.bags.reader import Bag
from onboard_common.errors import InputError
from onboard_common.models.folder import Record
from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import StopRequest, run_with_ros

QUEUE_DEPTH = 100
LATCHED = QoSProfile(depth=QUEUE_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SETTLE_SECONDS = 1.0  # a subscriber discovers us a little after we discover it
USAGE = "usage: bag_player BAG [--ros-args -p rate:=2 -p loop:=true -p feed:=camera]"


class PlayerSettings(Record):
    bag: str = Field("", description="The bag. It may also be the first argument.")
    rate: float = Field(1.0, ge=0.01, le=100, description="Speed, as a multiple of real time.")
    loop: bool = Field(False, description="Start again at the end.")
    feed: Literal["all", "camera", "stereo"] = Field(
        "all",
        description="`all` plays every topic under its own name. `camera` and `stereo` play the "
        "bag's images on the topics that our nodes read.",
    )
    topic: str = Field("", description="The image topic for `camera`, if the bag has several.")
    left_topic: str = Field("", description="The left image topic for `stereo`.")
    right_topic: str = Field("", description="The right image topic for `stereo`.")
    side_by_side: bool = Field(False, description="For `stereo`: one image holds both views.")
    wait: float = Field(
        30.0, ge=0, le=3600, description="Seconds to wait for a subscriber before playing anyway."
    )


def _routes(bag: Bag, settings: PlayerSettings) -> dict[str, str]:
    """Which recorded topic is played under which name."""
    if settings.feed == "all":
        return {topic: topic for topic in bag.types}
    if settings.feed == "camera":
        images = {bag.image_topic(settings.topic, "topic"): "image_raw"}
    elif settings.side_by_side:
        infos = {bag.side_info_topic(side): f"{side}/camera_info" for side in ("left", "right")}
        both = {bag.image_topic(settings.left_topic, "left_topic"): "left/image_rect_color"}
        return both | {topic: name for topic, name in infos.items() if topic}
    else:
        images = {
            bag.image_topic(wanted, f"{side}_topic", side): f"{side}/image_rect_color"
            for side, wanted in (("left", settings.left_topic), ("right", settings.right_topic))
        }
    return images | {
        info: str(Path(name).with_name("camera_info"))
        for topic, name in images.items()
        if (info := bag.camera_info_topic(topic))
    }


class BagPlayer(Node):  # type: ignore[misc]
    def __init__(self, bag: str, stop: StopRequest) -> None:
        super().__init__("bag_player", start_parameter_services=False)
        self._settings = Parameters(self, PlayerSettings(bag=bag)).values
        self._stop = stop

    def play(self) -> None:
        if not self._settings.bag:
            raise InputError(f"no bag given; {USAGE}")
        path = Path(self._settings.bag).expanduser()
        with closing(Bag(path, lambda text: self.get_logger().warning(text))) as bag:
            outputs = self._advertise(bag)
            wanted = all if self._settings.feed == "stereo" else any
            main = [
                each for each in outputs.values() if not each.topic_name.endswith("camera_info")
            ]
            self._wait(
                self._settings.wait, lambda: wanted(each.get_subscription_count() for each in main)
            )
            self._wait(SETTLE_SECONDS)
            while self._play_once(bag, outputs) and self._settings.loop and not self._stop.made:
                pass
            for each in outputs.values():
                each.wait_for_all_acked(Duration(seconds=0 if self._stop.made else 5))
            self._wait(SETTLE_SECONDS)

    def _advertise(self, bag: Bag) -> dict[str, Any]:
        outputs = {}
        for topic, name in _routes(bag, self._settings).items():
            package, _, kind = bag.types[topic].partition("/msg/")
            try:
                message_type = getattr(importlib.import_module(f"{package}.msg"), kind)
            except (ImportError, AttributeError):
                self.get_logger().warning(f"skipping {topic}: {bag.types[topic]} is not installed")
                continue
            qos = LATCHED if name.endswith("/tf_static") else QUEUE_DEPTH
            outputs[topic] = self.create_publisher(message_type, name, qos)
        if not outputs:
            raise InputError(f"{bag.path}: nothing in the bag can be played")
        return outputs

    def _play_once(self, bag: Bag, outputs: dict[str, Any]) -> int:
        began, first, count = time.monotonic(), None, 0
        for recorded in bag.read(outputs):
            first = recorded.time if first is None else first
            self._wait(
                began + (recorded.time - first) / 1e9 / self._settings.rate - time.monotonic()
            )
            if self._stop.made:
                break
            outputs[recorded.topic].publish(recorded.data)
            count += 1
        self.get_logger().info(f"played {count} messages")
        return count

    def _wait(self, seconds: float, done: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while not self._stop.made and not done() and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.05))


def main() -> None:
    def play(stop: StopRequest) -> None:
        arguments = remove_ros_args(sys.argv)[1:]
        if arguments in (["-h"], ["--help"]):
            print(USAGE)
        elif len(arguments) > 1:
            raise InputError(USAGE)
        else:
            BagPlayer(arguments[0] if arguments else "", stop).play()

    run_with_ros(play)
