"""Pictures of what the detector saw."""

from nao_detector_ros.tracking import Sighting
from onboard_common.arrays import Array
from onboard_common.images.drawing import AMBER, draw_box
from onboard_common.images.frames import Frame


def annotate(frame: Frame, sightings: list[Sighting]) -> Array:
    picture = frame.bgr().copy()
    for sighting in sightings:
        name = f"#{sighting.track_id} " if sighting.track_id else ""
        draw_box(picture, sighting.robot.box, AMBER, f"{name}{sighting.robot.score:.2f}")
    return picture
