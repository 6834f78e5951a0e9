"""The ray caster, the rendered divers, and what is measured against their true labels."""

from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import refusal, run

from dare_ros.signs.crops import crop_window, window_around
from dare_ros.simulation.dive import Dive, stereo_cameras
from dare_ros.simulation.scenes import random_scene
from dare_ros.simulation.signs import FORMS, hands_in
from dare_ros.stereo.disparity import find_disparity
from dare_ros.stereo.position import depth_from_disparity
from dare_ros.stereo.sources import BagOptions, read_pairs
from dare_ros.training.data.layouts import _boxes
from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.manifest import find_model
from nao_detector_ros.simulation.match import Match
from onboard_common.bags.reader import Bag
from onboard_common.images.frames import Frame
from onboard_common.simulation.raycast import Light, draw
from onboard_common.simulation.shapes import SQUARE, Builder, unit
from onboard_common.sources import DropCounter

FLAT_LIGHT = Light(np.full(3, 200.0), unit((0, -1, 0)), 1, np.zeros(3), 0)


def render(body):
    picture = np.zeros((200, 200, 3), np.float32)
    draw(picture, body, FLAT_LIGHT, None, 400, (100, 100))
    return picture


def test_a_capsule_fills_its_box_and_hides_what_is_behind():
    near, far = Builder(), Builder()
    for parts in (near, far):
        parts.chain([(-0.1, 0, 1), (0.1, 0.05, 1)], 0.03, (1, 0, 0))
    far.chain([(0, 0, 2)], 0.3, (0, 1, 0))
    rows, columns = np.nonzero(render(near.body())[..., 0])
    seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert seen == pytest.approx(near.body().box(400, (100, 100)), abs=1)
    assert (render(far.body())[..., 0] == render(near.body())[..., 0]).all()
    assert render(far.body())[60, 100].tolist() == [0, 200, 0]


@pytest.mark.parametrize(("facing", "is_seen"), [(-1, True), (1, False)])
def test_a_mark_shows_only_on_its_own_side(facing, is_seen):
    parts = Builder()
    parts.mark(SQUARE, (0, 0, 1), (0.05, 0, 0), (0, 0.05, 0), (0, 0, facing), (0, 0, 1), 0.3)
    parts.chain([(0, 0, 1)], 0.1, (1, 0, 0), marked=True)
    picture = render(parts.body())
    assert (picture[100, 119, 2] > 0) == is_seen
    assert picture[100, 100, 2] == 0


def test_a_seed_gives_the_same_scene_and_another_seed_another():
    def picture(seed):
        random = np.random.default_rng(seed)
        return random_scene("two", random).photograph(random, width=160)

    assert (picture(1) == picture(1)).all()
    assert (picture(1) != picture(2)).mean() > 0.5


def test_signing_hands_are_in_view_from_far_to_near():
    random, lengths = np.random.default_rng(0), []
    for sign in [*FORMS] * 20:
        scene = random_scene(sign, random)
        boxes = scene.boxes(scene.held_up)
        assert len(boxes) == hands_in(sign)
        centre = boxes.reshape(-1, 2).mean(0)
        assert 0 < centre[0] < 640
        assert 0 < centre[1] < 480
        lengths.append((boxes[0, 2:] - boxes[0, :2]).max())
    assert min(lengths) < 45
    assert max(lengths) > 250


def test_a_hands_disparity_is_the_true_one_or_unknown():
    scene = Dive(["five"]).scene_at(7)
    left, right = scene.pair(np.random.default_rng(0))
    box, other = (scene.boxes(scene.held_up, is_right)[0] for is_right in (False, True))
    assert find_disparity(left, right, box) == pytest.approx((box - other)[::2].mean(), abs=1.5)
    assert find_disparity(left, left, box) is None
    assert find_disparity(left, np.zeros_like(left), box) is None


@pytest.mark.parametrize("scale", [1, 0.5])
def test_the_simulators_cameras_measure_a_rendered_hand_at_its_true_depth(scale):
    scene = Dive(["five"]).scene_at(7)
    left, right = (scale * scene.boxes(scene.held_up, is_right)[0] for is_right in (False, True))
    depth = depth_from_disparity((left - right)[::2].mean(), left[:2], *stereo_cameras(scale))
    assert depth == pytest.approx(scene.held_up[0].capsules[:, 2].mean(), rel=0.03)


@settings(max_examples=60)
@given(st.integers(2, 300), st.integers(2, 300), st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_any_box_in_any_picture_can_be_cut_and_matched(width, height, shares):
    picture = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    box = (np.sort(np.reshape(shares, (2, 2)), 0) * (width, height)).ravel()
    assert crop_window(picture, window_around(box), 96).shape == (96, 96, 3)
    assert find_disparity(picture, np.roll(picture, -5, 1), box) != 0


@given(st.lists(st.tuples(*[st.integers(1, 600)] * 4), max_size=2), st.sampled_from([",", ", "]))
def test_caddy_boxes_are_read(boxes, comma):
    cell = f"[{';'.join(comma.join(map(str, box)) for box in boxes)}]"
    assert _boxes(cell) == tuple((x, y, x + w, y + h) for x, y, w, h in boxes)


def test_simulate_writes_a_stereo_bag_with_calibration(tmp_path):
    path = tmp_path / "dive.mcap"
    run("dare", "simulate", "boat", "--output", path, "--rate", 1)
    with closing(Bag(path)) as bag:
        assert set(bag.types) == {
            f"/{side}/{topic}"
            for side in ("left", "right")
            for topic in ("image_rect_color", "camera_info")
        }
    assert len(list(read_pairs(path, DropCounter(), BagOptions()))) == 10
    before = path.read_bytes()
    assert "exists" in refusal("dare", "simulate", "boat", "--output", path)
    assert path.read_bytes() == before
    assert "'sink' is not a sign" in refusal("dare", "simulate", "sink", "--output", tmp_path / "b")


def test_the_shipped_nao_model_finds_the_rendered_robots():
    picture, truth = Match().picture(3.5), Match().boxes(3.5)[[1, 3]]
    found = sorted(
        Detector(find_model("default")).detect(Frame(picture)).of_class(ROBOT).xyxy.tolist()
    )
    assert np.array(found) == pytest.approx(np.array(sorted(truth.tolist())), abs=20)
