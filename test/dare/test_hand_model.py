import csv
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import json_lines, refusal, run

from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import SHIPPED_MODELS
from dare_ros.signs.tree import PAPER_TREE, POSES
from dare_ros.simulation.dive import Dive
from dare_ros.simulation.gloves import OTHER_GLOVES
from dare_ros.simulation.signs import FORMS, hands_in
from dare_ros.training.data.layouts import _boxes
from dare_ros.training.hand.default_model import training_photos
from dare_ros.training.hand.examples import Cut, varied
from onboard_common.errors import BadFrameError
from onboard_common.images.frames import Frame, read_image
from onboard_common.images.recording import save_picture

HOLDING = 7.0  # seconds into a dive, when its first sign is held


@pytest.fixture(scope="module")
def default():
    return Classifier()


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stills")
    run("dare", "render", "--each", 2, "--output", folder)
    return folder


def pair_of(scene):
    return [Frame(view) for view in scene.pair(np.random.default_rng(0))]


def test_render_writes_every_class_with_its_boxes(stills):
    with next(stills.glob("*.csv")).open() as file:
        rows = list(csv.DictReader(file))
    assert {row["label name"] for row in rows} == set(PAPER_TREE.labels)
    assert all(len(_boxes(row["roi left"])) == hands_in(row["label name"]) for row in rows)


def test_the_shipped_models_are_small():
    assert sum(path.stat().st_size for path in SHIPPED_MODELS.glob("*/*")) <= 40e6


def test_the_default_reads_the_real_sample(data):
    sample = data / "caddy/sample"
    table = next(sample.glob("*positives*.csv")).read_text().splitlines()
    truth = {row[2].rpartition("/")[2]: row[4] for row in (line.split(",") for line in table[1:])}
    answers = json_lines("dare", "classify", sample, "--jsonl")
    wrong = [each for each in answers if each["label"] != truth[each["left"].rpartition("/")[2]]]
    assert len(answers) == 80
    assert len(wrong) <= 4
    assert not any(each["accepted"] for each in wrong)


def test_the_default_accepts_no_sign_in_photos_that_it_never_saw(data, default):
    photos = set((data / "underwater").glob("*.jpg")) - set(training_photos(data / "underwater"))
    assert len(photos) == 36
    actions = [default.classify(read_image(path), None) for path in photos]
    assert not [each for each in actions if each.accepted and each.label != "free_swim"]


def test_the_default_reads_unseen_renders(stills):
    report = json_lines("dare", "classify", stills, "--jsonl")
    truth = [line.split(",")[3] for line in next(stills.glob("*.csv")).read_text().splitlines()[1:]]
    assert (
        sum(each["label"] == true for each, true in zip(report, truth, strict=True)) >= 31
    )  # 4 are turns


@pytest.mark.parametrize("size", [(640, 480), (320, 240), (1280, 960), (640, 360)])
def test_the_hand_is_given_in_the_input_s_own_pixels(default, size):
    scene, scale = Dive(["five"]).scene_at(HOLDING), size[0] / 640
    views = [
        cv2.resize(view.pixels, None, fx=scale, fy=scale)[: size[1]] for view in pair_of(scene)
    ]
    action = default.classify(*map(Frame, views))
    box, other = (scale * scene.boxes(scene.held_up, is_right)[0] for is_right in (False, True))
    assert (action.label, action.accepted) == ("five", True)
    assert action.hand.box == pytest.approx(box, abs=14 * scale)
    assert action.hand.disparity == pytest.approx((box - other)[::2].mean(), rel=0.05)


@pytest.mark.parametrize(("near", "far"), [("two", "five"), ("five", "two")])
def test_the_nearest_signer_counts(default, near, far):
    front, back = (
        Dive([sign], 0, metres).scene_at(HOLDING) for sign, metres in ((near, 1.1), (far, 1.9))
    )
    behind = back.divers[0].moved(np.eye(3), (0.65, -0.1, 0))
    assert default.classify(*pair_of(replace(back, divers=[behind]))).label == far
    both = [front.divers[0].moved(np.eye(3), (-0.15, 0, 0)), behind]
    assert default.classify(*pair_of(replace(front, divers=both))).label == near


def test_a_hand_that_the_frame_cuts_is_not_accepted(default):
    scene = Dive(["five"]).scene_at(HOLDING)
    x0, _, x1, _ = scene.boxes(scene.held_up)[0]
    for share in (0.6, 0.7, 0.8):
        views = [Frame(view.pixels[:, : round(x0 + share * (x1 - x0))]) for view in pair_of(scene)]
        action = default.classify(*views)
        assert not action.accepted or action.label in POSES


def test_mosaic_needs_both_hands(default):
    scene = Dive(["mosaic"]).scene_at(HOLDING)
    boxes, views = scene.boxes(scene.held_up), pair_of(scene)
    action = default.classify(*views)
    assert (action.label, action.accepted) == ("mosaic", True)
    assert action.hand.box[2] == pytest.approx(boxes[:, 2].max(), abs=15)
    middle = round(boxes[:, ::2].mean())
    assert not default.classify(*(Frame(view.pixels[:, :middle]) for view in views)).accepted


def test_grey_input_is_read_or_named(default, format_1_model):
    grey = Frame(pair_of(Dive(["three"]).scene_at(HOLDING))[0].pixels[..., 1:2], "mono8")
    assert (default.classify(grey, None).label, default.classify(grey, None).accepted) == (
        "three",
        True,
    )
    with pytest.raises(BadFrameError, match="grey"):
        Classifier(format_1_model).classify(grey, None)


def test_a_hand_model_trains_from_caddy_boxes(stills, tmp_path):
    run("dare", "train", stills, "--hands", "--epochs", 2, "--output", tmp_path / "model")
    manifest = Classifier(tmp_path / "model").manifest
    assert manifest.hands.paired == ("mosaic",)
    assert len(manifest.labels) == 20


def test_what_a_hand_model_cannot_train_from_is_named(shapes, shape_model, stills, tmp_path):
    output = ("--output", tmp_path / "model")
    assert "no hand box for boat" in refusal("dare", "train", shapes, "--hands", *output)
    assert "needs a hand model" in refusal("dare", "train", shapes, "--from", shape_model, *output)
    table = next(shutil.copytree(stills, tmp_path / "data").glob("*.csv"))
    table.write_text(table.read_text().replace("[]", "[1;2]", 1))
    assert "line 2: a hand box is" in refusal("dare", "train", table.parent, "--hands", *output)


def test_a_varied_crop_shows_the_hand_where_its_framing_says():
    picture, random = np.zeros((136, 136, 3), np.uint8), np.random.default_rng(0)
    picture[62:74, 62:74] = 255
    for _ in range(50):
        crop, _, _, framing = varied(Cut(picture, "two"), 80, random, blur_scale=0.1)
        rows, columns = np.nonzero(crop.mean(2) > (int(crop.min()) + crop.mean(2).max()) / 2)
        assert (columns.mean(), rows.mean()) == pytest.approx(39.5 + 80 * framing[:2], abs=5)


def test_rebuild_writes_a_model_that_runs(tmp_path):
    random = np.random.default_rng(0)
    save_picture(tmp_path / "photos/1.jpg", random.integers(0, 256, (90, 120, 3), np.uint8))
    (tmp_path / "photos/3.jpg").write_text("a test photo is never opened")
    run("dare", "rebuild", tmp_path / "photos", "--effort", 0.0002, "--output", tmp_path / "model")
    rebuilt, shipped = Classifier(tmp_path / "model").manifest, Classifier().manifest
    assert (rebuilt.tree, rebuilt.hands) == (shipped.tree, shipped.hands)
    assert rebuilt.detector == shipped.detector
    assert rebuilt.figures["held_back"]["samples"] == 17


@pytest.mark.parametrize("gloves", OTHER_GLOVES)
def test_the_default_accepts_no_sign_in_other_gloves(default, gloves):
    dives = (Dive([sign], seed, gloves=gloves) for seed, sign in enumerate(FORMS))
    actions = [default.classify(*pair_of(dive.scene_at(HOLDING))) for dive in dives]
    assert not [each for each in actions if each.accepted]
