"""The parts of heat-map detector training that both pipelines share."""

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import fbeta_score

from onboard_common.detection.boxes import nms_rows
from onboard_common.detection.detections import Detections
from onboard_common.detection.heatmap import decode_heatmap
from onboard_common.training import calibration
from onboard_common.training.detection.heatmaps import heatmap_loss, heatmap_targets
from onboard_common.training.detection.labels import (
    as_objects,
)
from onboard_common.training.detection.pasting import as_cutout, paste
from onboard_common.training.detection.precision_recall import Curve
from onboard_common.training.detection.scenes import NO_TOKEN, RealScenes, Scene


def random_boxes(random, count):
    corners = random.uniform(0, 100, (count, 2))
    return np.hstack([corners, corners + random.uniform(10, 60, (count, 2))])


@pytest.mark.parametrize("iou", [0.3, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_average_precision_is_that_of_pycocotools(seed, iou):
    random, frames, labels, answers = np.random.default_rng(seed), [], [], []
    for image in range(30):
        boxes = random_boxes(random, random.integers(5))
        is_crowd = random.random(len(boxes)) < 0.2
        near = np.repeat(boxes, 2, 0) + random.uniform(-4.9, 4.9, (2 * len(boxes), 4))
        guesses = np.vstack([near[random.random(len(near)) < 0.6], random_boxes(random, 2)])
        found = Detections(guesses, random.random(len(guesses)), np.zeros(len(guesses), int))
        frames.append((found, as_objects(boxes, 0).with_data(ignored=is_crowd)))
        for rows, own, name, values in (
            (labels, boxes, "iscrowd", is_crowd),
            (answers, guesses, "score", found.score),
        ):
            for box, value in zip(own, values.tolist(), strict=True):
                row = {"id": len(rows) + 1, "image_id": image, "category_id": 0, "area": 1}
                rows.append(row | {"bbox": [*box[:2], *box[2:] - box[:2]], name: value})
    truth, images = COCO(), [{"id": image} for image in range(30)]
    truth.dataset = {"info": {}, "images": images, "categories": [{"id": 0}], "annotations": labels}
    truth.createIndex()
    curve = Curve.of(frames, 0, iou)
    oracle = COCOeval(truth, truth.loadRes(answers), "bbox")
    # One point on each step of recall, where COCO's own 101 points only sample the area.
    oracle.params.recThrs = (np.arange(curve.objects) + 0.5) / curve.objects
    oracle.params.iouThrs = np.array([iou])
    oracle.evaluate()
    oracle.accumulate()
    assert 0.2 < curve.average_precision < 0.9
    assert curve.average_precision == pytest.approx(oracle.eval["precision"][0, :, 0, 0, -1].mean())


@pytest.mark.parametrize("beta", [0.5, 1])
def test_no_threshold_has_a_better_f_score(beta):
    random = np.random.default_rng(0)
    scores = random.random(200).round(1)
    is_right = random.random(200) < scores
    best = calibration.best_f_score_threshold(scores, is_right, is_right.sum(), beta)
    f_scores = {each: fbeta_score(is_right, scores >= each, beta=beta) for each in set(scores)}
    assert f_scores[best] == max(f_scores.values())
    assert calibration.best_f_score_threshold(scores, scores > 1, 5) is None


def test_thresholds_by_errors_and_by_right_answers():
    scores, is_right = np.array([0.9, 0.8, 0.7, 0.6, 0.5]), np.array([1, 0, 1, 0, 1], bool)
    assert calibration.threshold_above_errors(scores, is_right, 0) == 0.8001
    assert calibration.threshold_above_errors(scores, is_right, 0.4) == 0.6001
    assert calibration.threshold_above_errors(scores, is_right, 1) == 0
    assert calibration.threshold_keeping(scores, is_right, 0.5) == 0.7


def test_a_grid_that_has_learnt_its_targets_decodes_to_the_boxes():
    boxes = np.float32([[10, 6, 42, 60], [50, 20, 76, 38], [22, 50, 32, 60]])
    objects = Detections.concatenate([as_objects(boxes[:2], 0), as_objects(boxes[2:], 1)])
    targets = torch.from_numpy(heatmap_targets(objects, (8, 12, 2), 8))[None]
    grid = torch.zeros(1, 10, 8, 12, requires_grad=True)
    optimiser = torch.optim.Adam([grid], 0.05)
    for _ in range(100):
        optimiser.zero_grad()
        heatmap_loss(grid, targets).backward()
        optimiser.step()
    found = Detections.from_rows(
        nms_rows(decode_heatmap(grid[0].detach().numpy(), 0.5, 96, 64), 0.5, 0.4)
    )
    curves = [Curve.of([(found, objects)], class_id, 0.85) for class_id in (0, 1)]
    assert [curve.average_precision for curve in curves] == [1, 1]


def test_boxes_and_tokens_follow_the_pixels_of_a_scene():
    images = np.zeros((2, 480, 640, 3), np.uint8)
    images[1, 160:320, 160:320] = 255  # tokens 7 to 13, down and across
    objects = [as_objects(np.float32([[1 / 4, 1 / 3, 1 / 2, 2 / 3]]), 0)] * 2
    scenes, random = RealScenes(images, objects, np.array([0, 1.0])), np.random.default_rng(0)
    for _ in range(20):
        scene = scenes.make(random, 256, 192)
        white = np.argwhere(scene.pixels[..., 1] > 128)[:, None, ::-1] + 0.5
        boxes = scene.objects.xyxy
        assert ((white > boxes[:, :2] - 6) & (white < boxes[:, 2:] + 6)).all(2).any(1).all()
        rows, columns = np.divmod(scene.tokens - 21 * 28, 28)
        on_block = (abs(rows - 10) <= 3) & (abs(columns - 10) <= 3)
        assert np.mean(on_block == (scene.pixels[2::4, 2::4, 1] > 128)) > 0.97


def test_pasting_hides_what_is_behind():
    objects = as_objects(np.float32([[22, 12, 30, 20], [0, 0, 22, 20]]), 0)
    scene = Scene(np.zeros((48, 64, 3), np.uint8), objects, np.zeros((48, 64), int))
    cutout = as_cutout(np.full((8, 8, 3), 200), np.ones((8, 8)))
    box = paste(scene, cutout, np.array([[20.0, 0, 20], [0, 80, 10]]), np.ones(3))
    assert box == pytest.approx([20, 10, 40, 48], abs=1)
    assert (scene.pixels[30, 30] == 200).all()
    assert scene.tokens[30, 30] == NO_TOKEN
    assert scene.objects.data["ignored"].tolist() == [True, False]
