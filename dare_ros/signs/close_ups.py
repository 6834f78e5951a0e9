"""Treat a tiny picture as a close-up of one hand, as in data sets of hand shapes."""

import numpy as np

from dare_ros.divers.findings import RaisedHand
from onboard_common.arrays import Array

CLOSE_UP_SIDE = 160  # pixels; no camera's frame is smaller than this
HAND_SHARE = 0.68  # the share of a close-up's width and height that the hand is taken to fill


def close_up_of(picture: Array) -> list[RaisedHand]:
    """Return the one hand in the middle of a tiny picture, or no hand for a camera's frame."""
    size = np.array(picture.shape[1::-1])
    if size.max() >= CLOSE_UP_SIDE:
        return []
    corners = np.outer((1 - HAND_SHARE, 1 + HAND_SHARE), size / 2)
    return [RaisedHand(tuple(corners.ravel().tolist()), 1.0)]
