"""Calibrating the cameras' poses by the field's lines, and warning while they are wrong."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onboard_vision.msg import RobotBoxArray
from support import Diagnostics, json_lines, refusal, run

from benchmarks.calibration import degrees_apart, wrong_by
from benchmarks.markings import markings_of
from benchmarks.real_poses import read_posed_frames
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.field.ground import GroundProjection
from nao_detector_ros.field.sizes import Gaussian
from nao_detector_ros.markings.found import Polyline
from nao_detector_ros.pose_check.calibration import Sighting, estimate_tilt
from nao_detector_ros.pose_check.delay import HeadingSample, estimate_delay
from nao_detector_ros.pose_check.monitor import PoseMonitor
from nao_detector_ros.pose_check.offsets import PoseOffsets, offsets_text, read_offsets, tilted
from nao_detector_ros.pose_check.tilt import straight_segments
from nao_detector_ros.simulation.match import CAMERA, CAMERAS, Match
from nao_detector_ros.simulation.recording import START, record
from onboard_common.bags.writer import BagWriter
from onboard_common.errors import InputError
from onboard_common.geometry.pose import Pose
from onboard_common.messages import stamp_of

LOOKING_AROUND = Match(players=(), speed=0, turn_rate=0, sweep=0.5, sweep_seconds=2.5)
GOAL_BOX = [
    ((2, -3), (2, 3)),
    ((1.4, -1.1), (1.4, 0.2)),
    ((1.4, 0.2), (2, 0.2)),
    ((1, -0.4), (4, -0.4)),
]
PITCH, LATE = 4, 0.04  # the faulty recording's errors, in degrees and seconds


def exact_lines(pose):
    """The lines of GOAL_BOX, as a camera at this pose sees them."""
    lines, from_ground = [], pose.inverse()
    for start, end in GOAL_BOX:
        seen = np.array([from_ground.apply(x, y, 0) for x, y in np.linspace(start, end, 60)])
        pixels = seen[:, :2] / seen[:, 2:] * CAMERA.focal + (320, 240)
        lines.append(Polyline(pixels[((pixels > 0) & (pixels < CAMERA.size)).all(1)], 1))
    return lines


def poses(count):
    return [LOOKING_AROUND.head(index / 10) @ CAMERAS["top"] for index in range(count)]


@settings(max_examples=8)
@given(st.floats(-8, 8), st.floats(-8, 8))
def test_any_tilt_is_recovered_from_exact_lines(pitch, roll):
    sightings = [
        Sighting(0, straight_segments(exact_lines(pose), CAMERA), pose @ wrong_by(pitch, roll))
        for pose in poses(25)
    ]
    tilt = estimate_tilt(sightings)
    assert tilt.is_known
    assert np.degrees(tilt[:2]) == pytest.approx((pitch, roll), abs=0.1)


def test_one_view_of_two_parallel_lines_does_not_settle_the_tilt():
    (pose,) = poses(1)
    segments = straight_segments(exact_lines(pose)[:2], CAMERA)
    assert not estimate_tilt([Sighting(0, segments, pose)] * 50).is_known


def test_tilts_that_are_added_to_real_poses_are_recovered(data):
    detector = Detector()
    frames = [each for each in read_posed_frames(data / "nao") if each.camera_name == "top"]
    lines = [straight_segments(markings_of(detector, e.frame).lines, e.camera) for e in frames]
    corrected = []
    for error in (wrong_by(0, 0), wrong_by(6, -6), wrong_by(-3.3, 1.7)):
        pairs = zip(lines, frames, strict=True)
        tilt = estimate_tilt([Sighting(0, segments, each.pose @ error) for segments, each in pairs])
        assert tilt.is_known
        corrected.append(frames[0].pose @ error @ tilted(tilt.pitch, tilt.roll))
    assert max(degrees_apart(corrected[0], each) for each in corrected) < 0.5


@given(st.floats(-0.1, 0.1), st.floats(-0.02, 0.02), st.integers(0, 100))
def test_a_delay_is_recovered_despite_drift_and_outliers(delay, drift, seed):
    random, times = np.random.default_rng(seed), np.arange(100) / 10
    rates = np.cos(1.5 * times)
    headings = delay * rates + drift * times + random.normal(0, 0.003, 100)
    headings[random.choice(100, 5)] += 0.3
    stated = [Gaussian(each, 0.003) for each in headings]
    estimate = estimate_delay([list(map(HeadingSample, times, stated, rates))])
    assert estimate.mean == pytest.approx(delay, abs=0.004)


def test_a_camera_that_does_not_turn_shows_no_delay():
    samples = [HeadingSample(index / 10, Gaussian(0.2, 0.003), 0) for index in range(100)]
    assert estimate_delay([samples]) is None


def test_the_monitor_widens_covariances_only_while_the_pose_is_wrong():
    monitor, stamps = PoseMonitor(), iter(range(0, 10**12, 10**8))

    def watch(error, count):
        for pose in poses(count):
            ground = GroundProjection(CAMERA, pose @ error)
            checked = monitor.check(next(stamps), ground, exact_lines(pose), [])
        return math.degrees(checked.tilt_stddev), [each.cause for each in monitor.problems]

    assert watch(wrong_by(0.7, -0.5), 150) == (pytest.approx(1, abs=0.05), [])
    stddev, causes = watch(wrong_by(5, 0), 150)
    assert stddev > 4.5
    assert "5 degrees of pitch" in causes[0]
    assert watch(wrong_by(0, 0), 150)[1] == []


class FaultyRecording:
    """A match whose /tf is ahead of its images and looks too high. The lower camera is covered."""

    footprint = LOOKING_AROUND.footprint

    def head(self, time):
        return LOOKING_AROUND.head(time + LATE) @ Pose.from_angles(pitch=math.radians(-PITCH))

    def picture(self, time, camera):
        return LOOKING_AROUND.picture(time) if camera == "top" else np.zeros((480, 640, 3), "u1")


def test_calibration_mends_a_faulty_recording_for_the_command_and_the_node(ros):
    path, offsets = ros.scratch / "faulty.mcap", ros.scratch / "offsets.yaml"
    with BagWriter(path) as bag:
        record(FaultyRecording(), bag, 6, 10, ros.namespace)
    detect = ("nao-detector", "detect", path, "--topic", f"{ros.namespace}/camera/top/image_raw")
    assert "do not fit the camera's pose" in run(*detect).stderr

    done = run("nao-detector", "calibrate", path, "--output", offsets)
    assert "bottom_optical_frame is not corrected" in done.stderr
    found = read_offsets(offsets)
    top = found.calibrated_frames.index("top_optical_frame")
    assert math.degrees(found.pitch_offsets[top]) == pytest.approx(PITCH, abs=0.5)
    assert math.degrees(found.roll_offsets[top]) == pytest.approx(0, abs=0.5)
    assert found.stamp_offset == pytest.approx(-LATE, abs=0.005)
    assert "covariances are widened" not in run(*detect, "--offsets", offsets).stderr

    results = ros.listen(RobotBoxArray, "camera/top/robot_boxes")
    arguments = ["--ros-args", "-r", f"__ns:={ros.namespace}/camera/top", "-p", "queue_depth:=99"]
    node = ros.run(["nao_detector_node", *arguments, "--params-file", str(offsets)])
    uncorrected = ros.start(
        "nao_detector_node",
        remaps={name: f"camera/top/{name}" for name in ("image_raw", "camera_info")},
        queue_depth=99,
    )
    diagnostics = Diagnostics(ros, "nao_detector_node")
    ros.wait(lambda: "active" in node.output and "active" in uncorrected.output)
    ros.start("bag_player", bag=path, wait=120)
    diagnostics.says("do not fit the camera's pose")
    ros.wait(lambda: len(results) == 60)
    assert "do not fit" not in node.output
    printed = json_lines(*detect, "--offsets", offsets, "--jsonl")
    for message, line in zip(results[10:50], printed[10:50], strict=True):
        ball = LOOKING_AROUND.ball_motion((stamp_of(message) - START) / 1e9)[0]
        for each, other in zip(message.balls, line["balls"], strict=True):
            assert (each.position.x, each.position.y) == pytest.approx(ball, abs=0.08)
            assert (each.position.x, each.position.y) == pytest.approx(other["position"], abs=1e-4)


def test_a_recording_without_lines_is_refused_and_nothing_is_written(tmp_path):
    class Covered(FaultyRecording):
        def picture(self, time, camera):
            return super().picture(time, "bottom")

    with BagWriter(tmp_path / "dark.mcap") as bag:
        record(Covered(), bag, 1, 10)
    calibrate = ("nao-detector", "calibrate", tmp_path / "dark.mcap", "--output", tmp_path / "o")
    assert "no camera could be calibrated" in refusal(*calibrate)
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("0.05", "3"), "0.3"),
        (("[0.05]", "[]"), "for each of"),
        (("stamp_", "time_"), "time_offset"),
    ],
)
def test_a_wrong_offsets_file_is_refused_with_its_cause(tmp_path, change, cause):
    offsets = PoseOffsets(calibrated_frames=["top"], pitch_offsets=[0.05], roll_offsets=[0.0])
    (tmp_path / "offsets.yaml").write_text(offsets_text(offsets).replace(*change))
    with pytest.raises(InputError, match=cause):
        read_offsets(tmp_path / "offsets.yaml")
