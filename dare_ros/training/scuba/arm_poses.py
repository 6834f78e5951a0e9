"""Draw the arms that `scuba` is trained on, and say which signs each of them may be read as.

Real divers form the signs more freely than the simulator's dives do, so the ranges here are wider.
"""

from dataclasses import dataclass, replace

import numpy as np

from dare_ros.signs.tree import NONE
from dare_ros.simulation.gloves import KNUCKLES
from dare_ros.simulation.idle_arms import arbitrary_arm, resting_arm
from dare_ros.simulation.signs import (
    SCUBA_FORMS,
    THUMBS,
    Arm,
    Form,
    Random,
    interpolate_arms,
    sample_arm,
)
from onboard_common.simulation.shapes import unit

# Other ways to make a sign. A nod turns a fist about its thumb, to show its back or its fingers.
_VARIANTS = {
    "ok": [replace(SCUBA_FORMS["ok"], swivel=(0, 75)), replace(SCUBA_FORMS["ok"], fingers=">)))")],
    "up": [replace(SCUBA_FORMS["up"], nod=(-20, 210), lean=(55, 100))],
    "down": [replace(SCUBA_FORMS["down"], nod=(-20, 170))],
    "five": [replace(SCUBA_FORMS["five"], thumbs=("along", "out"), spread=(-1, 8))],
    "fist": [replace(SCUBA_FORMS["fist"], thumbs=("over", "across"), nod=(-25, 50))],
}
_SIGNS_BY_OPEN_FINGERS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 4, "fist": 0}


@dataclass(frozen=True)
class LikenessSettings:
    """How near a hand must be to a sign to be left out of `none`. Angles are in degrees."""

    # A finger with less total bend than the first may be open. With more than the second, closed.
    max_open_bend: float = 110
    min_closed_bend: float = 95
    # The most by which the fingers, or the thumb of `up` and `down`, miss their direction.
    max_tilt: float = 55
    # The most by which a palm is turned from the camera.
    max_turn: float = 65
    # The least angle between the fingers of `two`. Side by side, they are no count.
    min_gap: float = 4
    # Metres from the palm's middle at which the thumb's tip sticks out, and lies beside the palm.
    thumb_out: float = 0.075
    thumb_beside: float = 0.04
    # The most metres between the tips of the thumb and the index finger in `ok`.
    max_pinch: float = 0.045


LIKENESS = LikenessSettings()


def signing_arm(sign: str, random: Random) -> Arm:
    """Return an arm that shows the sign in one of its forms."""
    forms = [SCUBA_FORMS[sign], *_VARIANTS.get(sign, ())]
    return sample_arm(forms[random.integers(len(forms))], random)


def other_arm(random: Random) -> Arm:
    """Return an arm that is not meant as a sign: on its way to one, or in some other shape."""
    sign = str(random.choice([*SCUBA_FORMS]))
    form, way = SCUBA_FORMS[sign], random.random()
    if way < 0.15:
        arms = signing_arm(sign, random), resting_arm(random)
        return interpolate_arms(*arms, random.uniform(0.3, 0.8))
    if way < 0.35:
        return arbitrary_arm(random)
    if way < 0.67:
        return sample_arm(_with_one_change(form, random), random)
    if way < 0.85:  # seen from the side or from behind
        form = _with_one_change(form, random) if random.random() < 0.4 else form
        return sample_arm(replace(form, swivel=(60, 300)), random)
    return sample_arm(replace(form, nod=(-30, 110), swivel=(-180, 180), lean=(-90, 200)), random)


def _with_one_change(form: Form, random: Random) -> Form:
    """Return the form with one finger the other way, another thumb, or its fingers side by side."""
    choice, finger = random.random(), random.integers(4)
    if choice < 0.25:
        return replace(form, thumbs=("out", *THUMBS), pinched=None)
    if choice < 0.5:
        return replace(SCUBA_FORMS["two"], spread=(-4, 1))
    fingers = list(form.fingers)
    fingers[finger] = "o" if fingers[finger] == "|" else "|"
    return replace(form, fingers="".join(fingers), pinched=None)


def possible_labels(arm: Arm, is_gloved: bool) -> set[str]:
    """Return `none`, and each sign at which this arm could be a sloppy attempt.

    A sign is made with the palm toward the camera. In a plain glove the two sides of a hand look
    alike, so there its back may count too.
    """
    bends, thumb = arm.grip.bends.sum(1), arm.grip.thumb
    may_be_open, may_be_closed = bends < LIKENESS.max_open_bend, bends > LIKENESS.min_closed_bend
    min_upward = np.cos(np.radians(LIKENESS.max_tilt))
    labels = {NONE}

    thumb_rise = (arm.rotation @ unit(thumb[2] - thumb[0]))[1]
    if (
        may_be_closed.all()
        and -thumb[2, 0] > LIKENESS.thumb_beside
        and abs(thumb_rise) > min_upward
    ):
        labels.add("up" if thumb_rise > 0 else "down")

    if arm.rotation[1, 1] < min_upward:
        return labels
    tip = KNUCKLES[0] + arm.grip.bones()[0][0].sum(0)
    if may_be_open[1:].all() and np.linalg.norm(tip - thumb[2]) < LIKENESS.max_pinch:
        labels.add("ok")
    facing = abs(arm.rotation[2, 2]) if is_gloved else -arm.rotation[2, 2]
    for sign, count in _SIGNS_BY_OPEN_FINGERS.items():
        is_facing = sign == "fist" or facing > np.cos(np.radians(LIKENESS.max_turn))
        has_fingers = may_be_open[:count].all() and may_be_closed[count:].all()
        if is_facing and has_fingers and _has_thumb_and_gap(sign, arm):
            labels.add(sign)
    return labels


def _has_thumb_and_gap(sign: str, arm: Arm) -> bool:
    """Return whether the thumb, and the gap between the first two fingers, suit that count."""
    reach, spreads = -arm.grip.thumb[2, 0], arm.grip.spreads
    if sign in ("four", "five"):
        return bool((reach > LIKENESS.thumb_beside) == (sign == "five"))
    has_gap = sign != "two" or spreads[1] - spreads[0] > LIKENESS.min_gap
    return bool(has_gap and reach < LIKENESS.thumb_out)
