"""Training new NAO models, and the paper's experiments."""

import json
import shutil

import numpy as np
import pytest
from onboard_vision.msg import RobotBoxArray
from sensor_msgs.msg import Image
from support import refusal, ros_image, run, write_drawn_robots

from nao_detector_ros.detection.classes import JERSEYS, ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.simulation.match import Match
from nao_detector_ros.training.data.datasets import load_frames, unlabelled_frames
from nao_detector_ros.training.data.patches import PatchCutter, PatchSettings
from nao_detector_ros.training.data.robot_colours import RobotCutout
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.job import TrainingJob
from nao_detector_ros.training.paper import tables
from nao_detector_ros.training.paper.search import choose, pareto_front, shrink
from nao_detector_ros.training.paper.trials import Trial, TrialRunner
from nao_detector_ros.training.recipes import RECIPES
from nao_detector_ros.training.teacher.labels import correct_labels
from nao_detector_ros.training.training_data import prepare_data
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import find_images, read_image
from onboard_common.images.recording import save_picture
from onboard_common.training.detection.labels import (
    WHOLE_IMAGE,
    LabelledFrame,
    as_objects,
    ignored_boxes,
    true_boxes,
)


@pytest.fixture(scope="module")
def drawn_robots(tmp_path_factory):
    """Three recordings: two short ones that train, and one of 30 frames that is held back."""
    root = write_drawn_robots(tmp_path_factory.mktemp("drawn_robots"), 40)
    for path in list(root.glob("train/*/f*")):
        recording = "abc"[min(int(path.stem[1:]) // 5, 2)]
        path.rename(path.with_name(recording + path.name))
    return root


def test_a_teacher_labels_the_unlabelled_frames(tmp_path):
    save_picture(tmp_path / "a.png", Match().picture(0))
    unlabelled = unlabelled_frames(tmp_path)

    def robots_in_scenes(teacher):
        job = TrainingJob(RECIPES["fast"], [], unlabelled=unlabelled, teacher=teacher)
        scenes, random = prepare_data(job, [], tmp_path).scenes, np.random.default_rng(0)
        return sum(len(true_boxes(scenes.make(random).objects, ROBOT)) for _ in range(5))

    assert robots_in_scenes(None) == 0
    assert robots_in_scenes(Detector()) > 5


def test_a_teacher_moves_labels_and_adds_what_they_lack_but_removes_none():
    near, missed, unsure, hard = np.float32([[x, 0, x + 0.1, 0.2] for x in (0, 0.2, 0.4, 0.6)])
    labels = [as_objects(np.array([near, hard]), 0), as_objects(WHOLE_IMAGE, 1, ignored=True)]
    boxes = np.array([near + 0.02, missed, unsure, hard * (1, 1, 1, 0.3), missed])
    found = Detections(boxes, np.array([0.9, 0.9, 0.4, 0.9, 0.9]), np.array([0, 0, 0, 0, 1]))
    frame = LabelledFrame(None, Detections.concatenate(labels))
    taught = correct_labels(frame, found, [0, 1])
    assert true_boxes(taught.objects, 0) == pytest.approx(np.array([near + 0.01, hard, missed]))
    assert ignored_boxes(taught.objects, 0) == pytest.approx(unsure[None])
    assert taught.is_labelled(1)
    assert true_boxes(taught.objects, 1) == pytest.approx(missed[None])
    assert not correct_labels(frame, found, [0]).is_labelled(1)


def test_the_shipped_recipe_runs_with_its_teacher_and_renders(data, tmp_path):
    own = write_drawn_robots(tmp_path / "data", 3)
    (tmp_path / "more").mkdir()
    shutil.copy(find_images(data / "nao/unlabelled")[0], tmp_path / "more")
    sources = ("--unlabelled", tmp_path / "more", "--mesh", data / "nao/mesh/NaoV6H25.rsi3")
    options = ("--recipe", "fast", "--teacher", "dinov2", "--effort", 0.0001)
    run("nao-detector", "train", own, *sources, *options, "--output", tmp_path / "model")
    manifest = Detector(tmp_path / "model").manifest
    assert manifest.labels == ("robot",)  # the data names balls, but labels none
    assert manifest.verifier.attributes
    assert all(name in " ".join(manifest.credits) for name in ("DINOv2", "B-Human"))


def test_a_line_up_teaches_the_jersey_that_each_patch_shows_and_nothing_else(drawn_robots):
    plain = {"red": (0, 0, 255, 255), "blue": (255, 0, 0, 255)}
    rendered = [
        RobotCutout(np.full((60, 30, 4), colour, np.uint8), 0.3, jersey=JERSEYS.index(name))
        for name, colour in plain.items()
    ]
    scenes = SceneMaker(load_frames(drawn_robots, "train")[:2], rendered=rendered)
    cutter = PatchCutter(scenes, None, RECIPES["default"].model, PatchSettings(line_up_chance=1))
    patches = cutter.cut(np.random.default_rng(0))
    assert not patches["is_labelled"].any()
    patches = patches[patches["overlap"] > 0.6]
    blue, _, red = patches["pixels"][:, 24, 24].T
    assert len(patches) > 10
    assert [JERSEYS[each] for each in patches["jersey"]] == list(np.where(red > blue, *plain))


def test_a_copy_of_a_validation_frame_is_refused(tmp_path):
    data = write_drawn_robots(tmp_path / "data", 3)
    shutil.copy(data / "valid/images/f0002.png", data / "train/images/renamed.png")
    message = refusal("nao-detector", "train", data, "--output", tmp_path / "model")
    assert "renamed.png is the validation frame" in message


def test_an_xnor_model_trains_with_a_teachers_labels_and_runs_in_the_node(drawn_robots, ros):
    model = ros.scratch / "xnor"
    save_picture(ros.scratch / "more/a.png", Match().picture(0))
    options = ("--recipe", "scanlines", "--verifier", "minidarknet-cifar10-xnor", "--effort", 0.002)
    teacher = ("--teacher", "default", "--unlabelled", ros.scratch / "more")
    run("nao-detector", "train", drawn_robots, *options, *teacher, "--output", model)
    detector, frame = Detector(model), read_image(find_images(drawn_robots / "valid")[0])
    assert detector.manifest.figures["held_back"]["robots"] == 30
    expected = detector.detect(frame, 0.0)
    heard = ros.listen(RobotBoxArray, "robot_boxes")
    ros.start("nao_detector_node", model=model, threshold=0)
    ros.advertise(Image, "image_raw").publish(ros_image(frame.bgr()))
    ros.wait(lambda: heard)
    assert expected
    assert [robot.score for robot in heard[0].robots] == pytest.approx(expected.score.tolist())


def test_search_writes_the_front_and_a_model(drawn_robots, tmp_path):
    options = ("--budget-ms", 1000, "--effort", 0.002)
    run("nao-detector", "search", drawn_robots, *options, "--output", tmp_path / "found")
    assert "chosen" in (tmp_path / "found/pareto.md").read_text()
    assert (tmp_path / "found/pareto.png").stat().st_size
    assert Detector(tmp_path / "found/model").manifest.verifier.architecture.startswith("squeeze")


def test_the_search_shrinks_to_its_budget_and_repairs_with_prelu():
    def measure(candidate):
        design = candidate.design
        ms = candidate.patch_size**2 * design.first_filters * len(design.stages) / 1e4
        accuracy = 0.95 - 0.05 / ms + 0.02 * design.prelu
        return Trial(design.name, candidate.patch_size, 0, 0, accuracy, ms, ms)

    trials = shrink(measure, 2.0)
    chosen = choose(trials, 2.0)
    assert "prelu" in chosen.architecture
    within_budget = [trial.balanced_accuracy for trial in trials if trial.ms_a_frame <= 2]
    assert chosen.balanced_accuracy == max(within_budget)
    front = [trial.balanced_accuracy for trial in pareto_front(trials)]
    assert front == sorted(front)
    assert choose(trials, 0.001) is None


def test_the_tables_list_each_network_and_what_it_learnt(drawn_robots, tmp_path):
    test = load_frames(drawn_robots, "val")
    runner = TrialRunner(SceneMaker(load_frames(drawn_robots, "train")[:10]), test, "cpu", 0)
    small = [entry for entry in tables.ENTRIES if entry.architecture.startswith("mini")]
    small = [entry._replace(steps=2 if entry.table == 1 else 40) for entry in small]
    text = tables.rebuild_tables(runner, test, small, tmp_path, tmp_path / "out")
    assert all(f"Table {number}" in text for number in (1, 2, 3))
    trials = json.loads((tmp_path / "out/trials.json").read_text())
    assert [trial["architecture"] for trial in trials] == [entry.architecture for entry in small]
    assert all(trial["balanced_accuracy"] > 0.85 for trial in trials if trial["steps"] > 2)
