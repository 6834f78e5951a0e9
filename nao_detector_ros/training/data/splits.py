"""Split and weight frames by recording, because neighbouring frames are near-duplicates.

An export holds no times, so the recording and the order come from the file's name:
`lab_top_0312.jpg` is frame 312 of the recording `lab_top_`.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.training.data.datasets import count_objects
from onboard_common.arrays import Array
from onboard_common.training.detection.labels import LabelledFrame

Frames = list[LabelledFrame]

# Label Studio puts a hash before the name of an uploaded file, and Roboflow puts one after it.
_EXPORTER_HASH = re.compile(r"^[0-9a-f]{8}(-|__)|\.rf\..*")


@dataclass(frozen=True)
class SplitSettings:
    """Which frames are held back from training, and how often the others are drawn."""

    block_frames: int = 40  # raising it leaves fewer held-back frames beside a training frame
    hold_every: int = 10  # one block in so many is held back
    min_blocks: int = 3  # with fewer, no block is held back
    # A fine-tune on too few frames for `hold_every` blocks holds back this share of each recording.
    # Raising it measures better, and leaves less to learn from.
    tail_share: float = 0.2
    # A frame's weight is its recording's length to the power of minus this. At 0 all frames weigh
    # the same, and at 1 all recordings do.
    recording_balance: float = 0.4
    min_recording_frames: int = 10  # a shorter recording is weighted as if it had this length


SETTINGS = SplitSettings()


def hold_back(frames: Frames) -> tuple[Frames, Frames]:
    """Return the frames to train on, and every tenth block of consecutive frames.

    The blocks are not drawn at random. So they spread over the recordings, and a model that is
    fine-tuned on its own training data has never seen them.
    """
    size = SETTINGS.block_frames
    blocks = [
        recording[start : start + size]
        for recording in _recordings(frames)
        for start in range(0, len(recording), size)
    ]
    if len(blocks) < SETTINGS.min_blocks:
        return frames, []
    first_held = min(SETTINGS.hold_every // 2, len(blocks) - 1)
    training: Frames = []
    held: Frames = []
    for index, block in enumerate(blocks):
        (held if index % SETTINGS.hold_every == first_held else training).extend(block)
    return training, held


def hold_back_for_fine_tuning(frames: Frames) -> tuple[Frames, Frames]:
    """Split as `hold_back` does, or for a small set hold back the end of each recording.

    Nothing is held back if that would leave no robot to learn from.
    """
    if len(frames) >= SETTINGS.block_frames * SETTINGS.hold_every:
        return hold_back(frames)
    held = [frame for recording in _recordings(frames) for frame in _tail(recording)]
    held = held or _tail(frames)  # the names show no recordings
    held_paths = {frame.path for frame in held}
    training = [frame for frame in frames if frame.path not in held_paths]
    return (training, held) if count_objects(training, ROBOT) else (frames, [])


def sampling_weights(frames: Frames) -> Array:
    """Return the probability (N,) of drawing each frame.

    Frames of short recordings are drawn more often, or one long event would be all that a network
    learns.
    """
    recordings = [_recording_and_order(frame.path)[0] for frame in frames]
    lengths = Counter(recordings)
    sizes = np.array([max(lengths[each], SETTINGS.min_recording_frames) for each in recordings])
    weights = sizes.astype(float) ** -SETTINGS.recording_balance
    return np.asarray(weights / weights.sum())


def thin_out(frames: Frames) -> list[int]:
    """Return the indices of all frames, but of only every other one of a long recording."""
    kept = {
        frame.path
        for recording in _recordings(frames)
        for frame in recording[:: 2 if len(recording) > SETTINGS.block_frames else 1]
    }
    return [index for index, frame in enumerate(frames) if frame.path in kept]


def _tail(frames: Frames) -> Frames:
    return frames[len(frames) - int(SETTINGS.tail_share * len(frames)) :]


def _recordings(frames: Frames) -> list[Frames]:
    """Group the frames by recording, each in time order."""
    recordings = defaultdict(list)
    for frame in sorted(frames, key=lambda frame: _recording_and_order(frame.path)):
        recordings[_recording_and_order(frame.path)[0]].append(frame)
    return list(recordings.values())


def _recording_and_order(path: Path) -> tuple[tuple[str, Path], list[int]]:
    """Return the recording (the text before the frame number, and the folder) and the numbers."""
    stem = _EXPORTER_HASH.sub("", path.stem)
    number = re.search(r"\d{3,}", stem) or re.search(r"\d+", stem)
    start = number.start() if number else 0
    return (stem[:start], path.parent), [int(each) for each in re.findall(r"\d+", stem[start:])]
