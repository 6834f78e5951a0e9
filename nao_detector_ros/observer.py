"""All that is done with one frame, by the node and by the command alike."""

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.tracking import Robot, Sighting, Tracker
from onboard_common.errors import BadFrameError
from onboard_common.geometry.camera import Camera
from onboard_common.images.frames import Frame


class Observer:
    """Follows one camera."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._tracker = Tracker()

    def observe(
        self, frame: Frame, stamp: int | None, camera: Camera | None, threshold: float | None
    ) -> list[Sighting]:
        """Raises BadFrameError if the model could not see a robot in such a frame."""
        if self.detector.manifest.proposer.file is None and frame.is_grey():
            raise BadFrameError(
                "the image is grey, and scanlines need the field's colour: use the default model",
                "grey",
            )
        found = self.detector.detect(frame, threshold).of_class(ROBOT)
        robots = list(map(Robot, map(tuple, found.xyxy.tolist()), found.score.tolist()))
        return self._tracker.update(robots, frame.size, stamp, camera)
