"""Simple drawings to paste into training scenes. Each function returns a BGRA cutout.

Clutter and legs teach a network that not every busy, pale patch is a robot. Balls and goal posts
stand in for real ones when a fine-tune's frames do not label them. The numbers in this file are
the shapes and colours of the drawings, in pixels and in levels out of 255.
"""

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.training.detection.pasting import as_cutout

SIDE = 120  # pixels of a drawing's canvas


def draw_clutter(random: np.random.Generator) -> Array:
    """Draw a calibration board, a poster or a heap of boxes, seen at an angle."""
    paper = random.uniform(170, 250) + random.normal(0, 8, 3)
    picture = np.empty((SIDE, SIDE, 3), np.uint8)
    picture[:] = paper.clip(0, 255)
    (_draw_chessboard, _draw_text, _draw_rectangles)[random.integers(3)](picture, random)
    size = (int(random.integers(SIDE // 2, 3 * SIDE // 2)), SIDE)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    moved_corners = (abs(corners - random.uniform(0, 0.2, (4, 2))) * size).astype(np.float32)
    matrix = cv2.getPerspectiveTransform(corners * SIDE, moved_corners)
    pixels = cv2.warpPerspective(picture, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.warpPerspective(np.ones((SIDE, SIDE), np.float32), matrix, size)
    return as_cutout(cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.7, 2)), alpha)


def _draw_chessboard(picture: Array, random: np.random.Generator) -> None:
    squares = np.indices((SIDE, SIDE)) // random.integers(8, 30)
    picture[squares.sum(0) % 2 == 0] = random.uniform(10, 120)


def _draw_text(picture: Array, random: np.random.Generator) -> None:
    for _ in range(6):
        text = "".join(map(chr, random.integers(ord("0"), ord("Z") + 1, 6)))
        x, y = random.integers(-10, SIDE, 2).tolist()
        scale, stroke = random.uniform(0.4, 2), int(random.integers(1, 6))
        font = cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(picture, text, (x - 40, y), font, scale, _ink(random), stroke)


def _draw_rectangles(picture: Array, random: np.random.Generator) -> None:
    for _ in range(14):
        corner, opposite = random.integers(-10, SIDE, (2, 2)).tolist()
        stroke = int(random.choice([cv2.FILLED, 2, 4]))
        cv2.rectangle(picture, corner, opposite, _ink(random), stroke)


def _ink(random: np.random.Generator) -> list[float]:
    """Return any BGR colour, or more often a grey."""
    return [*random.uniform(0, 255, 3)] if random.random() < 0.4 else [random.uniform(0, 200)] * 3


def draw_leg(random: np.random.Generator) -> Array:
    """Draw a referee's leg, bare or in trousers, with a shoe."""
    picture = np.zeros((2 * SIDE, SIDE // 2, 4), np.float32)
    middle, ankle_row = SIDE // 4, 2 * SIDE - 18
    skin = np.array([0.55, 0.7, 1]) * random.uniform(90, 240)
    cloth = random.uniform(10, 130) * random.uniform(0.7, 1.3, 3)
    ankle, thigh = random.integers(6, 12), random.integers(14, 24)  # half widths
    outline = np.array([[-thigh, 0], [thigh, 0], [ankle, ankle_row], [-ankle, ankle_row]])
    colour = skin if random.random() < 0.4 else cloth
    cv2.fillPoly(picture, [outline + np.array([middle, 0])], [*colour, 1])
    _draw_shoe(picture, middle, ankle_row, random)
    folds = cv2.resize(random.normal(1, 0.15, (16, 6)), picture.shape[1::-1])
    shading = folds * np.linspace(random.uniform(0.6, 1.3), random.uniform(0.6, 1.3), SIDE // 2)
    cutout = as_cutout(picture[..., :3] * shading[..., None], picture[..., 3])
    return cv2.GaussianBlur(cutout, (0, 0), 0.8)


def _draw_shoe(picture: Array, ankle_x: int, ankle_y: int, random: np.random.Generator) -> None:
    toe = int(random.integers(-12, 13))  # how far the foot points to the side
    upper, sole = ([*random.uniform(10, 240) * random.uniform(0.9, 1.1, 3), 1] for _ in range(2))
    x, half_length = ankle_x + toe, 12 + abs(toe) // 2
    cv2.ellipse(picture, (x, ankle_y + 8), (half_length, 9), 0, 0, 360, sole, cv2.FILLED)
    cv2.ellipse(picture, (x, ankle_y + 4), (half_length, 10), 0, 0, 360, upper, cv2.FILLED)
    for _ in range(random.integers(5)):  # laces and stripes
        start, end = random.normal((x, ankle_y + 2), (6, 4), (2, 2)).astype(int).tolist()
        cv2.line(picture, start, end, sole, 1)


def draw_ball(random: np.random.Generator) -> Array:
    """Draw the league's ball: white with twelve black patches, in any rotation, lit from above."""
    side, golden = SIDE // 2, (1 + 5**0.5) / 2
    y, x = (np.indices((side, side)) + 0.5) / (side / 2) - 1
    normals = np.dstack([x, y, np.sqrt((1 - x**2 - y**2).clip(0))])
    # The patches lie at the corners of an icosahedron, which come in opposite pairs.
    axes = np.array([np.roll([0, 1, sign * golden], turn) for sign in (1, -1) for turn in range(3)])
    rotation, _ = cv2.Rodrigues(random.normal(0, 2, 3))
    is_patch = np.abs(normals @ rotation @ axes.T).max(2) / np.hypot(1, golden) > 0.945
    shading = 1 - random.uniform(0.1, 0.35) * (1 + y)
    grey = np.where(is_patch, random.uniform(20, 70), 255) * shading
    alpha = ((1 - np.hypot(x, y)) * side / 2).clip(0, 1)
    return cv2.GaussianBlur(as_cutout(np.dstack([grey] * 3), alpha), (0, 0), random.uniform(0.5, 2))


def draw_goal_post(random: np.random.Generator) -> Array:
    """Draw a round white post, at times with the start of a crossbar and of a goal line."""
    height, width = 2 * SIDE, SIDE
    half_width = int(random.integers(9, 18))
    left, right = width // 2 - half_width, width // 2 + half_width
    grey, alpha = np.full((height, width), 230.0), np.zeros((height, width))
    has_crossbar, has_line = random.random(2) < 0.5
    if has_crossbar:
        alpha[: 2 * half_width, left:] = 1
    if has_line:
        ends = height - 6 + random.integers(-8, 9) * np.array([1, -1])
        cv2.line(
            alpha, (0, int(ends[0])), (width, int(ends[1])), (0.8,), int(random.integers(2, 7))
        )
    across = np.linspace(-1, 1, right - left) - random.uniform(-0.7, 0.7)  # from the highlight
    grey[:, left:right] = 255 * (1 - random.uniform(0.03, 0.2) * across**2)
    grey *= np.linspace(1, random.uniform(0.7, 1), height)[:, None]
    alpha[:, left:right] = 1
    return cv2.GaussianBlur(as_cutout(np.dstack([grey] * 3), alpha), (0, 0), random.uniform(0.5, 2))
