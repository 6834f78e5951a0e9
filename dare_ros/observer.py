"""All that is done with one stereo pair, by the node and by the command alike."""

from dataclasses import dataclass

from dare_ros.signs.action import Action
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.views import check_pair
from dare_ros.stereo.position import Position, baseline, has_reversed_sign, locate
from dare_ros.stereo.swap_check import SwapCheck
from onboard_common.errors import BadFrameError
from onboard_common.geometry.camera import Camera, fitting
from onboard_common.images.frames import Frame


@dataclass(frozen=True)
class DiverObservation:
    action: Action
    position: Position


class DiverObserver:
    """Follows one stereo camera."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._swap_check = SwapCheck()
        self._has_reversed_sign = False

    @property
    def warning(self) -> str | None:
        if self._swap_check.swapped:
            return "left and right look swapped: near things lie further left in the left image"
        if self._has_reversed_sign:
            return "the right CameraInfo's P[3] is positive; the baseline is taken from its size"
        return None

    def observe(
        self,
        left: Frame,
        right: Frame | None,
        cameras: tuple[Camera | None, Camera | None] = (None, None),
        threshold: float | None = None,
    ) -> DiverObservation:
        """Raises BadFrameError if the two cannot be a stereo pair."""
        check_pair(left, right)
        if baseline(*cameras) < 0:
            raise BadFrameError(
                "left and right are swapped: by CameraInfo's P, the right camera is on the left",
                "swapped",
            )
        self._has_reversed_sign = has_reversed_sign(*cameras)
        if right:
            self._swap_check.add(left, right)
        action = self._classifier.classify(left, right, threshold)
        if action.hand is None:
            return DiverObservation(action, Position())
        left_camera, right_camera = (fitting(camera, left.size) for camera in cameras)
        if right is None or self._swap_check.swapped:
            right_camera = None
        return DiverObservation(action, locate(action.hand, left_camera, right_camera))
