from pathlib import Path

from nao_detector_ros.training.data.splits import hold_back
from onboard_common.training.detection.labels import LabelledFrame


def test_held_back_frames_are_whole_blocks():
    frames = [LabelledFrame(Path(f"lab_{number}.jpg"), None) for number in range(100, 900)]
    training, held = hold_back(frames[::-1])
    numbers = [int(frame.path.stem[4:]) for frame in held]
    assert numbers == [*range(300, 340), *range(700, 740)]
    assert len(training) == 720
    assert hold_back(frames[:80]) == (frames[:80], [])
