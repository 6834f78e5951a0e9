"""Play a rendered match, dive and swim through the real nodes, and save a video of each."""

import argparse
import time
from pathlib import Path

from scripts.demo.dive import read_diver
from scripts.demo.match import find_robots
from scripts.demo.playback import DemoSettings
from scripts.demo.swim import follow_diver
from scripts.harness import private_ros


def parse_settings() -> DemoSettings:
    """Return the settings that the command line gives."""
    parser = argparse.ArgumentParser(prog="python -m scripts.demo", description=__doc__)
    parser.add_argument("--output", type=Path, required=True, help="each run gets a folder here")
    parser.add_argument(
        "--rate", type=int, default=DemoSettings.rate, help="frames rendered for each second"
    )
    parser.add_argument(
        "--speed",
        type=float,
        default=DemoSettings.speed,
        help="speed of playback, as a multiple of real time",
    )
    arguments = parser.parse_args()
    if arguments.rate < 1 or not arguments.speed > 0:
        parser.error("--rate and --speed must be positive")
    output = arguments.output / time.strftime("%Y-%m-%d_%H-%M-%S")
    return DemoSettings(output, arguments.rate, arguments.speed)


def main() -> None:
    settings = parse_settings()
    with private_ros() as ros:
        find_robots(ros, settings)
        # The dive and the swim share this node. The model `fast` keeps up on any machine.
        ros.start("dare_node", model="fast", queue_depth=settings.queue_depth)
        read_diver(ros, settings)
        follow_diver(ros, settings)


if __name__ == "__main__":
    main()
