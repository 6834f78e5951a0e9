"""How an arm forms each sign, of CADDIAN and of scuba divers.

The diver's frame has its origin at the base of the neck. Its x axis points to the diver's left, y
up and z forward. Everything here describes a right arm; the left one is its mirror image.
"""

from dataclasses import dataclass, replace

import numpy as np

from dare_ros.simulation.gloves import KNUCKLES, Grip
from onboard_common.arrays import Array
from onboard_common.simulation.shapes import turn, turn_between, unit

Random = np.random.Generator
Range = tuple[float, float]  # the lowest and the highest value
Triple = tuple[float, float, float]

# Each way to hold the thumb: its two joints and its tip, in metres in the hand's frame.
THUMBS = {
    "out": [[-0.06, -0.02, -0.012], [-0.09, -0.008, -0.012], [-0.116, 0.0, -0.008]],
    "across": [[-0.038, -0.012, -0.03], [-0.018, 0.012, -0.043], [0.004, 0.03, -0.046]],
    "low": [[-0.036, -0.016, -0.03], [-0.012, -0.002, -0.038], [0.014, 0.006, -0.034]],
    "over": [[-0.046, -0.006, -0.024], [-0.038, 0.024, -0.042], [-0.018, 0.042, -0.054]],
    "along": [[-0.05, -0.006, -0.012], [-0.057, 0.026, -0.016], [-0.054, 0.052, -0.022]],
    "high": [[-0.05, 0.0, -0.012], [-0.057, 0.04, -0.014], [-0.049, 0.078, -0.018]],
}
# Each way to hold a finger: the least and the most degrees of bend at its three joints.
FINGER_BENDS = {
    "|": ((-10, -2, 0), (22, 20, 10)),  # straight
    ")": ((5, 8, 5), (30, 35, 22)),  # cupped
    ">": ((35, 30, 15), (65, 70, 40)),  # half closed
    "o": ((45, 78, 15), (95, 110, 62)),  # closed
}
# Where a palm may be: two opposite corners of a box, in metres in the diver's frame.
BEFORE_CHEST = ((-0.44, -0.26, 0.22), (0.03, 0.28, 0.44))
AT_FACE = ((-0.3, -0.2, 0.2), (0.06, 0.24, 0.4))
HIGH = ((-0.34, -0.14, 0.24), (0.04, 0.3, 0.45))

_PALM_OUT = turn(y=180)


@dataclass(frozen=True)
class Arm:
    """The pose of one arm and its hand, in the diver's frame."""

    grip: Grip
    rotation: Array  # (3, 3), from the hand's frame to the diver's
    palm: Array  # (3,), its position in metres
    forearm: Array  # (3,), the unit vector from the elbow to the wrist


@dataclass(frozen=True)
class Form:
    """The range of arm poses that make one sign.

    The hand starts with its fingers up and its back toward the camera. It then swivels, nods and
    leans, in that order. Angles are in degrees.
    """

    fingers: str  # one key of FINGER_BENDS for each finger, from index to little
    thumbs: tuple[str, ...]  # keys of THUMBS, of which one is drawn
    spread: Range = (0, 3)  # between neighbouring open fingers
    palm_out: bool = False  # start with the palm toward the camera instead
    nod: Range = (-32, 42)  # tips the fingers toward the camera
    swivel: Range = (-38, 38)  # turns the hand about the fingers
    lean: Range = (-22, 38)  # tips the fingers toward the diver's middle
    place: tuple[Triple, Triple] = BEFORE_CHEST
    elbow: Triple = (-0.15, -0.8, -0.3)  # the direction in which the elbow pulls the forearm
    pinched: int | None = None  # the finger whose tip the thumb touches; 0 is the index

    def rotation(self, nod: float, swivel: float, lean: float) -> Array:
        """Return the rotation from the hand's frame to the diver's, at these angles."""
        swivelled = turn(y=swivel) @ _PALM_OUT if self.palm_out else turn(y=swivel)
        return turn(z=-lean) @ turn(x=nod) @ swivelled


_FOLDED = ("across", "over")
_ELBOW_OUT = (-0.8, -0.4, -0.3)
_ELBOW_RAISED = (-1.1, 0.15, -0.9)
FORMS = {
    "one": Form("|ooo", _FOLDED, spread=(0, 7), palm_out=True),
    "two": Form("||oo", _FOLDED, spread=(8, 36), palm_out=True),
    "three": Form("|||o", (*_FOLDED, "low"), spread=(5, 20), palm_out=True),
    "four": Form("||||", ("across", "low"), spread=(5, 21), palm_out=True),
    "five": Form("||||", ("out",), spread=(8, 23), palm_out=True),
    "photo": Form("||oo", ("out",), spread=(8, 36), palm_out=True),
    "num_delimiter": Form("oooo", ("over", "along", "high"), lean=(-20, 35)),
    "start_comm": Form(
        "||oo", _FOLDED, spread=(10, 44), nod=(-48, 35), lean=(-18, 62), place=AT_FACE
    ),
    "end_comm": Form("|ooo", _FOLDED, spread=(0, 7), nod=(-48, 35), lean=(-18, 55), place=AT_FACE),
    "up": Form("oooo", ("out",), nod=(-22, 50), lean=(50, 108), place=HIGH, elbow=_ELBOW_OUT),
    "down": Form(
        "oooo",
        ("out",),
        palm_out=True,
        nod=(-18, 58),
        swivel=(-35, 35),
        lean=(55, 120),
        place=HIGH,
        elbow=_ELBOW_RAISED,
    ),
    "here": Form(
        "|ooo",
        _FOLDED,
        spread=(0, 5),
        palm_out=True,
        nod=(150, 198),
        swivel=(-35, 35),
        lean=(-42, 18),
        place=HIGH,
        elbow=_ELBOW_RAISED,
    ),
    "backwards": Form(
        "|ooo",
        _FOLDED,
        spread=(0, 9),
        palm_out=True,
        nod=(85, 140),
        swivel=(-32, 32),
        lean=(-35, 28),
        place=HIGH,
        elbow=(-0.7, -0.7, -0.4),
    ),
    "mosaic": Form(
        "||||",
        ("along", "along", "out"),
        spread=(-1, 10),
        swivel=(-50, 50),
        lean=(-15, 55),
        place=((-0.3, -0.08, 0.18), (-0.13, 0.22, 0.36)),
    ),
    "boat": Form(
        "))))",
        ("out", "along"),
        spread=(-1, 3),
        nod=(116, 174),
        swivel=(-50, 5),
        lean=(-32, 8),
        place=((-0.054, -0.28, 0.28), (-0.034, -0.02, 0.42)),
        elbow=(-0.6, -0.1, -0.8),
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
# CADDIAN took its counting and its thumb signs from scuba divers, so both form them alike.
SCUBA_FORMS = {
    "ok": Form(">|||", ("over",), spread=(6, 20), palm_out=True, swivel=(20, 62), pinched=0),
    **{sign: FORMS[sign] for sign in ("up", "down", "one", "two", "three", "four", "five")},
    "fist": Form("oooo", ("over",), palm_out=True, nod=(-25, 35), lean=(-22, 30), place=HIGH),
}


def all_forms() -> dict[str, Form]:
    """Return the form of every sign that can be rendered: CADDIAN's, and then the other ones."""
    return FORMS | {sign: form for sign, form in SCUBA_FORMS.items() if sign not in FORMS}


def hands_in(label: str) -> int:
    """Return how many hands show that label: 1 or 2 for a sign, and 0 for anything else."""
    return (label in all_forms()) + (label in TWO_HANDED)


def sample_arm(form: Form, random: Random, neatness: float = 0) -> Arm:
    """Return a random arm within the ranges of a form.

    A higher `neatness` keeps the hand's angles and place nearer the middle of their ranges.
    """
    thumb = form.thumbs[random.integers(len(form.thumbs))]
    grip = _sample_grip(form.fingers, thumb, random.uniform(*form.spread), random)
    if form.pinched is not None:
        pinch(grip, form.pinched)
    low, high = np.array([form.nod, form.swivel, form.lean]).T
    angles = low + random.beta(1.6 + neatness, 1.6 + neatness, 3) * (high - low)
    rotation = form.rotation(*angles)
    # The forearm partly follows the fingers, and is partly pulled by the elbow.
    forearm = unit(0.8 * rotation[:, 1] - form.elbow + random.normal(0, 0.2, 3))
    corner, opposite = np.array(form.place)
    palm = corner + random.beta(1 + neatness, 1 + neatness, 3) * (opposite - corner)
    return Arm(grip, rotation, palm, forearm)


def _sample_grip(fingers: str, thumb: str, spread: float, random: Random) -> Grip:
    """Return a hand shape with those fingers and that thumb, and `spread` degrees between them."""
    least, most = np.array([FINGER_BENDS[finger] for finger in fingers]).transpose(1, 0, 2)
    # The fingers bend mostly together, and partly each on its own.
    shares = 0.6 * random.random(3) + 0.4 * random.random((4, 3))
    bends = least + shares * (most - least)

    # Open fingers fan out from their middle, and closed ones lean together.
    is_open = np.array([finger in "|)" for finger in fingers])
    from_middle = np.arange(4) - max(is_open.sum() - 1, 1) / 2 + 0.1
    spreads = np.where(is_open, from_middle * spread, -2 * (np.arange(4) - 1.2))
    spreads = spreads + random.normal(0, 2, 4)

    joints = np.array(THUMBS[thumb]) + random.normal(0, 0.003, (3, 3)).cumsum(0)
    if thumb == "out":  # a free thumb also swings about its first joint
        joints[:, 0] -= random.uniform(-0.004, 0.01)
        swing = turn(y=random.uniform(-22, 12), z=random.uniform(-44, 14))
        joints = (joints - joints[0]) @ swing.T + joints[0]
    return Grip(bends, spreads, joints)


def pinch(grip: Grip, finger: int) -> None:
    """Move the grip's thumb so that it touches that finger's tip, as in the OK sign."""
    bones, _ = grip.bones()
    tip = KNUCKLES[finger] + bones[finger].sum(0) - (0, 0.012, 0.005)
    root = np.array(THUMBS["over"][0])
    grip.thumb[:] = root, (root + tip) / 2 - (0.006, 0.006, 0.008), tip


def signing_arms(sign: str, random: Random, neatness: float = 0) -> list[Arm]:
    """Return the arms that show a sign: the right one, and the left one if it takes two hands.

    `neatness` is as in `sample_arm`.
    """
    form = all_forms()[sign]
    right = sample_arm(form, random, neatness)
    if sign == "backwards":  # the pointing finger bends more freely
        right.grip.bends[0, 0] += random.uniform(-10, 22)
    if sign not in TWO_HANDED:
        return [right]

    # The left hand roughly mirrors the right one.
    left = sample_arm(form, random, neatness)
    left_palm = right.palm + random.normal(0, 0.02 if sign == "mosaic" else 0.004, 3)
    if sign == "carry":  # one loose fist below the other
        left_palm[0] = left.palm[0]
        left_palm[1] -= random.uniform(0.09, 0.135)
        left.grip.bends[:] *= random.uniform(0.5, 1)
        right.grip.bends[:] *= random.uniform(0.7, 1)
    if sign == "boat":  # both hands are cupped alike
        cupping = random.uniform(0, (36, 14, 5)) * random.uniform(0.3, 1)
        for arm in (right, left):
            arm.grip.bends[:] += cupping
    left_rotation = turn_between(right.rotation, left.rotation, 0.6)
    return [right, replace(left, palm=left_palm, rotation=left_rotation)]


def interpolate_arms(first: Arm, second: Arm, share: float) -> Arm:
    """Return the pose that lies `share` (0 to 1) of the way from the first arm to the second."""

    def mix(start: Array, end: Array) -> Array:
        return np.asarray(start + share * (end - start))

    grip = Grip(
        mix(first.grip.bends, second.grip.bends),
        mix(first.grip.spreads, second.grip.spreads),
        mix(first.grip.thumb, second.grip.thumb),
    )
    return Arm(
        grip,
        turn_between(first.rotation, second.rotation, share),
        mix(first.palm, second.palm),
        unit(mix(first.forearm, second.forearm)),
    )
