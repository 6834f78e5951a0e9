"""Drawn clutter, so that a network does not take any busy, pale patch for a robot."""

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.training.detection.pasting import as_cutout

SIDE = 120


def draw_decoy(random: np.random.Generator) -> Array:
    """A calibration board, a poster or a heap of boxes."""
    pale = random.uniform(170, 250) + random.normal(0, 8, 3)
    picture = np.empty((SIDE, SIDE, 3), np.uint8)
    picture[:] = pale.clip(0, 255)

    def ink() -> list[float]:
        return (
            [*random.uniform(0, 255, 3)] if random.random() < 0.4 else [random.uniform(0, 200)] * 3
        )

    kind = random.integers(3)
    if kind == 0:
        cells = np.indices((SIDE, SIDE)) // random.integers(8, 30)
        picture[cells.sum(0) % 2 == 0] = random.uniform(10, 120)
    for _ in range((0, 6, 14)[kind]):
        x, y, right, bottom = random.integers(-10, SIDE, 4).tolist()
        if kind == 1:
            text = "".join(map(chr, random.integers(48, 91, 6)))
            cv2.putText(
                picture,
                text,
                (x - 40, y),
                cv2.FONT_HERSHEY_SIMPLEX,
                random.uniform(0.4, 2),
                ink(),
                int(random.integers(1, 6)),
            )
        else:
            cv2.rectangle(picture, (x, y), (right, bottom), ink(), int(random.choice([-1, 2, 4])))
    size = (int(random.integers(SIDE // 2, 3 * SIDE // 2)), SIDE)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    placed = (abs(corners - random.uniform(0, 0.2, (4, 2))) * size).astype(np.float32)
    matrix = cv2.getPerspectiveTransform(corners * SIDE, placed)
    pixels = cv2.warpPerspective(picture, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.warpPerspective(np.ones((SIDE, SIDE), np.float32), matrix, size)
    return as_cutout(cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.7, 2)), alpha)
