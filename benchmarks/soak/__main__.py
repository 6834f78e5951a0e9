"""Run every node and the follower on cameras that send broken frames, restart and jump in time."""

import argparse
import sys
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from onboard_vision.msg import (
    DiverAction,
    DiverCommand,
    DiverStatus,
    RobotBoxArray,
    RobotTrackArray,
)

from benchmarks.clips import dive_clip, game_clip
from benchmarks.soak.camera import FaultyCamera
from benchmarks.soak.robot_state import auv_state, nao_state
from onboard_common.errors import InputError
from onboard_common.messages import stamp_of
from onboard_common.tables import markdown_table
from scripts.harness import QUEUE_DEPTH, Harness, Process, private_ros

FOLLOWER = "examples.follower"
STEREO_TOPICS = ("left/image_rect_color", "right/image_rect_color")
COLUMNS = (
    "Node",
    "Answered",
    "Median ms",
    "p99 ms",
    "p99 of the last tenth",
    "MB, second tenth",
    "MB, last tenth",
    "CPU %",
    "Exit",
)

Diagnostics = dict[str, dict[str, str]]  # each node's keys and values, by its name


@dataclass
class WatchedNode:
    """A running node, the camera that feeds it, and what has been measured of it."""

    name: str
    process: Process
    camera: FaultyCamera
    results: int = 0  # messages that it has published
    delays: list[float] = field(default_factory=list)  # milliseconds from a frame to its result
    megabytes: list[float] = field(default_factory=list)  # its memory, once a second

    def on_result(self, message: Any) -> None:
        self.results += 1
        if hasattr(message, "header") and (sent_at := self.camera.sent_at.get(stamp_of(message))):
            self.delays.append(1e3 * (time.monotonic() - sent_at))

    def stop_and_report(self, answered: int, asked: int, cpu_share: float) -> list[str]:
        """Stop the node, and return its row of COLUMNS."""
        delays, memory = self.delays or [np.nan], np.array_split(self.megabytes, 10)
        last_delays = delays[len(delays) * 9 // 10 :]
        return [
            self.name,
            f"{answered} of {asked} ({100 * answered / max(asked, 1):.2f}%)",
            *(f"{ms:.1f}" for ms in np.percentile(delays, (50, 99))),
            f"{np.percentile(last_delays, 99):.1f}",
            *(f"{np.median(memory[tenth]):.1f}" for tenth in (1, 9)),
            f"{100 * cpu_share:.0f}",
            str(self.process.stop()),
        ]


def _watch(
    ros: Harness, name: str, camera: FaultyCamera, kind: Any, topic: str, model: str = ""
) -> WatchedNode:
    """Start a node, count its results on `topic`, and wait until it is running."""
    if name == FOLLOWER:
        process = ros.start_example("follower", "-p", "start_following:=true")
    else:
        process = ros.start(name, model=model) if model else ros.start(name)
    watched = WatchedNode(name, process, camera)
    ros.node.create_subscription(kind, topic, watched.on_result, QUEUE_DEPTH)
    ros.wait(lambda: ("active" in process.output or watched.results) and camera.has_subscribers)
    return watched


def _start_nodes(ros: Harness, arguments: argparse.Namespace) -> list[WatchedNode]:
    nodes, rate = [], arguments.rate
    if arguments.only != "dare":
        game = game_clip(arguments.game)
        camera = FaultyCamera(ros.node, ["image_raw"], game, rate, partial(nao_state, game))
        model = arguments.nao_model
        nodes.append(_watch(ros, "nao_detector_node", camera, RobotBoxArray, "robot_boxes", model))
        nodes.append(_watch(ros, "nao_field_node", camera, RobotTrackArray, "robots"))
    if arguments.only != "nao":
        dive = dive_clip(arguments.dive, ros.scratch)
        camera = FaultyCamera(ros.node, STEREO_TOPICS, dive, rate, partial(auv_state, dive))
        model = arguments.dare_model
        nodes.append(_watch(ros, "dare_node", camera, DiverAction, "diver/action", model))
        nodes.append(_watch(ros, "caddian_node", camera, DiverStatus, "diver/status"))
        nodes.append(_watch(ros, FOLLOWER, camera, Twist, "cmd_vel"))
    return nodes


def _play(ros: Harness, nodes: list[WatchedNode], rate: int, seconds: int) -> None:
    """Run the cameras, and note each node's memory once a second. Exit if a node crashes."""
    cameras = list(dict.fromkeys(node.camera for node in nodes))
    due = time.monotonic()
    for _ in range(seconds):
        for camera in cameras * rate:  # in turn, since two robots' cameras share no clock
            camera.tick()
            # After a stall a real camera skips frames; it does not send them in a burst.
            due = max(due + 1 / rate / len(cameras), time.monotonic() + 0.0002)
            ros.spin(due - time.monotonic())
        for node in nodes:
            if node.process.has_ended:
                sys.exit(f"{node.name} has crashed:\n{node.process.output}")
            node.megabytes.append(node.process.megabytes())


def _last_diagnostics(ros: Harness, nodes: list[WatchedNode]) -> Diagnostics:
    """Wait for a new report from each node on /diagnostics."""
    ros.spin(1)
    reports = ros.listen(DiagnosticArray, "/diagnostics")

    def latest() -> Diagnostics:
        return {
            status.name.rpartition("/")[2]: {pair.key: pair.value for pair in status.values}
            for report in reports
            for status in report.status
        }

    ros.wait(lambda: latest().keys() >= {node.name for node in nodes} - {FOLLOWER})
    return latest()


def _count_answers(node: WatchedNode, reports: Diagnostics, namespace: str) -> tuple[int, int]:
    """Return how many inputs the node answered, and how many it was sent."""
    if node.name == "caddian_node":  # it takes every action, but publishes only on a change
        received = reports[node.name][f"received on {namespace}/diver/action"]
        return int(received), int(reports["dare_node"]["processed"])
    if node.name == FOLLOWER:  # it publishes after each frame and on a timer, with no stamp
        return node.results, int(reports["dare_node"]["processed"])
    return len(node.delays), node.camera.sent


def soak(ros: Harness, arguments: argparse.Namespace) -> None:
    """Run the nodes, then print their table, the cameras' faults and the dropped frames."""
    nodes = _start_nodes(ros, arguments)
    commands = ros.listen(DiverCommand, "diver/command")
    ros.spin(3)  # for the nodes to discover us and each other
    spent, began = [node.process.cpu_seconds for node in nodes], time.monotonic()
    _play(ros, nodes, arguments.rate, arguments.seconds)
    elapsed = time.monotonic() - began
    reports, rows = _last_diagnostics(ros, nodes), []
    for node, before in zip(nodes, spent, strict=True):
        answered, asked = _count_answers(node, reports, ros.namespace)
        cpu_share = (node.process.cpu_seconds - before) / elapsed
        rows.append(node.stop_and_report(answered, asked, cpu_share))
    print(markdown_table(COLUMNS, rows))
    faults = ", ".join(f"{count} {name}" for name, count in nodes[0].camera.faults.items())
    rate = arguments.rate * arguments.seconds / elapsed
    print(f"\n{elapsed:.0f} s at {rate:.1f} Hz; each camera had {faults}; {len(commands)} commands")
    for name, values in sorted(reports.items()):
        if drops := [f"{key} {value}" for key, value in values.items() if "dropped (" in key]:
            print(f"{name}: {', '.join(drops)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1200)
    parser.add_argument("--rate", type=int, default=30, help="frames a second; 300 overloads")
    parser.add_argument("--only", choices=("nao", "dare"), help="one pipeline instead of both")
    parser.add_argument("--game", type=Path, help="a NAO's bag or frames, instead of drawn ones")
    parser.add_argument("--dive", type=Path, help="a stereo bag, instead of a simulated one")
    parser.add_argument("--nao-model", default="")
    parser.add_argument("--dare-model", default="")
    arguments = parser.parse_args()
    if arguments.seconds < 10 or arguments.rate < 1:
        parser.error("--seconds must be at least 10, and --rate at least 1")
    try:
        with private_ros() as ros:
            soak(ros, arguments)
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
