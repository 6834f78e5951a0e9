"""Run the installed nodes as separate processes and listen to them, all on this machine only."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import rclpy
from onboard_vision.msg import DiverAction
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from onboard_common.bags.writer import BagWriter, bgr_to_yuyv, make_image
from onboard_common.images.frames import read_image

QUEUE_DEPTH = 1000
LARGE_IMAGE_PROFILE = Path(__file__).parents[1] / "config" / "fastdds_large_images.xml"
# Kilted's name for it, and Jazzy's.
PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")


class Process:
    def __init__(self, command: Sequence[str], log: Path) -> None:
        self._log = log
        with log.open("wb") as file:
            self.popen = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT)

    @property
    def output(self) -> str:
        return self._log.read_text("utf-8", "replace")

    @property
    def has_ended(self) -> bool:
        return self.popen.poll() is not None

    @property
    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.popen.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, peak: bool = False) -> float:
        """Resident memory."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(re.findall(rf"Vm{'HWM' if peak else 'RSS'}:\s+(\d+)", status)[0]) * 1024 / 1e6

    def stop(self, number: int = signal.SIGINT) -> int:
        self.popen.send_signal(number)
        try:
            return self.popen.wait(20)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            return self.popen.wait()


class Harness:
    """Everything lives in a namespace of its own, so no other node hears it."""

    def __init__(self, scratch: Path, stack: ExitStack) -> None:
        self.scratch, self._stack = scratch, stack
        self.namespace = f"/run_{uuid.uuid4().hex[:8]}"
        self.node = rclpy.create_node("listener", namespace=self.namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._processes: list[Process] = []

    def run(self, command: Sequence[str]) -> Process:
        self._processes.append(Process(command, self.scratch / f"{len(self._processes)}.log"))
        self._stack.callback(self._processes[-1].stop)
        return self._processes[-1]

    def start(
        self, executable: str, below: str = "", *, remaps: Any = (), **parameters: object
    ) -> Process:
        """`remaps` maps the node's topic names to others."""
        names = {"__ns": f"{self.namespace}{below}"} | dict(remaps)
        arguments = [
            word
            for flag, given in (("-r", names), ("-p", parameters))
            for name, value in given.items()
            for word in (flag, f"{name}:={value}")
        ]
        return self.run([executable, "--ros-args", *arguments])

    def start_example(self, name: str, *arguments: str) -> Process:
        """From the repository's root. `arguments` follow --ros-args."""
        module, namespace = f"examples.{name}", f"__ns:={self.namespace}"
        return self.run([sys.executable, "-m", module, "--ros-args", "-r", namespace, *arguments])

    def listen(self, kind: Any, topic: str, qos: Any = QUEUE_DEPTH) -> list[Any]:
        """A list that fills while `wait` and `spin` run."""
        heard: list[Any] = []
        self.node.create_subscription(kind, topic, heard.append, qos)
        return heard

    def advertise(self, kind: Any, topic: str, qos: Any = QUEUE_DEPTH) -> Any:
        """A publisher that someone already listens to."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.wait(publisher.get_subscription_count)
        self.spin(1)  # the other side discovers us a little later
        return publisher

    def call(self, kind: Any, service: str, **fields: object) -> Any:
        client = self.node.create_client(kind, service)
        self.wait(client.service_is_ready)
        self.spin(0.3)
        reply = client.call_async(kind.Request(**fields))
        self.wait(reply.done)
        self.node.destroy_client(client)
        return reply.result()

    def spin(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def wait(self, done: Callable[[], object], seconds: float = 120) -> None:
        deadline = time.monotonic() + seconds
        while not done():
            failed = any(each.popen.poll() for each in self._processes)
            if failed or time.monotonic() > deadline:
                raise TimeoutError(
                    "the nodes said:\n" + "\n".join(each.output for each in self._processes)
                )
            self._executor.spin_once(0.05)


def _claim_domain(stack: ExitStack) -> int:
    """One that no other harness is using. A socket's name is freed however its process ends."""
    claim = stack.enter_context(socket.socket(socket.AF_UNIX))
    for step in range(100):
        domain = 1 + (os.getpid() + step) % 100
        with suppress(OSError):
            claim.bind(f"\0onboard_vision_domain_{domain}")
            return domain
    raise RuntimeError("every ROS domain is in use")


@contextmanager
def private_ros() -> Iterator[Harness]:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(LARGE_IMAGE_PROFILE)))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        os.environ["ROS_DOMAIN_ID"] = str(_claim_domain(stack))
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        harness = Harness(Path(scratch), stack)
        stack.callback(harness.node.destroy_node)
        yield harness


def write_camera_bag(pictures: Sequence[Path], path: Path, rate: float = 30) -> None:
    """As a NAO's camera driver would record them: YUYV."""
    with closing(BagWriter(path)) as bag:
        for index, picture in enumerate(pictures):
            stamp = round((1 + index / rate) * 1e9)
            pixels = bgr_to_yuyv(read_image(picture).bgr())
            bag.write("/camera/image_raw", make_image(pixels, "yuv422_yuy2", stamp), stamp)


def scripted_actions(sentence: str, start: float = 1.0, rate: int = 10) -> list[Any]:
    """A diver who rests for six seconds, holds each sign for one, and rests again."""
    labels = ["none"] * 6 * rate
    for sign in sentence.split():
        labels += [sign] * rate + ["none"] * (rate // 2)
    labels += ["none"] * rate
    actions = [DiverAction(label=label, score=0.95, accepted=label != "none") for label in labels]
    for index, action in enumerate(actions):
        stamp = action.header.stamp
        stamp.sec, stamp.nanosec = divmod(round((start + index / rate) * 1e9), 10**9)
    return actions
