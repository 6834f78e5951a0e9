"""Time the detector's stages."""

import copy
import time

import numpy as np

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from onboard_common.arrays import Array
from onboard_common.detection.detections import Row
from onboard_common.images.frames import Frame


def with_made_up_proposals(detector: Detector, count: int) -> Detector:
    """Return a copy of the detector that always verifies `count` proposals.

    Its proposer still runs, so that its time counts, but boxes spread over the frame replace its
    answer.
    """
    lefts = np.linspace(0, 0.8, count).tolist()

    def propose(thumbnail: Array, width: int, height: int) -> list[Row]:
        detector.proposer(thumbnail, width, height)
        top, bottom = 0.1 * height, 0.6 * height
        return [(left * width, top, (left + 0.2) * width, bottom, 1.0, ROBOT) for left in lefts]

    forced = copy.copy(detector)
    forced.proposer = propose
    return forced


def time_stages(detector: Detector, frames: list[Frame], runs: int) -> dict[str, Array]:
    """Detect `runs` times, cycling over `frames`. Return the times (runs,) in ms by stage."""
    ends: dict[str, list[float]] = {}
    starts = []
    for run in range(runs):
        starts.append(time.perf_counter())
        detector.find(
            frames[run % len(frames)],
            after_stage=lambda stage, _: ends.setdefault(stage, []).append(time.perf_counter()),
        )
    return dict(zip(ends, np.diff([starts, *ends.values()], axis=0) * 1e3, strict=True))
