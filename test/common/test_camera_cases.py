"""One running detector node is given, in turn, everything that real camera drivers do."""

import array
import signal
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from onboard_vision.msg import RobotBoxArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, RegionOfInterest
from std_msgs.msg import String
from support import (
    Diagnostics,
    change_state,
    encodings_of,
    png_claiming,
    ros_image,
    set_parameters,
)

from onboard_common.detection.boxes import box_iou
from onboard_common.images.drawing import AMBER
from onboard_common.images.frames import find_images, read_image
from scripts.harness import PROFILE_VARIABLES, private_ros

NODE = "nao_detector_node"
BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
CARPET = np.full((48, 64, 3), (40, 130, 50), np.uint8)
PLAIN_CAMERA = """
import array, signal, sys, time, rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
rclpy.init()
camera = rclpy.create_node("camera").create_publisher(Image, sys.argv[1], qos_profile_sensor_data)
image = Image(width=640, height=480, step=1920, encoding="bgr8")
image.data = array.array("B", bytes(640 * 480 * 3))
signal.signal(signal.SIGINT, lambda *_: sys.exit())
while True:
    camera.publish(image)
    time.sleep(1 / 30)
"""


class Rig:
    """The node under test, with a camera publisher whose message type and QoS can change."""

    def __init__(self, ros):
        self.ros, self.diagnostics = ros, Diagnostics(ros, NODE)
        self.heard = ros.listen(RobotBoxArray, "robot_boxes")
        self.process = ros.start(NODE)
        self.camera, self._offer, self._asked = None, None, 0

    def unplug(self):
        if self.camera:
            self.ros.node.destroy_publisher(self.camera)
        self.camera = self._offer = None

    def plug(self, kind=Image, qos=5):
        if self._offer != (kind, qos):
            self.unplug()
            self.camera = self.ros.node.create_publisher(kind, "image_raw", qos)
            self._offer = (kind, qos)

    def ask(self, image, qos=5):
        """Return the robots in an image. It is published until the node answers."""
        self.plug(type(image), qos)
        self._asked += 1
        image.header.frame_id = str(self._asked)

        def answered():
            self.camera.publish(image)
            self.ros.spin(0.05)
            return [each for each in self.heard if each.header == image.header]

        answers = []
        self.ros.wait(lambda: answers.extend(answered()) or answers)
        return answers[0].robots


@pytest.fixture(scope="module")
def rig():
    with private_ros() as ros:
        yield Rig(ros)


@pytest.fixture(scope="module")
def scene(data, rig):
    """A real frame, and the box of the robot that scores best in it."""
    path = find_images(data / "nao/val_loose/images")[0]
    picture = cv2.resize(read_image(path).bgr(), (640, 480))
    return SimpleNamespace(picture=picture, box=boxes_of(rig.ask(ros_image(picture)))[:1])


def boxes_of(robots):
    return np.float32([[r.x_min, r.y_min, r.x_max, r.y_max] for r in robots]).reshape(-1, 4)


def overlap(box, robots):
    """Return the best IoU between the box and any of the robots."""
    return box_iou(box, boxes_of(robots)).max(initial=0)


def compressed(picture, suffix, form):
    return CompressedImage(format=form, data=array.array("B", cv2.imencode(suffix, picture)[1]))


def test_silence_is_explained_and_costs_no_cpu(rig):
    rig.unplug()
    topic = f"{rig.ros.namespace}/image_raw"
    elsewhere = rig.ros.node.create_publisher(Image, "camera/image", 1)
    status, _ = rig.diagnostics.says(f"no images on {topic}; publishers: none; images are")
    assert (status.level, elsewhere.topic_name in status.message) == (DiagnosticStatus.ERROR, True)
    assert f"no images on {topic}" in rig.process.output
    spent = rig.process.cpu_seconds
    rig.plug(String)
    rig.diagnostics.says("listener (mismatch: std_msgs/msg/String is not an image)")
    rig.ros.spin(1)
    assert rig.process.cpu_seconds - spent < 0.3  # a spinning thread would take over a second


def test_cameras_may_come_and_go_and_reliable_is_used_when_offered(rig):
    for qos, policy in ((BEST_EFFORT, "BEST_EFFORT"), (5, "RELIABLE"), (6, "RELIABLE")):
        assert not rig.ask(ros_image(CARPET), qos)
        rig.ros.wait(
            lambda policy=policy: (
                [
                    each.qos_profile.reliability.name
                    for each in rig.ros.node.get_subscriptions_info_by_topic(rig.camera.topic_name)
                ]
                == [policy]
            )
        )


def test_every_encoding_gives_the_same_robot(rig, scene):
    for encoding, pixels in encodings_of(scene.picture).items():
        rows = np.ascontiguousarray(pixels).view(np.uint8).reshape(480, -1)
        image = ros_image(np.pad(rows, ((0, 0), (0, 16))), encoding)
        image.width = 640
        assert overlap(scene.box, rig.ask(image)) > 0.9, encoding
    grey = cv2.cvtColor(scene.picture, cv2.COLOR_BGR2GRAY)
    assert overlap(scene.box, rig.ask(ros_image(grey, "mono8"))) > 0.6


def test_every_compression_gives_the_same_robot(rig, scene):
    mosaic = encodings_of(scene.picture)["bayer_grbg8"]
    for picture, suffix, form in (
        (scene.picture, ".jpg", "jpeg"),
        (scene.picture, ".png", "png"),
        (scene.picture, ".jpg", "rgb8; jpeg compressed bgr8"),
        (mosaic, ".png", "bayer_grbg8; png compressed "),
    ):
        assert overlap(scene.box, rig.ask(compressed(picture, suffix, form))) > 0.9, form


def test_a_mislabelled_encoding_is_overridden_at_run_time(rig, scene):
    image = ros_image(encodings_of(scene.picture)["yuyv"], "yuv422")
    assert set_parameters(rig.ros, NODE, encoding="yuyv")[0].successful
    robots = rig.ask(image)
    assert set_parameters(rig.ros, NODE, encoding="")[0].successful
    assert overlap(scene.box, robots) > 0.9 > overlap(scene.box, rig.ask(image))


def test_boxes_are_in_the_pixels_of_each_frame(rig, scene):
    for width, height in ((320, 240), (1280, 960), (854, 480)):
        robots = rig.ask(ros_image(cv2.resize(scene.picture, (width, height))))
        assert overlap(scene.box * np.float32([width / 640, height / 480] * 2), robots) > 0.7


def test_the_threshold_changes_at_run_time_within_its_bounds(rig, scene):
    whole, beyond, other = (
        set_parameters(rig.ros, NODE, **change)[0]
        for change in ({"threshold": 1}, {"threshold": 2}, {"model": "fast"})
    )
    assert (whole.successful, beyond.successful, other.successful) == (True, False, False)
    assert "from -1 to 1" in beyond.reason
    assert not rig.ask(ros_image(scene.picture))
    rig.diagnostics.wait(lambda _, values: values["threshold"] == "1.0")
    set_parameters(rig.ros, NODE, threshold=-1)
    assert rig.ask(ros_image(scene.picture))


def test_the_bearing_is_right_or_unknown(rig, scene):
    info = rig.ros.advertise(CameraInfo, "camera_info")
    matrix = [1000.0, 0, 839.5, 0, 1000, 599.5, 0, 0, 1]
    crop = RegionOfInterest(x_offset=200, y_offset=120, width=1280, height=960)
    binned = {"width": 1680, "height": 1200, "binning_x": 2, "binning_y": 2, "roi": crop}
    for fields, known in (
        (binned | {"k": matrix}, True),
        (binned, False),
        ({"width": 1680, "height": 1200, "k": matrix}, False),
    ):
        info.publish(CameraInfo(**fields))
        rig.ros.spin(0.2)
        robot = rig.ask(ros_image(scene.picture))[0]
        bearing = np.arctan((320 - (robot.x_min + robot.x_max) / 2) / 500) if known else np.nan
        assert robot.bearing_known == known
        assert robot.bearing == pytest.approx(bearing, abs=0.002, nan_ok=True)


def test_tracks_last_until_the_stamps_jump_back_and_zero_stamps_do_no_harm(rig, scene):
    first, second, looped, still = (
        rig.ask(ros_image(scene.picture, seconds=seconds))[0].track_id
        for seconds in (50, 50.1, 0, 0)
    )
    assert first == second < looped == still


def test_bad_frames_are_counted_by_cause_and_logged_sparingly(rig):
    short, huge = ros_image(CARPET), ros_image(CARPET)
    short.height += 1
    huge.width = huge.height = 60_000
    cut = compressed(CARPET, ".jpg", "jpeg")
    cut.data = cut.data[:-20]
    bomb = CompressedImage(format="png", data=array.array("B", png_claiming(60_000, 60_000)))
    for good, *broken in (
        (ros_image(CARPET), short, Image(encoding="bgr8"), ros_image(CARPET, "martian"), huge),
        (compressed(CARPET, ".jpg", "jpeg"), cut, bomb),
    ):
        for image in broken:
            rig.ask(good)
            rig.camera.publish(image)
            rig.ros.spin(0.1)
        rig.ask(good)
    _, values = rig.diagnostics.wait(lambda _, values: values.get("dropped (too large)") == "2")
    assert values["dropped (unusable)"] == "4"
    assert 2 <= rig.process.output.count("dropped a frame") < 6


def test_the_newest_frame_wins(rig):
    image = ros_image(np.zeros((240, 320, 3), np.uint8))
    rig.ask(image, qos=400)
    rig.process.popen.send_signal(signal.SIGSTOP)  # so that frames pile up in its queue
    rig.heard.clear()
    for index in range(30):
        image.header.frame_id = f"burst {index}"
        rig.camera.publish(image)
    rig.process.popen.send_signal(signal.SIGCONT)
    rig.ros.wait(lambda: rig.heard and rig.heard[-1].header.frame_id == "burst 29")
    rig.diagnostics.wait(lambda _, values: "dropped (overtaken)" in values)
    assert len(rig.heard) < 30


def test_the_debug_image_shows_the_robot(rig, scene):
    pictures = []
    viewer = rig.ros.node.create_subscription(Image, "debug_image", pictures.append, BEST_EFFORT)
    rig.ros.wait(lambda: rig.ask(ros_image(scene.picture)) and pictures)
    rig.ros.node.destroy_subscription(viewer)
    drawn = np.reshape(pictures[0].data, (480, 640, 3))
    x_min, y_min, _, y_max = scene.box[0].round().astype(int)
    assert (drawn[y_min:y_max, x_min] == AMBER).all(1).mean() > 0.8
    assert pictures[0].header in [each.header for each in rig.heard]


def test_diagnostics_give_the_rates_the_latency_and_the_model(rig):
    infos = rig.ros.node.create_publisher(CameraInfo, "camera_info", 5)
    fitting = CameraInfo(width=64, height=48, k=[50.0, 0, 32, 0, 50, 24, 0, 0, 1])
    status, values = rig.diagnostics.wait(
        lambda status, values: "median latency (ms)" in values and status.message == "active",
        lambda: infos.publish(fitting) or rig.ask(ros_image(CARPET)),
    )
    assert (status.level, status.hardware_id) == (DiagnosticStatus.OK, rig.camera.topic_name)
    assert float(values["processed (Hz)"]) > 0
    assert float(values[f"received on {rig.camera.topic_name} (Hz)"]) > 0
    assert 0 < float(values["median latency (ms)"]) <= float(values["worst latency (ms)"])
    assert values["model"].endswith("default")


def test_a_camera_without_the_profile_is_told_the_remedy(rig):
    rig.unplug()
    topic = f"{rig.ros.namespace}/image_raw"
    unset = [f"--unset={name}" for name in PROFILE_VARIABLES]
    camera = rig.ros.run(["env", *unset, sys.executable, "-c", PLAIN_CAMERA, topic])
    rig.diagnostics.says("lost in transport: with Fast DDS, start the camera with")
    assert camera.stop() == 0


def test_deactivating_stops_the_work_and_another_model_may_be_loaded(rig):
    rig.ask(ros_image(CARPET))
    for number in (Transition.TRANSITION_CONFIGURE, 200):  # not valid now, and never
        reply = rig.ros.call(ChangeState, f"{NODE}/change_state", transition=Transition(id=number))
        assert not reply.success
    assert change_state(rig.ros, NODE, "deactivate")
    rig.ros.wait(lambda: not rig.camera.get_subscription_count())
    rig.diagnostics.says("inactive")
    assert change_state(rig.ros, NODE, "cleanup")
    assert set_parameters(rig.ros, NODE, model="scanlines")[0].successful
    assert change_state(rig.ros, NODE, "configure", "activate")
    assert not rig.ask(ros_image(CARPET))
    rig.diagnostics.says(
        "the image is grey, and scanlines need",
        lambda: rig.camera.publish(ros_image(CARPET[..., 1], "mono8")),
    )


def test_the_node_survived_the_tests_above_and_exits_cleanly(rig):
    assert rig.process.stop(signal.SIGTERM) == 0
    assert "Traceback" not in rig.process.output
