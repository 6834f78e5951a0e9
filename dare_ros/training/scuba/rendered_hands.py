"""Render bare and gloved hands for `scuba`, with their exact joints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from dare_ros.signs.tree import NONE
from dare_ros.simulation.gloves import GloveKind, joints_of
from dare_ros.simulation.idle_arms import resting_arm
from dare_ros.simulation.scenes import UnderwaterScene, random_scene
from dare_ros.simulation.signs import SCUBA_FORMS, Arm, Random
from dare_ros.training.hand.labelled_scenes import RenderedScene, is_in_frame
from dare_ros.training.real_diver import RealDiver
from dare_ros.training.scuba.arm_poses import other_arm, possible_labels, signing_arm
from dare_ros.training.scuba.examples import WideCrop, pose_of, wide_window
from onboard_common.arrays import Array
from onboard_common.simulation.shapes import COLOUR, GLOSS, RADIUS

RENDERED_SIDE = 168  # pixels; a real hand is seldom seen in more detail


@dataclass(frozen=True)
class RenderSettings:
    """What the renders show. Raising a share makes that kind more common."""

    sign_share: float = 0.52
    resting_share: float = 0.3  # of the other hands
    glove_shares: tuple[float, ...] = (0.04, 0.4, 0.18, 0.38)  # CADDIAN, dark, coloured and bare
    composite_share: float = 0.25  # in front of a photo of a real diver
    beside_hand_share: float = 0.06  # of the crops show the mask or the gear instead
    patched_share: float = 0.3  # of the gloves are sewn from cloth of several shades
    max_padding: float = 0.003  # metres by which a glove is thicker than the simulator's


SETTINGS = RenderSettings()


def random_hand(random: Random) -> tuple[Arm, GloveKind, set[str]]:
    """Return an arm, what its hand wears, and the labels that it may be read as."""
    gloves = get_args(GloveKind)[random.choice(4, p=SETTINGS.glove_shares)]
    if random.random() < SETTINGS.sign_share:
        sign = str(random.choice([*SCUBA_FORMS]))
        return signing_arm(sign, random), gloves, {sign}
    if random.random() < SETTINGS.resting_share:
        return resting_arm(random), gloves, {NONE}
    arm = other_arm(random)
    return arm, gloves, possible_labels(arm, gloves != "bare")


@dataclass(frozen=True)
class RenderedHands:
    """Draws wide crops of rendered hands."""

    photos: Sequence[Array] = ()  # BGR backgrounds of PHOTO_SIZE that show no sign
    divers: Sequence[RealDiver] = ()

    def __call__(self, random: Random) -> WideCrop:
        arm, gloves, labels = random_hand(random)
        scene = self._scene(arm, gloves, random)
        diver, rendered = scene.divers[0], RenderedScene(scene, self.photos)
        if gloves != "bare":
            _vary_glove(diver.hands[0].capsules, random)
        box = np.array(rendered.raised_boxes(False)[0])
        is_faint = gloves == "dark" and random.random() < 0.5
        if random.random() < SETTINGS.beside_hand_share:
            box += np.tile(offset_beside(box, random), 2)
            picture = rendered.crop(wide_window(box), RENDERED_SIDE, False, random)
            return WideCrop(picture, {NONE}, has_hand=False)
        picture = rendered.crop(wide_window(box), RENDERED_SIDE, False, random)
        return WideCrop(picture, labels, _seen_pose(scene), is_faint=is_faint)

    def _scene(self, arm: Arm, gloves: GloveKind, random: Random) -> UnderwaterScene:
        if self.divers and random.random() < SETTINGS.composite_share:
            scene = self.divers[random.integers(len(self.divers))].raising([arm], gloves, random)
            rendered = RenderedScene(scene)
            if is_in_frame(rendered.raised_boxes(False)[0], rendered.size):
                return scene
        scene = random_scene(NONE, random, self.photos, gloves, arm)
        return replace(scene, divers=scene.divers[:1])


def offset_beside(box: Array, random: Random) -> Array:
    """Return a random offset (2,) in pixels that takes a hand's box clear of that hand."""
    angle = random.uniform(0, 2 * np.pi)
    distance = random.uniform(1.3, 2.2) * (box[2:] - box[:2]).max()
    return np.array([distance * np.cos(angle), distance * np.sin(angle)])


def _vary_glove(capsules: Array, random: Random) -> None:
    """Make a rendered glove thicker, and perhaps give its parts different shades."""
    capsules[:, RADIUS] += random.uniform(-0.001, SETTINGS.max_padding)
    if random.random() < SETTINGS.patched_share:
        capsules[:, COLOUR:GLOSS] *= np.exp(random.normal(0, 0.35, (len(capsules), 1)))


def _seen_pose(scene: UnderwaterScene) -> Array:
    """Return the raised hand's pose as its crop shows it, which is along the ray to that hand."""
    diver = scene.divers[0]
    joints = joints_of(diver.hands[0])
    palm_direction = -diver.axes @ diver.arms[0].rotation[:, 2]
    points = np.vstack([joints, joints[0] + 0.01 * palm_direction])
    points[:, :2] *= joints[:, 2].mean() / points[:, 2:]
    direction = points[-1] - points[0]
    return pose_of(points[:-1], direction / np.linalg.norm(direction))
