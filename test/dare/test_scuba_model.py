"""The shipped model `scuba`, which reads bare hands and plain gloves."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.divers.scuba import picture_sets, tally
from dare_ros.divers.findings import RaisedHand
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import DEFAULT_MODEL, SCUBA_MODEL, load_model
from dare_ros.signs.tree import NONE
from dare_ros.simulation.dive import OPENING, Dive
from dare_ros.simulation.gloves import KNUCKLES, WRIST, Glove, build_hand, joints_of
from dare_ros.simulation.signs import SCUBA_FORMS, sample_arm
from dare_ros.training.scuba.arm_poses import possible_labels, signing_arm
from dare_ros.training.scuba.examples import example_of
from dare_ros.training.scuba.rendered_hands import RenderedHands
from onboard_common.images.frames import Frame


@pytest.fixture(scope="module")
def scuba():
    return Classifier(SCUBA_MODEL)


def holding(sign, seed, gloves="bare"):
    scene = Dive([sign], seed, gloves=gloves).scene_at(OPENING + 1)
    return scene, Frame(scene.photograph(np.random.default_rng(0)))


@pytest.mark.parametrize("gloves", ["bare", "coloured"])
def test_the_signs_are_read_and_none_wrongly(scuba, gloves):
    read = {
        sign: scuba.classify(holding(sign, seed, gloves)[1], None)
        for seed, sign in enumerate(SCUBA_FORMS)
    }
    accepted = {sign: action.label for sign, action in read.items() if action.accepted}
    assert list(accepted) == list(accepted.values())
    assert len(accepted) >= 7


def test_a_hand_with_no_diver_is_accepted_as_ownerless(scuba):
    _, frame = holding("five", 1)
    action = scuba.read(frame, None, replace(scuba.find(frame), divers=[]))
    assert (action.label, action.accepted, action.diver_id) == ("five", True, None)
    assert (action.ownerless[0].label, action.ownerless[0].accepted) == ("five", False)


def test_a_face_in_a_confident_box_shows_no_sign(scuba):
    _, frame = holding("up", 1)
    view = scuba.find(frame)
    face = RaisedHand(view.divers[0].head, 0.9)
    assert not scuba.read(frame, None, replace(view, raised=[face])).accepted


def test_a_hand_that_the_frame_cuts_is_not_read_as_another_sign(scuba):
    scene, frame = holding("five", 1)
    x0, _, x1, _ = scene.boxes(scene.held_up)[0]
    for share in (0.5, 0.6, 0.7, 0.8):
        action = scuba.classify(Frame(frame.pixels[:, : round(x0 + share * (x1 - x0))]), None)
        assert not action.accepted or action.label == "five"


def test_it_runs_the_detector_of_default():
    assert load_model(SCUBA_MODEL).detector_file == load_model(DEFAULT_MODEL).detector_file
    assert {each.name for each in SCUBA_MODEL.iterdir()} == {
        "manifest.json",
        *load_model(SCUBA_MODEL).manifest.files(),
    }


def test_thick_gloves_in_a_murky_lake_give_no_wrong_sign(scuba, data):
    sets = dict(picture_sets(data))
    pictures, _, wrong, _ = tally(scuba, sets["Lake: signs"] + sets["Lake: no sign"])
    assert (pictures, wrong) == (39, 0)


def test_other_peoples_bare_hands_are_read(scuba, data):
    _, right, wrong, _ = tally(scuba, dict(picture_sets(data))["In air: signs"])
    assert right >= 85
    assert wrong <= 1


def test_a_rendered_hands_joints_are_its_skeleton():
    random = np.random.default_rng(0)
    grip = signing_arm("ok", random).grip
    joints = joints_of(build_hand(Glove.random(random, "bare"), grip))
    assert joints[0] == pytest.approx(WRIST, abs=0.001)
    assert joints[2:5] == pytest.approx(grip.thumb)
    assert joints[5::4] == pytest.approx(KNUCKLES)


def test_a_well_made_sign_is_never_taught_as_only_none_and_its_back_is():
    random = np.random.default_rng(0)
    for sign, form in SCUBA_FORMS.items():
        assert sign in possible_labels(sample_arm(form, random, neatness=20), is_gloved=False)
    back = sample_arm(replace(SCUBA_FORMS["two"], palm_out=False), random, neatness=20)
    assert possible_labels(back, is_gloved=False) == {NONE}


def test_an_examples_pose_follows_its_picture_through_a_mirror():
    random = np.random.default_rng(0)
    wide = RenderedHands()(random)
    picture = np.zeros_like(wide.picture)
    picture[:, len(picture) // 2 :] = 255  # bright where x is positive
    pose = np.tile(np.float32([1, 0, 0]), (22, 1))
    for _ in range(20):
        example = example_of(wide._replace(picture=picture, pose=pose), random)
        left, right = np.split(example.crop.mean((0, 2)), 2)
        assert (right.mean() > left.mean()) == (example.pose[0] > 0)
