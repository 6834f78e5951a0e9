"""Draw the divers, the signing hand and the action on a frame."""

import textwrap
from collections.abc import Sequence

import numpy as np

from dare_ros.observer import DiverObservation
from onboard_common.arrays import Array
from onboard_common.images.drawing import AMBER, GREEN, WHITE, Mark, draw_box, draw_text
from onboard_common.images.frames import Frame

LETTER_WIDTH = 9  # pixels, on average
LINE_HEIGHT = 20  # pixels
LEFT_MARGIN = 6  # pixels
BOTTOM_MARGIN = 8  # pixels


def marks(seen: DiverObservation) -> list[Mark]:
    """Return a box in the left view for each diver, and last for the signing hand.

    A diver's caption has their id, score and range.
    Green means that a sign is accepted. A range with `~` is estimated from the diver's size.
    """
    found = []
    for diver in seen.divers or ():
        position = diver.position
        words = [f"#{diver.track_id}" if diver.track_id else "diver", f"{diver.score:.2f}"]
        if position.range:
            words.append(f"{'~' * position.is_estimate}{position.range:.1f} m")
        found.append(Mark(diver.box, GREEN if seen.is_signing(diver) else AMBER, " ".join(words)))
    if hand := seen.action.hand:
        found.append(Mark(hand.box, GREEN if seen.action.accepted else WHITE))
    return found


def annotate(
    left: Frame, right: Frame | None, seen: DiverObservation, lines: Sequence[str] = ()
) -> Array:
    """Return the views side by side in BGR, with the action on top and `lines` at the bottom."""
    picture = np.hstack([frame.bgr() for frame in (left, right) if frame])
    for mark in marks(seen):
        draw_box(picture, *mark)
    action = seen.action
    colour = GREEN if action.accepted else WHITE
    if right and (hand := action.hand) and hand.disparity:
        shift = left.width - hand.disparity  # to the same hand in the right view
        draw_box(picture, np.add(hand.box, (shift, 0, shift, 0)).tolist(), colour)
    draw_text(picture, str(action), LEFT_MARGIN, LINE_HEIGHT, colour)
    letters_per_row = max(picture.shape[1] // LETTER_WIDTH, 1)
    rows = [row for line in lines for row in textwrap.wrap(line, letters_per_row)]
    for index, row in enumerate(reversed(rows)):
        draw_text(picture, row, LEFT_MARGIN, len(picture) - BOTTOM_MARGIN - LINE_HEIGHT * index)
    return picture
