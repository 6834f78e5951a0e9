import math
import signal

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from onboard_vision.msg import RobotBoxArray
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from support import json_lines, ros_image

from examples.harness import write_camera_bag
from onboard_common.bags import stamp_of
from onboard_common.frames import find_images, read_image

CARPET = np.full((48, 64, 3), (40, 130, 50), np.uint8)


def test_a_bag_of_real_frames_gives_what_the_command_gives(data, ros):
    bag = ros.scratch / "bag"
    write_camera_bag(find_images(data / "nao/val/images"), bag)
    expected = json_lines("nao-detector", "detect", bag, "--jsonl")
    heard = ros.listen(RobotBoxArray, "robot_boxes")
    ros.start("nao_detector_node", queue_depth=200)
    ros.start("bag_player", bag=bag, feed="camera", wait=120)
    ros.wait(lambda: len(heard) == 148)
    assert sum(len(line["robots"]) for line in expected) > 70
    for message, line in zip(heard, expected, strict=True):
        assert stamp_of(message) == line["stamp"]
        published = [
            ([r.x_min, r.y_min, r.x_max, r.y_max], r.score, r.track_id) for r in message.robots
        ]
        assert published == [(r["box"], r["score"], r["track_id"]) for r in line["robots"]]


def test_a_robot_keeps_its_id_and_gains_a_bearing(data, ros):
    picture = cv2.resize(
        read_image(find_images(data / "nao/val_loose/images")[0]).bgr(), (640, 480)
    )
    heard = ros.listen(RobotBoxArray, "robot_boxes")
    ros.start("nao_detector_node")
    camera, info = ros.advertise(Image, "image_raw"), ros.advertise(CameraInfo, "camera_info")
    camera.publish(ros_image(picture))
    ros.wait(lambda: heard)
    info.publish(CameraInfo(width=640, height=480, k=[500.0, 0, 319.5, 0, 500, 239.5, 0, 0, 1]))
    ros.spin(0.5)
    camera.publish(ros_image(picture, seconds=1.1))
    ros.wait(lambda: len(heard) == 2)
    first, second = (message.robots[0] for message in heard)
    assert (first.bearing_known, second.bearing_known, first.track_id) == (
        False,
        True,
        second.track_id,
    )
    assert second.bearing == pytest.approx(
        math.atan((320 - (second.x_min + second.x_max) / 2) / 500), abs=1e-4
    )


def test_broken_frames_are_counted_and_the_next_is_answered(ros):
    heard, reports = (
        ros.listen(RobotBoxArray, "robot_boxes"),
        ros.listen(DiagnosticArray, "/diagnostics"),
    )
    node = ros.start("nao_detector_node", queue_depth=10)
    camera = ros.advertise(Image, "image_raw")
    short, good = ros_image(CARPET), ros_image(CARPET, seconds=7)
    short.height += 1
    for image in (short, Image(), ros_image(CARPET, "martian"), good):
        camera.publish(image)

    def counts():
        own = [
            report.status[0]
            for report in reports
            if report.status[0].name.startswith(ros.namespace)
        ]
        return {pair.key: pair.value for pair in own[-1].values} if own else {}

    ros.wait(lambda: heard and counts().get("processed") == "1")
    assert [(message.header, list(message.robots)) for message in heard] == [(good.header, [])]
    assert counts()["dropped"] == "3"
    assert node.stop(signal.SIGTERM) == 0
    assert "Traceback" not in node.output


def test_a_best_effort_compressed_camera_needs_no_settings(ros):
    heard = ros.listen(RobotBoxArray, "robot_boxes")
    node = ros.start("nao_detector_node")
    camera = ros.advertise(CompressedImage, "image_raw", qos_profile_sensor_data)
    image = CompressedImage(format="jpeg", data=cv2.imencode(".jpg", CARPET)[1].tobytes())
    ros.wait(lambda: camera.publish(image) or heard)
    assert node.stop() == 0


def test_parameters_are_bounded_and_deactivating_stops_the_work(ros):
    heard = ros.listen(RobotBoxArray, "robot_boxes")
    ros.start("nao_detector_node")
    camera = ros.advertise(Image, "image_raw")
    changes = [("threshold", 1), ("threshold", 1.5), ("model", "fast")]
    parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in changes]
    results = ros.call(
        SetParameters, "nao_detector_node/set_parameters", parameters=parameters
    ).results
    assert [result.successful for result in results] == [True, False, False]
    for transition, subscribers in (
        (Transition.TRANSITION_DEACTIVATE, 0),
        (Transition.TRANSITION_ACTIVATE, 1),
    ):
        assert ros.call(
            ChangeState, "nao_detector_node/change_state", transition=Transition(id=transition)
        ).success
        ros.wait(lambda count=subscribers: camera.get_subscription_count() == count)
    ros.wait(lambda: camera.publish(ros_image(CARPET)) or heard)


@pytest.mark.parametrize(
    ("executable", "parameters", "words"),
    [
        ("nao_detector_node", {"model": "/no/such/model"}, "/no/such/model: no such folder"),
        ("nao_detector_node", {"queue_depth": 0}, "1000"),
        ("dare_node", {}, "needs a model"),
        ("caddian_node", {"hold_time": 99}, "hold_time"),
        ("bag_player", {"bag": "/no/such/bag"}, "/no/such/bag: no such file"),
    ],
)
def test_a_bad_setting_is_one_line_and_a_failure(ros, executable, parameters, words):
    node = ros.start(executable, **parameters)
    assert node.popen.wait(120) == 1
    (line,) = node.output.splitlines()
    assert words in line
