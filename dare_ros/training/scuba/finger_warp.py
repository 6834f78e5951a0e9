"""Close the gaps between the fingers of a cut-out hand.

The public photos show counts with the fingers spread. With them closed, five fingers are the flat
palm by which divers say stop, and two are no count at all.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from dare_ros.simulation.signs import Random
from onboard_common.arrays import Array

THUMB, INDEX, MIDDLE, RING, LITTLE = range(5)
_JOINTS = np.arange(1, 21).reshape(5, 4)  # of each finger, from its root to its tip
_PALM = [0, 5, 9, 13, 17]
# Degrees from the hand's axis toward the little finger, at which each finger lies beside the next.
_CLOSED_ANGLES = (-17, 3, 0, -3, -5)
_ANGLE_SIGMA = 1.5  # degrees


def with_closed_fingers(
    picture: Array, joints: Array, fingers: Sequence[int], random: Random
) -> tuple[Array, Array]:
    """Swing those fingers about their roots until they lie side by side.

    `picture` is BGR with the hand's mask as a fourth channel, and `joints` (21, 3) are in its
    pixels. Return both as they are afterwards.
    """
    joints, owners = joints.copy(), _nearest_finger(joints[:, :2], picture.shape[:2])
    axis = _angle_of(joints[_JOINTS[MIDDLE, -1]] - joints[_JOINTS[MIDDLE, 0]])
    across = _angle_of(joints[_JOINTS[LITTLE, 0]] - joints[_JOINTS[INDEX, 0]])
    side = np.sign(np.sin(np.radians(across - axis)))

    result = picture.copy()
    result[np.isin(owners, fingers), 3] = 0
    for finger in fingers:
        rows = _JOINTS[finger]
        goal = axis + side * _CLOSED_ANGLES[finger] + random.normal(0, _ANGLE_SIGMA)
        swing = _angle_of(joints[rows[-1]] - joints[rows[0]]) - goal
        matrix: Array = cv2.getRotationMatrix2D(joints[rows[0], :2].tolist(), swing, 1)
        layer = picture.copy()
        layer[cv2.dilate((owners == finger).astype(np.uint8), np.ones((5, 5))) == 0, 3] = 0
        layer = cv2.warpAffine(layer, matrix, picture.shape[1::-1])
        result = np.where(layer[..., 3:] > result[..., 3:], layer, result)
        joints[rows, :2] = joints[rows, :2] @ matrix[:, :2].T + matrix[:, 2]
    return result, joints


def _angle_of(vector: Array) -> float:
    """Return a direction in the picture, in degrees clockwise from the x axis."""
    return float(np.degrees(np.arctan2(vector[1], vector[0])))


def _nearest_finger(points: Array, shape: tuple[int, ...]) -> Array:
    """Return for each pixel the finger whose bones are nearest, or 5 if the palm is nearer."""
    distances = []
    for rows in [*_JOINTS, _PALM]:
        canvas, outline = np.ones(shape, np.uint8), points[rows].round().astype(np.int32)
        if rows is _PALM:
            cv2.fillConvexPoly(canvas, outline, (0,))
        else:
            cv2.polylines(canvas, [outline], False, (0,))
        distances.append(cv2.distanceTransform(canvas, cv2.DIST_L2, 3))
    return np.asarray(np.argmin(distances, 0))
