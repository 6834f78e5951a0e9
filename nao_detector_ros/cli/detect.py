"""`nao-detector detect`."""

import json
import time
from contextlib import ExitStack

from nao_detector_ros.cli.options import Model, Source, Topic
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.drawing import annotate
from nao_detector_ros.observer import Observer
from nao_detector_ros.results import box_fields
from nao_detector_ros.tracking import Sighting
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


def _as_json(shot: Shot, sightings: list[Sighting], ms: float) -> str:
    robots = [
        {
            "box": each.robot.box,
            "score": each.robot.score,
            "track_id": each.track_id,
            "bearing": each.bearing,
        }
        for each in sightings
    ]
    return json.dumps(
        {"image": shot.name, "stamp": shot.stamp, "robots": robots, "ms": round(ms, 3)}
    )


def _as_text(shot: Shot, sightings: list[Sighting]) -> str:
    robots = [
        f"{[round(side) for side in each.robot.box]} {each.robot.score:.2f}" for each in sightings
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
                sightings = observer.observe(frame, shot.stamp, shot.camera, threshold)
            except BadFrameError as error:
                drops.add(f"{shot.name}: {error}")
                continue
            times.append((time.perf_counter() - started) * 1e3)
            print(_as_json(shot, sightings, times[-1]) if jsonl else _as_text(shot, sightings))
            if bag:
                robots = [make_message("RobotBox", **box_fields(each)) for each in sightings]
                bag.begin_frame(shot)
                bag.write("/robot_boxes", "RobotBoxArray", robots=robots)
            if recorder:
                recorder.add(annotate(frame, sightings), shot.name)
    report_run(source, "frames", times, drops.count)
