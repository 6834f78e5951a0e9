"""Let a larger model label frames that have no labels."""

from pathlib import Path

import numpy as np

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.training.datasets import LabelledFrame
from onboard_common.errors import InputError
from onboard_common.images.frames import find_images, read_image
from onboard_common.progress import track

SURE, UNSURE = 0.78, 0.5  # a wrong label is learnt, so this is stricter than detection


def label_folder(folder: Path, teacher: Detector) -> list[LabelledFrame]:
    """Model-labelled frames. What the teacher is unsure of is left out of the loss."""
    paths = find_images(folder)
    if not paths:
        raise InputError(f"{folder}: no images")
    frames = []
    for path in track(paths, "labelling"):
        frame = read_image(path)
        robots = teacher.detect(frame, UNSURE).of_class(ROBOT)
        boxes = robots.xyxy / np.array(frame.size * 2, np.float32)
        sure = robots.score >= SURE
        frames.append(LabelledFrame(path, boxes[sure], boxes[~sure]))
    return frames
