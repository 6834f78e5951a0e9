"""Test `detect --labels-out`: which frames it picks, and the draft that it writes."""

import json
import sys
from itertools import combinations
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from support import refusal, run

from nao_detector_ros.cli.draft_labeller import draft_labeller
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.labelling.draft import LabelDraft
from nao_detector_ros.labelling.selection import SETTINGS, FrameSelector, describe, uncertainty
from nao_detector_ros.simulation.match import Match
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import Frame
from onboard_common.images.recording import save_picture
from onboard_common.training.box_labels import read_box_labels


def scene(seed):
    """Return a smooth random picture. Different seeds give unrelated ones."""
    return cv2.resize(np.random.default_rng(seed).integers(40, 200, (6, 8, 3), np.uint8), (64, 48))


def scored(*scores):
    return Detections.from_rows([(0, 0, 9, 9, score, 0) for score in scores])


def test_a_score_at_the_threshold_is_less_sure_than_one_far_from_it():
    frames = [scored(), scored(0.98), scored(0.15), scored(0.6), scored(0.55, 0.65)]
    uncertainties = [uncertainty(each, [0.6]) for each in frames]
    assert uncertainties == sorted(set(uncertainties))


def test_of_near_duplicates_only_the_least_sure_is_picked_whatever_their_exposure():
    selector = FrameSelector(5)
    for number, (gain, doubt) in enumerate([(1, 0.5), (0.6, 0.9), (1.2, 0.7)]):
        selector.offer(number, cv2.convertScaleAbs(scene(0), alpha=gain), doubt)
    selector.offer(3, scene(1), 0.1)
    assert selector.numbers == [1, 3]


def test_of_too_many_different_frames_the_least_sure_are_picked():
    selector = FrameSelector(3)
    for number in range(30):
        selector.offer(number, scene(number), 2.0 if number in (0, 13, 29) else 0.2)
    assert selector.numbers == [0, 13, 29]


@pytest.mark.parametrize("count", [1, 8])
def test_a_slow_pan_never_gives_too_many_frames_or_two_alike(count):
    selector, random = FrameSelector(count), np.random.default_rng(0)
    panorama = np.hstack([scene(seed) for seed in range(4)])
    views = [panorama[:, left : left + 64] for left in range(190)]
    for number, view in enumerate(views):
        selector.offer(number, view, random.uniform(0.1, 3))
        assert 1 <= len(selector.numbers) <= count
    assert len(selector.numbers) == count
    for first, second in combinations([describe(views[each]) for each in selector.numbers], 2):
        assert np.linalg.norm(first - second) >= SETTINGS.duplicate_distance


def test_the_draft_holds_the_teachers_boxes_for_training_and_for_label_studio(tmp_path):
    source, draft = tmp_path / "game 2026", tmp_path / "draft"
    ahead, aside = Match().picture(0), Match().picture(3.5)
    for name, picture in (("a", ahead), ("a_copy", ahead), ("b", aside)):
        save_picture(source / f"{name}.png", picture)
    command = ("nao-detector", "detect", source, "--jsonl", "--labels-out", draft)
    assert "the teacher drafts" in run(*command).stderr

    images = read_box_labels(draft, "train", {})
    names = [each.path.name for each in images]
    assert names == ["game_20_26_000000.jpg", "game_20_26_000002.jpg"]
    assert sorted(each.name for each in draft.rglob("*.jpg")) == names
    assert len(images[0].boxes["ball"]) == 1  # the model draws the other classes
    tasks = json.loads((draft / "label_studio/tasks.json").read_text())
    assert [task["data"]["source"] for task in tasks] == ["a.png", "b.png"]
    for image, task, time in zip(images, tasks, (0, 3.5), strict=True):
        overlaps = box_iou(image.boxes["robot"] * (640, 480, 640, 480), Match().boxes(time))
        assert len(overlaps)
        assert (overlaps.max(1) > 0.6).all()
        assert (draft / task["data"]["image"].partition("?d=")[2]).samefile(image.path)
        values = [region["value"] for region in task["predictions"][0]["result"]]
        corners = [
            (each["x"], each["y"], each["x"] + each["width"], each["y"] + each["height"])
            for each in values
            if each["rectanglelabels"] == ["robot"]
        ]
        assert corners == pytest.approx(100 * image.boxes["robot"], abs=0.01)
    config = ElementTree.parse(draft / "label_studio/config.xml")
    assert [each.get("value") for each in config.iter("Label")] == list(images[0].boxes)

    before = sorted(draft.rglob("*"))
    assert "exists" in refusal(*command)
    assert sorted(draft.rglob("*")) == before


def test_without_the_train_extra_the_model_drafts_the_labels(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "nao_detector_ros.training.teacher.shipped", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    detector, frame = Detector("fast"), Frame(Match().picture(0))
    drafted = draft_labeller(detector, None)(frame)
    assert drafted.xyxy.tolist() == detector.detect(frame).xyxy.tolist()
    assert "train extra" in capsys.readouterr().err


def test_another_labeller_sees_only_the_picked_frames_and_an_interrupt_leaves_nothing(tmp_path):
    labelled = []

    def labeller(frame):
        labelled.append(frame)
        return Detections.from_rows([(-5, 12, 32, 99, 1.0, 1)])

    def write(folder):
        with LabelDraft(folder, "game", 2, Detector("fast"), labeller) as draft:
            for seed in range(6):
                draft.add_frame(Frame(scene(seed)), "0:00.0")
            if folder.name == "interrupted":
                raise KeyboardInterrupt
            draft.finish()

    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "interrupted")
    assert not list(tmp_path.iterdir())
    write(tmp_path / "draft")
    assert len(labelled) == len(list(tmp_path.rglob("*.jpg"))) == 2
    balls = [
        each.boxes["ball"].tolist() for each in read_box_labels(tmp_path / "draft", "train", {})
    ]
    assert balls == [[[0, 0.25, 0.5, 1]]] * 2
