"""Test that another detector's vision_msgs boxes give ground positions and a field list."""

import math
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
from onboard_vision.msg import RobotBoxArray, RobotTrackArray
from rigs import camera_info
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header
from support import Diagnostics
from tf2_msgs.msg import TFMessage

from nao_detector_ros.external_boxes import ExternalBoxReader
from nao_detector_ros.simulation.match import CAMERAS, FOCAL, Match, Player
from nao_detector_ros.simulation.recording import make_transforms
from onboard_common.bags.formats.records import standard_types
from onboard_common.errors import BadFrameError
from onboard_common.nodes.standard_messages import make_detection

SIZE = (640, 480)


def detection(x=100.0, y=200.0, width=40.0, height=80.0, theta=0.0, scores=(("nao", 0.9),)):
    """Return the fields of a Detection2D, so that the reader is tested without vision_msgs too."""
    centre = SimpleNamespace(position=SimpleNamespace(x=x, y=y), theta=theta)
    hypotheses = [SimpleNamespace(class_id=name, score=score) for name, score in scores]
    return SimpleNamespace(
        bbox=SimpleNamespace(center=centre, size_x=width, size_y=height),
        results=[SimpleNamespace(hypothesis=each) for each in hypotheses],
    )


def read(reader, *detections):
    return reader.read(SimpleNamespace(detections=detections), SIZE, min_score=0.3)


def test_classes_are_mapped_and_boxes_are_made_upright_clipped_and_sorted():
    reader = ExternalBoxReader({"robot": "NAO, k1", "ball": "", "goal_post": "7"})
    found = read(
        reader,
        detection(x=10, scores=[("referee", 0.2), ("K1", 0.5)]),
        detection(theta=math.pi / 2, scores=[("7", 0.75)]),
        detection(scores=[("nao", 0.25)]),
        detection(scores=[("referee", 0.9), ("nao", 0.4)]),
    )
    assert [reader.labels[each] for each in found.class_id] == ["goal_post", "robot"]
    assert found.xyxy == pytest.approx(np.array([[60, 180, 140, 220], [0, 160, 30, 240]]))
    assert (reader.labels, reader.ignored) == (["robot", "goal_post"], {"referee"})
    assert len(read(reader)) == 0
    with pytest.raises(ValueError, match="nao is listed twice"):
        ExternalBoxReader({"robot": "nao", "ball": "NAO"})


@pytest.mark.parametrize(
    "fault",
    [
        {"x": 0.5, "y": 0.5, "width": 0.1, "height": 0.3},
        {"x": 900},
        {"y": math.nan},
        {"height": math.inf},
        {"width": -40},
        {"theta": math.nan},
        {"scores": []},
        {"scores": [("nao", 90)]},
        {"scores": [("nao", math.nan)]},
    ],
)
def test_a_frame_with_an_impossible_box_is_refused_and_never_read_as_empty(fault):
    with pytest.raises(BadFrameError):
        read(ExternalBoxReader({"robot": "nao"}), detection(), detection(**fault))


@pytest.mark.skipif(find_spec("vision_msgs") is not None, reason="vision_msgs is installed")
def test_without_vision_msgs_the_node_names_the_package(ros):
    node = ros.start("nao_locator_node")
    assert node.popen.wait(120) == 1
    assert "needs the package vision_msgs" in node.output


def test_another_detectors_boxes_of_tall_robots_become_a_field_list(ros):
    vision_msgs = pytest.importorskip("vision_msgs.msg")
    match = Match((Player(2.5, 0.6, "red", size=1.62), Player(3, -0.8, "red", size=1.62)))
    boxes, lists = ros.listen(RobotBoxArray, "robot_boxes"), ros.listen(RobotTrackArray, "robots")
    diagnostics = Diagnostics(ros, "nao_locator_node")
    node = ros.start("nao_locator_node", robot_classes="k1", robot_height=0.95)
    ros.start("nao_field_node", robot_height=0.95)
    detector = ros.advertise(vision_msgs.Detection2DArray, "detections")
    infos = ros.node.create_publisher(CameraInfo, "camera_info", 5)
    transforms = ros.node.create_publisher(TFMessage, "/tf", 100)
    header = Header(frame_id="eye")
    link = ("base_footprint", "eye", match.head(0) @ CAMERAS["top"])

    def publish(label, with_info=True):
        stamp = header.stamp.sec * 10**9 + header.stamp.nanosec + 10**8
        header.stamp.sec, header.stamp.nanosec = divmod(stamp, 10**9)
        sent = [(transforms, make_transforms(stamp, [link])), (infos, camera_info(focal=FOCAL))]
        for publisher, message in sent if with_info else sent[:1]:
            publisher.publish(bytes(standard_types().serialize_cdr(message, message.__msgtype__)))
        found = [make_detection(vision_msgs, header, box, label, 0.9) for box in match.boxes(0)]
        detector.publish(vision_msgs.Detection2DArray(header=header, detections=found))
        ros.spin(0.05)

    diagnostics.says("the image's size is unknown", lambda: publish("k1", with_info=False))
    assert not boxes
    diagnostics.says("only the classes 0: check robot_classes", lambda: publish("0"))
    ros.wait(lambda: publish("k1") or (lists and len(lists[-1].robots) == 2))
    positions = [(each.position.x, each.position.y) for each in lists[-1].robots]
    assert np.array(positions) == pytest.approx(match.positions(0), abs=0.15)
    assert (boxes[-1].header.frame_id, boxes[-1].balls_known) == ("eye", False)
    diagnostics.wait(lambda status, _: status.level == status.OK, lambda: publish("k1"))
    assert node.stop() == 0
