"""The demo's second scene: a diver signs a mission and confirms it, and a planner makes goals."""

from typing import Any

from nav_msgs.msg import Path as GoalPath
from onboard_vision.msg import DiverAction, DiverCommand, DiverStatus
from rclpy.qos import DurabilityPolicy, QoSProfile

from dare_ros.simulation.dive import Dive
from scripts.demo.playback import DemoSettings, play_bag, print_topic, record_debug_images
from scripts.harness import Harness

SENTENCE = "start_comm up two num_delimiter start_comm photo end_comm start_comm end_comm"
SEED = 0
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def read_diver(ros: Harness, settings: DemoSettings) -> None:
    """Play a rendered dive through `caddian_node` and the example planner.

    A `dare_node` must have been started.
    """
    print(f"\ndare_node, caddian_node and the example planner, on a rendered '{SENTENCE}':")
    caddian_node = ros.start("caddian_node")
    planner = ros.start_example("goal_planner")

    bag = ros.scratch / "dive.mcap"
    Dive(SENTENCE.split(), SEED).write(bag, settings.rate)

    statuses = ros.listen(DiverStatus, "diver/status", LATCHED)
    with (
        print_topic(ros, DiverAction, "diver/action", _describe_sign),
        print_topic(ros, DiverStatus, "diver/status", lambda status: status.text, LATCHED),
        print_topic(ros, DiverCommand, "diver/command", _describe_command),
        print_topic(ros, GoalPath, "goal_path", _describe_goals),
        record_debug_images(
            ros, settings, "dive.mp4", lambda: statuses[-1].text if statuses else ""
        ),
    ):
        play_bag(ros, settings, bag, "stereo", ["diver/action", "diver/command", "goal_path"])
    planner.stop()
    caddian_node.stop()


def _describe_sign(action: Any) -> str:
    """Return the label of an accepted hand sign, or nothing."""
    return str(action.label) if action.accepted and action.hand_known else ""


def _describe_command(command: Any) -> str:
    orders = (" ".join([order.name, *map(str, order.numbers)]) for order in command.orders)
    return f"id {command.id}: {', '.join(orders)}"


def _describe_goals(path: Any) -> str:
    last = path.poses[-1].pose.position
    return f"{len(path.poses)} goals, ending at x {last.x:.1f}, y {last.y:.1f}, z {last.z:.1f}"
