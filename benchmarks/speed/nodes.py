"""Each node beside a bare subscriber that gets the same messages at the same time."""

import array
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from statistics import mean, median
from typing import Any

import cv2
from onboard_vision.msg import DiverAction, DiverStatus, RobotBoxArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image, TimeReference

from benchmarks.clips import SENTENCE, Clip
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.language import load_language
from dare_ros.caddian.session import Session, SessionSettings
from dare_ros.observer import DiverObserver
from dare_ros.signs.classifier import Classifier
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.observer import Observer
from onboard_common.bags.writer import bgr_to_yuyv
from onboard_common.images.image_messages import decode_message
from onboard_common.messages import stamp_of
from scripts.harness import private_ros, scripted_actions

HEADER = (
    "Node",
    "Input",
    "First result s",
    "MB",
    "Floor MB",
    "CPU ms",
    "Floor",
    "Work",
    "Rest",
    "Delay ms",
)
STEREO = ("left/image_rect_color", "right/image_rect_color")


@dataclass(frozen=True)
class Case:
    node: str
    parameters: dict[str, object]
    inputs: Sequence[str]
    output: tuple[Any, str]
    moments: Sequence[Sequence[Any]]  # a message for each input
    work: Callable[..., object]  # on one moment's messages, without ROS
    rate: float


def _resized(clip: Clip, size: tuple[int, int], is_yuyv: bool) -> list[list[Any]]:
    def convert(image: Any) -> Any:
        pixels = cv2.resize(decode_message(image).bgr(), size)
        data = array.array("B", (bgr_to_yuyv(pixels) if is_yuyv else pixels).tobytes())
        encoding, step = "yuv422_yuy2" if is_yuyv else "bgr8", len(data) // size[1]
        return Image(height=size[1], width=size[0], encoding=encoding, step=step, data=data)

    step = max(len(clip.moments) // 40, 1)
    return [list(map(convert, moment)) for moment in clip.moments[::step]]


def cases(game: Clip, dive: Clip) -> Iterator[Case]:
    for model, size in (("default", (640, 480)), ("default", (1280, 960)), ("fast", (640, 480))):
        robots = Observer(Detector(model))

        def find(image: Any, robots: Observer = robots) -> object:
            return robots.observe(decode_message(image), stamp_of(image), None, None)

        output, frames = (RobotBoxArray, "robot_boxes"), _resized(game, size, True)
        yield Case("nao_detector_node", {"model": model}, ["image_raw"], output, frames, find, 30)
    diver = DiverObserver(Classifier())

    def read(left: Any, right: Any) -> object:
        return diver.observe(decode_message(left), decode_message(right), stamp=stamp_of(left))

    for size in ((640, 480), (1280, 960)):
        pairs = _resized(dive, size, False)
        yield Case("dare_node", {}, STEREO, (DiverAction, "diver/action"), pairs, read, 10)
    large = (decode_message(left).bgr() for left, _ in _resized(dive, (1920, 1080), False))
    jpegs = [
        [
            CompressedImage(
                format="jpeg", data=array.array("B", cv2.imencode(".jpg", each)[1].tobytes())
            )
        ]
        for each in large
    ]

    def read_one(left: Any) -> object:
        return diver.observe(decode_message(left), None, stamp=stamp_of(left))

    output = (DiverAction, "diver/action")
    yield Case("dare_node", {"mono": True}, STEREO[:1], output, jpegs, read_one, 10)
    session = Session(SessionSettings(), load_language())

    def decode(action: Any) -> None:
        session.update(stamp_of(action), FrameLabels.of(action))

    actions = [[action] for action in scripted_actions(SENTENCE, rate=30)[150:]]
    yield Case(
        "caddian_node", {}, ["diver/action"], (DiverStatus, "diver/status"), actions, decode, 30
    )


def _stamp(moment: Sequence[Any]) -> None:
    now = divmod(time.time_ns(), 10**9)
    for message in moment:
        message.header.stamp.sec, message.header.stamp.nanosec = now


def node_row(case: Case, seconds: float) -> list[object]:
    """CPU times are means for a frame. The work is timed here, at the node's pace."""
    with private_ros() as ros:
        kind, topic = case.output
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        delays: list[int] = []
        ros.node.create_subscription(
            kind,
            topic,
            lambda result: delays.append(time.time_ns() - stamp_of(result)),
            latched if kind is DiverStatus else 100,
        )
        echoes = ros.listen(TimeReference, "floor")
        first = case.moments[0][0]
        publishers = [ros.node.create_publisher(type(first), each, 5) for each in case.inputs]
        moments = cycle(case.moments)

        def play() -> float:
            began, moment = time.monotonic(), next(moments)
            _stamp(moment)
            spent = time.thread_time()
            case.work(*moment)
            spent = time.thread_time() - spent
            _stamp(moment)  # again, so that a result's stamp says when its frame was sent
            for publisher, message in zip(publishers, moment, strict=True):
                publisher.publish(message)
            ros.spin(max(began + 1 / case.rate - time.monotonic(), 0.005))
            return spent

        started, node = time.monotonic(), ros.start(case.node, **case.parameters)  # type: ignore[arg-type]
        ros.wait(lambda: (play(), delays)[1])
        first_result = time.monotonic() - started
        floor = ros.run(
            [
                sys.executable,
                "-m",
                "benchmarks.speed.floors",
                "node",
                ros.namespace,
                type(first).__name__,
                *case.inputs,
            ]
        )
        ros.wait(lambda: (play(), echoes)[1])
        count, before = round(seconds * case.rate), (node.cpu_seconds, floor.cpu_seconds)
        delays.clear()
        work = 1e3 * mean(play() for _ in range(count))
        own, least = (
            1e3 * (each.cpu_seconds - spent) / count
            for each, spent in zip((node, floor), before, strict=True)
        )
        return [
            " ".join([case.node, *(f"{name}:={value}" for name, value in case.parameters.items())]),
            f"{first.width}x{first.height}"
            if isinstance(first, Image)
            else "1080p JPEG"
            if isinstance(first, CompressedImage)
            else "labels",
            f"{first_result:.1f}",
            *(f"{each.megabytes(peak=True):.0f}" for each in (node, floor)),
            *(f"{ms:.2f}" for ms in (own, least, work, own - least - work)),
            f"{median(delays) / 1e6:.1f}" if delays else "",
        ]
