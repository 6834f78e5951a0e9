"""Imitate the cameras and transforms of real NAO stacks, for the commands and the nodes."""

import json
import math

import numpy as np
import pytest
from onboard_vision.msg import RobotBoxArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rigs import START, camera_info, write_views
from sensor_msgs.msg import CameraInfo, Image
from support import Diagnostics, ros_image, run
from tf2_msgs.msg import TFMessage

from nao_detector_ros.field.footprint import footprint
from nao_detector_ros.simulation.match import CAMERAS, FOCAL, Match
from nao_detector_ros.simulation.recording import make_transforms
from onboard_common.bags.formats.records import standard_types
from onboard_common.bags.writer import BagWriter, make_image
from onboard_common.geometry.pose import OPTICAL_IN_BODY, Pose
from onboard_common.images.recording import save_picture

MATCH, TICK = Match(), 20 * 10**6
EYE = MATCH.head(0) @ CAMERAS["top"]
INFO = camera_info(focal=FOCAL)


@pytest.fixture(scope="module")
def picture():
    return MATCH.picture(0)


def usual_links(time):
    """Return what /tf carries at `time`, as (stamp, parent, child, pose)."""
    return [(time, "base_footprint", "eye", EYE)]


def late_links(time, lag=10**8):
    """Return the links as naoqi_driver2 publishes them: base_footprint is dated `lag` ns back."""
    return [(time, "torso", "eye", Pose()), (time - lag, "torso", "base_footprint", EYE.inverse())]


def write_match(
    path,
    picture,
    links=usual_links,
    info=INFO,
    topic="/top/image_raw",
    stamp_of=lambda time: time + 10**6,
    ticks=(10, 15),
):
    """Write a bag with 60 ticks of /tf, and with `picture` on the given `ticks`."""
    with BagWriter(path) as bag:
        for tick in range(60):
            time = START + tick * TICK
            for stamp, *link in links(time):
                bag.write("/tf", make_transforms(stamp, [link]), time)
            if tick in ticks:
                bag.write("/top/camera_info", info, time)
                bag.write(topic, make_image(picture, "bgr8", stamp_of(time), "eye"), time)
    return path


def detect(path, *options):
    """Run `detect`, and return the last frame's robots and the standard error."""
    done = run("nao-detector", "detect", path, "--jsonl", *options)
    return json.loads(done.stdout.splitlines()[-1])["robots"], done.stderr


def assert_placed(positions):
    assert len(positions) == 3
    errors = np.linalg.norm(np.array(positions)[:, None] - MATCH.positions(0), axis=2)
    assert errors.min(1).max() < 0.25


@pytest.mark.parametrize(
    "rig",
    [
        {"links": late_links},
        {"stamp_of": lambda time: 0},
        {
            "links": lambda time: [
                *usual_links(time),
                (time - START + 1, "base_footprint", "eye", Pose()),
            ]
        },
        {
            "links": lambda time: [
                *usual_links(time),
                (time + 10**12, "base_footprint", "eye", Pose()),
            ]
        },
        {
            "topic": "/top/image_rect",
            "info": camera_info(focal=FOCAL, k=camera_info(focal=800).k, d=[-0.35, 0.12, 0, 0, 0]),
        },
    ],
)
def test_an_unusual_rig_gives_the_true_positions(picture, tmp_path, rig):
    robots, said = detect(write_match(tmp_path / "bag", picture, **rig))
    assert_placed([each["position"] for each in robots])
    assert "warning" not in said


@pytest.mark.parametrize(
    ("rig", "words"),
    [
        ({"info": camera_info(size=(1280, 960), width=640, height=480)}, "K for another size"),
        ({"links": lambda time: [(time, "base_link", "eye", EYE)]}, "end at 'base_link'"),
        (
            {"links": lambda t: [(t, "base_footprint", "eye", EYE @ OPTICAL_IN_BODY.inverse())]},
            "not an optical one",
        ),
        (
            {"links": lambda t: [(t, "base_footprint", "eye", EYE._replace(z=450))]},
            "450.00 m above",
        ),
        (
            {"links": lambda t: [(t, "base_footprint", "eye", EYE._replace(z=0.19))]},
            "0.19 m above",
        ),
    ],
)
def test_a_wrong_rig_gives_no_position_and_both_commands_say_why(picture, tmp_path, rig, words):
    path = write_match(tmp_path / "bag", picture, **rig)
    robots, said = detect(path)
    assert [each["position"] for each in robots] == [None] * 3
    assert words in said
    assert words in run("nao-detector", "check-rig", path, status=1).stdout


def test_a_rig_that_puts_every_robot_off_the_field_is_named(picture, tmp_path):
    def in_inches(time):
        return [(time, "base_footprint", "eye", EYE._replace(z=EYE.z / 0.0254))]

    path = write_match(tmp_path / "bag", picture, in_inches, ticks=range(10, 20))
    robots, said = detect(path)
    assert (robots, "could not stand there" in said) == ([], True)
    assert "could not stand there" in run("nao-detector", "check-rig", path, status=1).stdout


def test_the_rig_check_names_stamps_in_the_wrong_unit(picture, tmp_path):
    path = write_match(tmp_path / "bag", picture, stamp_of=lambda time: time // 1000)
    assert "0.001 s each second" in run("nao-detector", "check-rig", path, status=1).stdout


def test_a_field_of_view_gives_a_videos_robots_bearings(picture, tmp_path):
    save_picture(tmp_path / "a.png", picture)
    run("nao-detector", "detect", tmp_path / "a.png", "--output", tmp_path / "a.mp4")
    robots, _ = detect(tmp_path / "a.mp4", "--fov", 57)
    assert robots
    assert all(each["bearing"] is not None and not each["position"] for each in robots)


def test_the_rig_check_waits_for_transforms_as_long_as_the_node(picture, tmp_path):
    run("nao-detector", "check-rig", write_match(tmp_path / "good", picture, late_links))
    path = write_match(tmp_path / "late", picture, lambda time: late_links(time, 6 * 10**8))
    assert "raise tf_timeout" in run("nao-detector", "check-rig", path, status=1).stdout


def test_a_field_of_view_stands_in_for_camera_info(picture, tmp_path):
    path = write_match(tmp_path / "bag", picture, info=camera_info(focal=0))
    robots, _ = detect(path, "--fov", math.degrees(2 * math.atan(320 / FOCAL)))
    assert_placed([each["position"] for each in robots])


def test_a_bags_escape_codes_stay_text(picture, tmp_path):
    views = {f"/{name}\x1b[2J\x9b/image_raw": (picture, None) for name in "ab"}
    path = write_views(tmp_path / "bag", views, frame_id="\x1b]0;x\x07")
    for done in (
        run("nao-detector", "detect", path, status=1),
        run("nao-detector", "detect", path, "--topic", min(views), "--each-frame"),
        run("nao-detector", "check-rig", path, status=1),
        run("dare", "classify", path, "--mono", "--left-topic", min(views), "--each-frame"),
    ):
        assert "x1b" in done.stdout + done.stderr
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()


def test_a_replay_finds_runswifts_cameras_and_their_shared_camera_info(ros, picture):
    with BagWriter(ros.scratch / "bag") as bag:
        for name in ("top", "bot"):
            bag.write("/camera/camera_info", INFO, START)
            bag.write(f"/camera/{name}/raw_image", make_image(picture, "bgr8", START), START)
    heard = [
        ros.listen(kind, f"camera/{name}/{topic}")
        for name in ("top", "bottom")
        for kind, topic in ((Image, "image_raw"), (CameraInfo, "camera_info"))
    ]
    ros.start("bag_player", bag=ros.scratch / "bag", feed="nao", settle=1)
    ros.wait(lambda: sum(map(len, heard)) == 6)
    assert [len(each) for each in heard] == [1, 2, 1, 2]


def serialised(message):
    return bytes(standard_types().serialize_cdr(message, message.__msgtype__))


class LiveRig:
    """Feeds a detector node whose queue holds one frame. Each tick of 20 ms has transforms."""

    def __init__(self, ros, picture, tf_qos=100):
        self.ros, self.picture, self.time = ros, picture, START
        self.heard = ros.listen(RobotBoxArray, "robot_boxes")
        self.diagnostics = Diagnostics(ros, "nao_detector_node")
        self.tf = ros.node.create_publisher(TFMessage, "/tf", tf_qos)
        self.infos = ros.node.create_publisher(CameraInfo, "camera_info", 5)
        self.node = ros.start("nao_detector_node", queue_depth=1)
        self.camera = ros.advertise(Image, "image_raw")

    def play(self, links, ticks=5, every=5):
        """Publish `links` on each tick, and a frame on every `every`th."""
        for tick in range(ticks):
            self.time += TICK
            for stamp, *link in links(self.time):
                self.tf.publish(serialised(make_transforms(stamp, [link])))
            if tick % every == 0:
                self.infos.publish(serialised(INFO))
                self.camera.publish(ros_image(self.picture, seconds=(self.time + 5e6) / 1e9))
            self.ros.spin(TICK / 1e9)

    def wait_for_positions(self, links):
        self.ros.wait(lambda: self.play(links) or (self.heard and self.heard[-1].ground_frame))
        assert_placed([(each.position.x, each.position.y) for each in self.heard[-1].robots])


@pytest.mark.parametrize("every", [10, 2])
def test_a_link_that_is_always_late_gives_every_frame_a_pose(ros, picture, every):
    rig = LiveRig(ros, picture)
    rig.wait_for_positions(late_links)
    rig.heard.clear()
    ros.wait(lambda: rig.play(late_links, 10, every) or len(rig.heard) >= 15)
    assert all(each.ground_frame for each in rig.heard)


def test_best_effort_and_volatile_transforms_are_received_and_a_missing_frame_is_named(
    ros, picture
):
    rig = LiveRig(ros, picture, QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT))
    static = ros.node.create_publisher(TFMessage, "/tf_static", 10)

    def links(time):
        return [(time, "base_link", "eye", EYE)]

    rig.diagnostics.says("end at 'base_link'", lambda: rig.play(links))
    assert "to 'base_footprint'" in rig.node.output
    static.publish(serialised(make_transforms(0, [("base_footprint", "base_link", Pose())])))
    rig.wait_for_positions(links)
    rig.diagnostics.wait(lambda status, _: status.level == status.OK, lambda: rig.play(links))


TORSO = Pose.from_angles((0.01, -0.02, 0.33), 0.08, 0.1)  # on the ground frame
STANDING = Pose.from_angles((0.03, 0.05, 0), yaw=0.2)
SWINGING = Pose.from_angles((-0.03, -0.05, 0.012), pitch=0.05)


def test_the_footprint_lies_level_between_the_feet_whichever_is_lifted():
    soles = TORSO.inverse() @ STANDING, TORSO.inverse() @ SWINGING
    for left, right in (soles, soles[::-1]):
        assert (TORSO @ footprint(left, right)).distance(Pose()) < 1e-6


def test_the_footprint_node_completes_the_stock_urdfs_tree(ros, picture):
    ros.start("nao_footprint_node")
    frames = {"l_sole": STANDING, "r_sole": SWINGING, "eye": EYE}
    LiveRig(ros, picture).wait_for_positions(
        lambda time: [
            (time, "base_link", name, TORSO.inverse() @ at) for name, at in frames.items()
        ]
    )
