"""`nao-detector detect`."""

import json
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Annotated

import typer

from nao_detector_ros.cli.options import Model, Source, Topic
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.drawing import annotate, caption
from nao_detector_ros.field.ground import GROUND_FRAME, TILT_STDDEV
from nao_detector_ros.field.recorded_ground import RecordedGround
from nao_detector_ros.field.teams import Teams
from nao_detector_ros.observation import Observation
from nao_detector_ros.observer import Observer
from nao_detector_ros.results import box_array_fields, json_fields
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
from onboard_common.errors import BadFrameError, InputError
from onboard_common.images.recording import Recorder
from onboard_common.sources import DropCounter, Shot, read_shots

Jerseys = Annotated[str, typer.Option(help="That team's jersey colours, with commas.")]
GroundFrame = Annotated[str, typer.Option(help="The frame of positions, in a bag's /tf.")]
CameraFrame = Annotated[
    str, typer.Option(help="The camera's optical frame in /tf.", show_default="the image's")
]
TiltStddev = Annotated[
    float, typer.Option(min=0, max=0.2, help="Radians of error in the camera's pitch and roll.")
]


def _as_json(shot: Shot, observation: Observation, ms: float) -> str:
    found = json_fields(observation)
    return json.dumps({"image": shot.name, "stamp": shot.stamp, **found, "ms": round(ms, 3)})


def _as_text(shot: Shot, observation: Observation) -> str:
    found = [
        f"{[round(side) for side in each.box]} {caption(replace(each, track_id=None))}"
        for each in observation.sightings
    ]
    return f"{shot.name}: {', '.join(found if observation.robots else ['no robots', *found])}"


def detect(
    source: Source,
    model: Model = "default",
    threshold: Threshold = None,
    jsonl: Jsonl = False,
    output: Annotations = None,
    results: Results = None,
    fps: FrameRate = 30,
    topic: Topic = None,
    encoding: Encoding = "",
    own_jerseys: Jerseys = "",
    opponent_jerseys: Jerseys = "",
    ground_frame: GroundFrame = GROUND_FRAME,
    camera_frame: CameraFrame = "",
    tilt_stddev: TiltStddev = TILT_STDDEV,
) -> None:
    """Find robots, balls and goal posts, and print a line for each frame."""
    try:
        teams = Teams.parse(own_jerseys, opponent_jerseys)
    except ValueError as error:
        raise InputError(f"jerseys: {error}") from None
    observer, drops = Observer(Detector(model), teams), DropCounter()
    grounds = RecordedGround(source, topic, ground_frame, camera_frame, tilt_stddev)
    times = []
    with ExitStack() as stack:
        stack.enter_context(closing(grounds))
        recorder = stack.enter_context(Recorder(output, fps)) if output else None
        bag = stack.enter_context(ResultBag(results, fps)) if results else None
        for shot in read_shots(source, drops, topic, encoding):
            frame, ground, started = shot.frame, grounds.under(shot), time.perf_counter()
            try:
                observation = observer.observe(frame, shot.stamp, shot.camera, threshold, ground)
            except BadFrameError as error:
                drops.add(f"{shot.name}: {error}")
                continue
            times.append((time.perf_counter() - started) * 1e3)
            print(_as_json(shot, observation, times[-1]) if jsonl else _as_text(shot, observation))
            if bag:
                fields = box_array_fields(observation, ground_frame, make_message)
                bag.begin_frame(shot)
                bag.write("/robot_boxes", "RobotBoxArray", **fields)
            if recorder:
                recorder.add(annotate(frame, observation), shot.name)
    report_run(source, "frames", times, drops.count)
