"""Measure the CPU time and memory of the nodes, the commands and short training runs."""

import argparse
import sys
import tempfile
from itertools import chain
from pathlib import Path

from benchmarks.clips import dive_clip, game_clip
from benchmarks.speed import files, nodes
from benchmarks.tables import print_table
from onboard_common.errors import InputError

PARTS = ("nodes", "files", "training")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="may be given again")
    parser.add_argument("--game", type=Path, help="a NAO's bag or frames, instead of drawn ones")
    parser.add_argument("--dive", type=Path, help="stereo pairs, instead of a simulated dive")
    parser.add_argument("--dare-model", default="default", help="the diver model")
    parser.add_argument("--seconds", type=float, default=15, help="for which each node runs")
    parser.add_argument("--frames", type=int, default=60, help="in the short input of a command")
    arguments = parser.parse_args()
    parts = arguments.only or PARTS
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        game, dive = game_clip(arguments.game), dive_clip(arguments.dive, scratch)
        if "nodes" in parts:
            cases = nodes.cases(game, dive, arguments.dare_model)
            print_table(nodes.HEADER, (nodes.node_row(case, arguments.seconds) for case in cases))
        if "files" in parts:
            nao = files.command_rows(["nao-detector", "detect"], game, arguments.frames, scratch)
            classify = ["dare", "classify", "--model", arguments.dare_model]
            dare = files.command_rows(classify, dive, arguments.frames, scratch)
            print_table(files.HEADER, chain(nao, dare))
        if "training" in parts:
            print_table(
                files.TRAINING_HEADER, files.training_rows(game, arguments.dare_model, scratch)
            )


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"error: {error}")
