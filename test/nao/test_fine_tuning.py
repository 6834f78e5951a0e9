"""`nao-detector train --from`, and the outputs that a training run plans."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from support import json_lines, refusal, run

from benchmarks import nao_near_robots
from nao_detector_ros.cli.train import print_result
from nao_detector_ros.detection.classes import BALL, CLASS_NAMES, GOAL_POST, ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.sampling import BilinearSampler
from nao_detector_ros.simulation.match import Match
from nao_detector_ros.training.evaluation.comparison import compare_models
from nao_detector_ros.training.fine_tuning import finish_fine_tuning, prepare_for_fine_tuning
from nao_detector_ros.training.job import TrainingJob
from nao_detector_ros.training.networks.proposer import build_proposer
from nao_detector_ros.training.networks.verifier import build_verifier
from nao_detector_ros.training.outputs import plan_outputs
from nao_detector_ros.training.recipes import RECIPES, DetectorRecipe
from nao_detector_ros.training.train import TrainedModel
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections
from onboard_common.errors import InputError
from onboard_common.images.frames import Frame, read_image
from onboard_common.images.recording import save_picture
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.training.detection.labels import WHOLE_IMAGE, LabelledFrame, as_objects
from onboard_common.training.warm_start import load_exported_weights

FORMAT_1 = Path(__file__).parent / "format_1_model"
TALL_BOX = np.float32([[0.4, 0.25, 0.55, 0.75]])


@pytest.fixture(scope="module")
def match_frame():
    return Frame(Match().picture(0))


def write_corrected_draft(root, count):
    """Write a COCO export as CVAT does, of block-shaped robots, orange cones and one flag."""
    random, images, annotations = np.random.default_rng(0), [], []
    for index in range(count):
        picture = np.full((240, 320, 3), (40, 140, 50), np.uint8)
        x, y, cone_x = random.integers((20, 10, 20), (250, 70, 260)).tolist()
        picture[y : y + 90, x : x + 44] = 235
        picture[y + 20 : y + 45, x + 6 : x + 38] = (40, 40, 200)
        corners = np.array([[cone_x, 225], [cone_x + 40, 225], [cone_x + 20, 175]])
        cv2.fillConvexPoly(picture, corners, (0, 130, 255))
        images.append({"id": index, "file_name": f"game_{index:06}.png"})
        save_picture(root / "images/default" / images[-1]["file_name"], picture)
        annotations.append({"image_id": index, "category_id": 0, "bbox": [x, y, 44, 90]})
        annotations.append({"image_id": index, "category_id": 3, "bbox": [cone_x, 175, 40, 50]})
    annotations.append({"image_id": 0, "category_id": 4, "bbox": [1, 1, 9, 9]})
    names = [*CLASS_NAMES, "Traffic Cone", "corner flag"]
    categories = [{"id": index, "name": name} for index, name in enumerate(names)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (root / "annotations").mkdir()
    (root / "annotations/instances_default.json").write_text(json.dumps(coco))
    return root


def test_a_fine_tune_learns_new_robots_and_a_new_class_and_keeps_the_rest(tmp_path, match_frame):
    draft, model = write_corrected_draft(tmp_path / "draft", 30), tmp_path / "model"
    options = ("--from", "fast", "--new-class", "Traffic Cone", "--effort", 0.16)
    done = run("nao-detector", "train", draft, *options, "--output", model)
    assert "pass --new-class 'corner flag' to learn it" in done.stderr
    assert "no goal_post is labelled" in done.stderr
    assert "| held-back | traffic_cone | 6 labelled" in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["draft", "model"]

    start, tuned = Detector("fast"), Detector(model)
    assert tuned.manifest.labels == (*CLASS_NAMES, "traffic_cone")
    assert tuned.manifest.credits == start.manifest.credits
    assert str(tmp_path) not in tuned.manifest.training_command
    robots, *_, cones = tuned.manifest.figures["before_and_after"]
    assert robots["after"]["ap"] > max(robots["before"]["ap"], 0.8)
    assert cones["after"]["ap"] > 0.8
    assert 3 in tuned.detect(read_image(draft / "images/default/game_000029.png")).class_id

    before, after = (detector.detect(match_frame) for detector in (start, tuned))
    for class_id in (BALL, GOAL_POST):
        overlaps = box_iou(before.of_class(class_id).xyxy, after.of_class(class_id).xyxy)
        assert len(overlaps)
        assert (overlaps.max(1, initial=0) > 0.5).all()

    report = tmp_path / "report"
    (figures,) = json_lines(
        "nao-detector", "evaluate", draft, "--model", model, "--jsonl", "--output", report
    )
    assert (figures["frames"], figures["traffic_cones"]) == (30, 30)
    files = {path.name for path in report.iterdir()}
    assert files == {"figures.json", "precision_recall.png", "worst_frames.png"}
    assert "exists" in refusal("nao-detector", "train", draft, "--output", model)


def test_a_bare_recording_is_labelled_by_the_teacher_and_measured(tmp_path):
    for time in range(5):
        save_picture(tmp_path / f"game/{time}.png", Match.random(time, 1).picture(0))
    command = ("nao-detector", "train", tmp_path / "game", "--output", tmp_path / "model")
    assert "has no labels" in refusal(*command)
    done = run(*command, "--from", "fast", "--effort", 0.005)
    assert "labels are the teacher's" in done.stderr
    robots, balls, _ = Detector(tmp_path / "model").manifest.figures["before_and_after"]
    assert robots["objects"]
    assert (robots["is_labelled"], balls["is_labelled"]) == (True, False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["game", "model"]


def test_a_worse_model_is_called_worse_for_labelled_and_unlabelled_classes(
    tmp_path, match_frame, capsys
):
    start = Detector("default")
    timid = shutil.copytree(start.folder, tmp_path / "timid")
    changes = {"threshold": 1.0, "class_thresholds": {"ball": 1.0, "goal_post": 0.1}}
    start.manifest.model_copy(update=changes).save(timid)
    save_picture(tmp_path / "a.png", match_frame.pixels)
    robots = as_objects(Match().boxes(0)[:2] / (match_frame.size * 2), ROBOT)
    unlabelled = [as_objects(WHOLE_IMAGE, each, ignored=True) for each in (BALL, GOAL_POST)]
    frames = [LabelledFrame(tmp_path / "a.png", Detections.concatenate([robots, *unlabelled]))]
    assert not any(each.is_worse for each in compare_models(start, start, frames, "held-back"))
    comparisons = compare_models(start, Detector(timid), frames, "held-back")
    assert [each.is_worse for each in comparisons] == [True, True, False]
    print_result(TrainedModel(start.manifest, comparisons), timid)
    printed = capsys.readouterr()
    assert printed.out.count("WORSE") == 2
    assert "worse than its start for ball" in printed.err


def plan(start, class_ids, frame_count=1, new_classes=()):
    """Plan a run on frames that each have one tall box of each of `class_ids`."""
    objects = Detections.concatenate([as_objects(TALL_BOX, each) for each in class_ids])
    frames = [LabelledFrame(Path("a.jpg"), objects)] * frame_count
    detector = start and Detector(start)
    recipe = DetectorRecipe.fine_tuning(detector.manifest, 1) if start else RECIPES["default"]
    return plan_outputs(
        TrainingJob(recipe, frames, start=detector, new_classes=new_classes), frames
    )


def test_feet_are_learnt_only_from_enough_robots_and_are_never_lost():
    assert [plan(None, [ROBOT], count).verifier.feet for count in (99, 100)] == [False, True]
    assert [plan(FORMAT_1, [ROBOT], count).verifier.feet for count in (99, 100)] == [False, True]
    assert plan("default", [ROBOT]).verifier == Detector("default").manifest.verifier


def test_a_labelled_class_is_learnt_or_named_in_a_warning(capsys):
    assert plan(None, [ROBOT, GOAL_POST]).labels == ("robot",)
    assert "1 boxes of the class goal_post are not used" in capsys.readouterr().err
    assert plan(FORMAT_1, [ROBOT, BALL], new_classes=("ball",)).labels == ("robot", "ball")
    assert plan("default", [ROBOT, 3], new_classes=("cone",)).verifier.classes == 4


@pytest.mark.parametrize(
    ("start", "class_ids", "cause"),
    [
        ("default", [ROBOT], "no box of that class"),
        ("default", [3], "no labelled robot"),
        (FORMAT_1, [ROBOT, 3], "must also know ball"),
        ("scanlines", [ROBOT, 3], "only robots"),
    ],
)
def test_a_class_that_cannot_be_learnt_is_refused(start, class_ids, cause):
    with pytest.raises(InputError, match=cause):
        plan(start, class_ids, new_classes=("cone",))


@pytest.mark.parametrize(
    ("model", "error"), [("default", 0.1), ("scanlines", 1e-3), (FORMAT_1, 1e-3)]
)
def test_a_fine_tune_starts_as_the_exported_network(model, error, match_frame):
    detector = Detector(model)
    proposer, verifier = detector.manifest.proposer, detector.manifest.verifier
    networks = {verifier.file: (build_verifier(verifier), (verifier.patch_size,) * 2)}
    if proposer.file:
        network = build_proposer(proposer.architecture, len(detector.manifest.labels))
        networks[proposer.file] = network, (proposer.width, proposer.height)
    for file, (network, size) in networks.items():
        load_exported_weights(network, detector.folder / file)
        pixels = BilinearSampler(match_frame).whole(*size)
        expected = OnnxNetwork(detector.folder / file)(pixels)
        outputs = network.eval()(torch.from_numpy(pixels)).detach().numpy()
        assert np.abs(outputs - expected).mean() < error * expected.std()


def test_growing_the_last_layer_keeps_the_old_outputs_in_their_new_places():
    network = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 3))
    inputs = torch.rand(2, 4)
    frozen = prepare_for_fine_tuning(network, torch.nn.Linear(4, 5), [0, 2, 3], rate=1e-3)
    assert all(not offset.any() for offset in network.parameters())  # so decay pulls to the start
    torch.testing.assert_close(network(inputs)[:, [0, 2, 3]], frozen(inputs))
    for offset in network.parameters():
        offset.data += 1
    finish_fine_tuning(network, kept_change=0.5)
    torch.testing.assert_close(network[0].weight, frozen[0].weight + 0.5)


@pytest.mark.parametrize(("model", "min_found"), [("default", 0.9), ("fast", 0.8)])
def test_real_robots_that_are_cropped_at_the_shins_are_found_and_flagged(data, model, min_found):
    robots = nao_near_robots.robots_with_feet([data / "nao/val"])
    near, _, _, just_in_view, uncropped = nao_near_robots.measure(Detector(model), robots).values()
    assert near.found >= min_found * near.robots > 50
    assert near.flagged >= 0.97 * near.found
    assert just_in_view.flagged <= 0.4 * just_in_view.found
    assert uncropped.flagged <= 0.02 * uncropped.found
