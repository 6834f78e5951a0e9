"""Stereo rigs that are raw or wrongly calibrated, through the commands and the node."""

import json
import math

import cv2
import numpy as np
import pytest
from onboard_vision.msg import DiverArray
from rigs import camera_info, unrectify, write_views
from support import Diagnostics, json_lines, run
from visualization_msgs.msg import MarkerArray

from dare_ros.simulation.dive import Dive
from dare_ros.stereo.ranging import RangeEstimator
from dare_ros.stereo.rig import ScaleCheck
from onboard_common.geometry.calibration import calibrate
from onboard_common.images.frames import Frame
from onboard_common.images.recording import save_picture


@pytest.fixture(scope="module")
def pair():
    return Dive(["two"], 0, 1.6).scene_at(7).pair(np.random.default_rng(0))


def write_stereo(path, pair, infos, name="image_rect_color", **how):
    topics = (f"/left/{name}", f"/right/{name}")
    return write_views(path, dict(zip(topics, zip(pair, infos, strict=True), strict=True)), **how)


def lens_infos(pitch=0.5, yaw=0.75, d=(-0.25, 0.08, 0, 0, 0)):
    """Return two CameraInfos with barrel distortion, turned against each other by these degrees."""
    return [
        camera_info(baseline, d=d, r=cv2.Rodrigues(np.radians(turn))[0])
        for baseline, turn in ((0, (pitch, -yaw, 0)), (0.12, (-pitch, yaw, 0)))
    ]


def write_raw(path, pair, name="image_raw", **how):
    return write_stereo(path, map(unrectify, pair, lens_infos()), lens_infos(), name, **how)


def nearest_range(views, infos, kind):
    """Return the range of the nearest thing ahead, and the causes of the rig's problems."""
    ranges = RangeEstimator()
    ranges.begin(*map(Frame, views), [calibrate(each, (640, 480), kind) for each in infos])
    return ranges.nearest_range(), " ".join(each.cause for each in ranges.problems)


def classify(path, *options):
    """Run `dare classify`, and return its last JSON line and its standard error."""
    done = run("dare", "classify", path, "--jsonl", *options)
    return json.loads(done.stdout.splitlines()[-1]), done.stderr


@pytest.fixture(scope="module")
def reference(pair, tmp_path_factory):
    """The JSON line that a rectified and rightly calibrated rig gives."""
    path = tmp_path_factory.mktemp("reference") / "bag"
    line, warnings = classify(write_stereo(path, pair, (camera_info(), camera_info(0.12))))
    assert "warning" not in warnings
    assert not line["divers"][0]["range_estimated"]
    assert "PROBLEM" not in run("dare", "check-rig", path).stdout
    return line


def test_raw_views_give_the_geometry_of_rectified_ones(pair, reference, tmp_path):
    line, warnings = classify(write_raw(tmp_path / "bag", pair), "--threads", 2)
    assert "warning" not in warnings
    assert line["nearest_range"] == pytest.approx(reference["nearest_range"], rel=0.1)
    for found, truth in ((line, reference), (line["divers"][0], reference["divers"][0])):
        assert found["range"] == pytest.approx(truth["range"], rel=0.04)
        assert found["bearing"] == pytest.approx(truth["bearing"], abs=0.01)


def test_rectified_views_under_a_neutral_name_give_the_usual_geometry(pair, reference, tmp_path):
    path = write_stereo(tmp_path / "bag", pair, lens_infos(), "image")
    line, warnings = classify(path)
    assert "warning" not in warnings
    assert (line["range"], line["bearing"]) == pytest.approx(
        (reference["range"], reference["bearing"])
    )
    line, warnings = classify(path, "--mono")
    assert "taken for rectified" in warnings
    assert line["bearing"] == pytest.approx(reference["bearing"], abs=0.005)


@pytest.mark.parametrize(("kind", "other"), [("raw", "rectified"), ("rectified", "raw")])
def test_the_pictures_show_whether_a_pair_is_raw_and_expose_a_wrong_topic_name(pair, kind, other):
    truth, _ = nearest_range(pair, lens_infos(0, 0, ()), "auto")
    infos = lens_infos()
    views = list(map(unrectify, pair, infos)) if kind == "raw" else pair
    for stated in ("auto", kind):
        assert nearest_range(views, infos, stated) == (pytest.approx(truth, rel=0.1), "")
    found, warnings = nearest_range(views, infos, other)
    assert (found, f"only if they are {kind}" in warnings) == (None, True)


def test_views_of_unknown_kind_give_a_range_only_if_both_kinds_agree(pair):
    truth, _ = nearest_range(pair, lens_infos(0, 0, ()), "auto")
    found, warnings = nearest_range(pair, lens_infos(0, 0, [-0.1]), "auto")
    assert (found, "taken for rectified" in warnings) == (truth, True)
    for views in (pair, [np.zeros_like(pair[0])] * 2):
        found, warnings = nearest_range(views, lens_infos(0, 0.75, ()), "auto")
        assert (found, "neither the topics' names nor the pictures" in warnings) == (None, True)


def test_one_camera_on_both_topics_is_named(pair, tmp_path):
    infos = camera_info(), camera_info(0.12)
    path = write_stereo(tmp_path / "bag", [pair[0]] * 2, infos, frames=10)
    table = run("dare", "check-rig", path, "--model", "fast", status=1).stdout
    assert "not found in the right view" in table


@pytest.mark.parametrize(
    ("left", "right", "words"),
    [
        (0, camera_info(120), "the baseline is 120 m"),
        (0, camera_info(0.0002), "the baseline is 0.0002 m"),
        (0.12, camera_info(0.12), "the baseline is 0 m"),
        (0, camera_info(0.12, focal=660), "P matrices do not match"),
        (0, camera_info(0.12, size=(320, 240)), "right view: no bearings"),
        (0, None, "the right view has no calibration"),
        (0, camera_info(0.3), "times the range from the diver's size"),
    ],
)
def test_a_wrong_baseline_gives_no_measured_range(pair, reference, tmp_path, left, right, words):
    frames = 11 if "size" in words else 1
    path = write_stereo(tmp_path / "bag", pair, (camera_info(left), right), frames=frames)
    line, warnings = classify(path)
    assert words in warnings
    assert (line["range"], line["nearest_range"]) == (None, None)
    assert line["divers"][0]["range_estimated"]
    assert line["divers"][0]["range"] == pytest.approx(reference["divers"][0]["range"], rel=0.35)


def test_something_that_passes_before_a_diver_does_not_discredit_stereo():
    check = ScaleCheck()
    for by_stereo in [4.4] * 60 + [0.5] * 40:
        check.add(by_stereo, 4)
        assert not check.problem
    for by_stereo, is_distrusted in ((9, True), (4, False)):
        for _ in range(70):
            check.add(by_stereo, 4)
        assert bool(check.problem) == is_distrusted


def test_a_side_by_side_image_with_one_camera_info_gives_a_bearing_or_a_warning(
    pair, reference, tmp_path
):
    both = np.hstack(pair)
    path = write_views(tmp_path / "one", {"/zed/image_rect": (both, camera_info())})
    line, warnings = classify(path, "--side-by-side")
    assert line["bearing"] == pytest.approx(reference["bearing"])
    assert "the right view has no calibration" in warnings
    path = write_views(tmp_path / "two", {"/zed/image_rect": (both, camera_info(size=(1280, 480)))})
    line, warnings = classify(path)
    assert (line["divers"][0]["bearing"], "wide enough to hold two" in warnings) == (None, True)


def test_a_field_of_view_places_the_diver_of_a_picture(pair, reference, tmp_path):
    save_picture(tmp_path / "a.png", pair[0])
    degrees = math.degrees(2 * math.atan(320 / 600))
    (line,) = json_lines("dare", "classify", tmp_path / "a.png", "--fov", degrees, "--jsonl")
    (diver,), (truth,) = line["divers"], reference["divers"]
    assert diver["bearing"] == pytest.approx(truth["bearing"], abs=0.005)
    assert diver["range"] == pytest.approx(truth["range"], rel=0.35)
    run("dare", "classify", tmp_path / "a.png", "--fov", "nan", status=2)


def test_the_rig_check_names_each_fault_with_a_remedy(pair, tmp_path):
    infos = camera_info(), camera_info(120)
    path = write_stereo(tmp_path / "bag", pair, infos, frames=3, skew=25 * 10**6)
    table = run("dare", "check-rig", path, status=1).stdout
    assert "median 25.0 ms; 0 of 3 frames have a partner" in table
    table = run("dare", "check-rig", path, "--stereo-tolerance", 0.03, status=1).stdout
    (row,) = [row for row in table.splitlines() if "PROBLEM" in row]
    assert "the baseline is 120 m" in row
    assert "calibrate the cameras as a pair" in row


@pytest.mark.parametrize("name", ["image_raw", "picture"])
def test_the_node_ranges_raw_views_as_the_command_does_and_turns_its_markers(ros, pair, name):
    path = write_raw(ros.scratch / "bag", pair, name, frame_id="camera_link")
    tracks, markers = (
        ros.listen(DiverArray, "diver/tracks"),
        ros.listen(MarkerArray, "diver/markers"),
    )
    ros.start("dare_node")
    ros.start("bag_player", bag=path, feed="stereo", loop="true", rate=0.3, wait=120, settle=1)
    ros.wait(lambda: markers and markers[-1].markers[1:] and tracks[-1].nearest_range_known)
    ros.wait(lambda: markers[-1].markers[1].color.a > 0.5)  # it is faint until stereo measures
    (diver,) = tracks[-1].divers
    assert diver.range == pytest.approx(classify(path)[0]["divers"][0]["range"], rel=0.03)
    ball = markers[-1].markers[1].pose.position
    assert (ball.x, ball.y, ball.z) == pytest.approx((diver.z, -diver.x, -diver.y), abs=0.05)


def test_the_node_warns_of_a_baseline_in_millimetres(ros, pair):
    path = write_stereo(ros.scratch / "bag", pair, (camera_info(), camera_info(120)))
    tracks, diagnostics = ros.listen(DiverArray, "diver/tracks"), Diagnostics(ros, "dare_node")
    node = ros.start("dare_node")
    ros.start("bag_player", bag=path, feed="stereo", loop="true", rate=0.3, wait=120, settle=1)
    diagnostics.says("the baseline is 120 m")
    assert "the baseline is 120 m" in node.output
    assert all(diver.range_estimated or not diver.range_known for e in tracks for diver in e.divers)
