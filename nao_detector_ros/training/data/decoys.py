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
            scale, colour, stroke = random.uniform(0.4, 2), ink(), int(random.integers(1, 6))
            cv2.putText(picture, text, (x - 40, y), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, stroke)
        else:
            cv2.rectangle(picture, (x, y), (right, bottom), ink(), int(random.choice([-1, 2, 4])))
    size = (int(random.integers(SIDE // 2, 3 * SIDE // 2)), SIDE)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    placed = (abs(corners - random.uniform(0, 0.2, (4, 2))) * size).astype(np.float32)
    matrix = cv2.getPerspectiveTransform(corners * SIDE, placed)
    pixels = cv2.warpPerspective(picture, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.warpPerspective(np.ones((SIDE, SIDE), np.float32), matrix, size)
    return as_cutout(cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.7, 2)), alpha)


def draw_leg(random: np.random.Generator) -> Array:
    """A referee's leg, bare or in trousers, with a shoe."""
    picture = np.zeros((2 * SIDE, SIDE // 2, 4), np.float32)
    skin = np.array([0.55, 0.7, 1]) * random.uniform(90, 240)
    cloth = random.uniform(10, 130) * random.uniform(0.7, 1.3, 3)
    ankle, thigh, toe = random.integers(6, 12), random.integers(14, 24), random.integers(-12, 13)
    outline = [[30 - thigh, 0], [30 + thigh, 0], [30 + ankle, 222], [30 - ankle, 222]]
    cv2.fillPoly(picture, [np.array(outline)], [*(skin if random.random() < 0.4 else cloth), 1])
    shoe, trim = ([*random.uniform(10, 240) * random.uniform(0.9, 1.1, 3), 1] for _ in range(2))
    length = int(12 + abs(toe) / 2)
    cv2.ellipse(picture, (int(30 + toe), 230), (length, 9), 0, 0, 360, trim, -1)
    cv2.ellipse(picture, (int(30 + toe), 226), (length, 10), 0, 0, 360, shoe, -1)
    for _ in range(random.integers(5)):
        start, end = random.normal((30 + toe, 224), (6, 4), (2, 2)).astype(int).tolist()
        cv2.line(picture, start, end, trim, 1)
    folds = cv2.resize(random.normal(1, 0.15, (16, 6)), picture.shape[1::-1])
    folds = folds * np.linspace(random.uniform(0.6, 1.3), random.uniform(0.6, 1.3), SIDE // 2)
    pixels = picture[..., :3] * folds[..., None]
    return cv2.GaussianBlur(as_cutout(pixels, picture[..., 3]), (0, 0), 0.8)
