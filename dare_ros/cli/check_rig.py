"""The `dare check-rig` command, which finds faults in the cameras' setup from a bag."""

import statistics
from contextlib import closing
from itertools import islice
from pathlib import Path

from dare_ros.cli.options import LeftTopic, Model, Mono, RightTopic, SideBySide, StereoTolerance
from dare_ros.observer import DiverObserver
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import model_folder
from dare_ros.stereo import rig
from dare_ros.stereo.pairing import DEFAULT_TOLERANCE, Pairer
from dare_ros.stereo.position import baseline
from dare_ros.stereo.sources import BagOptions, image_topics, read_pairs
from onboard_common.bags.reader import Bag
from onboard_common.cli.options import BagPath, Encoding, FieldOfView, KindOfImage, Seconds
from onboard_common.cli.rig_report import QuietDrops, RigReport, Stream
from onboard_common.errors import BadFrameError
from onboard_common.geometry.calibration import CameraHints
from onboard_common.geometry.camera import Camera
from onboard_common.problems import Problem
from onboard_common.sources import bag_shots

MAX_UNPAIRED_SHARE = 0.1  # of the frames, that may lack a partner from the other camera


def check_rig(
    path: BagPath,
    seconds: Seconds = 30,
    model: Model = "default",
    fov: FieldOfView = None,
    image_kind: KindOfImage = "auto",
    left_topic: LeftTopic = None,
    right_topic: RightTopic = None,
    side_by_side: SideBySide = False,
    stereo_tolerance: StereoTolerance = DEFAULT_TOLERANCE,
    mono: Mono = False,
    encoding: Encoding = "",
) -> None:
    """Check from a short bag that your cameras are set up correctly.

    It checks the topics, the frame rate, the stamps, the stereo pairing and the calibration, and
    prints a remedy for each problem. The exit status is 1 if there is any.
    """
    hints, report = CameraHints(image_kind, fov), RigReport()
    options = BagOptions(
        left_topic, right_topic, encoding, side_by_side, stereo_tolerance, mono, hints
    )
    pairs = _check_streams(report, path, options, seconds)
    observer = DiverObserver(Classifier(model_folder(model)))
    _check_geometry(report, path, options, observer, min(pairs, rig.DEFAULTS.max_samples))
    report.add("transforms", "not needed: positions are in the left camera's frame")
    report.finish()


def _check_streams(report: RigReport, path: Path, options: BagOptions, seconds: float) -> int:
    """Check the topics, rates and stamps. Return the number of pairs, or of single frames."""
    pairer: Pairer[None] = Pairer(options.stereo_tolerance)
    drops = QuietDrops()
    with closing(Bag(path)) as bag:
        topics = image_topics(bag, options)
        streams, pairs = [Stream(topic) for topic in topics], 0
        for side, shot in bag_shots(bag, topics, [], drops, options.encoding):
            streams[side].add(shot)
            pairs += len(topics) == 1 or bool(pairer.add(side, shot.stamp or 0, None))
            if streams[side].seconds > seconds:
                break
    for stream in streams:
        report.add_stream(stream)
    report.add_drops(drops)
    if len(streams) == 2 and all(each.stamps for each in streams):
        _add_skew(report, streams[0].stamps, streams[1].stamps, pairs)
    return pairs


def _add_skew(report: RigReport, left: list[int], right: list[int], pairs: int) -> None:
    """Report how far the two cameras' stamps lie apart, and how many frames were paired."""
    skew = statistics.median(
        min(abs(own - other) for other in right) for own in left[: rig.DEFAULTS.max_samples]
    )
    frames = max(len(left), len(right))
    finding = f"median {skew / 1e6:.1f} ms; {pairs} of {frames} frames have a partner"
    remedy = "trigger the cameras together, or raise stereo_tolerance (--stereo-tolerance)"
    is_bad = frames - pairs > max(MAX_UNPAIRED_SHARE * frames, 1)
    report.add("stereo skew", finding, [Problem(finding, remedy) if is_bad else None])


def _check_geometry(
    report: RigReport, path: Path, options: BagOptions, observer: DiverObserver, count: int
) -> None:
    """Process the first `count` pairs as the node would, and report what it would warn of."""
    refusal = None
    views: list[Camera | Problem | None] = []
    measured = 0  # pairs in which stereo gave a diver's range
    for left, right in islice(read_pairs(path, QuietDrops(), options), count):
        views = [each.camera for each in (left, right) if each]
        cameras = left.camera, right.camera if right else None
        try:
            seen = observer.observe(left.frame, right.frame if right else None, cameras, left.stamp)
        except BadFrameError as error:
            refusal = Problem(str(error), "check which topic is left and which right")
            continue
        positions = [diver.position for diver in seen.divers or ()]
        measured += any(each.range and not each.is_estimate for each in positions)

    for side, camera in zip(("left", "right"), views, strict=False):
        report.add_calibration(f"{side} calibration", camera)
    calibrated = [each for each in views if isinstance(each, Camera)]
    if refusal:
        report.add("pictures", "", [refusal])
    elif views and len(calibrated) == len(views):
        report.add("stereo", _describe_stereo(calibrated, measured, count), observer.problems)


def _describe_stereo(cameras: list[Camera], measured: int, count: int) -> str:
    if len(cameras) == 1:
        return "none: a diver's range is estimated from their size"
    metres = baseline(cameras[0], cameras[1])
    text = f"baseline {metres:.3f} m; a diver's range measured in {measured} of {count} pairs"
    return (
        text if measured >= rig.DEFAULTS.min_samples else f"{text}, too few to check the baseline"
    )
