"""Pictures of what was seen."""

import textwrap
from collections.abc import Sequence

import numpy as np

from dare_ros.observer import DiverObservation
from onboard_common.arrays import Array
from onboard_common.images.drawing import AMBER, GREEN, WHITE, Mark, draw_box, draw_text
from onboard_common.images.frames import Frame

LETTER_WIDTH, LINE_HEIGHT = 9, 20  # pixels


def marks(seen: DiverObservation) -> list[Mark]:
    """The divers, and last the signing hand, in the left view."""
    found = []
    for diver in seen.divers or ():
        position = diver.position
        words = [f"#{diver.track_id}" if diver.track_id else "diver"]
        if position.range:
            words.append(f"{'~' * position.is_estimate}{position.range:.1f} m")
        found.append(Mark(diver.box, GREEN if seen.is_signing(diver) else AMBER, " ".join(words)))
    if hand := seen.action.hand:
        found.append(Mark(hand.box, GREEN if seen.action.accepted else WHITE))
    return found


def annotate(
    left: Frame, right: Frame | None, seen: DiverObservation, lines: Sequence[str] = ()
) -> Array:
    """The views side by side, with the action at the top and `lines` at the bottom."""
    picture = np.hstack([frame.bgr() for frame in (left, right) if frame])
    for mark in marks(seen):
        draw_box(picture, *mark)
    action = seen.action
    colour = GREEN if action.accepted else WHITE
    if right and (hand := action.hand) and hand.disparity:
        draw_box(picture, np.add(hand.box, (left.width - hand.disparity, 0) * 2).tolist(), colour)
    draw_text(picture, str(action), 6, LINE_HEIGHT, colour)
    letters = max(picture.shape[1] // LETTER_WIDTH, 1)
    rows = [row for line in lines for row in textwrap.wrap(line, letters)]
    for index, row in enumerate(reversed(rows)):
        draw_text(picture, row, 6, len(picture) - 8 - LINE_HEIGHT * index)
    return picture
