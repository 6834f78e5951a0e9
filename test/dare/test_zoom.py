"""The second look at a far diver, which finds hands that the shrunken frame does not show."""

import numpy as np
import pytest

from dare_ros.divers.findings import Diver, InView, RaisedHand
from dare_ros.divers.zoom import with_far_hands


def bright_spot(picture):
    """A detector that takes the white pixels for a raised hand."""
    rows, columns = np.nonzero(picture[..., 0])
    box = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    return InView([], [(box, 0.9)], [RaisedHand(box, 0.9)])


def view_of(box, score=0.9):
    diver = Diver(box, score, None, (0, -1), (1, 0), 0)
    return InView([diver], [], [RaisedHand((5, 5, 25, 25), 0.3)])


@pytest.mark.parametrize("left", [0, 260, 540])
def test_a_far_divers_hand_is_found_where_it_is_and_other_hands_are_kept(left):
    picture = np.zeros((480, 640, 3), np.uint8)
    picture[220:240, left + 30 : left + 50] = 255
    view = with_far_hands(picture, view_of((left, 200, left + 100, 360)), bright_spot, 0.5)
    assert [each.box for each in view.raised] == [(left + 30, 220, left + 50, 240), (5, 5, 25, 25)]


@pytest.mark.parametrize(
    "view", [view_of((100, 50, 500, 450)), view_of((9, 9, 40, 60)), view_of((0, 0, 100, 160), 0.2)]
)
def test_a_near_a_tiny_or_a_faint_diver_gets_no_second_look(view):
    assert with_far_hands(np.zeros((480, 640, 3), np.uint8), view, None, 0.5) is view
