"""Test positions and tracks through the real nodes, with /tf sent over DDS."""

import math

import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from onboard_vision.msg import GroundPosition, RobotBox, RobotBoxArray, RobotTrackArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from support import Diagnostics, json_lines, ros_image, run, set_parameters
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from nao_detector_ros.simulation.match import CAMERA, CAMERAS, Match
from nao_detector_ros.simulation.recording import START, record
from onboard_common.bags.writer import BagWriter
from onboard_common.geometry.pose import Pose
from onboard_common.messages import stamp_of

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def stamped(message, seconds):
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(seconds * 1e9), 10**9)
    return message


def fill_pose(position, orientation, pose):
    position.x, position.y, position.z = map(float, pose[:3])
    orientation.x, orientation.y, orientation.z, orientation.w = map(float, pose[3:])


def transform(parent, child, pose, seconds):
    link = stamped(TransformStamped(child_frame_id=child), seconds)
    link.header.frame_id = parent
    fill_pose(link.transform.translation, link.transform.rotation, pose)
    return TFMessage(transforms=[link])


def test_a_recorded_match_becomes_one_list_that_outlasts_a_head_turn(ros):
    match, path = Match(sweep_seconds=3), ros.scratch / "match.mcap"
    with BagWriter(path) as bag:
        record(match, bag, 3, 5, ros.namespace)
    topics = [f"camera/{camera}/robot_boxes" for camera in CAMERAS]
    top, bottom = (ros.listen(RobotBoxArray, topic) for topic in topics)
    lists, markers = ros.listen(RobotTrackArray, "robots"), ros.listen(MarkerArray, "robot_markers")
    nodes = [ros.start("nao_detector_node", f"/camera/{each}", queue_depth=20) for each in CAMERAS]
    nodes.append(ros.start("nao_field_node"))
    ros.wait(lambda: all("active" in node.output for node in nodes))
    outputs = [f"{ros.namespace}/{topic}" for topic in (*topics, "robots")]
    ros.wait(lambda: all(map(ros.node.count_publishers, outputs)))
    ros.start("bag_player", bag=path, wait=120)
    ros.wait(lambda: len(top) == len(bottom) == 15 and lists and markers)
    ros.wait(lambda: stamp_of(lists[-1]) == stamp_of(top[-1]))
    assert {each.ground_frame for each in top[1:] + bottom[1:]} == {"base_footprint"}

    detect = ("nao-detector", "detect", path, "--topic", f"{ros.namespace}/camera/top/image_raw")
    for line, message in zip(json_lines(*detect, "--jsonl")[1:], top[1:], strict=True):
        positions = [(each.position.x, each.position.y) for each in message.robots]
        assert np.allclose([each["position"] for each in line["robots"]], positions, atol=1e-5)
    stderr = run(*detect, "--camera-frame", "head").stderr
    assert "15 frames have no ground positions: the camera is not upright" in stderr

    last = lists[-1]
    assert (last.header.frame_id, last.odometry_known) == ("base_footprint", True)
    places = np.array([(each.position.x, each.position.y) for each in last.robots])
    truths = match.positions((stamp_of(last) - START) / 1e9)
    assert np.linalg.norm(places[:, None] - truths, axis=2).min(0).max() < 0.45
    assert len(last.robots) > len(top[-1].robots)
    assert max(each.track_id for each in last.robots) <= len(truths) + 1
    shown = markers[-1].markers
    assert shown[0].action == Marker.DELETEALL
    robot_parts = {each.ns for each in shown[1:] if not each.ns.startswith("ball")}
    assert robot_parts == {"body", "ellipse", "id", "velocity"}
    assert {each.header.frame_id for each in shown} == {"base_footprint"}


def test_the_detector_waits_for_its_pose_and_says_why_it_has_none(ros):
    match, picture = Match(), Match().picture(0)
    static = ros.node.create_publisher(TFMessage, "/tf_static", LATCHED)
    static.publish(transform("head", "eye", CAMERAS["top"], 0))  # before the node exists
    heard, diagnostics = (
        ros.listen(RobotBoxArray, "robot_boxes"),
        Diagnostics(ros, "nao_detector_node"),
    )
    ros.start("nao_detector_node", tf_timeout=1, ground_frame="feet")
    camera = ros.advertise(Image, "image_raw")
    infos = ros.node.create_publisher(CameraInfo, "camera_info", 5)
    joints = ros.node.create_publisher(TFMessage, "/tf", 100)
    info = CameraInfo(width=640, height=480, k=CAMERA.matrix.ravel())

    def show(seconds):
        infos.publish(info)
        camera.publish(ros_image(picture, seconds=seconds))
        ros.spin(0.2)

    def head(seconds, yaw):
        joints.publish(
            transform("feet", "head", Pose.from_angles(yaw=yaw) @ match.head(0), seconds)
        )

    status, _ = diagnostics.wait(
        lambda _, values: "from 'eye' to 'feet'" in values.get("camera pose", ""), lambda: show(1)
    )
    assert status.level == status.WARN
    assert heard[-1].robots[0].range_known
    assert (heard[-1].ground_frame, heard[-1].robots[0].position.known) == ("", False)

    head(1.9, 0.0)
    head(2.0, 0.0)
    show(2.05)
    head(2.1, 1.0)
    ros.wait(lambda: stamp_of(heard[-1]) == 2_050_000_000)
    assert (heard[-1].ground_frame, heard[-1].view.yaw) == ("feet", pytest.approx(0.5, abs=0.01))
    truths = np.array(
        [Pose.from_angles(yaw=0.5).apply(*each, 0)[:2] for each in match.positions(0)]
    )
    place = heard[-1].robots[0].position
    assert np.linalg.norm(truths - (place.x, place.y), axis=1).min() < 0.3

    diagnostics.says("the newest pose of head is 6.90 s too old", lambda: show(9))
    assert not heard[-1].view.known
    (refused,) = set_parameters(ros, "nao_detector_node", own_jerseys="pink")
    assert "pink is not one of" in refused.reason
    assert set_parameters(ros, "nao_detector_node", own_jerseys="red, black")[0].successful


def test_the_field_node_takes_odometry_from_its_topic_and_never_says_clear_when_blind(ros):
    lists, diagnostics = ros.listen(RobotTrackArray, "robots"), Diagnostics(ros, "nao_field_node")
    node = ros.start("nao_field_node")
    odometer = ros.node.create_publisher(Odometry, "odom", 100)
    detector = ros.advertise(RobotBoxArray, "robot_boxes")
    diagnostics.says(
        "has no positions", lambda: detector.publish(RobotBoxArray(robots=[RobotBox()]))
    )
    assert not lists

    for step in range(21):
        seconds, odometry = 1 + step / 10, Odometry()
        walked = Pose.from_angles((0.02 * step, 0, 0), yaw=math.pi / 40 * step)
        fill_pose(odometry.pose.pose.position, odometry.pose.pose.orientation, walked)
        odometer.publish(stamped(odometry, seconds))
        x, y, _ = walked.inverse().apply(2, 0, 0)
        place = GroundPosition(known=True, x=x, y=y, covariance=np.float32([0.01, 0, 0, 0.01]))
        robot = RobotBox(position=place, jersey=RobotBox.JERSEY_BLUE, team=RobotBox.TEAM_OWN)
        ros.spin(0.01)
        boxes = RobotBoxArray(ground_frame="base_footprint", robots=[robot] * (step < 8))
        detector.publish(stamped(boxes, seconds))
        ros.wait(lambda step=step: len(lists) > step)
    (robot,) = lists[-1].robots
    assert lists[-1].odometry_known
    assert (robot.position.x, robot.position.y) == pytest.approx((0, -1.6), abs=0.02)
    assert (robot.velocity_x, robot.velocity_y) == pytest.approx((0, 0), abs=0.02)
    assert (robot.jersey, robot.team) == (RobotBox.JERSEY_BLUE, RobotBox.TEAM_OWN)
    assert robot.unseen_time == pytest.approx(1.3)

    elsewhere = stamped(RobotBoxArray(ground_frame="feet"), seconds)

    def both_cameras():
        detector.publish(boxes)
        detector.publish(elsewhere)

    diagnostics.says("give both detectors one frame", both_cameras)
    assert all(len(each.robots) == 1 for each in lists[1:])
    assert node.stop() == 0
