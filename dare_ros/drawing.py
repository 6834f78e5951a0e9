"""Pictures of what the classifier saw."""

import numpy as np

from dare_ros.signs.action import Action
from onboard_common.arrays import Array
from onboard_common.images.drawing import GREEN, WHITE, draw_box, draw_text
from onboard_common.images.frames import Frame


def annotate(left: Frame, right: Frame | None, action: Action) -> Array:
    picture = np.hstack([frame.bgr() for frame in (left, right) if frame])
    colour = GREEN if action.accepted else WHITE
    if hand := action.hand:
        draw_box(picture, hand.box, colour)
        if right and hand.disparity:
            draw_box(
                picture, np.add(hand.box, (left.width - hand.disparity, 0) * 2).tolist(), colour
            )
    draw_text(picture, str(action), 6, 20, colour)
    return picture
