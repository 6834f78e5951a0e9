"""The teacher of the shipped models, which draws the robots of a recording that has no labels."""

from dataclasses import replace
from pathlib import Path

import torch

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.training.teacher.backbone import BASE, load_backbone, tokens_of
from nao_detector_ros.training.teacher.head import TeacherHead
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import Frame

HEAD = Path(__file__).with_name("head.onnx")  # `scripts/rebuild-nao-models` writes it
THRESHOLD = 0.5


class Teacher:
    """Finds robots, in about 0.3 s a frame. Raises InputError if DINOv2 cannot be downloaded.

    Its cells are too coarse for far balls and goal posts, so those are left to the student.
    """

    def __init__(self, device: str = "cpu") -> None:
        self._device = torch.device(device)
        self._head = TeacherHead(HEAD)
        load_backbone(self._device, BASE)

    def find_robots(self, frame: Frame, min_score: float = THRESHOLD) -> Detections:
        """Return the robots, best first, with boxes in the frame's pixels."""
        robots = self._head.detect(tokens_of(frame.bgr(), self._device), min_score).of_class(ROBOT)
        return replace(robots, xyxy=robots.xyxy * (frame.size * 2))
