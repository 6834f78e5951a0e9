"""Test what a person reads about a match: the summary, the review page and the overlays."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from pages import lanes, pictures
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from support import json_lines, run

from nao_detector_ros.cli.match_summary import MAX_LINES, MatchSummary
from nao_detector_ros.observation import DetectedObject, Observation
from nao_detector_ros.results import box_array_fields, read_observation
from nao_detector_ros.review.least_sure import LeastSureDetections
from nao_detector_ros.review.match_page import MatchPage
from nao_detector_ros.simulation.match import Match
from onboard_common.bags.formats.records import Topic
from onboard_common.bags.migration import migrate
from onboard_common.bags.own_messages import make_message, own_types
from onboard_common.bags.writer import BagWriter, make_image
from onboard_common.review.page import Page

BOX = (100.0, 80.0, 200.0, 300.0)
GREY = np.full((480, 640, 3), 90, np.uint8)


def whole_frame_captions(path):
    """Return the (frame name, details) under each picture of each card of detections."""
    return [
        [tuple(map(unescape, each)) for each in re.findall("<b>(.*?)</b>(.*?)</figcaption>", card)]
        for card in re.findall("<article.*?</article>", path.read_text(), re.S)
    ]


def test_a_match_and_its_results_give_the_same_page_summary_and_overlays(tmp_path):
    match, recording = Match(), tmp_path / "match.mcap"
    with BagWriter(recording) as bag:
        for index in range(5):
            stamp = 10**9 + index * 10**8
            bag.write("/image", make_image(match.picture(index / 10, "top"), "bgr8", stamp), stamp)
    page, results = tmp_path / "match.html", tmp_path / "robots.mcap"
    outputs = ("--jsonl", "--report", page, "--results", results)
    lines = json_lines("nao-detector", "detect", recording, *outputs)
    objects = [line["robots"] + line["balls"] + line["goal_posts"] for line in lines]

    ids = {robot["track_id"] for line in lines for robot in line["robots"]}
    assert {int(title.split()[0][1:]) for title in lanes(page)["Robots"]} == ids != set()
    whole_frames = [each for each in pictures(page) if each.shape == (330, 440, 3)]
    assert len(whole_frames) == sum(map(len, objects))
    robot_captions = whole_frame_captions(page)[0]
    scores = [re.search(r"score (\S{4})", details)[1] for _, details in robot_captions]
    assert scores == sorted(f"{robot['score']:.2f}" for line in lines for robot in line["robots"])
    assert "0:00.4, frame 4" in dict(robot_captions)

    summary = run("nao-detector", "detect", recording).stdout
    assert set(map(int, re.findall(r"s  robot (\d+)", summary))) == ids
    assert "of 5 frames: robot in 5" in summary
    again = tmp_path / "again.html"
    assert run("nao-detector", "detect", results, "--report", again).stdout == summary
    assert lanes(again) == lanes(page)
    assert whole_frame_captions(again) == whole_frame_captions(page)

    with AnyReader([results]) as reader:
        messages = reader.messages(reader.topics["/robot_overlay"].connections)
        overlays = [reader.deserialize(data, each.msgtype) for each, _, data in messages]
    for overlay, in_frame in zip(overlays, objects, strict=True):
        corners = [[each.points[0].x, each.points[0].y] for each in overlay.points]
        assert corners == [each["box"][:2] for each in in_frame]


def test_a_picture_is_shown_with_its_box_and_its_file_name_stays_text(tmp_path):
    name, cone = "<script>a&b.png", DetectedObject("cone", BOX, 0.7)
    with Page(tmp_path / "page.html", "match") as page:
        match_page = MatchPage(page)
        match_page.add_frame(0, Observation([], [], [], ("cone",), [cone]), GREY, name)
        match_page.finish()
    assert whole_frame_captions(page.output) == [[(name, "cone, score 0.70")]]
    assert name not in page.output.read_text()
    assert lanes(page.output)["Other objects"] == ["cone"]
    blue, green, _ = pictures(page.output)[0].astype(int).transpose(2, 0, 1)
    rows, columns = np.nonzero(blue - green > 60)
    drawn = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) * 640 / 440
    assert drawn == pytest.approx(BOX, abs=8)


def test_a_long_match_keeps_each_class_and_the_least_sure_of_different_seconds():
    least_sure, random = LeastSureDetections(capacity=20), np.random.default_rng(0)
    scores = random.uniform(0.7, 1, 900)
    scores[300:330] -= 0.2  # one bad second, which alone could fill the page
    for index, score in enumerate(scores):
        objects = [
            DetectedObject("robot", BOX, score, track_id=1),
            DetectedObject("ball", BOX, 0.99),
        ]
        least_sure.add_frame(objects, str(index), index / 30, None)
    kept = [each.detected.score for each in least_sure.of_class("robot")]
    assert kept == sorted(scores.reshape(30, 30).min(1))[:10]
    assert (len(least_sure.of_class("ball")), least_sure.totals["ball"]) == (10, 900)


def test_a_long_summary_is_cut_short_and_keeps_its_totals():
    summary = MatchSummary()
    for index in range(100):
        robot = DetectedObject("robot", BOX, 0.9, "red", "own", index == 0, track_id=index + 1)
        summary.add_frame(index, Observation([robot], None, None))
    lines = summary.lines()
    assert "fallen robot 1 (red, own) in view" in lines[1]
    assert lines[MAX_LINES].startswith("... and 61 more")
    assert lines[MAX_LINES + 1] == "of 100 frames: robot in 100, fallen robot in 1"


def test_a_released_bag_of_results_opens(tmp_path):
    bag = Path(__file__).parents[1] / "common" / "bags_0.1.0" / "match.mcap"
    run("nao-detector", "detect", bag, "--report", tmp_path / "match.html")
    assert lanes(tmp_path / "match.html")["Robots"]


@pytest.mark.parametrize("posts", [0, 1, 3])
@pytest.mark.parametrize("balls", [0, 1, 2])
def test_boxes_from_before_the_taught_classes_are_read_without_definitions(balls, posts):
    field_counts = {"onboard_vision/msg/ObjectBox": 6, "onboard_vision/msg/RobotBoxArray": 8}
    old_types = get_typestore(Stores.ROS2_JAZZY)
    old_types.register(
        {
            name: (constants, fields[: field_counts.get(name)])
            for name, (constants, fields) in own_types().fielddefs.items()
            if name.startswith("onboard_vision/")
        }
    )
    observation = Observation(
        [DetectedObject("robot", BOX, 0.75)],
        [DetectedObject("ball", (0.0, 0.0, 9.0, 9.0), 0.5)] * balls,
        [DetectedObject("goal_post", BOX, 0.25)] * posts,
    )
    message = make_message("RobotBoxArray", **box_array_fields(observation, "", make_message))
    kind = message.__msgtype__
    migrated = migrate(Topic(kind), bytes(old_types.serialize_cdr(message, kind)))
    assert read_observation(own_types().deserialize_cdr(migrated, kind)) == observation
