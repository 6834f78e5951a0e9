"""The shipped model's divers, through the command and the node."""

import json
import math
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from onboard_vision.msg import DiverAction, DiverArray
from support import json_lines, refusal, run
from visualization_msgs.msg import MarkerArray

from benchmarks.divers.boxes import box_rows, pose_rows, validation_sets
from benchmarks.divers.closed_loop import CALL_FRAMES, follow
from benchmarks.divers.crossings import crossing_rows
from benchmarks.divers.footage import ghost_rows
from dare_ros.divers.findings import RaisedHand
from dare_ros.observer import DiverObserver
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import DEFAULT_MODEL, FAST_MODEL
from dare_ros.simulation.dive import BASELINE, FOCAL, Dive
from dare_ros.simulation.swim import Swim
from onboard_common.bags.writer import BagWriter, make_camera_info, make_image
from onboard_common.detection.boxes import box_iou
from onboard_common.images.frames import Frame
from onboard_common.simulation.shapes import turn

HOLDING = 7.0
RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def default():
    return Classifier()


@pytest.fixture(scope="module")
def dive(tmp_path_factory):
    """Five pairs of a diver who holds `two`, and where their head is."""
    scene, path = Dive(["two"], distance=2).scene_at(HOLDING), tmp_path_factory.mktemp("dive")
    views = scene.pair(RANDOM)
    for name, sides in (("stereo", ("left", "right")), ("mono", ("eye",))):
        with BagWriter(path / f"{name}.mcap") as bag:
            for stamp in range(10**9, 15 * 10**8, 10**8):
                for side, view, baseline in zip(sides, views, (0, BASELINE), strict=False):
                    info = make_camera_info(640, 480, FOCAL, baseline, stamp)
                    bag.write(f"/{side}/camera_info", info, stamp)
                    bag.write(f"/{side}/image", make_image(view, "bgr8", stamp), stamp)
    return path, np.linalg.norm(scene.divers[0].head.capsules[0, :3])


@pytest.mark.parametrize(("folder", "least"), [(DEFAULT_MODEL, 0.97), (FAST_MODEL, 0.93)])
def test_divers_are_found_in_water_that_did_not_train(data, folder, least):
    sets = validation_sets(data)
    rows = box_rows(folder, {"Lake": sets["Lake"][::3], "Pool": sets["Pool"]})
    precision = {(name, kind): float(average) for name, kind, _, average, *_ in rows}
    assert min(precision["Lake", "diver"], precision["Pool", "diver"]) > least


def test_bare_hands_are_found_in_air(data):
    ((*_, average, _, _),) = box_rows(
        DEFAULT_MODEL, {"In air": validation_sets(data)["In air"][::4]}
    )
    assert float(average) > 0.95


@pytest.mark.parametrize("folder", [DEFAULT_MODEL, FAST_MODEL])
def test_an_empty_pool_holds_no_diver_after_the_swimmer_has_left(data, folder):
    (_, frames, listed), (*_, ghosts) = ghost_rows(Classifier(folder), data / "divers")
    assert (listed > frames / 2, ghosts) == (True, 0)


def test_no_sign_or_turn_is_accepted_on_real_frames_that_show_none(data, default):
    accepted = {kind: counts for kind, _, *counts in pose_rows(default, data / "divers")}
    assert accepted["No diver"][2] <= 2  # a shark and a manta ray are taken for swimming divers
    assert accepted["SCUBANet, swimming away"][2] > 40
    assert not any(turning + upright + sign for turning, upright, _, sign in accepted.values())


@pytest.mark.parametrize("seed", [1000, 1001])
def test_no_id_passes_to_the_other_diver_in_a_crossing(default, seed):
    for _, _, passed, _, idf1 in crossing_rows(default, range(seed, seed + 1), ablate=False):
        assert (passed, float(idf1) > 0.4) == (0, True)


@pytest.mark.parametrize(
    ("name", "options", "is_estimate"),
    [("stereo", [], False), ("stereo", ["--mono"], True), ("mono", ["--mono"], True)],
)
def test_the_command_places_the_diver(dive, name, options, is_estimate):
    path, metres = dive
    lines = json_lines("dare", "classify", path / f"{name}.mcap", "--jsonl", *options)
    assert len(lines) == 5
    for line in lines:
        (diver,) = line["divers"]
        assert (line["label"], line["accepted"], line["diver_id"]) == ("two", True, 1)
        assert (diver["track_id"], diver["range_estimated"]) == (1, is_estimate)
        assert diver["range"] == pytest.approx(metres, rel=0.25 if is_estimate else 0.12)
        hands = np.array([hand["box"] for hand in line["hands"]])
        assert box_iou(hands, np.array([line["hand"]["box"]])).max() > 0.4


def test_the_threshold_applies_to_both_lists_and_no_sign_is_accepted_without_its_diver(dive):
    classify = ("dare", "classify", dive[0] / "stereo.mcap")
    line = json_lines(*classify, "--jsonl", "--diver-threshold", 1, "--threshold", 0)[-1]
    assert (line["divers"], line["hands"], line["label"], line["accepted"]) == (
        [],
        [],
        "two",
        False,
    )
    assert "--mono reads one view" in refusal(*classify, "--mono", "--side-by-side")


def test_a_mono_node_publishes_tracks_and_markers_from_a_replay(ros, dive):
    tracks, actions = (
        ros.listen(DiverArray, "diver/tracks"),
        ros.listen(DiverAction, "diver/action"),
    )
    markers = ros.listen(MarkerArray, "diver/markers")
    ros.start("dare_node", mono="true", queue_depth=10)
    ros.start("bag_player", bag=dive[0] / "mono.mcap", feed="stereo", mono="true", wait=120)
    ros.wait(lambda: len(tracks) == len(actions) == 5 and markers)
    (diver,), (guess,) = tracks[-1].divers, actions[-1].divers
    assert (tracks[-1].divers_known, diver.signing, diver.range_estimated) == (True, True, True)
    assert (guess.diver_id, guess.label) == (diver.track_id, "two") == (actions[-1].diver_id, "two")
    assert math.hypot(diver.x, diver.y, diver.z) == pytest.approx(diver.range)
    assert diver.bearing == pytest.approx(math.atan(-diver.x / diver.z))
    assert markers[-1].markers[1].pose.position.z == pytest.approx(diver.z, rel=0.1)


def test_two_divers_hands_make_no_mosaic_and_each_diver_s_sign_is_given(default):
    def both(*signs):
        scenes = [Dive([sign], 0, 2).scene_at(HOLDING) for sign in signs]
        divers = [
            scene.divers[0].moved(np.eye(3), (x, 0, 0))
            for scene, x in zip(scenes, (-0.6, 0.5), strict=True)
        ]
        return replace(scenes[0], divers=divers)

    observe = DiverObserver(default).observe
    action = observe(*map(Frame, both("two", "five").pair(RANDOM)), stamp=1).action
    assert {each.label for each in action.by_diver.values() if each.accepted} == {"two", "five"}
    scene = both("mosaic", "mosaic")
    one_handed = [replace(each, hands=(each.hands[0],) * 2) for each in scene.divers]
    action = observe(*map(Frame, replace(scene, divers=one_handed).pair(RANDOM)), stamp=2).action
    assert [each.accepted for each in action.by_diver.values()] == [False, False]


def test_a_palm_is_reported_beside_a_nearer_sign_when_neither_diver_has_an_id(default):
    scenes = [
        Dive([sign], 0, metres).scene_at(HOLDING) for sign, metres in (("two", 1.5), ("five", 2))
    ]
    divers = [
        scene.divers[0].moved(np.eye(3), (x, 0, 0))
        for scene, x in zip(scenes, (-0.4, 0.6), strict=True)
    ]
    action = default.classify(*map(Frame, replace(scenes[0], divers=divers).pair(RANDOM)))
    guesses = action.guesses()
    listed = [(diver_id, guess.label, guess.accepted) for diver_id, guess in guesses]
    assert (action.label, listed) == ("two", [(0, "two", False), (0, "five", False)])
    assert all(guess.score > 0.3 for _, guess in guesses)


@pytest.mark.parametrize("sign", ["up", "down"])
def test_no_roll_turns_up_into_down(default, sign):
    picture = Dive([sign], distance=1.6).scene_at(HOLDING).photograph(RANDOM)
    accepted = []
    for degrees in range(0, 360, 30):
        matrix = cv2.getRotationMatrix2D((320, 240), degrees, 1)
        rolled = cv2.warpAffine(picture, matrix, (640, 480), borderMode=cv2.BORDER_REPLICATE)
        action = default.classify(Frame(rolled), None)
        accepted += [action.label] * action.accepted
    assert set(accepted) == {sign}
    assert len(accepted) >= 8


def test_a_box_that_leaves_out_the_fingertips_is_mended(default):
    scene = Dive(["start_comm"]).scene_at(HOLDING)
    left, true = Frame(scene.photograph(RANDOM)), scene.boxes(scene.held_up)
    low = true[0] + np.array([0, 0.3, 0, 0.15]) * (true[0, 3] - true[0, 1])
    view = replace(default.find(left), raised=[RaisedHand(tuple(low.tolist()), 0.8)])
    action = default.read(left, None, view)
    assert (action.label, action.accepted) == ("start_comm", True)
    assert abs(action.hand.box[1] - true[0, 1]) < abs(low[1] - true[0, 1]) / 2


def test_one_hand_boxed_twice_makes_no_mosaic(default):
    scene = Dive(["mosaic"]).scene_at(HOLDING)
    left, (first, second) = Frame(scene.photograph(RANDOM)), scene.boxes(scene.held_up)
    for other, is_accepted in ((second, True), (first + 15, False)):
        raised = [RaisedHand(tuple(box.tolist()), 0.8) for box in (first, other)]
        action = default.read(left, None, replace(default.find(left), raised=raised))
        assert (action.label, action.accepted) == ("mosaic", is_accepted)


def test_only_a_diver_who_turns_is_turning(default):
    scene, observer, labels = Dive(["up"], distance=2.7).scene_at(0), DiverObserver(default), []
    diver, centre = scene.divers[0], scene.divers[0].head.capsules[0, :3]
    for index, degrees in enumerate([*[180] * 10, *range(180, 640, 15)]):
        turned = diver.moved(turn(y=degrees), centre - turn(y=degrees) @ centre)
        picture = replace(scene, divers=[turned]).photograph(RANDOM, width=320)
        action = observer.observe(Frame(picture), None, stamp=index * 3 * 10**8).action
        labels.append(action.label if action.accepted else None)
    assert set(labels[:15]) == {None}
    assert set(labels[15:]) == {None, "turning_vertically"}


def test_the_follower_keeps_its_diver_in_a_closed_loop(default):
    counts, nearest = follow(default, Swim(1, has_buddy=True), 22, mono=False)
    assert (counts["in_view"], counts["changes"]) == (counts["frames"], 0)
    # In this crossing the tracker cannot tell the two apart, and the follower waits to be called.
    assert counts["tracked"] + counts["calls"] * CALL_FRAMES > 0.8 * counts["frames"]
    assert nearest > 1.5


def test_a_model_of_format_1_reads_signs_through_the_shipped_detector(dive, format_1_model):
    classify = ("dare", "classify", dive[0] / "stereo.mcap", "--model", format_1_model)
    for line in json_lines(*classify, "--jsonl"):
        assert (line["label"], line["accepted"], line["diver_id"]) == ("two", True, 1)
    assert "two" in run(*classify, "--mono", "--each-frame").stdout


def test_a_model_of_format_2_runs_with_its_own_detector(dive, tmp_path):
    folder = shutil.copytree(FAST_MODEL, tmp_path / "model")  # its networks have format 2's shapes
    manifest = json.loads((folder / "manifest.json").read_text()) | {"format_version": 2}
    del manifest["detector"]["multiple"], manifest["hands"]["needs_colour"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    line = json_lines("dare", "classify", dive[0] / "stereo.mcap", "--model", folder, "--jsonl")[-1]
    assert (line["label"], line["accepted"], line["diver_id"]) == ("two", True, 1)


@pytest.mark.parametrize("seed", range(4))
def test_an_open_palm_at_35_cm_scores_enough_to_stop(default, seed):
    scene = Dive(["five"], seed, 0.35).scene_at(HOLDING)
    # At this range the simulator often puts the hand beside the picture, so it is moved in.
    palm = scene.held_up[0].capsules[0, :3]
    diver = scene.divers[0].moved(np.eye(3), (-palm[0], 0.03 - palm[1], 0.35 - palm[2]))
    action = default.classify(*map(Frame, replace(scene, divers=[diver]).pair(RANDOM)))
    assert (action.label, action.score >= 0.3) == ("five", True)
