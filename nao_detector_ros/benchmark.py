"""Where a frame's time goes."""

import time

import numpy as np

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.sampling import Sampler
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame

STAGES = ("shrink", "propose", "verify", "select")


def spread_proposals(frame: Frame, count: int) -> tuple[Array, Array]:
    lefts = np.linspace(0, 0.8, count)[:, None] * [1, 0, 1, 0]
    boxes = (lefts + np.array([0, 0.1, 0.2, 0.6])) * ([frame.width, frame.height] * 2)
    return boxes.astype(np.float32), np.ones(count, np.float32)


def time_stages(
    detector: Detector, frames: list[Frame], runs: int, proposals: int | None = None
) -> Array:
    """Milliseconds (runs, stages). `proposals` replaces each frame's own by that many."""
    times = []
    for run in range(-1, runs):
        frame = frames[run % len(frames)]
        forced = None if proposals is None else spread_proposals(frame, proposals)
        marks = [time.perf_counter()]
        sampler = Sampler(frame)
        thumbnail = detector.shrink(sampler)
        marks.append(time.perf_counter())
        found = detector.propose(sampler, thumbnail)
        marks.append(time.perf_counter())
        verified = detector.verify(sampler, *(forced or found))
        marks.append(time.perf_counter())
        detector.select(*verified, None)
        marks.append(time.perf_counter())
        times.append(np.diff(marks) * 1e3)
    return np.array(times[1:])
