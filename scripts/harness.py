"""Run the installed nodes as separate processes, and listen to them.

The demo, the benchmarks and the tests all start with `private_ros`. It keeps their messages on
this machine, and apart from any other ROS program that runs here.
"""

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

from onboard_common.bags.own_messages import own_types
from onboard_common.bags.writer import BagWriter, bgr_to_yuyv, make_image
from onboard_common.images.frames import read_image

QUEUE_DEPTH = 1000  # deep enough that a listener loses no message while it is busy
DOMAIN_COUNT = 100  # ROS domains 1 to 100 are safe to use on Linux
STOP_SECONDS = 20  # that a process gets to exit before it is killed
LARGE_IMAGE_PROFILE = Path(__file__).parents[1] / "config" / "fastdds_large_images.xml"
# The variables that name a Fast DDS profile: Kilted reads the first, and Jazzy the second.
PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")


class Process:
    """A child process whose standard output and standard error go to the file `log`."""

    def __init__(self, command: Sequence[str], log: Path) -> None:
        self._log = log
        with log.open("wb") as file:
            self.popen = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT)

    @property
    def output(self) -> str:
        """All that the process has printed so far."""
        return self._log.read_text("utf-8", "replace")

    @property
    def has_ended(self) -> bool:
        return self.popen.poll() is not None

    @property
    def cpu_seconds(self) -> float:
        """The CPU time that the process has used so far."""
        fields = Path(f"/proc/{self.popen.pid}/stat").read_text().rpartition(")")[2].split()
        user_ticks, system_ticks = map(int, fields[11:13])
        return (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, peak: bool = False) -> float:
        """Return the resident memory that the process has now, or the most that it has had."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        (kibibytes,) = re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)
        return int(kibibytes) * 1024 / 1e6

    def stop(self, number: int = signal.SIGINT) -> int:
        """Send the signal `number`, wait for the process to end, and return its exit status."""
        self.popen.send_signal(number)
        try:
            return self.popen.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            return self.popen.wait()


class Harness:
    """Starts nodes in a namespace of their own, and talks to them through its own `node`.

    `scratch` is a folder for temporary files. Every process is stopped when `stack` closes.
    """

    def __init__(self, scratch: Path, stack: ExitStack) -> None:
        self.scratch, self._stack = scratch, stack
        self.namespace = f"/run_{uuid.uuid4().hex[:8]}"
        self.node = rclpy.create_node("listener", namespace=self.namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._processes: list[Process] = []

    def run(self, command: Sequence[str]) -> Process:
        """Start any command in the background."""
        process = Process(command, self.scratch / f"{len(self._processes)}.log")
        self._processes.append(process)
        self._stack.callback(process.stop)
        return process

    def start(
        self, executable: str, below: str = "", *, remaps: Any = (), **parameters: object
    ) -> Process:
        """Start one of the package's nodes with these ROS parameters.

        `below`, such as "/camera/top", is appended to the namespace. `remaps` maps the node's
        topic names to others.
        """
        command = [executable, "--ros-args"]
        for name, target in ({"__ns": f"{self.namespace}{below}"} | dict(remaps)).items():
            command += ["-r", f"{name}:={target}"]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={value}"]
        return self.run(command)

    def start_example(self, name: str, *arguments: str) -> Process:
        """Start `examples/NAME.py`, with `arguments` after --ros-args.

        The working directory must be the repository's root.
        """
        module, namespace = f"examples.{name}", f"__ns:={self.namespace}"
        return self.run([sys.executable, "-m", module, "--ros-args", "-r", namespace, *arguments])

    def listen(self, kind: Any, topic: str, qos: Any = QUEUE_DEPTH) -> list[Any]:
        """Return a list that collects the topic's messages while `wait` or `spin` runs."""
        heard: list[Any] = []
        self.node.create_subscription(kind, topic, heard.append, qos)
        return heard

    def advertise(self, kind: Any, topic: str, qos: Any = QUEUE_DEPTH) -> Any:
        """Create a publisher, and return it once it has a subscriber."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.wait(publisher.get_subscription_count)
        self.spin(1)  # the other side discovers us a little later
        return publisher

    def call(self, kind: Any, service: str, **fields: object) -> Any:
        """Call a service with a request of these fields, and return the response."""
        client = self.node.create_client(kind, service)
        self.wait(client.service_is_ready)
        self.spin(0.3)  # the server discovers us a little later
        reply = client.call_async(kind.Request(**fields))
        self.wait(reply.done)
        self.node.destroy_client(client)
        return reply.result()

    def spin(self, seconds: float) -> None:
        """Receive messages for that many seconds."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def wait(self, done: Callable[[], object], seconds: float = 120) -> None:
        """Receive messages until `done()` is true.

        Raises TimeoutError, with all that the processes printed, if one of them fails or if
        `seconds` pass.
        """
        deadline = time.monotonic() + seconds
        while not done():
            failed = any(each.popen.poll() for each in self._processes)
            if failed or time.monotonic() > deadline:
                raise TimeoutError(
                    "the nodes said:\n" + "\n".join(each.output for each in self._processes)
                )
            self._executor.spin_once(0.05)


def _claim_domain(stack: ExitStack) -> int:
    """Return a ROS domain id that no other harness on this machine is using.

    The claim is an abstract socket's name, because the kernel frees that however the process ends.
    """
    claim = stack.enter_context(socket.socket(socket.AF_UNIX))
    for step in range(DOMAIN_COUNT):
        domain = 1 + (os.getpid() + step) % DOMAIN_COUNT
        with suppress(OSError):
            claim.bind(f"\0onboard_vision_domain_{domain}")
            return domain
    raise RuntimeError("every ROS domain is in use")


@contextmanager
def private_ros() -> Iterator[Harness]:
    """Start ROS in a domain of its own on this machine, and stop all its processes at the end."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(LARGE_IMAGE_PROFILE)))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        os.environ["ROS_DOMAIN_ID"] = str(_claim_domain(stack))
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        harness = Harness(Path(scratch), stack)
        stack.callback(harness.node.destroy_node)
        yield harness


def publish_bag_message(publisher: Any, message: Any) -> None:
    """Publish a message of the rosbags library, such as `make_image` returns, through rclpy."""
    publisher.publish(bytes(own_types().serialize_cdr(message, message.__msgtype__)))


def write_camera_bag(pictures: Sequence[Path], path: Path, rate: float = 30) -> None:
    """Write picture files as a bag of YUYV images at `rate` Hz, as a NAO's driver gives them."""
    with closing(BagWriter(path)) as bag:
        for index, picture in enumerate(pictures):
            stamp = round((1 + index / rate) * 1e9)
            pixels = bgr_to_yuyv(read_image(picture).bgr())
            bag.write("/camera/image_raw", make_image(pixels, "yuv422_yuy2", stamp), stamp)


def scripted_actions(sentence: str, start: float = 1.0, rate: int = 10) -> list[Any]:
    """Return the DiverAction messages of a diver who signs `sentence` without a fault.

    The diver rests for 6 s, holds each sign for 1 s with 0.5 s between signs, and rests again.
    The stamps begin at `start` seconds, and come `rate` times a second.
    """
    labels = ["none"] * 6 * rate
    for sign in sentence.split():
        labels += [sign] * rate + ["none"] * (rate // 2)
    labels += ["none"] * rate
    actions = [DiverAction(label=label, score=0.95, accepted=label != "none") for label in labels]
    for index, action in enumerate(actions):
        stamp = action.header.stamp
        stamp.sec, stamp.nanosec = divmod(round((start + index / rate) * 1e9), 10**9)
    return actions
