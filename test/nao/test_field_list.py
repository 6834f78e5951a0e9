"""The field list of a bag's two cameras: from the command, and the same from the node."""

import math
import re
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped, TwistWithCovarianceStamped
from nav_msgs.msg import Odometry
from onboard_vision.msg import BallTrack, RobotBoxArray, RobotTrackArray
from pages import lanes
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from support import json_lines, refusal, run
from visualization_msgs.msg import MarkerArray

from nao_detector_ros.cli.cameras import CameraSource, choose_cameras
from nao_detector_ros.field_results import field_json, read_field
from nao_detector_ros.simulation.ball import Kick
from nao_detector_ros.simulation.match import Match
from nao_detector_ros.simulation.recording import START, record
from onboard_common.bags.own_messages import make_message
from onboard_common.bags.writer import BagWriter, make_header, make_image
from onboard_common.errors import InputError
from onboard_common.messages import stamp_of

MATCH = Match(sweep=0, ball=(1.3, 0.3), kicks=(Kick(0.4, (0.1, -0.7)),))
SECONDS, RATE = 1.2, 10
FRAMES = 12  # of each camera
DETECT = ("nao-detector", "detect")


def odometry_at(stamp):
    pose = MATCH.footprint((stamp - START) / 1e9)
    message = make_message("nav_msgs/msg/Odometry", header=make_header(stamp, "odom"))
    point, rotation = message.pose.pose.position, message.pose.pose.orientation
    point.x, point.y, point.z, rotation.x, rotation.y, rotation.z, rotation.w = map(float, pose)
    return message


def read_bag(path, kinds):
    """Return the (topic, message) pairs of the topics in `kinds`, as rclpy reads them."""
    with AnyReader([path]) as reader:
        return [
            (connection.topic, deserialize_message(bytes(data), kinds[connection.topic]))
            for connection, _, data in reader.messages()
            if connection.topic in kinds
        ]


def leaves(value):
    """Flatten nested JSON into a list, which pytest.approx can compare."""
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [leaf for each in items for leaf in leaves(each)]
    return [value]


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    """A bag in which the ball is kicked, and what `detect` makes of it. It has odometry twice."""
    folder = tmp_path_factory.mktemp("game")
    with BagWriter(folder / "game.mcap") as bag:
        record(MATCH, bag, SECONDS, RATE)
        for stamp in range(START, START + 13 * 10**8, 10**8):
            bag.write("/odom", odometry_at(stamp), stamp)
    outputs = ("--results", folder / "results.mcap", "--output", folder / "pictures")
    lines = json_lines(*DETECT, folder / "game.mcap", "--jsonl", *outputs)
    return SimpleNamespace(folder=folder, lines=lines)


def test_the_command_follows_a_rolling_ball_from_pixels(game):
    assert [line["camera"] for line in game.lines] == ["top", "bottom"] * FRAMES
    first, last = game.lines[0]["field"], game.lines[-1]["field"]
    assert (first["ball"], first["robots"]) == (None, [])
    assert last["odometry_known"]
    assert last["robots"]
    position, velocity = MATCH.ball_motion((last["stamp"] - START) / 1e9)
    assert math.dist(last["ball"]["position"], position) < 0.03 * math.hypot(*position)
    assert math.dist(last["ball"]["velocity"], velocity) < 0.1

    pictures = sorted((game.folder / "pictures").iterdir())
    assert len(pictures) == FRAMES
    assert cv2.imread(str(pictures[-1])).shape == (480, 640 + 640 + 480, 3)


def test_the_node_gives_what_the_command_gives(game, ros):
    topics = ["/camera/top/robot_boxes", "/camera/bottom/robot_boxes"]
    lists, balls = ros.listen(RobotTrackArray, "robots"), ros.listen(BallTrack, "ball")
    poses = ros.listen(PoseWithCovarianceStamped, "ball_pose")
    twists = ros.listen(TwistWithCovarianceStamped, "ball_twist")
    markers = ros.listen(MarkerArray, "robot_markers")
    node = ros.start("nao_field_node", odom_frame="nowhere")
    ros.wait(lambda: "active" in node.output)
    odometer = ros.node.create_publisher(Odometry, "odom", 100)
    detectors = {topic: ros.advertise(RobotBoxArray, topic[1:]) for topic in topics}
    outputs = [f"{ros.namespace}/{name}" for name in ("robots", "ball", "ball_pose", "ball_twist")]
    ros.wait(
        lambda: odometer.get_subscription_count() and all(map(ros.node.count_publishers, outputs))
    )
    ros.spin(0.5)
    for _, odometry in read_bag(game.folder / "game.mcap", {"/odom": Odometry}):
        odometer.publish(odometry)
    ros.spin(0.2)
    frames = read_bag(game.folder / "results.mcap", dict.fromkeys(topics, RobotBoxArray))
    for count, (topic, boxes) in enumerate(frames, 1):
        detectors[topic].publish(boxes)
        ros.wait(lambda count=count: len(lists) == len(balls) == count)

    # Like the node, the command falls back on the odometry topic if /tf has none.
    lines = json_lines(*DETECT, game.folder / "game.mcap", "--jsonl", "--odom-frame", "nowhere")
    assert lines[-1]["field"]["odometry_known"]
    for line, tracks, ball in zip(lines, lists, balls, strict=True):
        published = field_json(read_field(tracks, ball))
        assert leaves(published) == pytest.approx(leaves(line["field"]), abs=1e-4)

    ros.wait(lambda: len(poses) == len(twists) == len(frames))
    assert (poses[0].pose.covariance[0], twists[0].twist.covariance[7]) == (1000, 1000)
    pose, twist, ball = poses[-1].pose, twists[-1].twist, balls[-1]
    assert poses[-1].header == twists[-1].header == ball.header
    assert pose.covariance[[0, 1, 6, 7]] == pytest.approx(ball.position.covariance)
    assert (pose.pose.position.x, twist.twist.linear.y) == pytest.approx(
        (ball.position.x, ball.velocity_y)
    )
    parts = {"ball", "ball_ellipse", "ball_velocity"}
    ros.wait(lambda: markers and parts <= {each.ns for each in markers[-1].markers})


def test_the_bag_of_results_holds_the_list_and_can_be_reviewed(game, tmp_path):
    results = game.folder / "results.mcap"
    recorded = read_bag(results, {"/robots": RobotTrackArray, "/ball": BallTrack})
    tracks, ball = (dict(recorded)[topic] for topic in ("/robots", "/ball"))
    assert (ball.header.frame_id, stamp_of(ball)) == ("base_footprint", game.lines[-1]["stamp"])
    last = field_json(read_field(tracks, ball))
    assert leaves(last) == pytest.approx(leaves(game.lines[-1]["field"]), abs=1e-5)

    outputs = ("--field-view", tmp_path / "above", "--report", tmp_path / "page.html")
    summary = run(*DETECT, results, *outputs).stdout
    assert re.search(r"s  ball rolls at 0\.\d m/s", summary)
    assert "  ball at ({:.1f}, {:.1f})".format(*last["ball"]["position"]) in summary
    assert f"bottom camera, of {FRAMES} frames" in summary
    assert len(list((tmp_path / "above").iterdir())) == FRAMES
    assert "ball (top)" in lanes(tmp_path / "page.html")["Ball"]


def test_two_cameras_are_found_by_their_names_or_else_named(tmp_path):
    def bag_with(*topics):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.mcap"
        with BagWriter(path) as bag:
            for topic in topics:
                bag.write(topic, make_image(np.zeros((8, 8, 3), np.uint8), "bgr8", 1), 1)
        return path

    def choose(path, only=(None, ""), top=(None, ""), bottom=(None, "")):
        cameras = choose_cameras(path, *(CameraSource(*each) for each in (only, top, bottom)))
        return {name: each.topic for name, each in cameras.items()}

    naoqi = bag_with("/camera/front/image", "/camera/bottom/image", "/camera/front/debug_image")
    assert choose(naoqi) == {"top": "/camera/front/image", "bottom": "/camera/bottom/image"}
    unnamed = bag_with("/a/image", "/b/image")
    named = choose(unnamed, top=("b/image", ""), bottom=("a/image", ""))
    assert named == {"top": "/b/image", "bottom": "/a/image"}
    for cause, path, options in (
        ("set --bottom-topic", unnamed, {"top": ("/a/image", "")}),
        ("both cameras", naoqi, {"top": ("/camera/bottom/image", "")}),
        ("--top-frame", naoqi, {"only": (None, "eye")}),
        ("--camera-frame", unnamed, {"only": ("/a/image", ""), "top": (None, "eye")}),
    ):
        with pytest.raises(InputError, match=cause):
            choose(path, **options)
    two_robots = bag_with("/a/top/image", "/a/bottom/image", "/b/top/image", "/b/bottom/image")
    assert "/a/bottom/image, /a/top/image, /b/bottom/image" in refusal(*DETECT, two_robots)
