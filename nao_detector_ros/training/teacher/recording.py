"""Make training frames from a recording that nobody has labelled."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.labelling.draft import LabelDraft
from nao_detector_ros.labelling.formats import PICTURE_FOLDER, DraftFrame
from nao_detector_ros.training.data.datasets import count_objects, unlabelled_frame
from nao_detector_ros.training.teacher import labels
from nao_detector_ros.training.teacher.shipped import Teacher
from onboard_common.errors import InputError
from onboard_common.progress import note
from onboard_common.sources import DropCounter, read_shots
from onboard_common.training.detection.labels import LabelledFrame

MAX_FRAMES = 200  # raising it covers more of a long game, and the teacher takes longer


@contextmanager
def teacher_labelled(
    source: Path, topic: str | None, student: Detector, device: str, folder: Path
) -> Iterator[list[LabelledFrame]]:
    """Yield the frames of `source` that `student` finds hardest, with the teacher's robots.

    Doubtful robots are ignored regions, and all other classes are unlabelled. The pictures lie in
    the scratch `folder` until the block ends.
    """
    labeller = partial(Teacher(device).find_robots, min_score=labels.SETTINGS.doubt_score)
    shutil.rmtree(folder, ignore_errors=True)  # a run that was killed may have left it
    try:
        with LabelDraft(folder, source.resolve().stem, MAX_FRAMES, student, labeller) as draft:
            note(f"{source} has no labels, so the teacher labels its robots")
            for shot in read_shots(source, DropCounter(), topic):
                draft.add_frame(shot.frame, shot.name)
            drafted = draft.finish()
        frames = [_as_labelled(each, folder, student) for each in drafted]
        if not count_objects(frames, ROBOT):
            raise InputError(f"{source}: the teacher found no robot to learn from")
        yield frames
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _as_labelled(drafted: DraftFrame, folder: Path, student: Detector) -> LabelledFrame:
    frame = unlabelled_frame(folder / PICTURE_FOLDER / drafted.file_name, student.manifest.labels)
    found = replace(drafted.detections, xyxy=drafted.detections.xyxy / (drafted.size * 2))
    return labels.correct_labels(frame, found, [ROBOT])
