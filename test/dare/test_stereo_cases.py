"""The faults of real stereo cameras, played in turn to one running dare_node."""

import math

import numpy as np
import pytest
from onboard_vision.msg import DiverAction
from sensor_msgs.msg import CameraInfo, Image
from support import (
    Diagnostics,
    change_state,
    draw_pair,
    encodings_of,
    ros_image,
    set_parameters,
    textured_pair,
)

from dare_ros.simulation.dive import Dive
from onboard_common.bags.formats.records import standard_types
from onboard_common.bags.writer import make_camera_info
from scripts.harness import private_ros

NODE = "dare_node"
SIDES = ("left", "right")
BOAT = draw_pair("boat", np.random.default_rng(3))


class Rig:
    """A running dare_node, and a stereo camera that publishes to it under remapped topics."""

    def __init__(self, ros, model):
        self.ros, self.diagnostics = ros, Diagnostics(ros, NODE)
        self.heard = ros.listen(DiverAction, "diver/action")
        remaps = {f"{side}/image_rect_color": f"zed/{side}/image" for side in SIDES}
        self.process = ros.start(NODE, remaps=remaps, model=model)
        self.cameras = [ros.node.create_publisher(Image, topic, 5) for topic in remaps.values()]
        self._info_publishers = [
            ros.node.create_publisher(CameraInfo, f"zed/{side}/camera_info", 5) for side in SIDES
        ]
        self.seconds = 100.0  # the latest stamp
        self.camera_infos = []  # the CameraInfos that are sent with each pair
        self._sent = 0

    def restart(self, **parameters):
        """Take the node through its lifecycle, so that it starts again with these parameters."""
        assert change_state(self.ros, NODE, "deactivate", "cleanup")
        self.ros.wait(lambda: not any(each.get_subscription_count() for each in self.cameras))
        assert all(each.successful for each in set_parameters(self.ros, NODE, **parameters))
        assert change_state(self.ros, NODE, "configure", "activate")

    def send(self, *views, encoding="bgr8", skew=0.003, step=0.1):
        """Publish the views, `step` seconds after the last ones and `skew` seconds apart."""
        self.seconds += step
        self._sent += 1
        for publisher, info in zip(self._info_publishers, self.camera_infos, strict=False):
            publisher.publish(bytes(standard_types().serialize_cdr(info, info.__msgtype__)))
        for side, view in enumerate(views):
            image = ros_image(view, encoding, self.seconds + side * skew)
            image.header.frame_id = f"{SIDES[side]} {self._sent}"
            self.cameras[side].publish(image)
        self.ros.spin(0.05)

    def ask(self, *views, **how):
        """Send these views again and again until the node answers, and return its action."""
        asked = set()

        def answers():
            return [each for each in self.heard if each.header.frame_id in asked]

        def repeat():
            self.send(*views, **how)
            asked.add(f"left {self._sent}")
            return answers()

        self.ros.wait(repeat)
        return answers()[0]


@pytest.fixture(scope="module")
def rig(shape_model):
    with private_ros() as ros:
        yield Rig(ros, shape_model)


def test_stamps_may_differ_a_little_and_diagnostics_give_the_skew(rig):
    action = rig.ask(*BOAT)
    assert (action.label, action.accepted) == ("boat", True)
    assert (action.hand_known, action.bearing_known, action.range_known) == (False,) * 3
    rig.diagnostics.wait(lambda _, values: values.get("stereo skew (ms)") == "3.0")


def test_stamps_past_the_tolerance_are_named(rig):
    rig.diagnostics.wait(
        lambda status, values: (
            "no partner within stereo_tolerance" in status.message
            and values["stereo skew (ms)"] == "25.0"
        ),
        lambda: rig.send(*BOAT, skew=0.025),
    )
    assert rig.ask(*BOAT).label == "boat"


def test_a_dead_side_is_named_and_may_come_back(rig):
    left, right = (camera.topic_name for camera in rig.cameras)
    status, values = rig.diagnostics.says(f"no images on {right}", lambda: rig.send(BOAT[0]))
    assert f"no images on {left}" not in status.message
    surplus = int(values[f"received on {left}"]) - int(values[f"received on {right}"])
    assert int(values["dropped (unpaired)"]) >= surplus - 10 > 0  # no more than ten are kept
    assert rig.ask(*BOAT).label == "boat"


def test_output_goes_on_when_the_stamps_jump_back_or_are_all_zero(rig):
    assert rig.ask(*BOAT, step=-0.5).label == "boat"
    rig.seconds = 0
    assert [rig.ask(*BOAT, skew=0, step=0).header.stamp.sec for _ in range(3)] == [0] * 3


@pytest.mark.parametrize("encoding", ["rgb8", "bgra8", "yuyv", "bayer_rggb16"])
def test_another_encoding_gives_the_same_action(rig, encoding):
    views = [encodings_of(view)[encoding] for view in BOAT]
    assert rig.ask(*views, encoding=encoding).label == "boat"


def test_views_of_different_sizes_are_named(rig):
    rig.diagnostics.says(
        "the left image is 64x64 but the right is 64x48", lambda: rig.send(BOAT[0], BOAT[1][:48])
    )


def test_swapped_views_are_named_from_the_pictures(rig):
    left, right = textured_pair()
    rig.diagnostics.says("left and right look swapped", lambda: rig.send(right, left))
    assert "left and right look swapped" in rig.process.output


def test_swapped_views_are_named_from_the_camera_info_beside_the_images(rig):
    rig.camera_infos = [make_camera_info(64, 64, 50, baseline, 0) for baseline in (0.12, 0)]
    _, values = rig.diagnostics.says("left and right are swapped", lambda: rig.send(*BOAT))
    assert int(values["dropped (swapped)"])
    rig.camera_infos.reverse()
    rig.diagnostics.wait(lambda _, values: values["calibrated"] == "True", lambda: rig.ask(*BOAT))


def test_the_threshold_changes_at_run_time(rig):
    score = rig.ask(*BOAT).score
    set_parameters(rig.ros, NODE, threshold=1)
    assert rig.ask(*BOAT).accepted == (score >= 1)
    set_parameters(rig.ros, NODE, threshold=0)
    assert rig.ask(*BOAT).accepted


def test_the_debug_image_is_drawn_for_a_viewer(rig):
    pictures = rig.ros.listen(Image, "diver/debug_image")
    rig.ros.wait(lambda: rig.send(*BOAT) or pictures)
    assert (pictures[0].encoding, pictures[0].header.frame_id[:4]) == ("bgr8", "left")
    assert len(pictures[0].data) == 3 * pictures[0].width * pictures[0].height > 0


def test_one_side_by_side_image_gives_the_same_action(rig):
    separate = rig.ask(*BOAT)
    rig.restart(side_by_side=True)
    joined = rig.ask(np.hstack(BOAT))
    assert (joined.label, joined.score) == (separate.label, separate.score)


def test_the_shipped_model_places_a_rendered_hand_and_a_released_one_names_grey_input(
    rig, format_1_model
):
    scene = Dive(["up"], distance=1.5).scene_at(7)
    views = scene.pair(np.random.default_rng(0))
    rig.restart(model="", side_by_side=False, threshold=-1)
    action = rig.ask(*views)  # the calibration is still that of the small pictures
    assert (action.hand_known, action.bearing_known, action.range_known) == (True, False, False)
    box = (action.hand_x_min, action.hand_y_min, action.hand_x_max, action.hand_y_max)
    assert box == pytest.approx(scene.boxes(scene.held_up)[0], abs=25)
    rig.camera_infos = [make_camera_info(640, 480, scene.focal, b, 0) for b in (0, scene.baseline)]
    rig.ros.wait(lambda: rig.ask(*views).range_known)
    action = rig.ask(*views)
    right, down, ahead = scene.held_up[0].capsules[:, :3].mean(0)
    assert action.range == pytest.approx(math.hypot(right, down, ahead), rel=0.1)
    assert action.bearing == pytest.approx(math.atan(-right / ahead), abs=0.05)
    assert action.elevation == pytest.approx(math.atan(-down / ahead), abs=0.05)
    rig.restart(model=str(format_1_model))
    greys = [view[..., 1] for view in views]
    rig.diagnostics.says("the image is grey", lambda: rig.send(*greys, encoding="mono8"))


def test_the_node_survived_every_case_and_exits_cleanly(rig):
    assert rig.process.stop() == 0
    assert "Traceback" not in rig.process.output
