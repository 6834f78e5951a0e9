"""`dare classify`."""

import json
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from dare_ros.caddian.language import load_language
from dare_ros.caddian.reports import Command
from dare_ros.caddian.session import SessionSettings
from dare_ros.cli.options import LanguageFile, LeftTopic, RightTopic
from dare_ros.dive_log import DiveLog
from dare_ros.drawing import annotate
from dare_ros.observer import DiverObservation, DiverObserver
from dare_ros.results import action_fields, track_fields
from dare_ros.signs.classifier import Classifier, model_folder
from dare_ros.stereo.pairing import DEFAULT_TOLERANCE
from dare_ros.stereo.position import Position
from dare_ros.stereo.sources import BagOptions, Pair, read_pairs
from onboard_common.bags.own_messages import make_message
from onboard_common.bags.result_bag import ResultBag
from onboard_common.cli.command_line import (
    Annotations,
    Encoding,
    FrameRate,
    Jsonl,
    Results,
    Threshold,
    report_run,
)
from onboard_common.errors import BadFrameError, InputError, first_problem
from onboard_common.images.recording import Recorder
from onboard_common.progress import note, warn
from onboard_common.sources import DropCounter, is_recording

Source = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", help="A bag, a video, a picture, or a folder or zip of pictures."
    ),
]
Model = Annotated[str, typer.Option(help="A model folder, or `default` for the shipped model.")]
SideBySide = Annotated[
    bool, typer.Option("--side-by-side", help="Each image holds both views, the left on the left.")
]
Mono = Annotated[bool, typer.Option("--mono", help="There is one camera: read only the left view.")]
DiverThreshold = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, help="Lowest score of a diver or a hand.", show_default="the model's"
    ),
]
StereoTolerance = Annotated[
    float, typer.Option(min=0, max=0.5, help="Seconds by which a pair's stamps may differ.")
]
CaddianSettings = Annotated[
    list[str] | None,
    typer.Option(
        "--caddian", metavar="NAME=VALUE", help="A parameter of caddian_node; repeatable."
    ),
]


def _session_settings(assignments: list[str]) -> SessionSettings:
    try:
        return SessionSettings.model_validate(
            dict(each.partition("=")[::2] for each in assignments)
        )
    except ValidationError as error:
        raise InputError(f"--caddian {first_problem(error)}") from None


def _direction(position: Position) -> dict[str, float | None]:
    return {"bearing": position.bearing, "elevation": position.elevation, "range": position.range}


def _as_json(pair: Pair, seen: DiverObservation, command: Command | None, ms: float) -> str:
    left, right = pair
    divers = [
        {"box": diver.box, "score": diver.score, "track_id": diver.track_id}
        | _direction(diver.position)
        | {"range_estimated": diver.position.is_estimate, "signing": seen.is_signing(diver)}
        for diver in seen.divers or ()
    ]
    return json.dumps(
        {"left": left.name, "right": right.name if right else None, "stamp": left.stamp}
        | {name: value for name, value in asdict(seen.action).items() if name != "by_diver"}
        | _direction(seen.position)
        | {"divers": divers, "hands": [{"box": box, "score": score} for box, score in seen.hands]}
        | {"command": asdict(command) if command else None, "ms": round(ms, 3)}
    )


def _as_text(pair: Pair, seen: DiverObservation) -> str:
    distance = seen.position.range
    return f"{pair[0].name}: {seen.action}" + (f" at {distance:.2f} m" if distance else "")


def classify(
    source: Source,
    model: Model = "default",
    threshold: Threshold = None,
    diver_threshold: DiverThreshold = None,
    jsonl: Jsonl = False,
    output: Annotations = None,
    results: Results = None,
    fps: FrameRate = 10,
    left_topic: LeftTopic = None,
    right_topic: RightTopic = None,
    side_by_side: SideBySide = False,
    stereo_tolerance: StereoTolerance = DEFAULT_TOLERANCE,
    mono: Mono = False,
    encoding: Encoding = "",
    language: LanguageFile = None,
    caddian: CaddianSettings = None,
) -> None:
    """Read the diver's action: a line for each pair, and then a recording's commands."""
    settings = _session_settings(caddian or [])
    spoken = load_language(language or settings.language)
    options = BagOptions(left_topic, right_topic, encoding, side_by_side, stereo_tolerance, mono)
    classifier, drops = Classifier(model_folder(model)), DropCounter()
    observer, times, singles, warned = DiverObserver(classifier), [], 0, set()
    with ExitStack() as stack:
        recorder = stack.enter_context(Recorder(output, fps)) if output else None
        bag = stack.enter_context(ResultBag(results, fps)) if results else None
        log = DiveLog(settings, spoken, bag)
        for pair in read_pairs(source, drops, options):
            left, right = pair
            frames = (left.frame, right.frame if right else None)
            cameras = (left.camera, right.camera if right else None)
            started = time.perf_counter()
            try:
                seen = observer.observe(*frames, cameras, left.stamp, threshold, diver_threshold)
            except BadFrameError as error:
                drops.add(f"{left.name}: {error}")
                continue
            times.append((time.perf_counter() - started) * 1e3)
            singles += right is None
            if observer.warning and observer.warning not in warned:
                warn(observer.warning)
                warned.add(observer.warning)
            if bag:
                bag.begin_frame(left)
                bag.write("/diver/action", "DiverAction", **action_fields(seen, make_message))
                bag.write("/diver/tracks", "DiverArray", **track_fields(seen, make_message))
            command = log.add(left, seen.action)
            print(_as_json(pair, seen, command, times[-1]) if jsonl else _as_text(pair, seen))
            if recorder:
                recorder.add(annotate(*frames, seen), left.name)
    if singles and not mono:
        note(f"{singles} images had no right view; if each holds both, pass --side-by-side")
    if warning := log.session.foreign_labels_warning:
        warn(warning)
    report_run(source, "pairs", times, drops.count)
    if is_recording(source):
        for line in [*map(str, log.entries), f"commands: {log.session.commands}"]:
            (note if jsonl else print)(line)
