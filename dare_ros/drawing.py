"""Pictures of what was seen."""

import numpy as np

from dare_ros.observer import DiverObservation
from onboard_common.arrays import Array
from onboard_common.images.drawing import AMBER, GREEN, WHITE, draw_box, draw_text
from onboard_common.images.frames import Frame


def annotate(left: Frame, right: Frame | None, seen: DiverObservation) -> Array:
    picture = np.hstack([frame.bgr() for frame in (left, right) if frame])
    for diver in seen.divers or ():
        position = diver.position
        words = [f"#{diver.track_id}" if diver.track_id else "diver"]
        if position.range:
            words.append(f"{'~' * position.is_estimate}{position.range:.1f} m")
        draw_box(picture, diver.box, GREEN if seen.is_signing(diver) else AMBER, " ".join(words))
    action = seen.action
    colour = GREEN if action.accepted else WHITE
    if hand := action.hand:
        draw_box(picture, hand.box, colour)
        if right and hand.disparity:
            draw_box(
                picture, np.add(hand.box, (left.width - hand.disparity, 0) * 2).tolist(), colour
            )
    draw_text(picture, str(action), 6, 20, colour)
    return picture
