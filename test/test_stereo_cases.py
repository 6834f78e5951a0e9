"""What stereo cameras really do, put to one running dare_node."""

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

from examples.harness import private_ros

NODE, SIDES = "dare_node", ("left", "right")
BOAT = draw_pair("boat", np.random.default_rng(3))


class Rig:
    """The node, remapped to a camera of other names."""

    def __init__(self, ros, model):
        self.ros, self.diagnostics = ros, Diagnostics(ros, NODE)
        self.heard = ros.listen(DiverAction, "diver/action")
        remaps = {f"{side}/image_rect_color": f"zed/{side}/image" for side in SIDES}
        self.process = ros.start(NODE, remaps=remaps, model=model)
        self.cameras = [ros.node.create_publisher(Image, topic, 5) for topic in remaps.values()]
        self.seconds, self._sent = 100.0, 0

    def send(self, *views, encoding="bgr8", skew=0.003, step=0.1):
        self.seconds += step
        self._sent += 1
        for side, view in enumerate(views):
            image = ros_image(view, encoding, self.seconds + side * skew)
            image.header.frame_id = f"{SIDES[side]} {self._sent}"
            self.cameras[side].publish(image)
        self.ros.spin(0.05)

    def ask(self, *views, **how):
        """The action for these views, which are repeated until it comes."""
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
    info = rig.ros.advertise(CameraInfo, "zed/left/camera_info")
    other = rig.ros.advertise(CameraInfo, "zed/right/camera_info")

    def calibrate(*shifts):
        for publisher, shift in zip((info, other), shifts, strict=True):
            matrix = np.array([[50, 0, 31.5, shift], [0, 50, 31.5, 0], [0, 0, 1, 0]])
            k, p = matrix[:, :3].ravel(), matrix.ravel()
            publisher.publish(CameraInfo(width=64, height=64, k=k, p=p))
        rig.send(*BOAT)

    _, values = rig.diagnostics.says("left and right are swapped", lambda: calibrate(-6, 0))
    assert int(values["dropped (swapped)"])
    calibrate(0, -6)
    assert rig.ask(*BOAT).label == "boat"
    rig.diagnostics.wait(lambda _, values: values["calibrated"] == "True")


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
    assert change_state(rig.ros, NODE, "deactivate", "cleanup")
    rig.ros.wait(lambda: not any(camera.get_subscription_count() for camera in rig.cameras))
    assert set_parameters(rig.ros, NODE, side_by_side=True)[0].successful
    assert change_state(rig.ros, NODE, "configure", "activate")
    joined = rig.ask(np.hstack(BOAT))
    assert (joined.label, joined.score) == (separate.label, separate.score)


def test_it_has_come_through_all_that(rig):
    assert rig.process.stop() == 0
    assert "Traceback" not in rig.process.output
