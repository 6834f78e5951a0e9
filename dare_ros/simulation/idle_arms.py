"""Arms that show no CADDIAN sign: at rest, on their way to a sign, or in some other shape.

These are the negative examples, from which a model learns the class `none`.
"""

from dataclasses import dataclass, replace

import numpy as np

from dare_ros.simulation.signs import (
    FINGER_BENDS,
    FORMS,
    HIGH,
    THUMBS,
    Arm,
    Form,
    Random,
    interpolate_arms,
    sample_arm,
)


@dataclass(frozen=True)
class ResemblanceSettings:
    """How unlike every sign a raised hand must be to be labelled `none`.

    The margins are wide, so that a sloppy sign is never taught as no sign.
    """

    # Degrees from a sign's usual orientation. Raising it leaves fewer near misses as `none`.
    max_rotation: float = 62
    # Degrees by which any finger's total bend differs from the sign's. Raising it does the same.
    max_bend: float = 85
    # Metres from the palm's middle beyond which the thumb's tip sticks out.
    # Raising it counts fewer thumbs as sticking out.
    thumb_out: float = 0.085


RESEMBLANCE = ResemblanceSettings()

_RESTING_FORMS = (
    # Flat on the belly.
    Form(
        "||||",
        ("along", "out"),
        spread=(0, 8),
        lean=(75, 150),
        elbow=(-1, 0.3, -0.5),
        place=((-0.2, -0.48, 0.16), (0.04, -0.24, 0.22)),
    ),
    # Cupped on the belly or the hip.
    Form(
        "))))",
        ("along", "over"),
        spread=(0, 8),
        swivel=(-60, 60),
        lean=(70, 160),
        elbow=(-1, 0.4, -0.5),
        place=((-0.24, -0.5, 0.16), (0.02, -0.2, 0.28)),
    ),
    # Holding gear.
    Form(
        ">>>>",
        ("over", "along"),
        swivel=(-70, 70),
        lean=(75, 150),
        elbow=(-1, 0.3, -0.5),
        place=((-0.22, -0.48, 0.16), (0.0, -0.22, 0.26)),
    ),
    # Hanging down.
    Form(
        "))))",
        ("along", "out"),
        spread=(0, 9),
        swivel=(-180, 180),
        lean=(150, 215),
        elbow=(0, 1, -0.2),
        place=((-0.42, -0.6, -0.05), (-0.22, -0.42, 0.25)),
    ),
    # Sculling at the side.
    Form(
        "))))",
        ("along", "out"),
        spread=(0, 14),
        swivel=(-180, 180),
        lean=(-140, -70),
        elbow=(1, 0.3, 0),
        place=((-0.7, -0.4, -0.05), (-0.45, -0.02, 0.3)),
    ),
)


def resting_arm(random: Random) -> Arm:
    """Return an arm that is lowered."""
    return sample_arm(_RESTING_FORMS[random.integers(len(_RESTING_FORMS))], random)


def both_arms(raised: list[Arm], random: Random) -> tuple[Arm, Arm]:
    """Return the right and the left arm, given one or two raised ones. A missing left one rests."""
    right, left, *_ = *raised, resting_arm(random)
    return right, left


def near_miss_arm(random: Random) -> Arm:
    """Return a raised arm that is derived from a CADDIAN sign, but clearly shows none."""
    # `boat` and `carry` are left out, since one of their hands alone means nothing.
    forms = [form for sign, form in FORMS.items() if sign not in ("boat", "carry")]
    while True:
        first, second = (forms[index] for index in random.integers(len(forms), size=2))
        arm = _spoil(first, second, random)
        if not any(_resembles(arm, form) for form in forms):
            return arm


def _spoil(form: Form, other: Form, random: Random) -> Arm:
    """Return an arm that departs from `form` in one of five ways."""
    way = random.random()
    if way < 0.35:  # halfway to a rest, or to another sign
        goal = resting_arm(random) if way < 0.22 else sample_arm(other, random)
        return interpolate_arms(sample_arm(form, random), goal, random.uniform(0.3, 0.7))
    if way < 0.52:  # with random fingers
        fingers = "".join(random.choice(list("||)>oo"), 4))
        return sample_arm(replace(form, fingers=fingers, thumbs=tuple(THUMBS)), random)
    if way < 0.74:  # with another sign's fingers
        return sample_arm(replace(form, fingers=other.fingers, thumbs=other.thumbs), random)
    turned_anyhow = replace(form, nod=(-30, 85), swivel=(-180, 180), lean=(-90, 170))
    return sample_arm(turned_anyhow, random)


def _resembles(arm: Arm, form: Form) -> bool:
    """Return whether the arm could be a sloppy attempt at that form."""
    usual_rotation = form.rotation(*np.mean([form.nod, form.swivel, form.lean], 1))
    # The trace of a rotation matrix is 1 + 2 cos(angle).
    min_trace = 1 + 2 * np.cos(np.radians(RESEMBLANCE.max_rotation))
    is_turned_alike = np.trace(usual_rotation.T @ arm.rotation) > min_trace

    usual_bends = np.array([np.mean(FINGER_BENDS[finger], 0).sum() for finger in form.fingers])
    is_bent_alike = np.abs(arm.grip.bends.sum(1) - usual_bends).max() < RESEMBLANCE.max_bend

    # Only in a fist does the thumb alone tell one sign from another.
    is_fist = form.fingers[0] == "o"
    is_thumb_out = arm.grip.thumb[2, 0] < -RESEMBLANCE.thumb_out
    is_thumb_alike = is_thumb_out == (form.thumbs == ("out",))
    return bool(is_turned_alike and is_bent_alike and (is_thumb_alike or not is_fist))


def arbitrary_arm(random: Random) -> Arm:
    """Return a raised arm in any shape and direction, such as a team's own sign may have."""
    fingers = random.choice(list("||||ooo)>"), 4)
    pinched = random.integers(4) if random.random() < 0.25 else None
    if pinched is not None:
        fingers[pinched] = ">"
    palm_out = random.random() < 0.6
    form = Form("".join(fingers), tuple(THUMBS), spread=(0, 24), palm_out=palm_out, place=HIGH)
    if random.random() < 0.35:
        form = replace(form, nod=(-30, 120), swivel=(-110, 110), lean=(-60, 130))
    return sample_arm(replace(form, pinched=pinched), random)
