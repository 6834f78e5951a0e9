"""Decide which of the input's cameras `nao-detector detect` reads, and read their frames.

A NAO's two cameras are called `top` and `bottom`. A camera that is read alone has no name.
"""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from onboard_common.bags.own_messages import PACKAGE
from onboard_common.bags.reader import Bag, ignore_damage, is_bag
from onboard_common.bags.result_reader import result_topics
from onboard_common.errors import InputError
from onboard_common.geometry.calibration import Calibrator, CameraHints
from onboard_common.geometry.camera_topics import BOTTOM_CAMERA, TOP_CAMERA
from onboard_common.sources import DropCounter, Shot, bag_shots, read_shots

ONLY_CAMERA = ""
FIELD_MESSAGES = ("RobotTrackArray", "BallTrack")  # the types that the field node publishes
NAME_PATTERNS = {"top": TOP_CAMERA, "bottom": BOTTOM_CAMERA}


class CameraSource(NamedTuple):
    """Where a bag keeps one camera."""

    topic: str | None  # of its images; None if the user has not said
    optical_frame: str  # in /tf; if empty, the images' frame_id


def choose_cameras(
    source: Path, only: CameraSource, top: CameraSource, bottom: CameraSource
) -> dict[str, CameraSource]:
    """Return the cameras to read, by name, given what the user has said about each.

    Both of a NAO's cameras are read if the bag has them, unless the user has named a single topic.
    """
    if only.topic and (top.topic or bottom.topic):
        raise InputError("give --topic for one camera, or --top-topic and --bottom-topic for two")
    if not only.topic and (topics := _two_image_topics(source, top.topic, bottom.topic)):
        if only.optical_frame:
            raise InputError(
                "for two cameras, give --top-frame and --bottom-frame, or else --topic"
            )
        return {
            "top": CameraSource(topics["top"], top.optical_frame),
            "bottom": CameraSource(topics["bottom"], bottom.optical_frame),
        }
    if top.optical_frame or bottom.optical_frame:
        raise InputError("only one camera is read, so give its frame with --camera-frame")
    return {ONLY_CAMERA: only}


def _two_image_topics(source: Path, top: str | None, bottom: str | None) -> dict[str, str]:
    """Return the image topics of a bag's `top` and `bottom` cameras, or nothing if it lacks them.

    A topic that the user has not named is found by its name. If the user has named one, InputError
    is raised unless both cameras are found.
    """
    if not is_bag(source):
        if top or bottom:
            raise InputError(f"{source} is not a bag, so it has no --top-topic or --bottom-topic")
        return {}
    with closing(Bag(source, ignore_damage)) as bag:
        if not (top or bottom):
            return _pair_among([each for each in bag.image_topics if "debug_image" not in each])
        topics = {
            name: bag.image_topic(wanted, f"--{name}-topic", pattern)
            for (name, pattern), wanted in zip(NAME_PATTERNS.items(), (top, bottom), strict=True)
        }
    if topics["top"] == topics["bottom"]:
        raise InputError(f"{topics['top']} cannot be both cameras: for one camera, use --topic")
    return topics


def recorded_results(source: Path, topic: str | None) -> dict[str, str]:
    """Return the topics to read if the input is a bag of results, and otherwise nothing.

    The keys are the cameras' names, and those of the `FIELD_MESSAGES` that the bag has.
    """
    if not is_bag(source):
        return {}
    with closing(Bag(source, ignore_damage)) as bag:
        cameras = {} if topic else _pair_among(bag.topics_of(f"{PACKAGE}/msg/RobotBoxArray"))
        field_topics = {
            name: found[0]
            for name in FIELD_MESSAGES
            if len(found := bag.topics_of(f"{PACKAGE}/msg/{name}")) == 1
        }
    boxes = result_topics(source, ["RobotBoxArray"], cameras.get("top", topic), "--topic")
    if not boxes:
        return {}
    return (cameras or {ONLY_CAMERA: boxes["RobotBoxArray"]}) | field_topics


def _pair_among(topics: list[str]) -> dict[str, str]:
    """Return each camera's topic if the names point to just one for each, or else nothing."""
    found = {
        name: [topic for topic in topics if re.search(pattern, topic.lower())]
        for name, pattern in NAME_PATTERNS.items()
    }
    if any(len(each) != 1 for each in found.values()) or found["top"] == found["bottom"]:
        return {}
    return {name: each[0] for name, each in found.items()}


def read_cameras(
    source: Path,
    cameras: dict[str, CameraSource],
    drops: DropCounter,
    encoding: str,
    hints: CameraHints,
    fps: float | None,
) -> Iterator[tuple[str, Shot]]:
    """Yield the frames of the `cameras` in the order of recording, each after its camera's name.

    `read_shots` explains the other arguments.
    """
    if only := cameras.get(ONLY_CAMERA):
        for shot in read_shots(source, drops, only.topic, encoding, hints, fps):
            yield ONLY_CAMERA, shot
        return
    names, calibrators = list(cameras), [Calibrator(hints) for _ in cameras]
    with closing(Bag(source)) as bag:
        topics = [bag.image_topic(each.topic) for each in cameras.values()]
        infos = list(zip(map(bag.camera_info_topic, topics), calibrators, strict=True))
        for index, shot in bag_shots(bag, topics, infos, drops, encoding):
            yield names[index], shot.calibrated(calibrators[index])
