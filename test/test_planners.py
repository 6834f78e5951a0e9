"""What planners and analysis tools read: standard messages and result bags."""

import importlib.util
import json
import re
from contextlib import closing

import numpy as np
import pytest
from onboard_vision.msg import (
    DiverAction,
    DiverCommand,
    DiverOrder,
    DiverSign,
    DiverStatus,
    RobotBoxArray,
)
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import Image
from support import (
    draw_pair,
    json_lines,
    refusal,
    ros_image,
    run,
    save_pair,
    write_stereo_bag,
)

from dare_ros.simulation.dive import Dive
from onboard_common.bags.writer import BagWriter, make_camera_info, make_image
from onboard_common.images.frames import find_images, read_image
from onboard_common.images.recording import save_picture
from onboard_common.messages import stamp_of
from scripts.harness import write_camera_bag

KINDS = {
    "/robot_boxes": RobotBoxArray,
    "/diver/action": DiverAction,
    "/diver/sign": DiverSign,
    "/diver/status": DiverStatus,
    "/diver/command": DiverCommand,
}


def read_results(path):
    """Return a bag's messages by topic as rclpy reads them. Its own definitions must agree."""
    found = {}
    with AnyReader([path]) as reader:
        for connection, time, data in reader.messages(
            [each for each in reader.connections if each.topic in KINDS]
        ):
            message = deserialize_message(bytes(data), KINDS[connection.topic])
            assert stamp_of(reader.deserialize(data, connection.msgtype)) == stamp_of(message)
            found.setdefault(connection.topic, []).append((time, message))
    return found


def test_a_games_results_are_a_bag(data, tmp_path):
    write_camera_bag(find_images(data / "nao/val_loose/images")[:5], tmp_path / "game")
    detect = ("nao-detector", "detect", tmp_path / "game", "--jsonl")
    lines = json_lines(*detect, "--results", tmp_path / "robots.mcap")
    results = read_results(tmp_path / "robots.mcap")["/robot_boxes"]
    assert all(line["robots"] for line in lines)
    assert [
        (time, each.header.frame_id, [[r.x_min, r.y_min, r.x_max, r.y_max] for r in each.robots])
        for time, each in results
    ] == [(line["stamp"], "camera", [r["box"] for r in line["robots"]]) for line in lines]
    assert "exists" in refusal(*detect, "--results", tmp_path / "robots.mcap")


def test_a_dives_commands_are_listed_with_their_times_and_written(shape_model, tmp_path):
    random = np.random.default_rng(5)
    message = [*np.repeat(["start_comm", "boat", "end_comm", "none", "none"], 10)]
    confirmation = [*np.repeat(["start_comm", "none", "end_comm", "none"], [10, 3, 10, 20])]
    labels = ["none"] * 60 + message * 2 + confirmation
    bag = write_stereo_bag(tmp_path / "dive", [draw_pair(label, random) for label in labels])
    classify = ("dare", "classify", bag, "--model", shape_model, "--jsonl")
    done = run(*classify, "--results", tmp_path / "results")
    results = read_results(tmp_path / "results")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each.label for _, each in results["/diver/action"]] == [each["label"] for each in lines]
    ((time, command),) = results["/diver/command"]
    assert (command.id, [order.action for order in command.orders]) == (1, [DiverOrder.BOAT])
    assert [line["stamp"] for line in lines if line["command"]] == [stamp_of(command)]
    assert f"{(time - lines[0]['stamp']) / 1e9:.1f} s  command 1: boat" in done.stderr
    assert DiverStatus.STATE_ACCEPTED in [each.state for _, each in results["/diver/status"]]
    assert re.findall(r"read back: (.*)", done.stderr) == [
        "boat (not confirmed)",
        "boat (confirmed)",
    ]
    assert len(results["/diver/sign"]) == 8
    unconfirmed = json_lines(*classify, "--caddian", "confirm=false")
    assert [line["command"]["id"] for line in unconfirmed if line["command"]] == [1, 2]
    assert "--caddian speed" in refusal(*classify, "--caddian", "speed=2")


def test_a_bags_calibration_gives_the_range_or_names_a_swap_and_stuck_stamps_are_named(tmp_path):
    scene = Dive(["up"], distance=1.5).scene_at(7)
    views, path = scene.pair(np.random.default_rng(0)), tmp_path / "dive.mcap"
    with closing(BagWriter(path)) as bag:
        for time in range(12):
            for side, baseline in (("left", 0), ("right", scene.baseline)):
                info = make_camera_info(640, 480, scene.focal, baseline, 0)
                bag.write(f"/{side}/camera_info", info, time)
            for topic, view in zip(("/left/image", "/right/image"), views, strict=True):
                bag.write(topic, make_image(view, "bgr8", 0), time)
            bag.write("/both", make_image(np.hstack(views), "bgr8", 0), time)
    distance = np.linalg.norm(scene.held_up[0].capsules[:, :3].mean(0))
    for options in ([], ["--side-by-side", "--left-topic", "both"]):
        done = run("dare", "classify", path, "--jsonl", *options)
        ranges = [json.loads(line)["range"] for line in done.stdout.splitlines()]
        assert ranges == pytest.approx([distance] * 12, rel=0.1)
        assert "signs cannot be timed" in done.stderr
    swapped = ("--left-topic", "right/image", "--right-topic", "left/image")
    assert "left and right are swapped" in run("dare", "classify", path, *swapped, status=1).stderr


def test_side_by_side_pictures_give_what_pairs_give(shape_model, tmp_path):
    save_pair(tmp_path / "pairs/a", draw_pair("boat", np.random.default_rng(0)))
    views = [read_image(path).bgr() for path in find_images(tmp_path / "pairs")]
    save_picture(tmp_path / "joined/a.png", np.hstack(views))
    (pair,), (joined,) = (
        json_lines("dare", "classify", tmp_path / name, "--model", shape_model, "--jsonl", *flags)
        for name, *flags in (["pairs"], ["joined", "--side-by-side"])
    )
    assert (joined["label"], joined["score"]) == ("boat", pair["score"])


@pytest.mark.parametrize(
    ("executable", "parameter", "package"),
    [
        ("dare_node", "publish_vision_msgs", "vision_msgs"),
        ("nao_detector_node", "publish_soccer_msgs", "soccer_vision_2d_msgs"),
    ],
)
def test_a_missing_package_is_named(ros, executable, parameter, package):
    if importlib.util.find_spec(package):
        pytest.skip(f"{package} is installed")
    node = ros.start(executable, **{parameter: "true"})
    assert node.popen.wait(120) == 1
    assert f"needs the package {package}: install ros-" in node.output


def test_robots_as_standard_messages(data, ros):
    vision = pytest.importorskip("vision_msgs.msg")
    soccer = pytest.importorskip("soccer_vision_2d_msgs.msg")
    heard = [
        ros.listen(RobotBoxArray, "robot_boxes"),
        ros.listen(vision.Detection2DArray, "detections"),
        ros.listen(soccer.RobotArray, "robots_in_image", 1),  # as soccer_ipm subscribes
    ]
    ros.start("nao_detector_node", publish_vision_msgs="true", publish_soccer_msgs="true")
    image = ros_image(read_image(find_images(data / "nao/val_loose/images")[0]).bgr())
    ros.advertise(Image, "image_raw").publish(image)
    ros.wait(lambda: all(heard))
    (own,), (detections,), (robots,) = heard
    assert own.robots
    assert detections.header == robots.header == image.header
    for box, detection, robot in zip(own.robots, detections.detections, robots.robots, strict=True):
        centre = robot.bb.center.position
        assert detection.bbox == robot.bb
        assert (centre.x - robot.bb.size_x / 2, centre.y + robot.bb.size_y / 2) == pytest.approx(
            (box.x_min, box.y_max)
        )
        guess = detection.results[0].hypothesis
        assert (guess.class_id, detection.id) == ("robot", str(box.track_id))
        assert guess.score == robot.confidence.confidence == box.score


def test_divers_as_standard_messages(ros):
    vision = pytest.importorskip("vision_msgs.msg")
    heard = ros.listen(vision.Detection2DArray, "diver/track_detections")
    ros.start("dare_node", publish_vision_msgs="true", mono="true")
    picture = Dive(["up"], distance=2).scene_at(0).photograph(np.random.default_rng(0))
    ros.advertise(Image, "left/image_rect_color").publish(ros_image(picture))
    ros.wait(lambda: heard)
    (diver,) = heard[0].detections
    assert (diver.id, diver.results[0].hypothesis.class_id) == ("1", "diver")


def test_actions_as_standard_messages(shape_model, ros):
    vision = pytest.importorskip("vision_msgs.msg")
    heard = ros.listen(vision.Classification, "diver/classification")
    ros.start("dare_node", model=shape_model, publish_vision_msgs="true", side_by_side="true")
    camera = ros.advertise(Image, "left/image_rect_color")
    for label in ("boat", "none"):
        camera.publish(ros_image(np.hstack(draw_pair(label, np.random.default_rng(0)))))
    ros.wait(lambda: len(heard) == 2)
    assert [[guess.class_id for guess in each.results] for each in heard] == [["boat"], []]
    assert heard[0].header.frame_id == "eye"
