"""The `nao-detector calibrate` command, which corrects the cameras' poses by the field's lines."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from nao_detector_ros.cli.cameras import CameraSource, choose_cameras, read_cameras
from nao_detector_ros.cli.options import (
    CameraFrame,
    CameraTopic,
    GroundFrame,
    Model,
    OdomFrame,
    OpticalFrame,
    Topic,
)
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.field.ground import GROUND_FRAME, check_camera_pose
from nao_detector_ros.field.recorded_ground import NO_TRANSFORMS
from nao_detector_ros.field_observer import ODOM_FRAME
from nao_detector_ros.pose_check.calibration import Calibration, Sighting, calibrate_poses
from nao_detector_ros.pose_check.offsets import PoseOffsets, offsets_text
from nao_detector_ros.pose_check.tilt import Segments, straight_segments
from onboard_common.bags.reader import is_bag
from onboard_common.bags.transforms import RecordedTransforms
from onboard_common.cli.options import BagPath, Encoding, FieldOfView, KindOfImage, Seconds
from onboard_common.errors import InputError
from onboard_common.geometry.calibration import NO_CAMERA_INFO, CameraHints
from onboard_common.geometry.camera import fitting
from onboard_common.geometry.transforms import TransformError
from onboard_common.outputs import new_output, require_unused
from onboard_common.progress import RecordingProgress, printable, warn
from onboard_common.sources import DropCounter, Shot

BETTER_RECORDING = (
    "Record again for 20 s near a corner of the goal box, while the head looks left, right and down"
)


class _Lines(NamedTuple):
    """The straight lines of one frame, with what is needed to look up its pose."""

    stamp: int
    recorded_at: int
    topic: str
    segments: Segments


def calibrate(
    path: BagPath,
    output: Annotated[Path, typer.Option(help="The parameter file to write, as offsets.yaml.")],
    seconds: Seconds = 120,
    model: Model = "default",
    topic: Topic = None,
    fov: FieldOfView = None,
    image_kind: KindOfImage = "auto",
    encoding: Encoding = "",
    ground_frame: GroundFrame = GROUND_FRAME,
    camera_frame: CameraFrame = "",
    top_topic: CameraTopic = None,
    bottom_topic: CameraTopic = None,
    top_frame: OpticalFrame = "",
    bottom_frame: OpticalFrame = "",
    odom_frame: OdomFrame = ODOM_FRAME,
) -> None:
    """Measure each camera's pitch and roll offsets, and the offset of the images' stamps.

    Record the bag on the field, with /tf, while the robot looks around at the lines.
    """
    require_unused(output, is_file=True)
    if not is_bag(path):
        raise InputError(f"{path} is not a bag, so it has no camera poses")
    detector = Detector(model)
    if not detector.manifest.markings:
        raise InputError(f"the model {model} finds no lines: leave out --model")
    rig = choose_cameras(
        path,
        only=CameraSource(topic, camera_frame),
        top=CameraSource(top_topic, top_frame),
        bottom=CameraSource(bottom_topic, bottom_frame),
    )
    lines = _find_lines(path, rig, detector, seconds, encoding, CameraHints(image_kind, fov))
    result = calibrate_poses(partial(_sightings, path, lines, ground_frame, odom_frame))
    _report(result)
    with new_output(output, is_file=True) as draft:
        draft.write_text(offsets_text(_as_offsets(result)), "utf-8")
    print(f"wrote {output}: pass it to the launch file as offsets:=, or to `detect` as --offsets")


def _find_lines(
    path: Path,
    rig: dict[str, CameraSource],
    detector: Detector,
    seconds: float,
    encoding: str,
    hints: CameraHints,
) -> dict[str, list[_Lines]]:
    """Return the lines in each frame of the bag's first `seconds`, by optical frame."""
    shots = read_cameras(path, rig, DropCounter(), encoding, hints, None)
    lines: dict[str, list[_Lines]] = {}
    names: dict[str, str] = {}
    problem: object = "no frame could be read"
    for name, shot in _first_seconds(shots, seconds):
        camera = fitting(shot.camera, shot.frame.size)
        if camera is None:
            problem = shot.camera or NO_CAMERA_INFO
            continue
        frame = rig[name].optical_frame or shot.frame_id
        if names.setdefault(frame, name) != name:
            raise InputError(
                f"both cameras have the frame {frame}: give --top-frame and --bottom-frame"
            )
        markings = detector.find(shot.frame).markings
        segments = straight_segments(markings.lines if markings else [], camera)
        seen = _Lines(shot.stamp or 0, shot.recorded_at or 0, shot.topic, segments)
        lines.setdefault(frame, []).append(seen)
    if not lines:
        raise InputError(f"{path}: {problem}")
    return lines


def _first_seconds(shots: Iterable[tuple[str, Shot]], seconds: float) -> Iterator[tuple[str, Shot]]:
    """Yield the frames up to that time in the recording, and show the progress."""
    with closing(RecordingProgress("finding lines")) as progress:
        for name, shot in shots:
            if (elapsed := shot.elapsed or 0) > seconds:
                return
            progress.move_to(elapsed, min(shot.recording_length or seconds, seconds))
            yield name, shot


def _sightings(
    path: Path, lines: dict[str, list[_Lines]], ground_frame: str, odom_frame: str, offset: float
) -> dict[str, list[Sighting]]:
    """Look up each frame's pose at its stamp plus `offset` seconds.

    The pose is in the odometry's frame if the bag has one, so that the robot may turn.
    """
    offsets = PoseOffsets(stamp_offset=offset)
    cameras: dict[str, list[Sighting]] = {frame: [] for frame in lines}
    for frame, frames in lines.items():
        problem: object = NO_TRANSFORMS
        with closing(RecordedTransforms(path, frames[0].topic)) as transforms:
            for each in frames if transforms.topics else ():
                times = offsets.pose_stamp(each.stamp), each.recorded_at
                try:
                    pose = transforms.lookup(ground_frame, frame, *times)
                    check_camera_pose(pose)
                except TransformError as error:
                    problem = f"{error}: {error.remedy}"
                    continue
                with suppress(TransformError):
                    turn = transforms.lookup(odom_frame, ground_frame, *times).yaw
                    pose = pose.from_angles(yaw=turn) @ pose
                cameras[frame].append(Sighting(each.stamp / 1e9, each.segments, pose))
        if not cameras[frame]:
            raise InputError(f"no frame of {frame} has a pose: {problem}")
    return cameras


def _report(result: Calibration) -> None:
    """Print what was measured, and warn of what was not. Raises InputError if nothing was."""
    for frame, tilt in result.tilts.items():
        if tilt.is_known:
            pitch, roll, uncertainty = map(math.degrees, tilt[:3])
            angles = f"pitch {pitch:+.2f}, roll {roll:+.2f} degrees, within {uncertainty:.2f}"
            print(printable(f"{frame}: {angles}, from {tilt.frames} frames"))
        else:
            warn(
                f"{frame} is not corrected, since its {tilt.frames} frames with two straight lines "
                "do not settle its pitch and roll"
            )
    if not any(tilt.is_known for tilt in result.tilts.values()):
        raise InputError(f"no camera could be calibrated. {BETTER_RECORDING}")
    if offset := result.stamp_offset:
        print(f"stamp offset: {1000 * offset.mean:+.1f} ms, within {2000 * offset.stddev:.1f}")
    else:
        warn("the stamp offset stays 0: record for longer, while the head turns to and fro")


def _as_offsets(result: Calibration) -> PoseOffsets:
    tilts = result.tilts.values()
    return PoseOffsets(
        calibrated_frames=list(result.tilts),
        pitch_offsets=[round(each.pitch, 4) if each.is_known else 0.0 for each in tilts],
        roll_offsets=[round(each.roll, 4) if each.is_known else 0.0 for each in tilts],
        stamp_offset=round(result.stamp_offset.mean, 4) if result.stamp_offset else 0.0,
    )
