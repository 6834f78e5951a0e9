"""A jointed right hand: in a CADDIAN glove, in a plain one, or bare.

Its frame sits in the palm: y runs along the fingers, z out of the back, and the thumb is at -x.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from onboard_common.arrays import Array
from onboard_common.simulation.shapes import BAR, RING, SQUARE, Body, Builder, unit

GloveKind = Literal["caddian", "dark", "coloured", "bare"]
OTHER_GLOVES: tuple[GloveKind, ...] = ("dark", "coloured", "bare")
SKIN = np.array([0.5, 0.55, 0.7])
WRIST = np.array([0.0, -0.068, 0.0])
KNUCKLES = np.array([[-0.033, 0.042, 0], [-0.011, 0.046, 0], [0.012, 0.043, 0], [0.033, 0.034, 0]])
FINGER_LENGTHS = np.array([0.085, 0.092, 0.086, 0.07])
PHALANX_SHARES = np.array([0.47, 0.3, 0.23])
THUMB_ROOT = np.array([-0.024, -0.036, -0.008])
# Index, middle, ring, little and thumb.
TAPES = np.array(
    [[0.3, 0.48, 0.16], [0.9, 0.9, 0.9], [0.85, 0.5, 0.3], [0.17, 0.2, 0.75], [0.25, 0.9, 0.7]]
)
_PALM = np.array(
    [[-0.028, -0.035], [-0.029, 0.036], [-0.01, 0.04], [-0.014, -0.04], [0, -0.04], [0.001, 0.04],
     [0.014, 0.038], [0.013, -0.04], [0.026, -0.036], [0.029, 0.03]]
)  # fmt: skip


@dataclass(frozen=True)
class Grip:
    bends: Array  # degrees at each of the four fingers' three joints
    spreads: Array  # degrees, toward the little finger
    thumb: Array  # its two joints and its tip

    def bones(self, length: float = 1) -> tuple[Array, Array]:
        """Each finger's three bones (4, 3, 3) from knuckle to tip, and the way their backs face."""
        bends, spreads = np.radians(self.bends.cumsum(1))[..., None], np.radians(self.spreads)
        straight = np.column_stack([np.sin(spreads), np.cos(spreads), np.zeros(4)])[:, None]
        back = np.array([0, 0, 1])
        lengths = length * FINGER_LENGTHS[:, None, None] * PHALANX_SHARES[:, None]
        bones = (np.cos(bends) * straight - np.sin(bends) * back) * lengths
        return bones, np.sin(bends) * straight + np.cos(bends) * back


@dataclass(frozen=True)
class Glove:
    cloth: Array
    gloss: float
    finger_radius: float
    finger_length: float
    tapes: Array  # finger, back or palm side, colour
    tape_width: float
    bare_knuckles: Array  # the share of each finger's first bone that its tape leaves free
    thumb_twist: float
    thumb_tape: float  # its width, as a share of the others'
    white: Array  # of the square, and of the ring
    square: Array  # centre x and y, half width, half height, skew, line
    ring: Array

    @classmethod
    def random(cls, random: np.random.Generator, kind: GloveKind = "caddian") -> "Glove":
        wear = random.uniform(0.45, 1.25, (5, 2, 1)) * np.exp(random.normal(0, 0.13, (5, 1, 3)))
        low, high = (
            (-0.006, -0.01, 0.024, 0.024, -0.14, 0.2),
            (0.006, 0.01, 0.035, 0.036, 0.14, 0.42),
        )
        glove = cls(
            cloth=random.uniform(0.015, 0.11) * random.uniform(0.85, 1.15, 3),
            gloss=random.uniform(0, 0.12),
            finger_radius=random.uniform(0.0098, 0.013),
            finger_length=random.uniform(0.88, 1.12),
            tapes=TAPES[:, None] * wear,
            tape_width=random.uniform(0.004, 0.008),
            bare_knuckles=random.uniform(0.05, 0.6) + random.uniform(0, 0.35, 4),
            thumb_twist=random.uniform(-0.3, 2),
            thumb_tape=random.uniform(0.35, 1),
            white=random.uniform((0.65, 0.45), 1.2)[:, None] * random.uniform(0.93, 1.07, 3),
            square=random.uniform(low, high),
            ring=random.uniform(low, high) + np.array([0.003, -0.002, 0.002, 0.004, 0, 0]),
        )
        return glove if kind == "caddian" else glove._unmarked(kind, random)

    def _unmarked(self, kind: GloveKind, random: np.random.Generator) -> "Glove":
        cloth = {
            "dark": random.uniform(0.03, 0.2) * random.uniform(0.85, 1.15, 3),
            "coloured": random.uniform(0.05, 0.75, 3),
            "bare": SKIN * random.uniform(0.25, 1.1) * random.uniform(0.85, 1.15, 3),
        }[kind]
        has_logo = kind != "bare" and random.random() < 0.3
        return replace(
            self,
            cloth=cloth,
            gloss=random.uniform(0.02, 0.2),
            finger_radius=self.finger_radius * (0.82 if kind == "bare" else 1),
            tapes=np.tile(cloth, (5, 2, 1)),
            white=np.array([random.uniform(0.1, 0.6, 3) if has_logo else cloth, cloth]),
            square=np.array([*self.square[:2], *random.uniform(0.004, (0.02, 0.009)), 0, 1]),
        )


def build_hand(glove: Glove, grip: Grip) -> Body:
    parts = Builder()
    for shape, side, white, (x, y, width, height, skew, line) in (
        (SQUARE, 1, glove.white[0], glove.square),
        (RING, -1, glove.white[1], glove.ring),
    ):
        across, along = (width, skew * width, 0), (-0.5 * skew * height, height, 0)
        parts.mark(shape, (x, y, 0), across, along, (0, 0, side), white, line)
    palm = np.column_stack([_PALM, np.zeros(len(_PALM))])
    parts.chain(palm, 0.0185, glove.cloth, glove.gloss, marked=True)
    parts.chain([THUMB_ROOT, grip.thumb[0]], 0.017, glove.cloth, glove.gloss)

    spreads = np.radians(grip.spreads)
    sideways = np.column_stack([np.cos(spreads), -np.sin(spreads), np.zeros(4)])
    bones, backs = grip.bones(glove.finger_length)
    tips = KNUCKLES[:, None] + bones.cumsum(1)
    # Each bone's tape runs past its ends, so that it wraps a bent joint.
    first, last = np.full((4, 3, 1), -0.3), np.array([[1.2], [1.3], [0.95]])
    first[:, 0, 0] = glove.bare_knuckles
    centres, halves = tips + bones * ((first + last) / 2 - 1), bones * (last - first) / 2
    rows = np.stack([tips - bones, tips, centres, halves, backs, -backs], 2).tolist()
    tapes, cloth = glove.tapes.tolist(), glove.cloth.tolist()
    for finger, across in enumerate((sideways * glove.tape_width).tolist()):
        for start, end, centre, half, *sides in rows[finger]:
            for facing, colour in zip(sides, tapes[finger], strict=True):
                parts.mark(BAR, centre, across, half, facing, colour)
            parts.chain([start, end], glove.finger_radius, cloth, glove.gloss, marked=True)

    x, y, z = along = grip.thumb[2] - grip.thumb[0]
    flat, upright = unit((y, -x, 0)), unit((x * z, y * z, -x * x - y * y))
    # A thumb that is folded over the palm turns its tape toward the viewer.
    twist = glove.thumb_twist * float(np.clip(-grip.thumb[2, 0] / 0.11, 0.15, 1)) * 0.7
    across = flat * np.cos(twist) - upright * np.sin(twist)
    facing = upright * np.cos(twist) + flat * np.sin(twist)
    centre = grip.thumb.mean(0) - 0.08 * along
    for side, colour in zip((-1, 1), tapes[4], strict=True):
        parts.mark(
            BAR,
            centre,
            across * glove.tape_width * glove.thumb_tape,
            along * 0.5,
            side * facing,
            colour,
        )
    parts.chain(grip.thumb, glove.finger_radius * 1.1, cloth, glove.gloss, marked=True)
    return parts.body()
