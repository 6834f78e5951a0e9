"""Real bare hands in air, with MediaPipe's joints, as scripts/label_hands.py lists them.

The hands are also cut out by their colour, dressed in gloves, and put in front of divers.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from dare_ros.signs.crops import crop_window
from dare_ros.signs.tree import NONE
from dare_ros.simulation.signs import Random
from dare_ros.training.scuba.examples import LABELS, WideCrop, pose_of, turned_pose, wide_window
from dare_ros.training.scuba.finger_warp import INDEX, MIDDLE, with_closed_fingers
from dare_ros.training.scuba.rendered_hands import offset_beside
from onboard_common.arrays import Array
from onboard_common.images.frames import read_image
from onboard_common.progress import track

SIDE = 176  # pixels of each wide crop
# The classes of the three public sets that show a sign. Any other class shows none.
SIGN_CLASSES = {
    "ok": ("digits/9", "webcam/okay"),
    "up": ("scenes/up", "webcam/ok"),
    "down": ("scenes/down",),
    "one": ("digits/1", "scenes/take_off", "webcam/handup"),
    "two": ("digits/2", "scenes/closer", "webcam/vectory"),
    "three": ("digits/6", "scenes/video"),
    "four": ("digits/4", "scenes/video_pause"),
    "five": ("digits/5", "scenes/palm", "webcam/hello"),
    "fist": ("scenes/emergency",),
}
# These hold a mixture of shapes, and a punch.
DOUBTFUL_CLASSES = {"scenes/no_class": set(LABELS), "webcam/yes": {NONE, "fist"}}
# Fists with the thumb out, whose sign depends only on how they are turned.
THUMB_CLASSES = (*SIGN_CLASSES["up"], *SIGN_CLASSES["down"], "scenes/left", "scenes/right")
# The fingers that can be laid side by side, and the label that this gives.
CLOSED_CLASSES = {"digits/2": ((INDEX, MIDDLE), NONE), "digits/5": (range(5), "five")}
_THUMB_TURNS = (("up", 0), ("down", 180)) * 2 + ((NONE, -90), (NONE, 90))  # degrees from upright
_WRIST, _THUMB_KNUCKLE, _THUMB_TIP, _INDEX_KNUCKLE, _LITTLE_KNUCKLE = 0, 2, 4, 5, 17


@dataclass(frozen=True)
class PhotoSettings:
    """How the photos are varied. Raising a share makes its case more common."""

    tilt_sigma: float = 10  # degrees
    turned_share: float = 0.16  # are turned so far that they show no sign
    max_missed_joints: int = 2  # outside a mask that is used
    max_mask_share: float = 0.24  # of its crop
    gloved_share: float = 0.5  # of the cut-outs
    dark_share: float = 0.7  # of the gloves
    max_padding: int = 4  # pixels by which a glove is thicker than its hand, on each side


SETTINGS = PhotoSettings()


@dataclass(frozen=True)
class PhotographedHands:
    """Wide crops from the photos."""

    in_rooms: list[WideCrop]
    cut_outs: list[WideCrop]  # their pictures have a fourth channel, which is the hand's mask
    beside_hands: list[Array]  # faces, clothes and furniture

    @classmethod
    def read(cls, listing: Path, random: Random) -> "PhotographedHands":
        """Read the photos that a file `hands.json` lists."""
        hands = cls([], [], [])
        for entry in track(json.loads(listing.read_text("utf-8")), "reading photos"):
            picture = read_image(Path(entry["path"])).bgr()
            hands._add(
                picture, entry["class"], np.array(entry["joints"]), entry["is_right"], random
            )
        return hands

    def _add(self, photo: Array, name: str, joints: Array, is_right: bool, random: Random) -> None:
        """Add the crops that one photo of the class `name` gives. `joints` are in its pixels."""
        labels, box = _labels_of(name), _box_around(joints)
        if labels == {"up"} and joints[:, 1].argmin() != _THUMB_TIP:
            return  # this is the person's other hand
        is_on_paper = name.startswith("digits")
        crop, joints = _wide_crop(photo, joints)
        masked = _with_skin_mask(crop, is_on_paper)
        wides = [WideCrop(masked, labels, _pose(joints, is_right))]
        if name in THUMB_CLASSES:
            wides.append(_thumb_turned(wides[0], random))
        if name in CLOSED_CLASSES:
            fingers, label = CLOSED_CLASSES[name]
            closed, moved = _wide_crop(*with_closed_fingers(masked, joints, fingers, random))
            wides.append(WideCrop(closed, {label}, _pose(moved, is_right)))
        if _is_good_mask(masked[..., 3], joints):
            self.cut_outs.extend(wides)
        if is_on_paper:
            return
        self.in_rooms.extend(each._replace(picture=each.picture[..., :3].copy()) for each in wides)
        box += np.tile(random.uniform(0.9, 1.3) * offset_beside(box, random), 2)
        if (box[:2] > 0).all() and (box[2:] < photo.shape[1::-1]).all():
            self.beside_hands.append(crop_window(photo, wide_window(box), SIDE))

    def in_a_room(self, random: Random) -> WideCrop:
        """Draw a hand with its own background."""
        return _turned(self.in_rooms[random.integers(len(self.in_rooms))], random)

    def pasted(self, underwater: Sequence[Array], random: Random) -> WideCrop:
        """Draw a cut-out hand, bare or gloved, before a room or one of the `underwater` crops."""
        wide = _turned(self.cut_outs[random.integers(len(self.cut_outs))], random)
        hand, mask = wide.picture[..., :3].copy(), wide.picture[..., 3].copy()
        is_gloved = random.random() < SETTINGS.gloved_share
        backgrounds = underwater if is_gloved or random.random() < 0.4 else self.beside_hands
        background = cv2.resize(backgrounds[random.integers(len(backgrounds))], (SIDE, SIDE))
        if is_gloved:
            hand, mask = _in_glove(hand, mask, background, random)
        elif backgrounds is underwater:
            hand = _in_water(hand, background, random)
        else:
            hand = cv2.convertScaleAbs(hand, alpha=random.uniform(0.5, 1.4))
        weights = cv2.blur(mask, (3, 3)).astype(np.float32)
        picture = cv2.blendLinear(hand, background, weights, 255 - weights)
        return wide._replace(picture=picture, is_faint=is_gloved)


def _labels_of(name: str) -> set[str]:
    signs = {sign for sign, classes in SIGN_CLASSES.items() if name in classes}
    return signs or DOUBTFUL_CLASSES.get(name, {NONE})


def _box_around(joints: Array) -> Array:
    """Return a hand's box, which reaches half a finger's width beyond its joints."""
    padding = 0.12 * np.linalg.norm(joints[_WRIST] - joints[_INDEX_KNUCKLE])
    return np.concatenate([joints[:, :2].min(0) - padding, joints[:, :2].max(0) + padding])


def _pose(joints: Array, is_right: bool) -> Array:
    normal = np.cross(*(joints[[_INDEX_KNUCKLE, _LITTLE_KNUCKLE]] - joints[_WRIST]))
    return pose_of(joints, normal / np.linalg.norm(normal) * (1 if is_right else -1))


def _wide_crop(picture: Array, joints: Array) -> tuple[Array, Array]:
    """Return the wide crop around a hand's joints (21, 3), and those joints in its pixels."""
    x0, y0, x1, _ = window = wide_window(_box_around(joints))
    return crop_window(picture, window, SIDE), (joints - (x0, y0, 0)) * SIDE / (x1 - x0)


def _with_skin_mask(crop: Array, is_on_paper: bool) -> Array:
    """Return a BGR crop with a fourth channel, which is 255 where it has the colour of skin.

    Skin is redder than a room. It is also yellower and darker than white paper.
    """
    weights = np.array([[-0.05, 0.5, 0.5] if is_on_paper else [0, 1, 0]], np.float32)
    skin = cv2.GaussianBlur(
        cv2.transform(cv2.cvtColor(crop, cv2.COLOR_BGR2LAB), weights), (3, 3), 0
    )
    return np.dstack([crop, cv2.threshold(skin, 0, 255, cv2.THRESH_OTSU)[1]])


def _is_good_mask(mask: Array, joints: Array) -> bool:
    """Return whether the mask covers the hand's joints, and little more than a hand and its arm."""
    columns, rows = joints[:, :2].astype(int).clip(0, SIDE - 1).T
    missed = int((mask[rows, columns] == 0).sum())
    return missed <= SETTINGS.max_missed_joints and (mask > 0).mean() < SETTINGS.max_mask_share


def _thumb_turned(wide: WideCrop, random: Random) -> WideCrop:
    """Return a fist with its thumb out, turned so that the thumb points up, down or sideways."""
    x, y, _ = wide.pose[_THUMB_TIP] - wide.pose[_THUMB_KNUCKLE]
    upright = np.degrees(np.arctan2(x, -y))
    label, turn = _THUMB_TURNS[random.integers(len(_THUMB_TURNS))]
    return _rotated(wide, upright + turn, {label})


def _turned(wide: WideCrop, random: Random) -> WideCrop:
    """Tilt a hand a little, or turn it so far that it no longer shows its sign."""
    if random.random() > SETTINGS.turned_share or wide.labels in ({"up"}, {"down"}):
        return _rotated(wide, random.normal(0, SETTINGS.tilt_sigma), wide.labels)
    # A hand that showed no sign may be a thumb that now points up or down.
    return _rotated(wide, random.uniform(85, 275), LABELS if NONE in wide.labels else {NONE})


def _rotated(wide: WideCrop, degrees: float, labels: Collection[str]) -> WideCrop:
    """Return the crop turned anticlockwise, with new labels."""
    matrix: Array = cv2.getRotationMatrix2D(((SIDE - 1) / 2, (SIDE - 1) / 2), degrees, 1)
    picture = cv2.warpAffine(wide.picture, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
    return WideCrop(picture, labels, turned_pose(wide.pose, matrix[:, :2]))


def _in_water(hand: Array, background: Array, random: Random) -> Array:
    """Return a hand in the light and the haze of an underwater background."""
    water = np.array(cv2.mean(background)[:3]) + 1
    haze = np.percentile(background[::8, ::8], 5, (0, 1))
    light = (water / water.max()) ** random.uniform(0.3, 1) * random.uniform(0.3, 0.95) ** 2
    return cv2.transform(hand, np.column_stack([np.diag(light), haze * random.uniform(0.7, 1)]))


def _in_glove(hand: Array, mask: Array, background: Array, random: Random) -> tuple[Array, Array]:
    """Return a thicker hand of one colour, which keeps the shading of the skin, and its mask."""
    shading = cv2.bitwise_and(hand[..., 1].copy(), mask)
    size = 2 * int(random.integers(SETTINGS.max_padding + 1)) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))
    mask, shading = cv2.dilate(mask, disc), np.where(mask, shading, cv2.dilate(shading, disc))
    shading = cv2.GaussianBlur(shading, (0, 0), random.uniform(0.6, 2))
    is_dark = random.random() < SETTINGS.dark_share
    cloth = np.full(3, random.uniform(0.08, 0.4)) if is_dark else random.uniform(0.2, 1.8, 3)
    return _in_water(cv2.transform(shading, cloth[:, None]), background, random), mask
