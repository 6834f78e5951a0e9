"""How well a tracker keeps identities: switches, IDF1, and ids that pass to another diver."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from dare_ros.divers.findings import Diver
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_area, box_iou

MATCHING_IOU = 0.5
CLEAR_LEAD = 0.3  # of IoU, by which a box must fit one diver better than any other to be theirs


class Tracked(NamedTuple):
    listed: Sequence[Diver]
    truth: Array  # each diver's box (divers, 4), which is empty while they are hidden


def identity_counts(frames: Sequence[Tracked]) -> Counter[str]:
    """Count over one sequence.

    - `passed`: 1 if any id was clearly on one diver in some frame and on another in some other.
    - `switches`: how often a diver's id differs from the last one that they had, as in CLEAR MOT.
    - `matched`, `listed` and `true`: the boxes from which `idf1` follows. Boxes with no id count
      as missed.
    """
    counts = Counter[str]()
    hits: dict[int, Array] = defaultdict(lambda: np.zeros(len(frames[0].truth)))
    owners: dict[int, set[int]] = defaultdict(set)
    latest: dict[int, int] = {}
    for listed, truth in frames:
        counts["true"] += int((box_area(truth) > 0).sum())
        for diver in listed:
            if not diver.track_id:
                continue
            overlaps = box_iou(np.array([diver.box]), truth)[0]
            counts["listed"] += 1
            hits[diver.track_id] += overlaps >= MATCHING_IOU
            runner_up, best = np.sort(np.append(overlaps, 0))[-2:]
            if best >= MATCHING_IOU and best - runner_up >= CLEAR_LEAD:
                owners[diver.track_id].add(owner := int(overlaps.argmax()))
                counts["switches"] += latest.get(owner, diver.track_id) != diver.track_id
                latest[owner] = diver.track_id
    table = np.reshape(list(hits.values()), (len(hits), len(frames[0].truth)))
    counts["matched"] = int(table[linear_sum_assignment(table, maximize=True)].sum())
    counts["passed"] = any(len(each) > 1 for each in owners.values())
    return counts


def idf1(counts: Counter[str]) -> float:
    """Return the identity F1 score of Ristani and others (2016)."""
    return 2 * counts["matched"] / max(counts["listed"] + counts["true"], 1)
