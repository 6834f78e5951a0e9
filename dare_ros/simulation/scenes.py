"""Divers in water before a stereo camera: a scene, its pictures, and random scenes to train on.

The camera's frame is that of the left camera: x right, y down and z ahead, in metres.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from dare_ros.signs.tree import NONE, POSES
from dare_ros.simulation.diver import (
    HEAD,
    HIPS,
    MIRROR,
    YELLOW,
    Figure,
    Posture,
    add_hose,
    build_diver,
)
from dare_ros.simulation.gloves import GloveKind
from dare_ros.simulation.idle_arms import arbitrary_arm, both_arms, near_miss_arm, resting_arm
from dare_ros.simulation.signs import FORMS, TWO_HANDED, Arm, Random, hands_in, signing_arms
from dare_ros.simulation.water import Water, bubbles
from onboard_common.arrays import Array
from onboard_common.simulation.raycast import draw
from onboard_common.simulation.shapes import Body, Builder, Vector, join, turn

WIDTH = 640  # pixels
HEIGHT = 480  # pixels
CENTRE = np.array([WIDTH / 2, HEIGHT / 2])  # the principal point
WHOLE_FRAME = (0, 0, WIDTH, HEIGHT)
HAND_LENGTH = 0.18  # metres
FACING_CAMERA = np.diag([1.0, -1.0, -1.0])  # from an upright diver's frame to the camera's
PRONE_TILT = 45  # degrees from upright, beyond which a diver counts as prone

_BACKDROP_DISTANCE = 8  # metres; it sets the backdrop's disparity
_BYTE_DEVIATION = 74  # the standard deviation of uniformly random bytes
_MIN_SCALE_FOR_JPEG = 0.7  # shrinking a picture further would average its JPEG blocks away


@dataclass(frozen=True)
class SceneSettings:
    """What `random_scene` draws from. Raising a share makes that kind of scene more common."""

    focal: tuple[float, float] = (450, 900)  # pixels
    baseline: tuple[float, float] = (0.05, 0.17)  # metres
    # A hand's length in pixels, which sets the diver's distance. Raising it brings divers nearer.
    hand_pixels: tuple[float, float] = (26, 300)
    pose_hand_pixels: tuple[float, float] = (14, 110)  # the whole body must be in view
    mosaic_hand_pixels: tuple[float, float] = (26, 190)  # both hands must be in view
    # The shares of the scenes of `none` in which no hand, one hand and both hands are raised.
    raised_hand_shares: tuple[float, float, float] = (0.4, 0.52, 0.08)
    left_handed_share: float = 0.35
    exhaling_share: float = 0.75  # in the others, the last bubbles are far above
    empty_share: float = 0.25  # of the scenes of `none` with no raised hand
    crossing_share: float = 0.55  # of the scenes of a pose have a second diver right behind
    bystander_share: float = 0.3  # of the other scenes have one somewhere behind
    signing_bystander_share: float = 0.3  # of the bystanders behind a signer
    tether_share: float = 0.25


SETTINGS = SceneSettings()


@dataclass(frozen=True)
class UnderwaterScene:
    """Everything in front of a rectified stereo camera at one instant, in the camera's frame."""

    label: str  # what the first diver shows
    divers: list[Figure]
    clutter: list[Body]  # bubbles and tethers
    water: Water
    focal: float  # pixels, for a frame of WIDTH x HEIGHT
    baseline: float  # metres

    @cached_property
    def body(self) -> Body:
        """All things joined into one, with the divers' parts first and in order."""
        return join([*(part for diver in self.divers for part in diver.parts), *self.clutter])

    @property
    def held_up(self) -> list[Body]:
        """The first diver's raised hands."""
        return [hand for diver in self.divers[:1] for hand in diver.hands[: diver.raised]]

    @property
    def resting(self) -> list[Body]:
        """The first diver's lowered hands."""
        return [hand for diver in self.divers[:1] for hand in diver.hands[diver.raised :]]

    def boxes(self, bodies: Sequence[Body], is_right: bool = False) -> Array:
        """Return the bodies' boxes, shape (N, 4), in pixels of the left or the right view."""
        boxes = [self._seen_from(body, is_right).box(self.focal, CENTRE) for body in bodies]
        return np.array(boxes).reshape(-1, 4)

    def pair(self, random: Random) -> tuple[Array, Array]:
        """Render the left and the right view, each as BGR of shape (HEIGHT, WIDTH, 3)."""
        return self.photograph(random), self.photograph(random, is_right=True)

    def photograph(
        self,
        random: Random,
        is_right: bool = False,
        window: Vector = WHOLE_FRAME,
        width: int = WIDTH,
        oversampling: float = 1.5,
    ) -> Array:
        """Render one view, or a part of it, as uint8 BGR.

        Args:
            random: Draws the sensor's noise.
            is_right: Render the right view instead of the left.
            window: The part to render, as (x0, y0, x1, y1) in pixels of the whole frame.
            width: The result's width in pixels. Its height follows from the window's shape.
            oversampling: Rays along each side of a pixel. More gives smoother edges, more slowly.
        """
        x0, y0, x1, y1 = window
        size = (width, round(width * (y1 - y0) / (x1 - x0)))
        ray_grid = (round(size[0] * oversampling), round(size[1] * oversampling))
        zoom = ray_grid[0] / (x1 - x0)  # rays for each pixel of the whole frame
        picture = self._cast_rays(is_right, (x0, y0), zoom, ray_grid)
        picture = cv2.resize(self._blur(picture, zoom, oversampling), size)
        return self._add_sensor_flaws(picture, min(zoom / oversampling, 1), random)

    def _seen_from(self, body: Body, is_right: bool) -> Body:
        """Return the body in the frame of the left or the right camera."""
        return body.moved(np.eye(3), (-self.baseline, 0, 0)) if is_right else body

    def _cast_rays(
        self, is_right: bool, corner: tuple[float, float], zoom: float, size: tuple[int, int]
    ) -> Array:
        """Return a sharp picture of `size`, whose top left is at `corner` of the whole frame."""
        x0, y0 = corner

        def cut_window(image: Array, shift: float) -> Array:
            """Resample the window from a small image that spans the whole frame."""
            scale = image.shape[1] / WIDTH
            matrix = np.array([[1 / zoom, 0, x0 + shift], [0, 1 / zoom, y0]]) * scale
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT)

        water = self.water
        camera_x = self.baseline * is_right
        picture = cut_window(water.backdrop, self.focal * camera_x / _BACKDROP_DISTANCE)
        floor = water.floor and replace(water.floor, origin=(camera_x * water.floor.texels, 0.0))
        body = self._seen_from(self.body, is_right)
        centre = ((CENTRE[0] - x0) * zoom, (CENTRE[1] - y0) * zoom)
        draw(picture, body, water.light, floor, self.focal * zoom, centre)
        return cv2.convertScaleAbs(cv2.multiply(picture, cut_window(water.vignette, 0)))

    def _blur(self, picture: Array, zoom: float, oversampling: float) -> Array:
        """Apply defocus, anti-aliasing and motion blur together, as one Gaussian."""
        anti_aliasing = 0.35 * oversampling
        still = np.hypot(self.water.blur * zoom, anti_aliasing)
        sigma_x, sigma_y = np.hypot(still, self.water.motion * zoom / 2)
        return cv2.GaussianBlur(picture, (0, 0), sigma_x, sigmaY=sigma_y)

    def _add_sensor_flaws(self, picture: Array, scale: float, random: Random) -> Array:
        """Add noise and JPEG artefacts, as they look in a frame that is shrunk by `scale`."""
        noise = random.integers(0, 256, picture.shape, np.uint8)
        gain = self.water.noise * scale / _BYTE_DEVIATION
        picture = cv2.addWeighted(picture, 1, noise, gain, -127.5 * gain)
        if scale < _MIN_SCALE_FOR_JPEG:
            return picture
        _, data = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, self.water.jpeg_quality))
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))


def random_scene(
    label: str,
    random: Random,
    photos: Sequence[Array] = (),
    gloves: GloveKind = "caddian",
    arm: Arm | None = None,
) -> UnderwaterScene:
    """Return a random scene in which a diver shows `label`: a sign, a pose or `none`.

    The camera, the diver's distance and place, the water and the clutter all vary. `photos` are
    BGR backgrounds that show no sign. If `arm` is given, the diver holds up that arm alone.
    """
    focal = random.uniform(*SETTINGS.focal)
    baseline = random.uniform(*SETTINGS.baseline)
    diver, rotation = _random_diver(label, gloves, random, arm)
    hand_pixels = _random_hand_size(label, random)
    distance = focal * HAND_LENGTH / hand_pixels

    # The subject, which is the hand or else the body, is put on a random ray within the frame.
    subject, margin = _subject_and_margin(label, diver, hand_pixels)
    ray = np.array([*((2 * random.beta(1.5, 1.5, 2) - 1) * (CENTRE - margin) / focal), 1])
    matrix = _turn_toward_camera(rotation, ray, random)
    offset = ray * distance - matrix @ subject

    mouth = matrix @ (HEAD + np.array([0, -0.05, 0.08])) + offset
    breath_age = random.uniform(0.2, 2.5) if random.random() < SETTINGS.exhaling_share else 4
    clutter = [bubbles(random, mouth, breath_age)]
    divers = [diver.moved(matrix, offset)]
    if label == NONE and not diver.raised and random.random() < SETTINGS.empty_share:
        divers = []
    elif label in POSES and random.random() < SETTINGS.crossing_share:
        place = ray * (distance + random.uniform(0.5, 2)) + random.normal(0, (0.8, 0.3, 0))
        divers.append(_bystander(random, place, gloves, may_sign=False))
    elif random.random() < SETTINGS.bystander_share:
        place = np.array([*random.uniform((-330, -120), (330, 120)) / focal, 1])
        place *= offset[2] * random.uniform(1, 2.4) + 0.5
        divers.append(_bystander(random, place, gloves, may_sign=hands_in(label) > 0))
    if random.random() < SETTINGS.tether_share:
        clutter.append(_tether(random, offset[2]))

    water = Water.random(random, distance, hand_pixels, photos)
    return UnderwaterScene(label, divers, clutter, water, focal, baseline)


def crowd_scene(
    random: Random, photos: Sequence[Array] = (), gloves: GloveKind = "caddian"
) -> UnderwaterScene:
    """Return a single view of up to three divers who pass each other and show no sign.

    They overlap in the picture, in any posture, and the nearest may fill the frame.
    """
    focal = random.uniform(400, 750)
    nearest = np.exp(random.uniform(0.25, 1.4))  # 1.3 to 4 metres
    ray = np.array([*(random.uniform(-0.7, 0.7, 2) * CENTRE / focal), 1])
    divers, clutter, depth = [], [], nearest
    for _ in range(random.choice([1, 2, 3], p=(0.15, 0.7, 0.15))):
        diver = _passing_diver(random, ray * depth, gloves)
        divers.append(diver)
        clutter.append(bubbles(random, diver.head_position, random.uniform(0.2, 4)))
        depth += random.uniform(0.5, 2.2)
    water = Water.random(random, depth - 1, focal * HAND_LENGTH / nearest, photos)
    return UnderwaterScene(NONE, divers, clutter, water, focal, 0.0)


def _random_diver(
    label: str, gloves: GloveKind, random: Random, arm: Arm | None = None
) -> tuple[Figure, Array]:
    """Return a diver who shows `label`, in their own frame, and the rotation that goes with it."""
    arms, raised = (both_arms([arm], random), 1) if arm else _random_arms(label, gloves, random)
    right, left = arms
    posture, rotation = _random_posture(label, raised > 0, random)
    diver = build_diver(right, left, posture, int(random.integers(2**32)), gloves)
    is_prone = label in ("turning_horizontally", "free_swim")
    return replace(diver, raised=raised, is_prone=is_prone), rotation


def _random_arms(label: str, gloves: GloveKind, random: Random) -> tuple[Sequence[Arm], int]:
    """Return the right and the left arm, and how many of them are raised."""
    if hands_in(label):
        return both_arms(signing_arms(label, random), random), hands_in(label)
    raised = int(random.choice(3, p=SETTINGS.raised_hand_shares)) if label == NONE else 0
    # Only in CADDIAN gloves could a raised hand be mistaken for a sign.
    raised_arm = near_miss_arm if gloves == "caddian" else arbitrary_arm
    return [(raised_arm if side < raised else resting_arm)(random) for side in range(2)], raised


def _random_posture(label: str, has_raised_hand: bool, random: Random) -> tuple[Posture, Array]:
    """Return a posture for the label, and the rotation of the whole diver.

    The poses are turned away from the camera, since a diver who faces it is waiting or signing.
    """
    pitch = 0.0
    yaw = random.choice([-1, 1]) * random.uniform(55, 180)
    if label == "turning_vertically":
        posture = Posture(lean=random.uniform(-8, 18), knees=random.uniform(5, 60))
    elif label == "turning_horizontally":
        posture = Posture(lean=random.uniform(70, 95), knees=random.uniform(70, 110))
    elif label == "free_swim":
        knees = random.uniform(0, 40)
        posture = Posture(knees=knees, kick=random.choice([-1, 1]) * random.uniform(3, 22))
        pitch = random.uniform(62, 110)
    else:
        lean = random.uniform(-8, 25) if random.random() < 0.7 else random.uniform(25, 90)
        posture = Posture(lean, knees=random.uniform(0, 100))
        yaw = 0 if has_raised_hand else random.uniform(-55, 55)
    wobble = turn(*random.normal(0, (6, 8, 6)))
    return posture, wobble @ turn(pitch, yaw)


def _random_hand_size(label: str, random: Random) -> float:
    """Return a hand's length in pixels. Small sizes are the more common."""
    smallest, largest = SETTINGS.hand_pixels
    if label in POSES:
        smallest, largest = SETTINGS.pose_hand_pixels
    elif label == "mosaic":
        smallest, largest = SETTINGS.mosaic_hand_pixels
    return float(smallest * (largest / smallest) ** random.beta(1.5, 2.2))


def _subject_and_margin(label: str, diver: Figure, hand_pixels: float) -> tuple[Array, Array]:
    """Return the point of the diver that must be in view, and its margin to the frame's edges.

    The point (3,) is in the diver's frame, and the margin (2,) is in pixels.
    """
    if label in POSES:
        return diver.trunk.capsules[:, :3].mean(0), np.array([100, 100])
    if not diver.raised:
        return np.array([0, -0.1, 0.3]), np.array([20, 60])  # in front of the chest
    right, left = diver.arms
    subject = (right.palm + MIRROR @ left.palm) / 2 if label in TWO_HANDED else right.palm
    hand_lengths = (1.7 if label == "mosaic" else 0.6, 0.9 if label == "carry" else 0.65)
    return subject, np.minimum(hand_pixels * np.array(hand_lengths), CENTRE)


def _turn_toward_camera(rotation: Array, ray: Array, random: Random) -> Array:
    """Return the matrix from the diver's frame to the camera's, for a diver who is on that ray.

    They turn most of the way toward the camera. Their size varies, and some are left-handed.
    """
    toward = turn(*np.degrees(np.arctan(ray[1::-1])) * (-0.7, 0.7))
    matrix = toward @ FACING_CAMERA @ rotation * random.uniform(0.92, 1.08)
    is_left_handed = random.random() < SETTINGS.left_handed_share
    return np.asarray(matrix @ MIRROR if is_left_handed else matrix)


def _bystander(random: Random, place: Array, gloves: GloveKind, may_sign: bool) -> Figure:
    """Return a second diver, whose neck is at `place` in the camera's frame."""
    is_signing = may_sign and random.random() < SETTINGS.signing_bystander_share
    label = random.choice([*FORMS] if is_signing else [NONE, NONE, *POSES])
    diver, rotation = _random_diver(str(label), gloves, random)
    return diver.moved(FACING_CAMERA @ rotation, place)


def _passing_diver(random: Random, near: Array, gloves: GloveKind) -> Figure:
    """Return a diver with lowered arms who heads anywhere, with their hips about at `near`."""
    tilt = random.uniform(62, 100) if random.random() < 0.6 else random.uniform(-5, 62)
    posture = Posture(knees=random.uniform(0, 60), kick=random.uniform(-20, 20))
    arms = resting_arm(random), resting_arm(random)
    diver = build_diver(*arms, posture, int(random.integers(2**32)), gloves)
    matrix = FACING_CAMERA @ turn(*random.normal(0, (6, 0, 6)))
    matrix = matrix @ turn(tilt, random.uniform(-180, 180))
    place = near + random.normal(0, (0.55, 0.2, 0))
    return replace(diver, is_prone=tilt > PRONE_TILT).moved(matrix, place - matrix @ HIPS)


def _tether(random: Random, diver_depth: float) -> Body:
    """Return a yellow cable that hangs through the picture behind the diver."""
    controls = random.normal((0, 0, diver_depth + 0.8), (0.5, 0.3, 0.1), (4, 3))
    controls[:, 1] += (-1.5, -0.5, 0.3, 1.2)
    colour = YELLOW * random.uniform(0.1, 1.2)
    parts = Builder()
    add_hose(parts, controls, random.uniform(0.004, 0.012), colour, 0.1)
    return parts.body()
