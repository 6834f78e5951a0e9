"""How an arm forms each sign, and the many things it does that are no sign.

The frame is the diver's, from the base of the neck: x to the diver's left, y up, z forward.
Everything is said of the right arm; the left is its mirror image.
"""

from dataclasses import dataclass, replace

import numpy as np

from dare_ros.simulation.gloves import KNUCKLES, Grip
from onboard_common.arrays import Array
from onboard_common.simulation.shapes import turn, turn_between, unit

Random = np.random.Generator
Range = tuple[float, float]
Triple = tuple[float, float, float]

_THUMBS = {
    "out": [[-0.06, -0.02, -0.012], [-0.09, -0.008, -0.012], [-0.116, 0.0, -0.008]],
    "across": [[-0.038, -0.012, -0.03], [-0.018, 0.012, -0.043], [0.004, 0.03, -0.046]],
    "low": [[-0.036, -0.016, -0.03], [-0.012, -0.002, -0.038], [0.014, 0.006, -0.034]],
    "over": [[-0.046, -0.006, -0.024], [-0.038, 0.024, -0.042], [-0.018, 0.042, -0.054]],
    "along": [[-0.05, -0.006, -0.012], [-0.057, 0.026, -0.016], [-0.054, 0.052, -0.022]],
    "high": [[-0.05, 0.0, -0.012], [-0.057, 0.04, -0.014], [-0.049, 0.078, -0.018]],
}
_BENDS = {  # the least and the most, at each joint
    "|": ((-10, -2, 0), (22, 20, 10)),  # straight
    ")": ((5, 8, 5), (30, 35, 22)),  # cupped
    ">": ((35, 30, 15), (65, 70, 40)),  # half closed
    "o": ((45, 78, 15), (95, 110, 62)),  # closed
}
_PALM_OUT = turn(y=180)


@dataclass(frozen=True)
class Arm:
    grip: Grip
    facing: Array  # from the hand's frame to the diver's
    palm: Array
    forearm: Array  # from the elbow to the wrist


@dataclass(frozen=True)
class Form:
    """The hand starts with its fingers up, then swivels, nods and leans by these degrees."""

    fingers: str  # index to little, as keys of _BENDS
    thumbs: tuple[str, ...]
    spread: Range = (0, 3)  # degrees between neighbours
    palm_out: bool = False
    nod: Range = (-32, 42)  # fingers toward the camera
    swivel: Range = (-38, 38)  # about the fingers
    lean: Range = (-22, 38)  # fingers toward the diver's middle
    place: tuple[Triple, Triple] = ((-0.44, -0.26, 0.22), (0.03, 0.28, 0.44))
    elbow: Triple = (-0.15, -0.8, -0.3)  # where it pulls the forearm


_FOLDED = ("across", "over")
_AT_FACE = ((-0.3, -0.2, 0.2), (0.06, 0.24, 0.4))
_HIGH = ((-0.34, -0.14, 0.24), (0.04, 0.3, 0.45))
_OUT, _RAISED = (-0.8, -0.4, -0.3), (-1.1, 0.15, -0.9)
FORMS = {
    "one": Form("|ooo", _FOLDED, (0, 7), True),
    "two": Form("||oo", _FOLDED, (8, 36), True),
    "three": Form("|||o", (*_FOLDED, "low"), (5, 20), True),
    "four": Form("||||", ("across", "low"), (5, 21), True),
    "five": Form("||||", ("out",), (8, 23), True),
    "photo": Form("||oo", ("out",), (8, 36), True),
    "num_delimiter": Form("oooo", ("over", "along", "high"), lean=(-20, 35)),
    "start_comm": Form("||oo", _FOLDED, (10, 44), nod=(-48, 35), lean=(-18, 62), place=_AT_FACE),
    "end_comm": Form("|ooo", _FOLDED, (0, 7), nod=(-48, 35), lean=(-18, 55), place=_AT_FACE),
    "up": Form("oooo", ("out",), nod=(-22, 50), lean=(50, 108), place=_HIGH, elbow=_OUT),
    "down": Form("oooo", ("out",), (0, 3), True, (-18, 58), (-35, 35), (55, 120), _HIGH, _RAISED),
    "here": Form("|ooo", _FOLDED, (0, 5), True, (150, 198), (-35, 35), (-42, 18), _HIGH, _RAISED),
    "backwards": Form(
        "|ooo", _FOLDED, (0, 9), True, (85, 140), (-32, 32), (-35, 28), _HIGH, (-0.7, -0.7, -0.4)
    ),
    "mosaic": Form(
        "||||",
        ("along", "along", "out"),
        (-1, 10),
        swivel=(-50, 50),
        lean=(-15, 55),
        place=((-0.3, -0.08, 0.18), (-0.13, 0.22, 0.36)),
    ),
    "boat": Form(
        "))))",
        ("out", "along"),
        (-1, 3),
        False,
        (116, 174),
        (-50, 5),
        (-32, 8),
        ((-0.054, -0.28, 0.28), (-0.034, -0.02, 0.42)),
        (-0.6, -0.1, -0.8),
    ),
    "carry": Form(
        "oooo",
        ("over", "across"),
        lean=(58, 112),
        place=((-0.035, -0.18, 0.24), (0.025, 0.08, 0.4)),
        elbow=(-1, -0.1, -0.3),
    ),
}
TWO_HANDED = ("mosaic", "boat", "carry")


def hands_in(label: str) -> int:
    return (label in FORMS) + (label in TWO_HANDED)


def _grip(fingers: str, thumb: str, spread: float, random: Random) -> Grip:
    least, most = np.array([_BENDS[finger] for finger in fingers]).transpose(1, 0, 2)
    shares = 0.6 * random.random(3) + 0.4 * random.random((4, 3))
    is_open = np.array([finger in "|)" for finger in fingers])
    rank = np.arange(4) - max(is_open.sum() - 1, 1) / 2 + 0.1
    spreads = np.where(is_open, rank * spread, -2 * (np.arange(4) - 1.2)) + random.normal(0, 2, 4)
    joints = np.array(_THUMBS[thumb]) + random.normal(0, 0.003, (3, 3)).cumsum(0)
    if thumb == "out":
        joints[:, 0] -= random.uniform(-0.004, 0.01)
        joints = (joints - joints[0]) @ turn(
            y=random.uniform(-22, 12), z=random.uniform(-44, 14)
        ).T + joints[0]
    return Grip(least + shares * (most - least), spreads, joints)


def _facing(form: Form, nod: float, swivel: float, lean: float) -> Array:
    facing = turn(y=swivel) @ _PALM_OUT if form.palm_out else turn(y=swivel)
    return turn(z=-lean) @ turn(x=nod) @ facing


def _arm(form: Form, random: Random, care: float = 0) -> Arm:
    grip = _grip(
        form.fingers,
        form.thumbs[random.integers(len(form.thumbs))],
        random.uniform(*form.spread),
        random,
    )
    low, high = np.array([form.nod, form.swivel, form.lean]).T
    facing = _facing(form, *(low + random.beta(1.6 + care, 1.6 + care, 3) * (high - low)))
    forearm = unit(0.8 * facing[:, 1] - form.elbow + random.normal(0, 0.2, 3))
    near, far = np.array(form.place)
    return Arm(grip, facing, near + random.beta(1 + care, 1 + care, 3) * (far - near), forearm)


def signing_arms(sign: str, random: Random, care: float = 0) -> list[Arm]:
    """One arm, or the right and the left. With `care`, the hand keeps nearer its usual pose."""
    right = _arm(FORMS[sign], random, care)
    if sign == "backwards":
        right.grip.bends[0, 0] += random.uniform(-10, 22)
    if sign not in TWO_HANDED:
        return [right]
    left = _arm(FORMS[sign], random, care)
    palm = right.palm + random.normal(0, 0.02 if sign == "mosaic" else 0.004, 3)
    if sign == "carry":
        palm[0], palm[1] = left.palm[0], palm[1] - random.uniform(0.09, 0.135)
        left.grip.bends[:] *= random.uniform(0.5, 1)
        right.grip.bends[:] *= random.uniform(0.7, 1)
    if sign == "boat":
        cupping = random.uniform(0, (36, 14, 5)) * random.uniform(0.3, 1)
        for arm in (right, left):
            arm.grip.bends[:] += cupping
    return [right, replace(left, palm=palm, facing=turn_between(right.facing, left.facing, 0.6))]


_RESTING = (
    # On the belly or the hip, holding gear, hanging, and sculling at the side.
    Form("||||", ("along", "out"), (0, 8), lean=(75, 150), elbow=(-1, 0.3, -0.5),
         place=((-0.2, -0.48, 0.16), (0.04, -0.24, 0.22))),
    Form("))))", ("along", "over"), (0, 8), swivel=(-60, 60), lean=(70, 160), elbow=(-1, 0.4, -0.5),
         place=((-0.24, -0.5, 0.16), (0.02, -0.2, 0.28))),
    Form(">>>>", ("over", "along"), swivel=(-70, 70), lean=(75, 150), elbow=(-1, 0.3, -0.5),
         place=((-0.22, -0.48, 0.16), (0.0, -0.22, 0.26))),
    Form("))))", ("along", "out"), (0, 9), swivel=(-180, 180), lean=(150, 215), elbow=(0, 1, -0.2),
         place=((-0.42, -0.6, -0.05), (-0.22, -0.42, 0.25))),
    Form("))))", ("along", "out"), (0, 14), swivel=(-180, 180), lean=(-140, -70), elbow=(1, 0.3, 0),
         place=((-0.7, -0.4, -0.05), (-0.45, -0.02, 0.3))),
)  # fmt: skip


def resting_arm(random: Random) -> Arm:
    return _arm(_RESTING[random.integers(len(_RESTING))], random)


def blend(first: Arm, second: Arm, share: float) -> Arm:
    def mix(a: Array, b: Array) -> Array:
        return np.asarray(a + share * (b - a))

    one, other = first.grip, second.grip
    return Arm(
        Grip(
            mix(one.bends, other.bends),
            mix(one.spreads, other.spreads),
            mix(one.thumb, other.thumb),
        ),
        turn_between(first.facing, second.facing, share),
        mix(first.palm, second.palm),
        unit(mix(first.forearm, second.forearm)),
    )


def _resembles(arm: Arm, form: Form) -> bool:
    """With a margin, so that a sloppy sign is never taught as no sign."""
    usual = _facing(form, *np.mean([form.nod, form.swivel, form.lean], 1))
    is_turned_alike = np.trace(usual.T @ arm.facing) > 1 + 2 * np.cos(np.radians(62))
    bends = np.array([np.mean(_BENDS[finger], 0).sum() for finger in form.fingers])
    is_thumb_alike = (arm.grip.thumb[2, 0] < -0.085) == (form.thumbs == ("out",))
    fingers_off = np.abs(arm.grip.bends.sum(1) - bends).max()
    return bool(is_turned_alike and fingers_off < 85 and (is_thumb_alike or form.fingers[0] != "o"))


def meaningless_arm(random: Random) -> Arm:
    """A raised hand on its way to a sign, or in a shape or direction that CADDIAN lacks."""
    single = [form for sign, form in FORMS.items() if sign not in ("boat", "carry")]
    while True:
        first, second = (single[index] for index in random.integers(len(single), size=2))
        kind = random.random()
        if kind < 0.35:
            goal = resting_arm(random) if kind < 0.22 else _arm(second, random)
            arm = blend(_arm(first, random), goal, random.uniform(0.3, 0.7))
        elif kind < 0.52:
            fingers = "".join(random.choice(list("||)>oo"), 4))
            arm = _arm(replace(first, fingers=fingers, thumbs=tuple(_THUMBS)), random)
        elif kind < 0.74:
            arm = _arm(replace(first, fingers=second.fingers, thumbs=second.thumbs), random)
        else:
            anyhow = replace(first, nod=(-30, 85), swivel=(-180, 180), lean=(-90, 170))
            arm = _arm(anyhow, random)
        if not any(_resembles(arm, form) for form in single):
            return arm


def any_arm(random: Random) -> Arm:
    """A raised hand in any shape and direction, as a team's own signs may have."""
    shapes = random.choice(list("||||ooo)>"), 4)
    pinched = random.integers(4) if random.random() < 0.25 else None
    if pinched is not None:
        shapes[pinched] = ">"
    form = Form("".join(shapes), tuple(_THUMBS), (0, 24), random.random() < 0.6, place=_HIGH)
    if random.random() < 0.35:
        form = replace(form, nod=(-30, 120), swivel=(-110, 110), lean=(-60, 130))
    arm = _arm(form, random)
    if pinched is not None:
        tip = KNUCKLES[pinched] + arm.grip.bones()[0][pinched].sum(0) - (0, 0.012, 0.005)
        root = np.array(_THUMBS["over"][0])
        arm.grip.thumb[:] = root, (root + tip) / 2 - (0.006, 0.006, 0.008), tip
    return arm
