"""The field's lines, boundary and marks, from the network's grid to the node's topics."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onboard_vision.msg import RobotBoxArray
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from support import json_lines, refusal, ros_image, run
from visualization_msgs.msg import MarkerArray

from benchmarks.markings import HELD_OUT_MASKS, boundary_error, boundary_rows, line_hits
from nao_detector_ros.detection.classes import CLASS_NAMES, ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.field.ground import GroundProjection
from nao_detector_ros.markings.finder import decode
from nao_detector_ros.markings.found import Markings, Polyline
from nao_detector_ros.markings.grid import CHANNELS, Scans, split_grids
from nao_detector_ros.markings.results import read_markings
from nao_detector_ros.nodes.standard_markings import to_soccer_boundary, to_soccer_markings
from nao_detector_ros.observer import Interpreter, Observer
from nao_detector_ros.simulation.match import CAMERA, CAMERAS, Match
from nao_detector_ros.simulation.recording import record
from nao_detector_ros.training.markings.pictures import (
    MarkedPicture,
    read_masked_pictures,
    unknown_marks,
)
from nao_detector_ros.training.markings.targets import targets_of
from onboard_common.bags.writer import BagWriter
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import Frame
from onboard_common.images.recording import save_picture

SIZE = (640, 480)
EMPTY_FIELD = Match(players=(), speed=0, turn_rate=0)


@pytest.fixture(scope="module")
def detector():
    return Detector()


def distance_to_paint(x, y):
    """The metres from a point of the rendered field to the centre of its nearest line."""
    straight = [abs(x - 1), abs(x - 5.5), abs(abs(y) - 3), abs(x - 4.9)]
    return min(*straight, abs(math.hypot(x - 1, y) - 0.75), abs(abs(y) - 1.1) if x > 4.9 else 9)


def observed(detector, time=0.0):
    ground = GroundProjection(CAMERA, EMPTY_FIELD.head(time) @ CAMERAS["top"])
    return Observer(detector).observe(Frame(EMPTY_FIELD.picture(time)), None, CAMERA, None, ground)


@settings(max_examples=40)
@given(st.floats(0, math.pi), st.integers(3, 60), st.integers(200, 280))
def test_the_targets_for_a_line_of_any_width_decode_to_its_centre(angle, width, row):
    along, mask = np.array([math.cos(angle), math.sin(angle)]), np.zeros((480, 640, 2), np.uint8)
    ends = [np.round((320, row) + side * 900 * along).astype(int).tolist() for side in (-1, 1)]
    cv2.line(mask, *ends, (255, 0), width)
    mask[..., 1] = 255
    targets = targets_of(MarkedPicture(np.zeros((480, 640, 3), np.uint8), mask, unknown_marks()))
    for scans in targets[:2]:
        scans[0] = np.where(scans[0] == 1, 5, -5)
    no_marks = np.full((1, 20, 30, 40), -9, np.float32)
    field = 5 * targets.field[None]
    scans = Scans(targets.vertical[None], targets.horizontal[None], field, no_marks)
    lines = decode(scans, SIZE).lines
    misses = (np.concatenate([each.points for each in lines]) - (320, row)) @ (-along[1], along[0])
    assert np.abs(misses).max() < 3
    assert sum(math.dist(*each.points[[0, -1]]) for each in lines) > 350


@settings(max_examples=20)
@given(st.integers(0, 1000), st.floats(0.1, 30))
def test_any_grid_decodes_to_finite_points_in_the_picture(seed, spread):
    grid = np.random.default_rng(seed).normal(3, spread, (1, CHANNELS, 30, 40)).astype(np.float32)
    markings = decode(split_grids(grid), (320, 240))
    points = [each.points for each in [*markings.lines, markings.boundary] if each]
    points = np.concatenate([np.zeros((0, 2)), *points, *([each.point] for each in markings.marks)])
    assert ((points >= 0) & (points <= (320, 240))).all()


def test_rendered_lines_and_crossings_are_placed_on_the_ground(detector):
    markings = observed(detector, 0.7).markings
    places = np.concatenate([each.ground for each in markings.lines if each.ground is not None])
    near = places[np.hypot(*places.T) < 2.5]
    assert len(near) > 30
    assert np.percentile([distance_to_paint(*each) for each in near], 90) < 0.04
    (crossing,) = [each for each in markings.crossings if each.kind == "X"]
    assert crossing.ground == pytest.approx((1, 0.75), abs=0.08)


def test_real_lines_and_boundaries_of_another_venue_are_found(detector, data):
    masked = read_masked_pictures(data / "nao/field_masks")
    pictures = [picture for path, picture in masked.items() if path.match(HELD_OUT_MASKS)]
    found = [detector.find(Frame(each.pixels)).markings for each in pictures]
    points, centres = map(np.concatenate, zip(*map(line_hits, found, pictures), strict=True))
    assert points.mean() > 0.9
    assert centres.mean() > 0.8
    assert np.median(list(map(boundary_error, map(boundary_rows, found), pictures))) < 15


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_has_no_lines(detector, level):
    markings = detector.find(Frame(np.full((480, 640, 3), level, np.uint8))).markings
    assert (markings.lines, markings.marks) == ([], [])


def test_without_a_pose_a_robot_above_the_boundary_is_dropped():
    boxes = [(100, 20, 130, 90, 0.9, ROBOT), (300, 100, 350, 195, 0.8, ROBOT)]

    def kept(edge):
        boundary = edge and Polyline(np.array([(0, edge), (640, edge)]), 1)
        markings = Markings([], boundary, [], [])
        seen = Interpreter(CLASS_NAMES).interpret(
            Detections.from_rows(boxes), SIZE, None, None, None, markings
        )
        return [each.box[0] for each in seen.robots]

    assert kept(200) == [300]
    assert kept(None) == kept(480) == [100, 300]  # a near robot may hide all of the field


def test_json_has_the_markings_in_the_pictures_own_pixels_unless_they_are_off(tmp_path):
    picture = EMPTY_FIELD.picture(0.7)
    save_picture(tmp_path / "a.png", picture)
    save_picture(tmp_path / "b.png", cv2.resize(picture, (1280, 960)))
    small, large = json_lines("nao-detector", "detect", tmp_path, "--jsonl")
    assert small["lines"]
    assert all(each["ground"] is None for each in small["lines"])
    assert (small["field_boundary"][0][0], small["field_boundary"][-1][0]) == (0, 640)
    assert np.allclose(large["field_boundary"], np.multiply(small["field_boundary"], 2), atol=20)
    off, _ = json_lines("nao-detector", "detect", tmp_path, "--jsonl", "--no-markings")
    assert off["lines"] is off["field_boundary"] is off["crossings"] is None


def test_the_node_publishes_what_the_command_prints_and_points_for_localisation(ros):
    path = ros.scratch / "field.mcap"
    with BagWriter(path) as bag:
        record(EMPTY_FIELD, bag, 1, 4, ros.namespace)
    kinds = {
        "robot_boxes": RobotBoxArray,
        "line_points": PointCloud2,
        "marking_markers": MarkerArray,
    }
    boxes, clouds, markers = (ros.listen(kinds[topic], f"camera/top/{topic}") for topic in kinds)
    node = ros.start("nao_detector_node", "/camera/top", queue_depth=20)
    ros.wait(lambda: "active" in node.output)
    ros.start("bag_player", bag=path, wait=120)
    ros.wait(lambda: len(boxes) == 4 and markers and clouds)
    ros.wait(lambda: clouds[-1].header.stamp == boxes[-1].header.stamp)

    topic = f"{ros.namespace}/camera/top/image_raw"
    line = json_lines("nao-detector", "detect", path, "--topic", topic, "--jsonl")[-1]
    published = read_markings(boxes[-1])
    for printed, each in zip(line["lines"], published.lines, strict=True):
        assert np.allclose(printed["points"], each.points, atol=0.06)
    assert [each["kind"] for each in line["crossings"]] == [e.kind for e in published.crossings]
    points = np.frombuffer(clouds[-1].data, np.float32).reshape(-1, 3)
    assert clouds[-1].header.frame_id == "base_footprint"
    assert np.median([distance_to_paint(x, y) for x, y, _ in points]) < 0.03
    assert {"line", "boundary"} <= {each.ns for each in markers[-1].markers}


def test_a_node_with_markings_off_says_that_they_are_unknown(ros):
    ros.start("nao_detector_node", markings="false")
    results, camera = ros.listen(RobotBoxArray, "robot_boxes"), ros.advertise(Image, "image_raw")
    image = ros_image(EMPTY_FIELD.picture(0))
    ros.wait(lambda: camera.publish(image) or results)
    assert (results[0].markings_known, list(results[0].lines)) == (False, [])


def test_the_soccer_messages_carry_segments_crossings_and_the_boundary(detector):
    soccer = pytest.importorskip("soccer_vision_2d_msgs.msg")
    observation = observed(detector, 0.7)
    markings = to_soccer_markings(soccer, Header(), observation)
    assert len(markings.segments) >= len(observation.markings.lines)
    assert 4 in [each.num_rays for each in markings.intersections]
    boundary = to_soccer_boundary(soccer, Header(), observation)
    assert (boundary.points[0].x, boundary.points[-1].x) == (0, 640)


def test_a_short_training_adds_markings_to_a_model_without_changing_its_boxes(tmp_path):
    frames, masks = tmp_path / "frames", tmp_path / "masks"
    picture = Match().picture(0)
    save_picture(frames / "train/images/a_001.png", picture)
    (frames / "train/labels").mkdir()
    (frames / "train/labels/a_001.txt").write_text("0 0.74 0.37 0.13 0.36\n")
    (frames / "data.yaml").write_text("names: [robot]\n")
    save_picture(masks / "images/a.png", picture)
    train = ("nao-detector", "train-markings", frames, "--from", "fast", "--masks", masks)
    assert "has no mask" in refusal(*train, "--output", tmp_path / "model")
    values = np.zeros_like(picture)
    values[160:] = 1 + (picture[160:].min(2, keepdims=True) > 200)
    save_picture(masks / "masks/a.png", values)
    run(*train, "--effort", 0.001, "--output", tmp_path / "model")
    boxes, markings = Detector(tmp_path / "model").find(Frame(picture))
    assert markings is not None
    assert np.array_equal(boxes.xyxy, Detector("fast").detect(Frame(picture)).xyxy)
