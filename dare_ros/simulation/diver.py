"""A diver's body and gear, built from capsules.

Coordinates are metres in the diver's frame, which `signs` describes: x to the diver's left, y up
and z forward, from the base of the neck. The numbers in the functions below are this 3D model's
dimensions, and the shares of divers who have each piece of gear.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from dare_ros.simulation.gloves import SKIN, WRIST, Glove, GloveKind, build_hand
from dare_ros.simulation.signs import Arm, Random
from onboard_common.arrays import Array
from onboard_common.simulation.shapes import (
    BAR,
    LETTERING,
    RING,
    Body,
    Builder,
    Vector,
    join,
    turn,
    unit,
)

MIRROR = np.diag([-1.0, 1.0, 1.0])  # turns a right limb into a left one
HEAD = np.array([0.0, 0.15, 0.03])
HIPS = np.array([0, -0.55, 0])
SHOULDER = np.array([-0.17, -0.07, 0.0])  # the right one
UPPER_ARM = 0.29  # metres
FOREARM = 0.26  # metres
HOSE_RADIUS = 0.007  # metres
YELLOW = np.array([0.2, 0.85, 0.8])

_FORWARD = (0, 0, 1)
# The weights of a cubic Bezier curve's four control points, at 11 places along it.
_BEZIER = np.array(
    [[(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3] for t in np.linspace(0, 1, 11)]
)


@dataclass(frozen=True)
class Posture:
    """The pose of the trunk and the legs, in degrees."""

    lean: float = 0  # of the trunk: 0 is upright, and 90 is chest down
    knees: float = 20  # how far they are bent
    kick: float = 5  # how far each thigh swings, one forward and one back


@dataclass(frozen=True)
class Figure:
    """One diver's 3D model, in the parts that get bounding boxes. The right hand comes first."""

    hands: tuple[Body, Body]
    head: Body
    trunk: Body  # with the limbs and the gear
    arms: tuple[Arm, Arm]
    raised: int = 0  # how many hands are held up, whether or not they show a sign
    is_prone: bool = False
    axes: Array = field(default_factory=lambda: np.eye(3))  # columns: its left, up and forward

    @property
    def parts(self) -> list[Body]:
        """The right hand, the left hand, the head and the trunk."""
        return [*self.hands, self.head, self.trunk]

    @property
    def head_position(self) -> Array:
        """A point (3,) in the lower half of the head, from which its bubbles rise."""
        return self.head.capsules[0, :3]

    def moved(self, matrix: Array, offset: Vector = (0, 0, 0)) -> "Figure":
        """Return the figure with every point p moved to `matrix @ p + offset`."""
        right, left, head, trunk = (part.moved(matrix, offset) for part in self.parts)
        return replace(self, hands=(right, left), head=head, trunk=trunk, axes=matrix @ self.axes)


def build_diver(
    right: Arm, left: Arm, posture: Posture, outfit: int, gloves: GloveKind = "caddian"
) -> Figure:
    """Return a diver with those arms and that posture, in the diver's frame.

    `outfit` is the seed of their looks, so an animation keeps it the same from frame to frame.
    Half of those with bare hands wear swimwear instead of diving gear.
    """
    random = np.random.default_rng(outfit)
    suit = _suit_colour(random)
    glove = Glove.random(random, gloves)
    is_swimmer = gloves == "bare" and random.random() < 0.5
    limb_colour = glove.cloth if is_swimmer else suit
    right_arm, left_arm = (_build_arm(arm, limb_colour, glove, random) for arm in (right, left))
    hands = (
        build_hand(glove, right.grip).moved(right.rotation, right.palm),
        build_hand(glove, left.grip).moved(MIRROR @ left.rotation, MIRROR @ left.palm),
    )
    head, neck = _build_head(suit, random)
    build_trunk = _build_swimmer_trunk if is_swimmer else _build_diver_trunk
    body = build_trunk(limb_colour, posture, random).moved(turn(x=posture.lean))
    trunk = join([right_arm, left_arm.moved(MIRROR), neck, body])
    return Figure(hands, head, trunk, (right, left))


def add_hose(parts: Builder, controls: Array, radius: float, colour: Array, gloss: float) -> None:
    """Add a tube along the Bezier curve of four control points, shape (4, 3)."""
    parts.chain(_BEZIER @ controls, radius, colour, gloss)


def _suit_colour(random: Random) -> Array:
    """Return near black, or now and then a colour."""
    black = random.uniform(0.015, 0.12) * random.uniform(0.8, 1.2, 3)
    return random.uniform(0.03, 0.4, 3) if random.random() < 0.08 else black


def _gear_colour(random: Random) -> Array:
    """Return a grey, a yellow or any colour."""
    kind = random.random()
    if kind < 0.45:
        return np.full(3, random.uniform(0.15, 1.0))
    return YELLOW * random.uniform(0.4, 1.1) if kind < 0.6 else random.uniform(0.05, 0.9, 3)


def _build_head(suit: Array, random: Random) -> tuple[Body, Body]:
    """Return the head with its gear, and separately the neck and hoses that move with it."""
    head, neck = Builder(), Builder()
    neck.chain([(0, -0.15, -0.03), (0, -0.05, -0.02)], 0.058, suit)
    _add_hood(head, suit, random)
    _add_mask(head, suit, random)
    _add_regulator(head, suit, random)
    _add_glints(head, random)
    _add_regulator_hoses(neck, suit, random)
    tilt = turn(*random.normal(0, (10, 15, 7)))
    return head.body().moved(tilt, HEAD), neck.body().moved(tilt, HEAD)


def _add_hood(parts: Builder, suit: Array, random: Random) -> None:
    """Add the skull, which may show a face and have tufts of hair."""
    colour = suit * random.uniform(0.7, 1.8)
    if random.random() < 0.6:
        skin = SKIN * random.uniform(0.15, 1.4)
        half_width = random.uniform(0.05, 0.08)
        parts.mark(RING, (0, -0.025, 0), (half_width, 0, 0), (0, 0.075, 0), _FORWARD, skin)
    radius = random.uniform(0.085, 0.1)
    parts.chain([(0, -0.025, 0), (0, 0.025, -0.005)], radius, colour, marked=True)
    tufts = random.choice([0, 12])
    for root in random.uniform((-0.07, 0.05, -0.05), (0.07, 0.1, 0.05), (tufts, 3)):
        tip = root * (0.8, 1.6, 1) + random.normal(0, 0.012, 3)
        parts.chain([root, tip], 0.007, colour)


def _add_mask(parts: Builder, suit: Array, random: Random) -> None:
    """Add the mask's rim, with a notch for the nose, and its glass."""
    rim_colour = _gear_colour(random) if random.random() < 0.45 else suit * 1.5
    half_width = random.uniform(0.06, 0.08)
    top, bottom = 0.042, random.choice([-0.02, -0.025, -0.075])
    outline = [
        (-half_width, top),
        (half_width, top),
        (half_width, bottom),
        (0.02, bottom),
        (0, bottom + 0.02),
        (-0.02, bottom),
        (-half_width, bottom),
        (-half_width, top),
    ]
    parts.chain([(x, y, 0.112) for x, y in outline], random.uniform(0.003, 0.011), rim_colour, 0.3)
    glass_colour = SKIN * random.uniform(0.1, 1.3) if random.random() < 0.5 else suit
    glass = [(0.03 - half_width, 0.012, 0.08), (half_width - 0.03, 0.012, 0.08)]
    parts.chain(glass, 0.032, glass_colour, random.random() * 0.6)


def _add_regulator(parts: Builder, suit: Array, random: Random) -> None:
    """Add the mouthpiece, which may have a ring on its front."""
    if random.random() < 0.5:
        colour = _gear_colour(random) * 0.7
        line = random.uniform(0.2, 1)
        parts.mark(RING, (0, -0.07, 0), (0.018, 0, 0), (0, 0.018, 0), _FORWARD, colour, line)
    parts.chain([(0, -0.07, 0.11)], 0.033, suit, random.random() * 0.5, marked=True)


def _add_glints(parts: Builder, random: Random) -> None:
    """Add a few small shiny parts in front of the face."""
    for spot in random.uniform((-0.08, -0.1, 0.1), (0.08, 0.08, 0.12), (random.integers(6), 3)):
        ends = [spot, spot + random.normal(0, 0.01, 3)]
        parts.chain(ends, random.uniform(0.002, 0.007), _gear_colour(random), 1)


def _add_regulator_hoses(parts: Builder, suit: Array, random: Random) -> None:
    """Add one to three hoses from the mouth, around the head, to the tank."""
    for _ in range(random.integers(1, 4)):
        side = random.choice([-1, -1, 1]) * random.uniform(0.2, 0.5)
        controls = [(0, -0.07, 0.1), (side, -0.1, 0.1), (side, 0.05, -0.15), (0, -0.1, -0.2)]
        slack = random.normal(0, 0.05, (4, 3)) * [[0], [1], [1], [0]]  # both ends stay fixed
        add_hose(parts, controls + slack, HOSE_RADIUS, suit, 0.25)


def _build_swimmer_trunk(skin: Array, posture: Posture, random: Random) -> Body:
    """Return an upright trunk and legs in swimwear, with no tank."""
    parts = Builder()
    swimwear = _gear_colour(random) * random.choice([0.1, 0.1, 0.8])
    chest = [(-0.04, -0.45, 0), (-0.08, -0.14, 0), (0.08, -0.14, 0), (0.04, -0.45, 0)]
    parts.chain(chest, 0.1, skin if random.random() < 0.65 else _gear_colour(random), 0.03)
    for side in (-1, 1):
        hem = random.uniform(-0.75, -0.58)
        parts.chain([(side * 0.06, -0.52, 0), (side * 0.09, hem, 0)], 0.105, swimwear)
        _add_leg(parts, side, skin, posture, random)
    return parts.body()


def _build_diver_trunk(suit: Array, posture: Posture, random: Random) -> Body:
    """Return an upright trunk and legs in a suit, with scuba gear."""
    parts = Builder()
    _add_chest(parts, suit, random)
    _add_jacket_and_tank(parts, suit, random)
    for side in (-1, 1):
        _add_leg(parts, side, suit, posture, random)
    _add_small_gear(parts, suit, random)
    _add_tank_hoses(parts, suit, random)
    return parts.body()


def _add_chest(parts: Builder, suit: Array, random: Random) -> None:
    """Add the chest, with up to two lines of lettering."""
    radius = random.uniform(0.105, 0.135)
    for _ in range(random.integers(3)):
        centre = random.uniform((-0.12, -0.25, 0), (0.12, -0.1, 0))
        across = (random.uniform(0.025, 0.06), random.normal(0, 0.008), 0)
        along = (0, random.uniform(0.007, 0.018), 0)
        parts.mark(
            LETTERING, centre, across, along, _FORWARD, _gear_colour(random), random.random()
        )
    chest = [(-0.05, -0.5, 0), (-0.08, -0.14, 0), (0.08, -0.14, 0), (0.05, -0.5, 0)]
    parts.chain(chest, radius, suit, 0.03, marked=True)


def _add_jacket_and_tank(parts: Builder, suit: Array, random: Random) -> None:
    jacket = [
        (-0.15, -0.42, -0.04),
        (-0.13, -0.18, -0.1),
        (0.13, -0.18, -0.1),
        (0.15, -0.42, -0.04),
    ]
    tank = [(0, -0.12, -0.22), (0, -0.58, -0.22)]
    valve = [(-0.06, 0.02, -0.2), (0.06, 0.02, -0.2)]
    parts.chain(jacket, 0.07, suit * 0.8)
    parts.chain(tank, 0.09, _gear_colour(random) * random.random(), 0.2)
    parts.chain(valve, 0.018, np.full(3, 0.4), 0.8)


def _add_leg(parts: Builder, side: int, colour: Array, posture: Posture, random: Random) -> None:
    """Add a leg and its fin. `side` is -1 for the right leg and 1 for the left."""
    hip = np.array([side * 0.08, -0.58, 0])
    thigh = turn(x=side * posture.kick + random.normal(0, 5), z=side * random.uniform(0, 16))
    shin = thigh @ turn(x=posture.knees + random.normal(0, 8))
    knee = hip - 0.4 * thigh[:, 1]
    ankle = knee - 0.4 * shin[:, 1]
    parts.chain([hip, knee], 0.085, colour)
    parts.chain([knee, ankle], 0.06, colour)
    fin_colour = colour if random.random() < 0.6 else _gear_colour(random)
    for splay in (-0.08, -0.03, 0.03, 0.08):
        parts.chain([ankle, ankle + shin @ (splay, -0.45, 0.15)], 0.03, fin_colour)


def _add_small_gear(parts: Builder, suit: Array, random: Random) -> None:
    """Add rings, clips and buckles to the chest, which a model could take for a glove's marks."""
    for spot in random.uniform((-0.2, -0.5, 0.1), (0.2, -0.02, 0.15), (random.integers(3, 22), 3)):
        colour = _gear_colour(random) * random.uniform(0.3, 1)
        kind = random.random()
        if kind < 0.25:  # a ring or a gauge
            radius = random.uniform(0.012, 0.026)
            line = random.choice([0.2, 0.3, 1])
            parts.mark(RING, spot, (radius, 0, 0), (0, radius, 0), _FORWARD, colour, line)
            parts.chain([spot], radius * 1.1, suit, 0.3, marked=True)
        else:  # a long, thin clip or a short, thick buckle
            length, max_radius = (0.025, 0.007) if kind < 0.85 else (0.008, 0.02)
            end = spot + random.normal(0, length, 3)
            parts.chain([spot, end], random.uniform(0.002, max_radius), colour, 0.4)


def _add_tank_hoses(parts: Builder, suit: Array, random: Random) -> None:
    """Add up to three hoses from the tank, around the arms, to the chest."""
    for _ in range(random.integers(4)):
        side = random.choice([-1, 1]) * random.uniform(0.15, 0.6)
        controls = [(0, 0, -0.2), (side, 0, -0.1), (side, -0.5, 0.1), (side * 0.3, -0.35, 0.14)]
        colour = YELLOW * random.uniform(0.4, 1) if random.random() < 0.25 else suit
        add_hose(parts, controls + random.normal(0, 0.05, (4, 3)), HOSE_RADIUS, colour, 0.25)


def _build_arm(arm: Arm, colour: Array, glove: Glove, random: Random) -> Body:
    """Return a right arm from the neck to the glove's cuff, without the hand."""
    parts = Builder()
    wrist = arm.palm + arm.rotation @ WRIST
    forearm = _reachable_forearm(wrist, arm.forearm)
    elbow = wrist - FOREARM * forearm
    cuff = wrist - 0.05 * forearm
    across, along, back = arm.rotation.T

    if random.random() < 0.25:
        _mark_upper_arm(parts, elbow, random)
    upper_arm: list[Vector] = [(0, -0.06, 0), SHOULDER, elbow]
    parts.chain(upper_arm, random.uniform(0.05, 0.065), colour, 0.03, marked=True)
    parts.chain([elbow, wrist - 0.13 * forearm], random.uniform(0.044, 0.055), colour, 0.03)
    parts.chain([elbow, cuff], random.uniform(0.034, 0.04), colour, 0.03)
    parts.chain([wrist + 0.008 * across, cuff, wrist - 0.008 * across], 0.026, glove.cloth)
    if random.random() < 0.5:  # a watch
        centre = cuff + 0.03 * back + 0.015 * forearm
        radius = random.uniform(0.018, 0.028)
        bezel = np.full(3, random.uniform(0.15, 0.7))
        line = random.choice([0.15, 0.25, 0.35, 1])
        parts.mark(RING, centre, radius * across, radius * along, back, bezel, line)
        parts.chain([centre], radius, glove.cloth, random.uniform(0, 1.5), marked=True)
    if random.random() < 0.5:  # the maker's tag on the cuff
        tag = wrist + 0.036 * across - 0.015 * forearm
        parts.chain([tag, tag + random.normal(0, 0.008, 3)], 0.007, glove.mark_colours[0] * 0.8)
    return parts.body()


def _reachable_forearm(wrist: Array, forearm: Array) -> Array:
    """Turn the forearm's direction until the upper arm can about reach the elbow."""
    for _ in range(3):
        elbow = SHOULDER + UPPER_ARM * unit(wrist - FOREARM * forearm - SHOULDER)
        forearm = unit(wrist - elbow)
    return forearm


def _mark_upper_arm(parts: Builder, elbow: Array, random: Random) -> None:
    """Add a stripe or lettering along the sleeve."""
    middle = (SHOULDER + elbow) / 2
    along = (elbow - SHOULDER) * 0.2
    across = unit((along[1], -along[0], 0)) * random.uniform(0.004, 0.015)
    shape = random.choice([BAR, LETTERING])
    parts.mark(shape, middle, along, across, _FORWARD, _gear_colour(random) * 0.6)
