"""The `nao-detector check-rig` command, which finds faults of the cameras and of /tf in a bag."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from nao_detector_ros.cli.options import (
    CameraFrame,
    GroundFrame,
    RobotHeight,
    TallestRobotHeight,
    Topic,
    checked_sizes,
)
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.field.clocks import MAX_CLOCK_OFFSET
from nao_detector_ros.field.ground import GROUND_FRAME, TF_TIMEOUT, TILT_STDDEV
from nao_detector_ros.field.recorded_ground import NO_TRANSFORMS, RecordedGround
from nao_detector_ros.field.sizes import NAO_HEIGHT
from nao_detector_ros.observer import Observer
from onboard_common.bags.reader import Bag
from onboard_common.bags.transforms import transform_topics
from onboard_common.cli.options import BagPath, Encoding, FieldOfView, KindOfImage, Seconds
from onboard_common.cli.rig_report import QuietDrops, RigReport, Stream
from onboard_common.geometry.calibration import CameraHints
from onboard_common.geometry.camera import Camera
from onboard_common.problems import Problem
from onboard_common.sources import Shot, read_shots

# A recorder may find the images before it finds /tf, so the first frames need not have a pose.
SETTLING_SECONDS = 0.5


@dataclass
class _Findings:
    """What one camera's frames showed."""

    camera: Camera | Problem | None = None  # of the last frame
    pose_problem: Problem | None = None
    misfits: Sequence[Problem] = ()  # the latest signs that the poses do not fit the pictures


def check_rig(
    path: BagPath,
    topic: Topic = None,
    seconds: Seconds = 30,
    fov: FieldOfView = None,
    image_kind: KindOfImage = "auto",
    encoding: Encoding = "",
    ground_frame: GroundFrame = GROUND_FRAME,
    camera_frame: CameraFrame = "",
    robot_height: RobotHeight = NAO_HEIGHT,
    tallest_robot_height: TallestRobotHeight = 0.0,
) -> None:
    """Check a recording's cameras and transforms, and say how to fix each fault.

    It checks each camera's images, rate, stamps, calibration and pose.
    """
    sizes = checked_sizes(robot_height=robot_height, tallest_robot_height=tallest_robot_height)
    has_transforms = _cameras_in(path, topic)
    report, detector = RigReport(), Detector("default")
    streams = [Stream(each) for each in has_transforms]
    for stream in streams:
        drops = QuietDrops()
        shots = read_shots(path, drops, stream.topic, encoding, CameraHints(image_kind, fov))
        frames = ground_frame, camera_frame
        ground = RecordedGround(path, stream.topic, *frames, TILT_STDDEV, TF_TIMEOUT)
        with closing(ground):
            findings = _examine(shots, seconds, stream, ground, Observer(detector, sizes=sizes))
        report.add_stream(stream)
        report.add_drops(drops)
        report.add_calibration("calibration", findings.camera)
        if ground_frame and not has_transforms[stream.topic]:
            report.add("transforms", "", [NO_TRANSFORMS])
        elif ground_frame and isinstance(findings.camera, Camera):
            problems = findings.pose_problem, *findings.misfits
            report.add("transforms", f"poses in {ground_frame}", problems)
    _compare_clocks(report, [each for each in streams if each.stamps])
    report.finish()


def _cameras_in(path: Path, topic: str | None) -> dict[str, bool]:
    """Return the image topics to check, each with whether the bag has transforms for it."""
    with closing(Bag(path)) as bag:
        cameras = [] if topic else [each for each in bag.image_topics if "debug_image" not in each]
        cameras = cameras or [bag.image_topic(topic)]
        return {each: bool(transform_topics(bag, each)) for each in cameras}


def _examine(
    shots: Iterable[Shot],
    seconds: float,
    stream: Stream,
    ground: RecordedGround,
    observer: Observer,
) -> _Findings:
    """Add the first `seconds` of a camera's frames to `stream`, and run them as the node would."""
    findings, frames_without_pose = _Findings(), 0
    for shot in shots:
        stream.add(shot)
        findings.camera = shot.camera
        if stream.seconds <= SETTLING_SECONDS:
            frames_without_pose = 0
        if projection := ground.projection_for(shot):
            observer.observe(shot.frame, shot.stamp, shot.camera, None, projection)
            findings.misfits = observer.interpreter.problems or findings.misfits
        else:
            frames_without_pose += 1
        if stream.seconds > seconds:
            break
    if frames_without_pose and ground.problem:
        cause = f"{frames_without_pose} frames have no pose: {ground.problem.cause}"
        findings.pose_problem = Problem(cause, ground.problem.remedy)
    return findings


def _compare_clocks(report: RigReport, streams: list[Stream]) -> None:
    """Add a row that says whether the cameras' stamps come from one clock."""
    if len(streams) < 2:
        return
    delays = [(each.times[-1] - each.stamps[-1]) / 1e9 for each in streams]
    offset = max(delays) - min(delays)
    finding = f"the cameras' stamps are {offset:.3f} s apart"
    problem = Problem(finding, "stamp both by one clock") if offset > MAX_CLOCK_OFFSET else None
    report.add("clocks", finding, [problem])
