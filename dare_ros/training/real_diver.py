"""Render a signing hand in front of a photo of a real diver.

All signs in the shipped models' training data are rendered. Without these mixed pictures, a network
could learn that only rendered divers sign.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dare_ros.divers.apparent_size import HEAD_METRES
from dare_ros.divers.boxes import size_of
from dare_ros.divers.detector import HEAD, HEADING
from dare_ros.signs.tree import NONE
from dare_ros.simulation import diver as anatomy
from dare_ros.simulation.gloves import WRIST, GloveKind
from dare_ros.simulation.idle_arms import arbitrary_arm, both_arms
from dare_ros.simulation.scenes import (
    CENTRE,
    FACING_CAMERA,
    HAND_LENGTH,
    HEIGHT,
    WIDTH,
    UnderwaterScene,
)
from dare_ros.simulation.signs import Arm, Random, signing_arms
from dare_ros.simulation.water import Water
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import read_image
from onboard_common.simulation.shapes import Body, Builder, join, turn
from onboard_common.training.detection.labels import LabelledFrame, true_boxes

_BLACK_CLOTH = (0.04, 0.04, 0.04)


@dataclass(frozen=True)
class CompositeSettings:
    """How a rendered hand is placed. Raising a share makes that kind of picture more common."""

    # Pixels, as assumed for every photo. Raising it flattens the perspective of the hand.
    focal: float = 600.0
    # The rendered diver's distance as a factor on the real one's. Raising it shrinks the hand.
    caddian_depth: tuple[float, float] = (1.05, 1.6)
    plain_depth: tuple[float, float] = (0.8, 1.2)
    # The share of the plain gloves that show any shape, instead of a CADDIAN sign.
    arbitrary_shape_share: float = 0.6
    left_handed_share: float = 0.35
    # The share of the hands that are moved toward the face, where a real mask hides a glove best.
    at_face_share: float = 0.4


SETTINGS = CompositeSettings()


@dataclass(frozen=True)
class RealDiver:
    """A photo of one upright diver who faces the camera, at the simulator's frame size."""

    picture: Array  # BGR, shape (HEIGHT, WIDTH, 3)
    objects: Detections  # its labels, in its pixels

    @classmethod
    def all_in(cls, frames: Sequence[LabelledFrame]) -> list["RealDiver"]:
        """Return the suitable frames, each scaled and cut around its diver's head."""
        divers = []
        for frame in frames:
            heads = true_boxes(frame.objects, HEAD)
            faces_camera = (frame.objects.data["attributes"][:, HEADING.start] == 1).any()
            if len(heads) != 1 or not faces_camera:
                continue
            picture = read_image(frame.path).bgr()
            width = round(picture.shape[1] * HEIGHT / len(picture))
            if width < WIDTH:
                continue
            left = int(np.clip(width * heads[0, ::2].mean() - WIDTH / 2, 0, width - WIDTH))
            picture = cv2.resize(picture, (width, HEIGHT))[:, left : left + WIDTH].copy()
            boxes = frame.objects.xyxy * [width, HEIGHT, width, HEIGHT] - [left, 0, left, 0]
            boxes = boxes.clip(0, [WIDTH, HEIGHT, WIDTH, HEIGHT])
            divers.append(cls(picture, replace(frame.objects, xyxy=boxes)))
        return divers

    def signing(self, sign: str, random: Random, is_plain: bool = False) -> UnderwaterScene:
        """Return a scene with this photo as its backdrop, and only the raised arms rendered.

        With `is_plain`, the hand wears an unmarked dark glove and is held nearer to the camera. It
        then often shows an arbitrary shape instead of the sign.
        """
        depth_factor = random.uniform(*SETTINGS.plain_depth if is_plain else SETTINGS.caddian_depth)
        arms = signing_arms(sign, random)
        if is_plain and random.random() < SETTINGS.arbitrary_shape_share:
            arms = [arbitrary_arm(random)]
        scene = self.raising(arms, "dark" if is_plain else "caddian", random, depth_factor)
        return replace(scene, label=sign)

    def raising(
        self, arms: list[Arm], gloves: GloveKind, random: Random, depth_factor: float = 1
    ) -> UnderwaterScene:
        """Return a scene of `none` with this photo as its backdrop, and those arms rendered.

        Their shoulders are `depth_factor` times as far away as the real diver.
        """
        head = tuple(true_boxes(self.objects, HEAD)[0].tolist())
        depth = SETTINGS.focal * HEAD_METRES / size_of(head) * depth_factor
        figure = _arms_only(arms, gloves, random)
        placed = _place_on_head(figure, head, depth, random)
        hand_depth = depth - 0.3  # metres
        water = self._matching_water(random, hand_depth, head)
        return UnderwaterScene(NONE, [placed], [], water, SETTINGS.focal, 0.0)

    def _matching_water(self, random: Random, depth: float, head: Box) -> Water:
        """Return light and haze under which black cloth takes the colour of the real wetsuit."""
        water = Water.random(random, depth, SETTINGS.focal * HAND_LENGTH / depth)
        x0, y0, x1, y1 = map(int, head)
        head_and_chest = self.picture[y0 : 2 * y1 - y0 : 4, x0:x1:4]
        suit = np.percentile(head_and_chest, 20, (0, 1))
        sea = self.picture[::16, ::16].mean((0, 1)) + 1
        transmission = random.uniform(0.45, 0.9)
        white = sea.max() * (sea / sea.max()) ** random.uniform(0.1, 0.6) * random.uniform(1, 3.5)
        # What a black suit shows is nearly all haze.
        haze = np.maximum(suit * random.uniform(0.7, 1.05) - 0.03 * white, 0) / (1 - transmission)
        return replace(
            water,
            backdrop=self.picture.astype(np.float32),
            vignette=np.ones_like(water.vignette),
            light=replace(
                water.light, colour=white, haze=haze, fading=-np.log(transmission) / depth
            ),
            floor=None,
        )


def _arms_only(raised: list[Arm], gloves: GloveKind, random: Random) -> anatomy.Figure:
    """Return a figure that has only the raised hands and their black sleeves."""
    right, left = both_arms(raised, random)
    diver = anatomy.build_diver(right, left, anatomy.Posture(), int(random.integers(2**32)), gloves)
    sides = np.eye(3), anatomy.MIRROR
    sleeves = [_sleeve(arm).moved(side) for arm, side in zip(raised, sides, strict=False)]
    nothing = Builder().body()
    hands = diver.hands[0], diver.hands[1] if len(raised) == 2 else nothing
    return anatomy.Figure(hands, nothing, join(sleeves), diver.arms, len(raised))


def _sleeve(arm: Arm) -> Body:
    """Return a cuff and a thin sleeve from the wrist to the right shoulder."""
    parts = Builder()
    wrist = arm.palm + arm.rotation @ WRIST
    parts.chain([wrist, wrist - 0.06 * arm.forearm], 0.03, _BLACK_CLOTH)
    forearm = wrist - np.outer((0.07, 0.22), arm.forearm)
    parts.chain([*forearm, anatomy.SHOULDER], 0.04, _BLACK_CLOTH)
    return parts.body()


def _place_on_head(
    figure: anatomy.Figure, head: Box, depth: float, random: Random
) -> anatomy.Figure:
    """Move the figure into the camera's frame, so that its head would lie on the real one."""
    matrix = FACING_CAMERA @ turn(*random.normal(0, (6, 8, 4)))
    if random.random() < SETTINGS.left_handed_share:
        matrix = matrix @ anatomy.MIRROR
    ray = np.array([*(centre_of(head) - CENTRE) / SETTINGS.focal, 1])
    offset = ray * depth - matrix @ anatomy.HEAD
    if random.random() < SETTINGS.at_face_share:
        palm = (matrix @ figure.arms[0].palm + offset)[:2]
        # The hand is nearer than the face, so it covers the face a little nearer to the axis.
        before_face = (matrix @ anatomy.HEAD + offset)[:2] * 0.85
        share = random.uniform(0.6, 1)
        if figure.raised == 1:
            offset[:2] -= (palm - before_face) * share
    return figure.moved(matrix, offset)
