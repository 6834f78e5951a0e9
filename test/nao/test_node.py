"""Test nao_detector_node as a real process: its results, its start and its exit."""

import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from onboard_vision.msg import RobotBoxArray
from sensor_msgs.msg import Image
from support import json_lines, ros_image

from nao_detector_ros.detection.manifest import SHIPPED_MODELS
from onboard_common.images.frames import find_images
from onboard_common.messages import stamp_of
from scripts.harness import write_camera_bag

CARPET = np.full((48, 64, 3), (40, 130, 50), np.uint8)


def test_a_bag_of_real_frames_gives_what_the_command_gives(data, ros):
    bag = ros.scratch / "bag"
    write_camera_bag(find_images(data / "nao/val/images"), bag)
    expected = json_lines("nao-detector", "detect", bag, "--jsonl")
    heard = ros.listen(RobotBoxArray, "robot_boxes")
    ros.start("nao_detector_node", queue_depth=200)
    ros.wait(lambda: ros.node.count_publishers(f"{ros.namespace}/robot_boxes"))
    ros.start("bag_player", bag=bag, feed="camera", wait=120)
    ros.wait(lambda: len(heard) == 148)
    assert sum(len(line["robots"]) for line in expected) > 70
    for message, line in zip(heard, expected, strict=True):
        assert stamp_of(message) == line["stamp"]
        published = [
            ([r.x_min, r.y_min, r.x_max, r.y_max], r.score, r.track_id) for r in message.robots
        ]
        assert published == [(r["box"], r["score"], r["track_id"]) for r in line["robots"]]


def test_two_cameras_started_together_keep_their_results_apart(ros):
    names = ("top", "bottom")
    heard = [ros.listen(RobotBoxArray, f"{name}/robot_boxes") for name in names]
    nodes = [ros.start("nao_detector_node", f"/{name}") for name in names]
    cameras = [ros.node.create_publisher(Image, f"{name}/image_raw", 5) for name in names]

    def both_answer():
        for seconds, camera in enumerate(cameras):
            camera.publish(ros_image(CARPET, seconds=seconds))
        return all(len(messages) > 3 for messages in heard)

    ros.wait(both_answer)
    assert [{each.header.stamp.sec for each in messages} for messages in heard] == [{0}, {1}]
    assert [nodes[0].stop(signal.SIGINT), nodes[1].stop(signal.SIGTERM)] == [0, 0]
    assert not any("Traceback" in node.output for node in nodes)


def test_ctrl_c_during_the_imports_is_a_clean_exit(ros):
    node = ros.start("nao_detector_node")
    ros.wait(lambda: "rclpy" in Path(f"/proc/{node.popen.pid}/maps").read_text())
    assert node.stop() == 0
    assert "Traceback" not in node.output


@pytest.mark.parametrize("executable", ["dare_node", "nao-detector"])
def test_an_executable_names_the_python_that_built_it(executable):
    interpreter = Path(shutil.which(executable)).read_text().partition("\n")[0].removeprefix("#!")
    assert Path(interpreter).parent == Path(sys.executable).parent


@pytest.mark.parametrize(
    ("executable", "parameters", "words"),
    [
        ("nao_detector_node", {"model": "/no/such/model"}, "/no/such/model: no such folder"),
        ("nao_detector_node", {"queue_depth": 0}, "1000"),
        ("dare_node", {"model": SHIPPED_MODELS / "fast"}, "it is for the nao_detector pipeline"),
        ("caddian_node", {"hold_time": 99}, "hold_time"),
        ("bag_player", {"bag": "/no/such/bag"}, "/no/such/bag: no such file"),
    ],
)
def test_a_bad_setting_ends_the_node_with_one_line(ros, executable, parameters, words):
    node = ros.start(executable, **parameters)
    assert node.popen.wait(120) == 1
    (line,) = [line for line in node.output.splitlines() if "[rmw_" not in line]
    assert words in line
