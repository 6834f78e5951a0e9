"""How a node starts: with bad parameters, after its camera, or on a read-only file system."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from support import Diagnostics, refusal, ros_image

from dare_ros.nodes.dare_node import DareSettings
from onboard_common.errors import InputError
from onboard_common.nodes.camera_node import CameraNode
from onboard_common.nodes.camera_settings import CameraSettings
from onboard_common.nodes.parameters import Parameters

NODE = "nao_detector_node"
CARPET = np.full((48, 64, 3), (40, 130, 50), np.uint8)


@pytest.fixture
def settings_from(ros, tmp_path, monkeypatch):
    """A function that returns dare_node's settings for a parameter file and more arguments."""

    def start(sections, *arguments, name="robot.yaml"):
        text = "".join(
            f"{key}:\n  ros__parameters: {{{value}}}\n" for key, value in sections.items()
        )
        (tmp_path / name).write_text(text)
        arguments = ["--ros-args", "--params-file", str(tmp_path / name), *arguments]
        monkeypatch.setattr(sys, "argv", arguments)
        node = rclpy.create_node("dare_node", namespace=ros.namespace, cli_args=arguments)
        try:
            return Parameters(node, DareSettings()).values
        finally:
            node.destroy_node()

    return start


def test_an_unknown_parameter_is_named(settings_from):
    own = {"/**/dare_node": "threshold: 0.5"}
    for sections, arguments, words in (
        (own, ["-p", "treshold:=0.5"], "no parameter treshold; did you mean threshold?"),
        (own, ["-p", "colour:=red"], "no parameter colour; it has autostart, "),
        ({"/**/dare_node": "confirm: true"}, [], "no parameter confirm"),
        ({"/**": "Side_by_Side: true"}, [], "did you mean side_by_side?"),
        (own, ["-p", "launch.side_by_side:=perhaps"], "parameter side_by_side: "),
    ):
        with pytest.raises(InputError, match=re.escape(words)):
            settings_from(sections, *arguments)
    with pytest.raises(InputError, match="no parameter colour"):
        settings_from({"/**": "colour: red"}, name="launch_params_x1")


def test_other_nodes_parameters_and_those_of_ros_are_accepted(settings_from):
    sections = {
        "/**": "confirm: true, robot: {name: nemo}, threshold: 0.5",
        "/**/caddian_node": "max_move: 5",
        "/**/dare_node": "use_sim_time: true, qos_overrides: {/tf: {publisher: {depth: 1}}}",
    }
    assert settings_from(sections).threshold == 0.5


def test_a_launch_argument_wins_over_the_file_only_if_it_is_given(settings_from):
    sections = {
        "/**": "threshold: 0.5",
        "/**/dare_node": "model: a, queue_depth: 7, encoding: yuyv",
    }
    given = ("launch.model:='7'", "launch.queue_depth:='9'", "launch.encoding:=''")
    values = settings_from(sections, *(word for each in given for word in ("-p", each)))
    assert (values.model, values.queue_depth, values.encoding) == ("7", 9, "yuyv")


@pytest.mark.parametrize("executable", ["caddian_node", "bag_player"])
def test_a_node_with_an_unknown_parameter_exits(ros, executable):
    assert "has no parameter confrim" in refusal(executable, "--ros-args", "-p", "confrim:=true")


def test_a_node_needs_no_home_or_file_libraries_and_finds_a_latched_calibration(ros):
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    info = ros.node.create_publisher(CameraInfo, "front/camera_info", latched)
    info.publish(CameraInfo(width=64, height=48, k=[50.0, 0, 32, 0, 50, 24, 0, 0, 1]))
    camera = ros.node.create_publisher(Image, "front/image_raw", 5)
    # Nothing can be made below a file, not even by root: it stands for a read-only home.
    node = ros.run(
        [
            *("env", f"HOME={__file__}/home", "ROS_HOME=", "ROS_LOG_DIR=", NODE, "--ros-args"),
            *("-r", f"__ns:={ros.namespace}/top", "-p", "other_camera:=../front"),
        ]
    )
    status, _ = Diagnostics(ros, f"top/{NODE}").wait(
        lambda _, values: values.get("calibrated") == "True",
        lambda: camera.publish(ros_image(CARPET)),
    )
    assert status.hardware_id == camera.topic_name
    loaded = Path(f"/proc/{node.popen.pid}/maps").read_text()
    assert not re.findall(r"site-packages/(av|lz4|zstandard|backports|apsw|PIL|numba)/", loaded)


def test_losses_are_unknown_where_messages_have_no_sequence_numbers(ros):
    node = CameraNode("camera_node", CameraSettings(), "debug_image")
    node.subscribe(f"{ros.namespace}/image_raw", lambda *_: None)
    (subscription,) = (each for each in node.subscriptions if each.msg_type is Image)
    reports = []
    for number in (1, None):  # rclpy gives None under Cyclone DDS
        subscription.callback(ros_image(CARPET), {"publication_sequence_number": number})
        reports.append(node.check_health().values)
    node.destroy_node()
    assert [each["dropped"] for each in reports] == [0, "unknown"]
    assert reports[1]["dropped (lost in transport)"] == "unknown"
