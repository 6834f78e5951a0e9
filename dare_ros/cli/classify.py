"""`dare classify`."""

import json
import time
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dare_ros.classifier import Action, Classifier
from dare_ros.cli.options import LeftTopic, RightTopic
from dare_ros.drawing import annotate
from dare_ros.sources import BagOptions, Pair, read_pairs
from onboard_common.command_line import (
    Annotations,
    Encoding,
    FrameRate,
    Jsonl,
    Threshold,
    report_run,
)
from onboard_common.errors import BadFrameError, InputError
from onboard_common.progress import note
from onboard_common.recording import Recorder
from onboard_common.sources import DropCounter


def _describe(pair: Pair, action: Action, ms: float, jsonl: bool) -> str:
    left, right = pair
    if jsonl:
        names = {"left": left.name, "right": right.name if right else None, "stamp": left.stamp}
        return json.dumps(names | asdict(action) | {"ms": round(ms, 3)})
    return f"{left.name}: {action}"


def classify(
    source: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A bag, or a folder or zip of pairs or single views."),
    ],
    model: Annotated[Path | None, typer.Option(help="A model folder from `dare train`.")] = None,
    threshold: Threshold = None,
    jsonl: Jsonl = False,
    output: Annotations = None,
    fps: FrameRate = 10,
    left_topic: LeftTopic = None,
    right_topic: RightTopic = None,
    encoding: Encoding = "",
) -> None:
    """Read the diver's action, and print a line for each pair."""
    if model is None:
        raise InputError(
            "no diver model is shipped: pass --model DIR, made by `dare train DATA --output DIR`"
        )
    classifier, drops = Classifier(model), DropCounter()
    times, singles = [], 0
    with ExitStack() as stack:
        recorder = stack.enter_context(closing(Recorder(output, fps))) if output else None
        for left, right in read_pairs(source, drops, BagOptions(left_topic, right_topic, encoding)):
            frames = (left.frame, right.frame if right else None)
            started = time.perf_counter()
            try:
                action = classifier.classify(*frames, threshold)
            except BadFrameError as error:
                drops.add(f"{left.name}: {error}")
                continue
            times.append((time.perf_counter() - started) * 1e3)
            singles += right is None
            print(_describe((left, right), action, times[-1], jsonl))
            if recorder:
                recorder.add(annotate(*frames, action), left.name)
    if singles and classifier.manifest.architecture.views == 2:
        note(f"{singles} single views were given a made-up right view, as the model reads pairs")
    report_run(source, "pairs", times, drops.count)
