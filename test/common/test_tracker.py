"""The box tracker keeps ids through missed frames, pans and crossings."""

import numpy as np

from onboard_common.detection.detections import Detections
from onboard_common.detection.tracker import BoxTracker


def boxes(xs, class_id=0):
    """Return boxes of 40x100 pixels, centred at these x coordinates."""
    xyxy = np.float32([(x - 20, 190, x + 20, 290) for x in xs]).reshape(-1, 4)
    return Detections(xyxy, np.ones(len(xs)), np.full(len(xs), class_id))


def follow(frames, stamps=None):
    """Track frames of such boxes, and return each frame's ids. Stamps count frames at 30 Hz."""
    tracker = BoxTracker()
    return [
        tracker.update(boxes(xs), (640, 480), stamp * 33_000_000)
        for stamp, xs in zip(stamps or range(len(frames)), frames, strict=True)
    ]


def test_ids_survive_a_change_of_order_and_missed_frames():
    frames = [[100, 400], [405, 104], [410], [], [112, 420]]
    assert follow(frames) == [[1, 2], [2, 1], [2], [], [1, 2]]


def test_ids_survive_a_pan_wider_than_the_boxes_are_apart():
    assert follow([[100, 200], [100, 200], [220, 320], [340, 440]]) == [[1, 2]] * 4
    assert follow([[100, 200], [200, 300]]) == [[1, 2]] * 2


def test_boxes_that_cross_keep_their_ids():
    assert follow([[200 + 9 * step, 400 - 9 * step] for step in range(24)])[-1] == [1, 2]


def test_ids_are_not_reused_after_a_long_absence_or_a_jump_back():
    assert follow([[100]] * 3, [100, 200, 1]) == [[1], [2], [3]]


def test_a_track_keeps_its_class():
    tracker = BoxTracker()
    ids = [tracker.update(boxes([100], class_id), (640, 480), 0) for class_id in (0, 1, 0)]
    assert ids == [[1], [2], [1]]
