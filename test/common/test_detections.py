"""Box overlap, non-maximum suppression and the Detections type."""

import numpy as np
import pytest

from onboard_common.detection.boxes import box_iou, nms_rows
from onboard_common.detection.detections import Detections

BOXES = np.float32([[0, 0, 10, 10], [0, 0, 10, 8], [20, 0, 30, 10], [5, 5, 5, 9]])


def nms(boxes, scores, *settings):
    """Return the indices of the kept boxes, and those boxes after voting."""
    rows = [(*box, score, 0, at) for at, (box, score) in enumerate(zip(boxes, scores, strict=True))]
    kept = np.array(nms_rows(rows, *settings))
    return kept[:, 6].astype(int), kept[:, :4]


def test_iou_of_nested_apart_and_empty_boxes():
    assert box_iou(BOXES[[0, 3]], BOXES) == pytest.approx(np.array([[1, 0.8, 0, 0], [0, 0, 0, 0]]))
    assert box_iou(BOXES[:0], BOXES).shape == (0, 4)


def test_suppressed_boxes_vote_and_empty_ones_are_dropped():
    kept, boxes = nms(BOXES, np.float32([0.8, 0.5, 0.9, 1]), 0.6, 0.5)
    assert kept.tolist() == [2, 0]
    assert boxes == pytest.approx(np.array([[20, 0, 30, 10], [0, 0, 10, 9.6]]))


@pytest.mark.parametrize("seed", range(5))
def test_every_box_is_kept_or_overlaps_a_better_kept_one(seed):
    random = np.random.default_rng(seed)
    corners, scores = random.uniform(0, 50, (60, 2)), random.uniform(size=60)
    boxes = np.hstack([corners, corners + random.uniform(5, 30, (60, 2))])
    kept, _ = nms(boxes, scores, 0, 0.3)
    beaten = ((box_iou(boxes, boxes[kept]) > 0.3) & (scores[:, None] < scores[kept])).any(1)
    assert sorted(kept) == np.flatnonzero(~beaten).tolist()
    assert nms(boxes, scores, 0, 0.3, 3)[0].tolist() == kept[:3].tolist()


def test_selecting_and_joining_keep_each_box_with_its_score_and_data():
    found = Detections(BOXES, np.arange(4) / 4, np.array([0, 1, 0, 1])).with_data(tag=np.arange(4))
    joined = Detections.concatenate([found.of_class(1), found[0], found[:0]])
    assert joined.data["tag"].tolist() == [1, 3, 0]
    assert joined.score.tolist() == [0.25, 0.75, 0]
    assert (joined.xyxy == BOXES[[1, 3, 0]]).all()
    with pytest.raises(ValueError, match="N of everything"):
        found.with_data(tag=np.arange(3))
