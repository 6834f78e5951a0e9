"""The entry point of the `nao-detector` program."""

from nao_detector_ros.cli.benchmark import benchmark
from nao_detector_ros.cli.calibrate import calibrate
from nao_detector_ros.cli.check_rig import check_rig
from nao_detector_ros.cli.design import search, tables
from nao_detector_ros.cli.detect import detect
from nao_detector_ros.cli.simulate import simulate
from nao_detector_ros.cli.train import evaluate, train
from nao_detector_ros.cli.train_markings import train_markings
from onboard_common.cli.command_line import Panels, new_app, run_app
from onboard_common.cli.upgrade_bag import upgrade_bag

COMMANDS: Panels = {
    "Everyday commands": [detect, simulate, check_rig, calibrate, benchmark, upgrade_bag],
    "Train on your own data": [train, evaluate, train_markings],
    "Repeat the paper's experiments": [tables, search],
}


def main() -> None:
    run_app(
        new_app("Find robots, balls, goals and lines in a soccer robot's camera frames.", COMMANDS)
    )
