"""A diver who signs a sentence in front of a stereo camera, as `dare simulate` records it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from dare_ros.caddian.language import Language, load_language
from dare_ros.signs.tree import NONE
from dare_ros.simulation.diver import HEAD, Posture, build_diver
from dare_ros.simulation.gloves import GloveKind
from dare_ros.simulation.idle_arms import resting_arm
from dare_ros.simulation.scenes import FACING_CAMERA, HAND_LENGTH, HEIGHT, WIDTH, UnderwaterScene
from dare_ros.simulation.signs import (
    Arm,
    Random,
    all_forms,
    hands_in,
    interpolate_arms,
    signing_arms,
)
from dare_ros.simulation.water import Water, bubbles
from onboard_common.bags.writer import BagWriter, make_camera_info, make_image
from onboard_common.errors import InputError
from onboard_common.geometry.camera import Camera
from onboard_common.progress import track
from onboard_common.simulation.shapes import turn

# The camera.
FOCAL = 600.0  # pixels
BASELINE = 0.12  # metres
FIRST_STAMP = 10**9  # nanoseconds

# The diver's pace, in seconds.
OPENING = 6.0  # the first rest; a message may begin only after 5 s with no sign
MOVE = 0.25  # raising or lowering the hand
HOLD = 1.3  # showing a sign
CONFIRMATION_HOLD = 1.1  # shorter, since the hand is also readable for a part of each move
LONG_HOLD_MARGIN = 0.7  # by which a long confirmation outlasts the language's `confirm_hold`
READING = 2.0  # the further rest before a long confirmation, in which the diver reads the read-back
WAITING = 1.4  # after a long confirmation, which needs more rest than CLOSING
REST = 0.6  # between two signs
CLOSING = 2.0  # the last rest
BREATH = 3.5  # from one burst of bubbles to the next

NEATNESS = 6  # of the signs, as `sample_arm` takes it
MAX_SIGNS = 100
MIN_LIGHT = 170  # of 255, in every colour channel, for water to count as clear
MAX_HAZE = 0.2  # the optical depth between the camera and the diver, likewise

_NECK_BEHIND_HANDS = 0.3  # metres


def stereo_camera_infos(stamp: int, scale: float = 1.0) -> tuple[Any, Any]:
    """Return the simulator's left and right CameraInfo, for pictures resized by `scale`."""
    width, height = round(WIDTH * scale), round(HEIGHT * scale)
    left, right = (
        make_camera_info(width, height, FOCAL * scale, offset, stamp) for offset in (0, BASELINE)
    )
    return left, right


def stereo_cameras(scale: float = 1.0) -> tuple[Camera, Camera]:
    """Return the simulator's left and right camera, for pictures resized by `scale`."""
    left, right = map(Camera.rectified, stereo_camera_infos(0, scale))
    return left, right


def usual_gloves(language: Language) -> GloveKind:
    """Return what a diver who signs in this language wears on their hands."""
    return "caddian" if language.base == "caddian" else "bare"


def clear_water(random: Random, distance: float) -> Water:
    """Return random water that is bright and clear enough to read a hand `distance` metres away.

    A test of a planner needs a readable diver, and not the worst water that a model trains on.
    """
    while True:
        water = Water.random(random, distance, FOCAL * HAND_LENGTH / distance)
        if water.light.colour.min() > MIN_LIGHT and water.light.fading * distance < MAX_HAZE:
            return water


@dataclass(frozen=True)
class _Keyframe:
    """A pose of the arms at one time. Between two keyframes, the arms are interpolated."""

    time: float  # seconds
    label: str
    arms: Sequence[Arm]  # the right and the left


class Dive:
    """A diver who faces the camera, rests, shows each sign in turn, and rests again.

    Args:
        signs: The sentence, which need not be grammatical.
        seed: Chooses the diver, the water and how each sign is formed.
        distance: Metres from the camera to the hands.
        lowers_hand: If False, the hand goes straight from a sign to a different one.
        gloves: What the diver wears on their hands. None means what is usual for the language.
        language: Says which signs are a confirmation, and so how to time them. None means CADDIAN.

    Attributes:
        seconds: The length of the dive.
    """

    def __init__(
        self,
        signs: Sequence[str],
        seed: int = 0,
        distance: float = 1.3,
        lowers_hand: bool = True,
        gloves: GloveKind | None = None,
        language: Language | None = None,
    ) -> None:
        if unknown := [sign for sign in signs if sign not in all_forms()]:
            raise InputError(f"{unknown[0][:40]!r} is not a sign: use {', '.join(all_forms())}")
        if not 0 < len(signs) <= MAX_SIGNS:
            raise InputError(f"a sentence has from 1 to {MAX_SIGNS} signs")
        self._seed = seed
        self._distance = distance
        language = language or load_language()
        self._gloves = gloves or usual_gloves(language)
        random = np.random.default_rng(seed)
        self._water = clear_water(random, distance)
        self._keyframes = _plan_keyframes(signs, language, lowers_hand, random)
        self.seconds = self._keyframes[-1].time

    def scene_at(self, time: float) -> UnderwaterScene:
        """Return the scene at `time` seconds. While a hand moves, the label is `none`."""
        return self.scene_with(*self._arms_at(time), time)

    def scene_with(self, label: str, right: Arm, left: Arm, time: float) -> UnderwaterScene:
        """Return the scene at `time` seconds, with the diver's arms in any pose."""
        posture = Posture(lean=10, knees=40, kick=8 * math.sin(2 * time))
        diver = build_diver(right, left, posture, self._seed, self._gloves)

        # The whole diver sways by up to 3 degrees and 3 cm along each axis.
        sway = np.sin(time * np.array([0.7, 0.9, 0.5]) + self._seed % 7)
        matrix = FACING_CAMERA @ turn(*(3 * sway))
        offset = np.array([0.1, 0.05, self._distance + _NECK_BEHIND_HANDS]) + 0.03 * sway
        placed = replace(diver, raised=hands_in(label)).moved(matrix, offset)

        breath, age = divmod(time, BREATH)
        air = bubbles(np.random.default_rng([self._seed, int(breath)]), matrix @ HEAD + offset, age)
        return UnderwaterScene(label, [placed], [air], self._water, FOCAL, BASELINE)

    def frames(self, rate: float) -> Iterator[tuple[int, UnderwaterScene]]:
        """Yield `rate` scenes a second, each with its stamp in nanoseconds."""
        for index in track(range(int(self.seconds * rate)), "rendering"):
            yield FIRST_STAMP + round(index / rate * 1e9), self.scene_at(index / rate)

    def write(self, path: Path, rate: float) -> None:
        """Write a bag of `rate` rectified pairs a second, with their CameraInfos."""
        random = np.random.default_rng(self._seed)
        with BagWriter(path) as bag:
            for stamp, scene in self.frames(rate):
                views = zip(
                    ("left", "right"), stereo_camera_infos(stamp), scene.pair(random), strict=True
                )
                for side, info, picture in views:
                    image = make_image(picture, "bgr8", stamp)
                    bag.write(f"/{side}/camera_info", info, stamp)
                    bag.write(f"/{side}/image_rect_color", image, stamp)

    def _arms_at(self, time: float) -> tuple[str, Arm, Arm]:
        """Return the label, the right arm and the left arm at that time."""
        index = max(int(np.searchsorted([key.time for key in self._keyframes], time)), 1)
        before, after = self._keyframes[index - 1 : index + 1]
        share = (time - before.time) / (after.time - before.time)
        eased = share * share * (3 - 2 * share)  # smoothstep
        right, left = (
            interpolate_arms(start, end, eased)
            for start, end in zip(before.arms, after.arms, strict=True)
        )
        tremor = 0.004 * np.sin(time * np.array([5, 4, 3]))  # metres
        label = after.label if before.label == after.label else NONE
        return label, replace(right, palm=right.palm + tremor), left


def _plan_keyframes(
    signs: Sequence[str], language: Language, lowers_hand: bool, random: Random
) -> list[_Keyframe]:
    """Return the keyframes of a whole dive, from its opening rest to its closing one."""
    resting = [resting_arm(random), resting_arm(random)]
    keyframes = [_Keyframe(0, NONE, resting), _Keyframe(OPENING, NONE, resting)]
    neighbours = zip([None, *signs[:-1]], signs, [*signs[1:], None], strict=True)
    for previous, sign, following in neighbours:
        signing = [*signing_arms(sign, random, NEATNESS), resting[1]][:2]
        for seconds, label in _steps_of_sign(previous, sign, following, language, lowers_hand):
            arms = resting if label == NONE else signing
            keyframes.append(_Keyframe(keyframes[-1].time + seconds, label, arms))
    keyframes.append(_Keyframe(keyframes[-1].time + CLOSING, NONE, resting))
    return keyframes


def _steps_of_sign(
    previous: str | None, sign: str, following: str | None, language: Language, lowers_hand: bool
) -> list[tuple[float, str]]:
    """Return the steps of showing one sign: each one's seconds, and the label that it ends on."""
    if language.confirm_hold and previous == language.end and (sign,) == language.confirmation:
        hold = language.confirm_hold + LONG_HOLD_MARGIN
        return [(READING, NONE), (MOVE, sign), (hold, sign), (MOVE, NONE), (WAITING, NONE)]
    # A confirmation is signed briskly, since a long gap in it could hide an order.
    neighbours = set(pairwise(language.confirmation))
    begins_confirmation = (sign, following) in neighbours
    ends_confirmation = (previous, sign) in neighbours
    move = MOVE if lowers_hand or ends_confirmation else 2 * MOVE
    hold = CONFIRMATION_HOLD if begins_confirmation or ends_confirmation else HOLD
    steps = [(move, sign), (hold, sign)]
    if begins_confirmation:
        steps.append((MOVE, NONE))
    elif lowers_hand or following in (sign, None):
        steps += [(MOVE, NONE), (REST, NONE)]
    return steps
