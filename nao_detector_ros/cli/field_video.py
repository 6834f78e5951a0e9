"""Save the view from above, alone or beside the cameras' pictures."""

from collections.abc import Sequence

import numpy as np

from nao_detector_ros.field.field_list import FieldList
from nao_detector_ros.field.ground import GroundView
from nao_detector_ros.field_map import SIDE, FieldMap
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
        self._views: dict[str, GroundView | None] = {}
        self._panels: dict[str, Array] = {}
        self._field: FieldList | None = None

    def add_frame(self, camera: str, view: GroundView | None, picture: Array | None) -> None:
        """Take a camera's view of the ground, and its BGR picture if that camera is shown."""
        if camera in self._views:
            self.finish()
        self._views[camera] = view
        if picture is not None:
            height, width = picture.shape[:2]
            self._panels[camera] = resample(picture, (max(round(width * SIDE / height), 1), SIDE))

    def add_field(self, field: FieldList) -> None:
        """Take the list that follows the latest frame."""
        self._field = field

    def finish(self) -> None:
        """Write the present round. A camera that sent nothing in it has a black panel."""
        if not self._views:
            return
        above = self._map.draw(self._field, filter(None, self._views.values()))
        panels = [self._panels.get(camera, BLANK_PANEL) for camera in self._shown]
        self._recorder.add(np.hstack([*panels, above]), "")
        self._views, self._panels, self._field = {}, {}, None
