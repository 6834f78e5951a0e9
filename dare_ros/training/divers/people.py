"""Photos of people in air, shown as they are or cut out and put into water.

They bring real hands, skin and limbs, which the renders and the dark real divers lack.
`scripts/label_people.py` writes their boxes and masks.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from dare_ros.divers.detector import DIVER, HEADING, PRONE
from dare_ros.simulation.signs import Random
from dare_ros.training.divers.views import turned_attributes
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.errors import InputError
from onboard_common.images.frames import read_image
from onboard_common.training.detection.labels import LabelledFrame, true_boxes
from onboard_common.training.detection.scenes import from_centres, moved_objects

SIZE = (480, 360)
SKIN = np.array([125, 150, 200])  # BGR
BARE_SHARE = 0.4  # the share of people whose clothes become skin
GLOVED_SHARE = 0.55  # the share of the others who get gloves
SWIMMING_SHARE = 0.7  # the share of the people who are wholly in their photo that lie level
BOTTOM_EDGE = 0.98  # a box that reaches this share of the photo's height is cut by its edge

# Takes a photo, the masks of its person and their hands, and returns the repainted float picture.
Dress = Callable[[LabelledFrame, Array, Array, Random], Array]


def _masks(frame: LabelledFrame) -> tuple[Array, Array]:
    """Return the person's and their hands' masks, each (H, W) from 0 to 1."""
    path = frame.path.parents[1] / "masks" / f"{frame.path.stem}.png"
    if not path.is_file():
        raise InputError(f"{path}: no such mask; scripts/label_people.py writes them")
    masks = read_image(path).bgr()
    person = cv2.GaussianBlur(masks[..., 0], (0, 0), 1.2)
    hands = cv2.GaussianBlur(cv2.dilate(masks[..., 1], np.ones((5, 5), np.uint8)), (0, 0), 1.5)
    return person / np.float32(255), hands / np.float32(255)


def _repainted(picture: Array, mask: Array, colour: Array, contrast: float) -> Array:
    """Give the masked part another colour, and keep its shading."""
    grey = picture.mean(2)
    shading = (grey + 12) / ((grey * mask).sum() / (mask.sum() + 1) + 12)
    painted = (shading.clip(0.2, 2.5) ** contrast)[..., None] * colour.astype(np.float32)
    return np.asarray(picture + mask[..., None] * (painted - picture))


def _clothes(picture: Array, person: Array, hands: Array) -> Array:
    """Return the mask of the person without their skin, which is redder than it is green."""
    is_cloth = picture[..., 2] < 1.15 * picture[..., 1] + 8
    return np.asarray(person * (1 - hands) * is_cloth)


def any_dress(frame: LabelledFrame, person: Array, hands: Array, random: Random) -> Array:
    """Return the float picture, perhaps with skin in place of clothes, or with gloves."""
    picture = read_image(frame.path).bgr().astype(np.float32)
    if random.random() < BARE_SHARE:
        clothes = _clothes(picture, person, hands)
        picture = _repainted(picture, clothes, SKIN * random.uniform(0.4, 1.15), 0.35)
    elif random.random() < GLOVED_SHARE:
        is_black = random.random() < 0.75
        cloth = np.full(3, random.uniform(12, 55)) if is_black else random.uniform(20, 220, 3)
        picture = _repainted(picture, hands, cloth, random.uniform(0.6, 1.5))
    return picture


def swimwear(frame: LabelledFrame, person: Array, hands: Array, random: Random) -> Array:
    """Return the float picture with skin in place of clothes, but for a band like a swimsuit."""
    picture = read_image(frame.path).bgr().astype(np.float32)
    _, top, _, bottom = true_boxes(frame.objects, DIVER)[0] * len(person)
    down = (np.arange(len(person))[:, None] - top) / (bottom - top)  # 0 at the head, 1 at the feet
    is_swimsuit = (down > random.choice([0.25, 0.48, 0.48])) & (down < random.uniform(0.56, 0.7))
    bared = _clothes(picture, person, hands) * ~is_swimsuit
    return _repainted(picture, bared, SKIN * random.uniform(0.3, 1.15), random.uniform(0.2, 0.6))


def _placement(frame: LabelledFrame, size: Array, roll: float, random: Random) -> Array:
    """Return the matrix (2, 3) that takes the photo's pixels to the water's."""
    box = true_boxes(frame.objects, DIVER)[0].reshape(2, 2) * size
    scale = SIZE[1] * random.uniform(0.5, 1.25) / np.ptp(box, axis=0).max()
    matrix: Array = cv2.getRotationMatrix2D((0, 0), roll, scale)
    matrix[:, 2] = random.uniform(0.3, 0.7, 2) * SIZE - matrix[:, :2] @ box.mean(0)
    if box[1, 1] > BOTTOM_EDGE * size[1]:  # the photo cuts the body, so the water's edge must too
        matrix[1, 2] += SIZE[1] + 10 - matrix[1] @ (box[:, 0].mean(), size[1], 1)
    return matrix


def _submerged(body: Array, alpha: Array, water: Array, random: Random) -> Array:
    """Lay the body over the water, lit in the water's colour and veiled by it."""
    colour = np.array(cv2.mean(water)[:3]) + 5
    light = (colour / colour.max()) ** random.uniform(0.2, 0.9) * random.uniform(0.45, 1.1)
    veil = random.uniform(0, 0.6)
    body = (1 - veil) * body * light + veil * cv2.blur(water, (81, 81))
    return np.asarray((water + alpha[..., None] * (body - water)).clip(0, 255), np.uint8)


def in_water(
    frame: LabelledFrame, water: Array, dress: Dress, random: Random
) -> tuple[Array, Detections]:
    """Return the person before the BGR picture `water`, and the objects in fractions of it."""
    person, hands = _masks(frame)
    size = np.array(person.shape[::-1])
    is_whole = true_boxes(frame.objects, DIVER)[0, 3] <= BOTTOM_EDGE
    is_swimming = is_whole and random.random() < SWIMMING_SHARE
    roll = random.choice([-1, 1]) * random.uniform(40, 120) if is_swimming else random.normal(0, 6)
    matrix = _placement(frame, size, roll, random)
    body, alpha = (
        cv2.warpAffine(each, from_centres(matrix), SIZE)
        for each in (dress(frame, person, hands, random), person)
    )
    picture = _submerged(body, alpha, cv2.resize(water, SIZE), random)

    attributes = turned_attributes(frame.objects.data["attributes"], matrix, roll)
    if is_swimming:
        attributes[:, HEADING], attributes[:, PRONE] = np.nan, np.nan
    objects = moved_objects(
        frame.objects.with_data(attributes=attributes), matrix * (*size, 1), *SIZE
    )
    x, y, width, height = cv2.boundingRect((alpha > 0.5).astype(np.uint8))
    objects.xyxy[objects.class_id == DIVER] = x, y, x + width, y + height
    return picture, replace(objects, xyxy=objects.xyxy / np.array(SIZE * 2, np.float32))
