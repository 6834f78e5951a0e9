"""Draw what a lower camera sees of its own robot.

The feet and the jersey's lettering are white, and would otherwise be taken for lines. The numbers
are ranges of pixels and of colours.
"""

import string

import cv2
import numpy as np

from nao_detector_ros.markings.grid import HEIGHT, WIDTH
from onboard_common.arrays import Array


def draw_own_body(pixels: Array, uncovered: Array, random: np.random.Generator) -> None:
    """Draw two feet, and the chest that hides most of them. Clear what they cover in the mask."""
    layer = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    white = (*random.uniform(130, 250) * random.uniform(0.88, 1, 3), 255)
    middle, chest = random.normal(WIDTH / 2, 90), HEIGHT - random.uniform(10, 110)
    for side in (-1, 1) if random.random() < 0.7 else ():
        half_width, half_length = random.uniform((60, 50), (105, 110))
        centre = middle + side * 1.1 * half_width, chest + half_length - random.uniform(5, 70)
        foot = centre, (2 * half_width, 2 * half_length), random.normal(0, 10)
        cv2.ellipse(layer, foot, white, cv2.FILLED)
        cv2.ellipse(layer, foot, (*np.multiply(white[:3], random.uniform(0.4, 1)), 255), 3)
    _draw_chest(layer, middle, chest, white, random)
    alpha = cv2.GaussianBlur(layer[..., 3], (0, 0), 1.5).astype(np.float32)
    body = np.where(layer[..., 3:], layer[..., :3], pixels)
    body = cv2.GaussianBlur(body, (0, 0), random.uniform(1, 4))  # so near, it is out of focus
    pixels[:] = cv2.blendLinear(body, pixels, alpha, 255 - alpha)
    uncovered[alpha > 0] = 0


def _draw_chest(
    layer: Array, middle: float, top: float, white: tuple[float, ...], random: np.random.Generator
) -> None:
    """Draw a jersey of any colour, green among them, with lettering on it."""
    green = random.uniform(50, 150) * random.uniform((0.4, 1, 0.2), (0.9, 1, 0.7))
    colour = green if random.random() < 0.4 else random.uniform(10, 210, 3)
    size = random.uniform(600, 1600), 400
    chest = (middle, top + size[1] / 2), size, random.normal(0, 4)
    cv2.ellipse(layer, chest, (*colour, 255), cv2.FILLED)
    lettering = np.zeros((4 * (HEIGHT - int(top)), WIDTH), np.uint8)
    text = "".join(random.choice(list(string.ascii_letters), random.integers(9)))
    corner = int(middle + random.uniform(-300, 0)), int(len(lettering) * random.uniform(0.6, 1.1))
    thickness = int(random.integers(6, 30))
    cv2.putText(lettering, text, corner, 0, random.uniform(2, 7), (255,), thickness)
    strip = layer[int(top) :]
    is_letter = cv2.resize(lettering, strip.shape[1::-1]) > 127
    strip[is_letter & (strip[..., 3] > 0)] = white
