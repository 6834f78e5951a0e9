"""Measure how well known errors of a camera's pose and of its stamps are recovered.

    python -m benchmarks.calibration DATA

DATA holds `poses.jsonl`. Errors of pitch and roll are added to those real poses. Their own error is
not known, so an added error counts as recovered if the corrected pose is the same as without it.
Rendered matches have an exact truth, and also get wrong stamps.
"""

import argparse
import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from benchmarks.markings import markings_of
from benchmarks.real_poses import PosedFrame, read_posed_frames
from benchmarks.tables import print_table
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.field.ground import GroundProjection
from nao_detector_ros.observer import Interpreter, Observer
from nao_detector_ros.pose_check.calibration import Sighting, calibrate_poses, estimate_tilt
from nao_detector_ros.pose_check.offsets import tilted
from nao_detector_ros.pose_check.tilt import straight_segments
from nao_detector_ros.simulation.match import CAMERA, CAMERAS, Match
from onboard_common.geometry.pose import Pose
from onboard_common.images.frames import Frame

ADDED_DEGREES = (-6, -2.5, 0, 3.3, 6)  # every pair of these is added as a pitch and a roll
SECONDS = 10  # of a rendered match
RATE = 10  # frames a second
# What is wrong in each rendered match: the stamps in seconds, and the pitch and roll in degrees.
FAULTS = ((0, 0, 0), (0.04, 0, 0), (-0.04, 0, 0), (0, 6, 0), (0.04, -4, 3))


def wrong_by(pitch: float, roll: float) -> Pose:
    """Return what turns a true pose into one that needs these corrections, in degrees."""
    return tilted(math.radians(pitch), math.radians(roll)).inverse()


def degrees_apart(first: Pose, second: Pose) -> float:
    """Return the angle between the directions in which two cameras have the ground."""
    return math.degrees(math.acos(min(float(first.matrix()[2] @ second.matrix()[2]), 1)))


def real_row(detector: Detector, frames: list[PosedFrame]) -> list[object]:
    """Return one real camera's offsets, the worst recovery, and its goal's width."""
    segments = [straight_segments(markings_of(detector, e.frame).lines, e.camera) for e in frames]

    def correction_with(error: Pose) -> Pose:
        pairs = zip(segments, frames, strict=True)
        tilt = estimate_tilt([Sighting(0, lines, each.pose @ error) for lines, each in pairs])
        return error @ tilted(tilt.pitch, tilt.roll)

    own = estimate_tilt([Sighting(0, s, e.pose) for s, e in zip(segments, frames, strict=True)])
    best, pose = tilted(own.pitch, own.roll), frames[0].pose
    misses = [
        degrees_apart(pose @ correction_with(wrong_by(*added)), pose @ best)
        for added in product(ADDED_DEGREES, repeat=2)
    ]
    pitch, roll, uncertainty = map(math.degrees, own[:3])
    offsets = f"{pitch:+.2f}, {roll:+.2f}, within {uncertainty:.2f}" if own.is_known else "unknown"
    widths = [goal_width(detector, frames, each) for each in (tilted(0, 0), best)]
    return [frames[0].camera_name, len(frames), offsets, f"{max(misses):.2f}", *widths]


def goal_width(detector: Detector, frames: list[PosedFrame], correction: Pose) -> str:
    """Return the median distance between two goal posts, and the frames that show just two."""
    widths = []
    for each in frames:
        ground = GroundProjection(each.camera, each.pose @ correction)
        posts = Observer(detector).observe(each.frame, None, each.camera, None, ground).goal_posts
        places = [(post.position.x, post.position.y) for post in posts or () if post.position]
        if len(places) == 2:
            widths.append(math.dist(*places))
    return f"{np.median(widths):.2f} m, in {len(widths)}" if widths else ""


def rendered_rows(detector: Detector, seed: int) -> Iterator[list[object]]:
    """Yield, for each of FAULTS in one match, what calibration finds and when a node would warn."""
    match, times = Match.random(seed, SECONDS, 3), (np.arange(SECONDS * RATE) / RATE).tolist()
    found = [detector.find(Frame(match.picture(time))) for time in times]
    segments = [straight_segments(e.markings.lines if e.markings else [], CAMERA) for e in found]

    def sightings_at(late: float, error: Pose, offset: float) -> dict[str, list[Sighting]]:
        moments = [time + late + offset for time in times]
        poses = [match.footprint(at) @ match.head(at) @ CAMERAS["top"] @ error for at in moments]
        return {"top": list(map(Sighting, times, segments, poses))}

    def first_warning(late: float, error: Pose) -> str:
        interpreter = Interpreter(detector.manifest.labels)
        for time, (boxes, markings) in zip(times, found, strict=True):
            ground = GroundProjection(CAMERA, match.head(time + late) @ CAMERAS["top"] @ error)
            interpreter.interpret(boxes, CAMERA.size, round(time * 1e9), CAMERA, ground, markings)
            if interpreter.pose_monitor.problems:
                return f"{time:.1f} s"
        return "never"

    for late, pitch, roll in FAULTS:
        error = wrong_by(pitch, roll)
        result = calibrate_poses(partial(sightings_at, late, error))
        tilt, offset = result.tilts["top"], result.stamp_offset
        angles = f"{math.degrees(tilt.pitch):+.2f}, {math.degrees(tilt.roll):+.2f}"
        yield [
            seed,
            f"{1000 * late:+.0f}; {pitch:+}, {roll:+}",
            f"{-1000 * offset.mean:+.1f}" if offset else "unknown",
            angles if tilt.is_known else "unknown",
            first_warning(late, error),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2], help="of the matches")
    parser.add_argument("--model", default="default")
    given = parser.parse_args()
    cv2.setNumThreads(1)
    detector, frames = Detector(given.model), read_posed_frames(given.data)
    cameras = [[each for each in frames if each.camera_name == name] for name in CAMERAS]
    print_table(
        ["real camera", "frames", "pitch, roll", "worst recovery", "goal before", "goal after"],
        (real_row(detector, each) for each in cameras if each),
    )
    print_table(
        ["match", "true ms late; pitch, roll", "found ms", "found pitch, roll", "warns after"],
        (row for seed in given.seeds for row in rendered_rows(detector, seed)),
    )


if __name__ == "__main__":
    main()
