"""Choose who draws the boxes of `detect --labels-out`."""

from dataclasses import replace
from functools import partial

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.labelling.draft import Labeller
from onboard_common.cli.command_line import TRAINING_MODULES
from onboard_common.detection.detections import Detections
from onboard_common.errors import InputError
from onboard_common.images.frames import Frame
from onboard_common.progress import note, warn


def draft_labeller(detector: Detector, threshold: float | None) -> Labeller:
    """Return a labeller with the teacher's robots if it can run, and the detector's other boxes."""
    own_boxes = partial(detector.detect, threshold=threshold)
    try:
        from nao_detector_ros.training.teacher.shipped import THRESHOLD, Teacher

        teacher = Teacher()
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAINING_MODULES:
            raise
        note("the model drafts the labels; with the train extra, a better teacher would")
        return own_boxes
    except InputError as error:
        warn(f"the model drafts the labels, since the teacher cannot run: {error}")
        return own_boxes

    def label(frame: Frame) -> Detections:
        robots = teacher.find_robots(frame, THRESHOLD if threshold is None else threshold)
        found = own_boxes(frame)
        others = found[found.class_id != ROBOT]
        return Detections.concatenate([robots, replace(others, data={})])

    note("the teacher drafts the robots, and the model the other classes")
    return label
