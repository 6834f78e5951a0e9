"""Save the view from above, alone or beside the cameras' pictures."""

from collections.abc import Sequence

import numpy as np

from nao_detector_ros.field.field_list import FieldList
from nao_detector_ros.field_map import SIDE, FieldMap
from nao_detector_ros.observation import Observation
from onboard_common.arrays import Array
from onboard_common.images.recording import Recorder
from onboard_common.images.scaling import resample

BLANK_PANEL = np.zeros((SIDE, SIDE * 4 // 3, 3), np.uint8)


class FieldVideo:
    """Writes one picture for each *round*, in which every running camera has sent one frame.

    The cameras in `shown` get a panel each, to the left of the map. Call `finish` at the end.
    """

    def __init__(self, recorder: Recorder, field_map: FieldMap, shown: Sequence[str] = ()) -> None:
        self._recorder = recorder
        self._map = field_map
        self._shown = shown
        # What the present round has brought, by camera.
        self._observations: dict[str, Observation] = {}
        self._panels: dict[str, Array] = {}
        self._field: FieldList | None = None

    def add_frame(self, camera: str, observation: Observation, picture: Array | None) -> None:
        """Take a camera's observation, and its BGR picture if that camera is shown."""
        if camera in self._observations:
            self.finish()
        self._observations[camera] = observation
        if picture is not None:
            height, width = picture.shape[:2]
            self._panels[camera] = resample(picture, (max(round(width * SIDE / height), 1), SIDE))

    def add_field(self, field: FieldList) -> None:
        """Take the list that follows the latest frame."""
        self._field = field

    def finish(self) -> None:
        """Write the present round. A camera that sent nothing in it has a black panel."""
        if not self._observations:
            return
        above = self._map.draw(self._field, list(self._observations.values()))
        panels = [self._panels.get(camera, BLANK_PANEL) for camera in self._shown]
        self._recorder.add(np.hstack([*panels, above]), "")
        self._observations, self._panels, self._field = {}, {}, None
