"""Measure each node beside a bare subscriber that gets the same messages at the same time."""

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
from sensor_msgs.msg import CompressedImage, TimeReference

from benchmarks.clips import SENTENCE, Clip, image_message
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.language import load_language
from dare_ros.caddian.session import Session, SessionSettings
from dare_ros.observer import DiverObserver
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import model_folder
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.observer import Observer
from onboard_common.arrays import Array
from onboard_common.bags.writer import bgr_to_yuyv
from onboard_common.images.image_messages import decode_message
from onboard_common.messages import stamp_of
from scripts.harness import Harness, Process, private_ros, scripted_actions

HEADER = (
    "Node",
    "Input",
    "First result s",
    "MB",
    "Baseline MB",
    "CPU ms",
    "Baseline",
    "Algorithm",
    "Overhead",
    "Delay ms",
)
STEREO_TOPICS = ("left/image_rect_color", "right/image_rect_color")
DISTINCT_FRAMES = 40  # about this many frames of a clip are played in a loop
NAO_RATE = 30  # frames a second
AUV_RATE = 10  # frames a second
ACTION_RATE = 30  # DiverAction messages a second


@dataclass(frozen=True)
class Case:
    """A node and its input, which make one row of the table."""

    node: str
    parameters: dict[str, Any]
    input_name: str  # for the table
    input_topics: Sequence[str]
    frames: Sequence[Sequence[Any]]  # each holds one message for each input topic
    rate: float  # frames a second
    output_type: Any
    output_topic: str
    algorithm: Callable[..., object]  # does the node's work on one frame's messages, without ROS


def cases(game: Clip, dive: Clip, dare_model: str) -> Iterator[Case]:
    """Yield every case, making its frames only when it is reached."""
    yield _nao_case(game, "default", (640, 480))
    yield _nao_case(game, "default", (1280, 960))
    yield _nao_case(game, "fast", (640, 480))
    yield _dare_case(dare_model, "640x480", _converted(dive, (640, 480), _as_bgr))
    yield _dare_case(dare_model, "1280x960", _converted(dive, (1280, 960), _as_bgr))
    left_views = Clip([views[:1] for views in dive.frames], dive.period)
    yield _dare_case(dare_model, "1080p JPEG", _converted(left_views, (1920, 1080), _as_jpeg))
    yield _caddian_case()


def _nao_case(game: Clip, model: str, size: tuple[int, int]) -> Case:
    observer = Observer(Detector(model))

    def detect(image: Any) -> object:
        return observer.observe(decode_message(image), stamp_of(image), None, None)

    return Case(
        node="nao_detector_node",
        parameters={"model": model},
        input_name=f"{size[0]}x{size[1]}",
        input_topics=["image_raw"],
        frames=_converted(game, size, _as_yuyv),
        rate=NAO_RATE,
        output_type=RobotBoxArray,
        output_topic="robot_boxes",
        algorithm=detect,
    )


def _dare_case(model: str, input_name: str, frames: list[list[Any]]) -> Case:
    observer, view_count = DiverObserver(Classifier(model_folder(model))), len(frames[0])

    def observe(left: Any, right: Any = None) -> object:
        right_frame = decode_message(right) if right else None
        return observer.observe(decode_message(left), right_frame, stamp=stamp_of(left))

    return Case(
        node="dare_node",
        parameters={"model": model} | ({"mono": True} if view_count == 1 else {}),
        input_name=input_name,
        input_topics=STEREO_TOPICS[:view_count],
        frames=frames,
        rate=AUV_RATE,
        output_type=DiverAction,
        output_topic="diver/action",
        algorithm=observe,
    )


def _caddian_case() -> Case:
    session = Session(SessionSettings(), load_language())
    # Most of the opening rest is left out, so that most frames show a sign.
    actions = scripted_actions(SENTENCE, rate=ACTION_RATE)[5 * ACTION_RATE :]
    return Case(
        node="caddian_node",
        parameters={},
        input_name="labels",
        input_topics=["diver/action"],
        frames=[[action] for action in actions],
        rate=ACTION_RATE,
        output_type=DiverStatus,
        output_topic="diver/status",
        algorithm=lambda action: session.update(stamp_of(action), FrameLabels.of(action)),
    )


def _converted(
    clip: Clip, size: tuple[int, int], make_message: Callable[[Array], Any]
) -> list[list[Any]]:
    """Return a sample of the clip's frames, resized to (width, height) and made into messages."""
    return [
        [make_message(cv2.resize(decode_message(image).bgr(), size)) for image in views]
        for views in clip.sample(DISTINCT_FRAMES)
    ]


def _as_bgr(picture: Array) -> Any:
    return image_message(picture, "bgr8")


def _as_yuyv(picture: Array) -> Any:
    return image_message(bgr_to_yuyv(picture), "yuv422_yuy2")


def _as_jpeg(picture: Array) -> Any:
    _, data = cv2.imencode(".jpg", picture)
    return CompressedImage(format="jpeg", data=array.array("B", data.tobytes()))


class Player:
    """Publishes a case's frames at its rate, and times the algorithm on each in this process.

    The algorithm is timed at the node's pace, so that the CPU's caches are as cold as the node's.
    """

    def __init__(self, ros: Harness, case: Case) -> None:
        self._ros, self._case, self._frames = ros, case, cycle(case.frames)
        kind = type(case.frames[0][0])
        self._publishers = [ros.node.create_publisher(kind, name, 5) for name in case.input_topics]

    def play_frame(self) -> float:
        """Play the next frame, and return the CPU seconds that the algorithm took on it."""
        next_frame_at, messages = time.monotonic() + 1 / self._case.rate, next(self._frames)
        _stamp_now(messages)
        started = time.thread_time()
        self._case.algorithm(*messages)
        seconds = time.thread_time() - started
        _stamp_now(messages)  # again, so that a result's stamp says when its frame was sent
        for publisher, message in zip(self._publishers, messages, strict=True):
            publisher.publish(message)
        self._ros.spin(max(next_frame_at - time.monotonic(), 0.005))
        return seconds

    def play_until_answered(self, answers: Sequence[object]) -> None:
        """Play frames until a subscription has added something to `answers`."""

        def play_and_check() -> bool:
            self.play_frame()
            return bool(answers)

        self._ros.wait(play_and_check)


def _stamp_now(messages: Sequence[Any]) -> None:
    now = divmod(time.time_ns(), 10**9)
    for message in messages:
        message.header.stamp.sec, message.header.stamp.nanosec = now


def _listen_for_delays(ros: Harness, case: Case) -> list[float]:
    """Return a list that collects the milliseconds from each frame's stamp to its result."""
    delays: list[float] = []
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    ros.node.create_subscription(
        case.output_type,
        case.output_topic,
        lambda result: delays.append((time.time_ns() - stamp_of(result)) / 1e6),
        latched if case.output_type is DiverStatus else 100,
    )
    return delays


def _start_baseline(ros: Harness, case: Case) -> Process:
    arguments = ["node", ros.namespace, type(case.frames[0][0]).__name__, *case.input_topics]
    return ros.run([sys.executable, "-m", "benchmarks.speed.baselines", *arguments])


def node_row(case: Case, seconds: float) -> list[object]:
    """Play a case for `seconds`, and return its row of HEADER. CPU times are means for a frame."""
    with private_ros() as ros:
        player = Player(ros, case)
        delays, echoes = _listen_for_delays(ros, case), ros.listen(TimeReference, "echo")

        started = time.monotonic()
        node = ros.start(case.node, **case.parameters)
        player.play_until_answered(delays)
        first_result = time.monotonic() - started
        baseline = _start_baseline(ros, case)
        player.play_until_answered(echoes)

        delays.clear()
        count = round(seconds * case.rate)
        node_before, baseline_before = node.cpu_seconds, baseline.cpu_seconds
        algorithm_ms = 1e3 * mean(player.play_frame() for _ in range(count))
        total_ms = 1e3 * (node.cpu_seconds - node_before) / count
        baseline_ms = 1e3 * (baseline.cpu_seconds - baseline_before) / count
        overhead_ms = total_ms - baseline_ms - algorithm_ms
        return [
            " ".join([case.node, *(f"{name}:={value}" for name, value in case.parameters.items())]),
            case.input_name,
            f"{first_result:.1f}",
            *(f"{process.megabytes(peak=True):.0f}" for process in (node, baseline)),
            *(f"{ms:.2f}" for ms in (total_ms, baseline_ms, algorithm_ms, overhead_ms)),
            f"{median(delays):.1f}" if delays else "",
        ]
