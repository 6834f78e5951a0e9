"""A diver's body and gear, in the frame that `signs` describes."""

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

MIRROR = np.diag([-1.0, 1.0, 1.0])
HEAD = np.array([0.0, 0.15, 0.03])
HIPS = np.array([0, -0.55, 0])
SHOULDER = np.array([-0.17, -0.07, 0.0])
UPPER_ARM, FOREARM = 0.29, 0.26
YELLOW = np.array([0.2, 0.85, 0.8])
_BEZIER = np.array(
    [[(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3] for t in np.linspace(0, 1, 11)]
)


@dataclass(frozen=True)
class Posture:
    lean: float = 0  # degrees: 0 is upright, 90 is chest down
    knees: float = 20  # their bend
    kick: float = 5  # by how much the thighs part


@dataclass(frozen=True)
class Figure:
    """One diver, in parts that can be boxed. The right hand comes first."""

    hands: tuple[Body, Body]
    head: Body
    trunk: Body  # with the limbs and the gear
    arms: tuple[Arm, Arm]
    raised: int = 0  # hands that sign, or that are raised and mean nothing
    is_prone: bool = False
    axes: Array = field(default_factory=lambda: np.eye(3))  # columns: its left, up and forward

    @property
    def parts(self) -> list[Body]:
        return [*self.hands, self.head, self.trunk]

    def moved(self, matrix: Array, offset: Vector = (0, 0, 0)) -> "Figure":
        right, left, head, trunk = (part.moved(matrix, offset) for part in self.parts)
        return replace(self, hands=(right, left), head=head, trunk=trunk, axes=matrix @ self.axes)


def _gear_colour(random: Random) -> Array:
    kind = random.random()
    if kind < 0.45:
        return np.full(3, random.uniform(0.15, 1.0))
    return YELLOW * random.uniform(0.4, 1.1) if kind < 0.6 else random.uniform(0.05, 0.9, 3)


def hose(parts: Builder, controls: Array, radius: float, colour: Array, gloss: float) -> None:
    parts.chain(_BEZIER @ controls, radius, colour, gloss)


def _head(suit: Array, random: Random) -> tuple[Body, Body]:
    """The head with its mask and regulator, and the neck and hoses."""
    parts, below = Builder(), Builder()
    below.chain([(0, -0.15, -0.03), (0, -0.05, -0.02)], 0.058, suit)
    hood = suit * random.uniform(0.7, 1.8)
    if random.random() < 0.6:
        skin = SKIN * random.uniform(0.15, 1.4)
        parts.mark(
            RING, (0, -0.025, 0), (random.uniform(0.05, 0.08), 0, 0), (0, 0.075, 0), (0, 0, 1), skin
        )
    parts.chain([(0, -0.025, 0), (0, 0.025, -0.005)], random.uniform(0.085, 0.1), hood, marked=True)
    for root in random.uniform(
        (-0.07, 0.05, -0.05), (0.07, 0.1, 0.05), (random.choice([0, 12]), 3)
    ):
        parts.chain([root, root * (0.8, 1.6, 1) + random.normal(0, 0.012, 3)], 0.007, hood)
    rim = _gear_colour(random) if random.random() < 0.45 else suit * 1.5
    half, low = random.uniform(0.06, 0.08), random.choice([-0.02, -0.025, -0.075])
    outline = [(-half, 0.042), (half, 0.042), (half, low), (0.02, low), (0, low + 0.02)]
    outline += [(-0.02, low), (-half, low), (-half, 0.042)]
    parts.chain([(x, y, 0.112) for x, y in outline], random.uniform(0.003, 0.011), rim, 0.3)
    glass = SKIN * random.uniform(0.1, 1.3) if random.random() < 0.5 else suit
    parts.chain(
        [(0.03 - half, 0.012, 0.08), (half - 0.03, 0.012, 0.08)],
        0.032,
        glass,
        random.random() * 0.6,
    )
    if random.random() < 0.5:
        face = _gear_colour(random) * 0.7
        parts.mark(
            RING,
            (0, -0.07, 0),
            (0.018, 0, 0),
            (0, 0.018, 0),
            (0, 0, 1),
            face,
            random.uniform(0.2, 1),
        )
    parts.chain([(0, -0.07, 0.11)], 0.033, suit, random.random() * 0.5, marked=True)
    for spot in random.uniform((-0.08, -0.1, 0.1), (0.08, 0.08, 0.12), (random.integers(6), 3)):
        glint = [spot, spot + random.normal(0, 0.01, 3)]
        parts.chain(glint, random.uniform(0.002, 0.007), _gear_colour(random), 1)
    for _ in range(random.integers(1, 4)):
        side = random.choice([-1, -1, 1]) * random.uniform(0.2, 0.5)
        controls = [(0, -0.07, 0.1), (side, -0.1, 0.1), (side, 0.05, -0.15), (0, -0.1, -0.2)]
        hose(
            below,
            controls + random.normal(0, 0.05, (4, 3)) * [[0], [1], [1], [0]],
            0.007,
            suit,
            0.25,
        )
    tilt = turn(*random.normal(0, (10, 15, 7)))
    return parts.body().moved(tilt, HEAD), below.body().moved(tilt, HEAD)


def _leg(parts: Builder, side: int, suit: Array, posture: Posture, random: Random) -> None:
    hip = np.array([side * 0.08, -0.58, 0])
    thigh = turn(x=side * posture.kick + random.normal(0, 5), z=side * random.uniform(0, 16))
    shin = thigh @ turn(x=posture.knees + random.normal(0, 8))
    knee = hip - 0.4 * thigh[:, 1]
    ankle = knee - 0.4 * shin[:, 1]
    parts.chain([hip, knee], 0.085, suit)
    parts.chain([knee, ankle], 0.06, suit)
    fin = suit if random.random() < 0.6 else _gear_colour(random)
    for splay in (-0.08, -0.03, 0.03, 0.08):
        parts.chain([ankle, ankle + shin @ (splay, -0.45, 0.15)], 0.03, fin)


def _bare_trunk(skin: Array, posture: Posture, random: Random) -> Body:
    """In swimwear, with no tank."""
    parts, cloth = Builder(), _gear_colour(random) * random.choice([0.1, 0.1, 0.8])
    chest = [(-0.04, -0.45, 0), (-0.08, -0.14, 0), (0.08, -0.14, 0), (0.04, -0.45, 0)]
    parts.chain(chest, 0.1, skin if random.random() < 0.65 else _gear_colour(random), 0.03)
    for side in (-1, 1):
        hem = random.uniform(-0.75, -0.58)
        parts.chain([(side * 0.06, -0.52, 0), (side * 0.09, hem, 0)], 0.105, cloth)
        _leg(parts, side, skin, posture, random)
    return parts.body().moved(turn(x=posture.lean))


def _trunk(suit: Array, posture: Posture, random: Random) -> Body:
    parts, girth = Builder(), random.uniform(0.105, 0.135)
    for _ in range(random.integers(3)):
        centre = random.uniform((-0.12, -0.25, 0), (0.12, -0.1, 0))
        across, along = (
            (random.uniform(0.025, 0.06), random.normal(0, 0.008), 0),
            (0, random.uniform(0.007, 0.018), 0),
        )
        parts.mark(
            LETTERING, centre, across, along, (0, 0, 1), _gear_colour(random), random.random()
        )
    parts.chain(
        [(-0.05, -0.5, 0), (-0.08, -0.14, 0), (0.08, -0.14, 0), (0.05, -0.5, 0)],
        girth,
        suit,
        0.03,
        True,
    )
    parts.chain(
        [(-0.15, -0.42, -0.04), (-0.13, -0.18, -0.1), (0.13, -0.18, -0.1), (0.15, -0.42, -0.04)],
        0.07,
        suit * 0.8,
    )
    parts.chain(
        [(0, -0.12, -0.22), (0, -0.58, -0.22)], 0.09, _gear_colour(random) * random.random(), 0.2
    )
    parts.chain([(-0.06, 0.02, -0.2), (0.06, 0.02, -0.2)], 0.018, np.full(3, 0.4), 0.8)
    for side in (-1, 1):
        _leg(parts, side, suit, posture, random)
    # Buckles, clips, rings and gauges: what could be taken for a glove's marks.
    for spot in random.uniform((-0.2, -0.5, 0.1), (0.2, -0.02, 0.15), (random.integers(3, 22), 3)):
        colour, kind = _gear_colour(random) * random.uniform(0.3, 1), random.random()
        if kind < 0.25:
            size = random.uniform(0.012, 0.026)
            parts.mark(
                RING,
                spot,
                (size, 0, 0),
                (0, size, 0),
                (0, 0, 1),
                colour,
                random.choice([0.2, 0.3, 1]),
            )
            parts.chain([spot], size * 1.1, suit, 0.3, marked=True)
        else:
            end = spot + random.normal(0, 0.025 if kind < 0.85 else 0.008, 3)
            parts.chain(
                [spot, end], random.uniform(0.002, 0.007 if kind < 0.85 else 0.02), colour, 0.4
            )
    for _ in range(random.integers(4)):
        side = random.choice([-1, 1]) * random.uniform(0.15, 0.6)
        controls = [(0, 0, -0.2), (side, 0, -0.1), (side, -0.5, 0.1), (side * 0.3, -0.35, 0.14)]
        colour = YELLOW * random.uniform(0.4, 1) if random.random() < 0.25 else suit
        hose(parts, controls + random.normal(0, 0.05, (4, 3)), 0.007, colour, 0.25)
    return parts.body().moved(turn(x=posture.lean))


def _sleeve(arm: Arm, suit: Array, glove: Glove, random: Random) -> Body:
    parts, wrist = Builder(), arm.palm + arm.facing @ WRIST
    forearm = arm.forearm
    for _ in range(3):  # the upper arm draws the elbow in
        elbow = SHOULDER + UPPER_ARM * unit(wrist - FOREARM * forearm - SHOULDER)
        forearm = unit(wrist - elbow)
    elbow, cuff = wrist - FOREARM * forearm, wrist - 0.05 * forearm
    if random.random() < 0.25:
        middle, along = (SHOULDER + elbow) / 2, (elbow - SHOULDER) * 0.2
        across = unit((along[1], -along[0], 0)) * random.uniform(0.004, 0.015)
        shape = random.choice([BAR, LETTERING])
        parts.mark(shape, middle, along, across, (0, 0, 1), _gear_colour(random) * 0.6)
    parts.chain([(0, -0.06, 0), SHOULDER, elbow], random.uniform(0.05, 0.065), suit, 0.03, True)
    parts.chain([elbow, wrist - 0.13 * forearm], random.uniform(0.044, 0.055), suit, 0.03)
    parts.chain([elbow, cuff], random.uniform(0.034, 0.04), suit, 0.03)
    across, back = arm.facing[:, 0], arm.facing[:, 2]
    parts.chain([wrist + 0.008 * across, cuff, wrist - 0.008 * across], 0.026, glove.cloth)
    if random.random() < 0.5:
        watch, size = cuff + 0.03 * back + 0.015 * forearm, random.uniform(0.018, 0.028)
        bezel, line = np.full(3, random.uniform(0.15, 0.7)), random.choice([0.15, 0.25, 0.35, 1])
        parts.mark(RING, watch, size * across, size * arm.facing[:, 1], back, bezel, line)
        parts.chain([watch], size, glove.cloth, random.uniform(0, 1.5), marked=True)
    if random.random() < 0.5:
        label = wrist + 0.036 * across - 0.015 * forearm
        parts.chain([label, label + random.normal(0, 0.008, 3)], 0.007, glove.white[0] * 0.8)
    return parts.body()


def build_diver(
    right: Arm,
    left: Arm,
    posture: Posture,
    outfit: int,
    gloves: GloveKind = "caddian",
) -> Figure:
    """One `outfit` always gives the same looks."""
    random = np.random.default_rng(outfit)
    suit = random.uniform(0.015, 0.12) * random.uniform(0.8, 1.2, 3)
    if random.random() < 0.08:
        suit = random.uniform(0.03, 0.4, 3)
    glove = Glove.random(random, gloves)
    is_swimmer = gloves == "bare" and random.random() < 0.5
    sleeve = glove.cloth if is_swimmer else suit
    sleeves = [_sleeve(arm, sleeve, glove, random) for arm in (right, left)]
    hands = (
        build_hand(glove, right.grip).moved(right.facing, right.palm),
        build_hand(glove, left.grip).moved(MIRROR @ left.facing, MIRROR @ left.palm),
    )
    head, neck = _head(suit, random)
    body = (_bare_trunk if is_swimmer else _trunk)(sleeve, posture, random)
    trunk = join([sleeves[0], sleeves[1].moved(MIRROR), neck, body])
    return Figure(hands, head, trunk, (right, left))
