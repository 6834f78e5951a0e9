"""Group frames by recording, since neighbouring frames are near-duplicates."""

import re
from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.model_selection import PredefinedSplit

from onboard_common.arrays import Array
from onboard_common.training.detection.labels import LabelledFrame

BLOCK_FRAMES = 40
HOLD_EVERY = 10
SHORTEST_RECORDING = 10


def _name_and_number(path: Path) -> tuple[str, int]:
    """`lab_top_0312.jpg` is frame 312 of `lab_top`. Roboflow's `_jpg.rf.<hash>` is dropped."""
    stem = path.stem.split(".rf.")[0]
    match = re.search(r"\d{3,}", stem) or re.search(r"\d+", stem)
    return (stem[: match.start()], int(match[0])) if match else ("", 0)


def hold_back(frames: list[LabelledFrame]) -> tuple[list[LabelledFrame], list[LabelledFrame]]:
    """Split off every tenth block of consecutive frames. Under three blocks, hold back none."""
    recordings = defaultdict(list)
    for frame in sorted(frames, key=lambda frame: _name_and_number(frame.path)):
        recordings[frame.path.parent, _name_and_number(frame.path)[0]].append(frame)
    blocks = [
        recording[start : start + BLOCK_FRAMES]
        for recording in recordings.values()
        for start in range(0, len(recording), BLOCK_FRAMES)
    ]
    if len(blocks) < 3:
        return frames, []
    ordered, first = list(chain(*blocks)), min(HOLD_EVERY // 2, len(blocks) - 1)
    # Not drawn at random: they are spread over the recordings, and shipped models never saw them.
    folds = np.repeat(np.arange(len(blocks)) - first, list(map(len, blocks))) % HOLD_EVERY
    training, held = next(PredefinedSplit(folds).split())
    return [ordered[index] for index in training], [ordered[index] for index in held]


def sampling_weights(frames: list[LabelledFrame]) -> Array:
    """Draw short recordings more often, or one long event would be all that a network learns."""
    names = [(frame.path.parent, _name_and_number(frame.path)[0]) for frame in frames]
    sizes = Counter(names)
    weights = np.array([max(sizes[name], SHORTEST_RECORDING) ** -0.4 for name in names])
    return np.asarray(weights / weights.sum())
