"""`nao-detector detect`."""

import json
import time
from contextlib import ExitStack

from nao_detector_ros.cli.options import Model, Source, Topic
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.drawing import annotate
from nao_detector_ros.observer import Observation, Observer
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
from onboard_common.errors import BadFrameError
from onboard_common.images.recording import Recorder
from onboard_common.sources import DropCounter, Shot, read_shots


def _as_json(shot: Shot, observation: Observation, ms: float) -> str:
    found = json_fields(observation)
    return json.dumps({"image": shot.name, "stamp": shot.stamp, **found, "ms": round(ms, 3)})


def _as_text(shot: Shot, observation: Observation) -> str:
    robots = [
        f"{[round(side) for side in each.box]} {each.score:.2f}" for each in observation.robots
    ]
    return f"{shot.name}: {', '.join(robots) or 'no robots'}"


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
) -> None:
    """Find robots, and print a line for each frame."""
    observer, drops = Observer(Detector(model)), DropCounter()
    times = []
    with ExitStack() as stack:
        recorder = stack.enter_context(Recorder(output, fps)) if output else None
        bag = stack.enter_context(ResultBag(results, fps)) if results else None
        for shot in read_shots(source, drops, topic, encoding):
            frame, started = shot.frame, time.perf_counter()
            try:
                observation = observer.observe(frame, shot.stamp, shot.camera, threshold)
            except BadFrameError as error:
                drops.add(f"{shot.name}: {error}")
                continue
            times.append((time.perf_counter() - started) * 1e3)
            print(_as_json(shot, observation, times[-1]) if jsonl else _as_text(shot, observation))
            if bag:
                fields = box_array_fields(observation, "", make_message)
                bag.begin_frame(shot)
                bag.write("/robot_boxes", "RobotBoxArray", **fields)
            if recorder:
                recorder.add(annotate(frame, observation), shot.name)
    report_run(source, "frames", times, drops.count)
