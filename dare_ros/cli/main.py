"""The entry point of the `dare` program."""

from dare_ros.cli.benchmark import benchmark
from dare_ros.cli.check_rig import check_rig
from dare_ros.cli.classify import classify
from dare_ros.cli.evaluate import compare, evaluate
from dare_ros.cli.parse import parse
from dare_ros.cli.signs import signs
from dare_ros.cli.simulate import render, simulate
from dare_ros.cli.train import rebuild, rebuild_scuba, train
from dare_ros.cli.train_detector import rebuild_detectors, train_detector
from onboard_common.cli.command_line import Panels, new_app, run_app
from onboard_common.cli.upgrade_bag import upgrade_bag

COMMANDS: Panels = {
    "Everyday commands": [classify, simulate, check_rig, signs, parse, upgrade_bag],
    "Train on your own data": [train, train_detector, evaluate, render],
    "Repeat the paper's experiments": [compare, benchmark],
    "Rebuild the shipped models": [rebuild, rebuild_scuba, rebuild_detectors],
}


def main() -> None:
    run_app(new_app("Find divers, read their hand signs, and turn them into commands.", COMMANDS))
