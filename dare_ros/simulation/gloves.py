"""A jointed right hand: in a CADDIAN glove, in a plain glove, or bare.

The hand's frame has its origin in the palm. Its y axis runs along the fingers, z points out of the
back of the hand, and the thumb is on the -x side. Fingers are listed from index to little.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from onboard_common.arrays import Array
from onboard_common.simulation.shapes import (
    BAR,
    END,
    RADIUS,
    RING,
    SQUARE,
    START,
    Body,
    Builder,
    unit,
)

GloveKind = Literal["caddian", "dark", "coloured", "bare"]
OTHER_GLOVES: tuple[GloveKind, ...] = ("dark", "coloured", "bare")  # all but CADDIAN's

SKIN = np.array([0.5, 0.55, 0.7])
# The tapes' colours on the index, middle, ring and little finger, and on the thumb.
TAPE_COLOURS = np.array(
    [[0.3, 0.48, 0.16], [0.9, 0.9, 0.9], [0.85, 0.5, 0.3], [0.17, 0.2, 0.75], [0.25, 0.9, 0.7]]
)
LOGO_SHARE = 0.3  # of the plain gloves have a logo on the back

# The skeleton, in metres in the hand's frame.
WRIST = np.array([0.0, -0.068, 0.0])
THUMB_ROOT = np.array([-0.024, -0.036, -0.008])
KNUCKLES = np.array([[-0.033, 0.042, 0], [-0.011, 0.046, 0], [0.012, 0.043, 0], [0.033, 0.034, 0]])
FINGER_LENGTHS = np.array([0.085, 0.092, 0.086, 0.07])
PHALANX_SHARES = np.array([0.47, 0.3, 0.23])  # of a finger's length, from knuckle to tip
# The palm is a chain of capsules that zigzags through these (x, y) points.
_PALM_PATH = np.array(
    [[-0.028, -0.035], [-0.029, 0.036], [-0.01, 0.04], [-0.014, -0.04], [0, -0.04], [0.001, 0.04],
     [0.014, 0.038], [0.013, -0.04], [0.026, -0.036], [0.029, 0.03]]
)  # fmt: skip
_PALM_RADIUS = 0.0185
_THUMB_BALL_RADIUS = 0.017


@dataclass(frozen=True)
class Grip:
    """The shape of a hand: how its fingers are bent and spread, and where its thumb is."""

    bends: Array  # (4 fingers, 3 joints), degrees from straight
    spreads: Array  # (4,), degrees toward the little finger
    thumb: Array  # (3, 3), the positions of its two joints and its tip

    def bones(self, length: float = 1) -> tuple[Array, Array]:
        """Return each bone as a vector, and the unit normal of its back.

        Both have shape (4 fingers, 3 bones from knuckle to tip, 3). `length` scales the fingers.
        """
        bends = np.radians(self.bends.cumsum(1))[..., None]
        spreads = np.radians(self.spreads)
        straight = np.column_stack([np.sin(spreads), np.cos(spreads), np.zeros(4)])[:, None]
        back = np.array([0, 0, 1])
        lengths = length * FINGER_LENGTHS[:, None, None] * PHALANX_SHARES[:, None]
        bones = (np.cos(bends) * straight - np.sin(bends) * back) * lengths
        return bones, np.sin(bends) * straight + np.cos(bends) * back


@dataclass(frozen=True)
class Glove:
    """How a glove looks.

    A CADDIAN glove is black, with a white square on the back, a white ring on the palm, and a
    coloured tape along each finger. Other gloves have the same marks in the cloth's own colour.
    """

    cloth: Array  # its colour
    gloss: float
    finger_radius: float  # metres
    finger_length: float  # as a factor on FINGER_LENGTHS
    tape_colours: Array  # (5 fingers, back and palm side, 3)
    tape_width: float  # metres from its middle to its edge
    tape_starts: Array  # (4,), the share of each finger's first bone that has no tape
    thumb_twist: float  # how far the thumb's tape is turned around the thumb
    thumb_tape_width: float  # as a share of `tape_width`
    mark_colours: Array  # (2, 3), of the square and of the ring
    square: Array  # centre x, centre y, half width, half height, skew and line width
    ring: Array  # the same six numbers

    @classmethod
    def random(cls, random: np.random.Generator, kind: GloveKind = "caddian") -> "Glove":
        """Return a glove of that kind, with random size, marks and wear."""
        wear = random.uniform(0.45, 1.25, (5, 2, 1)) * np.exp(random.normal(0, 0.13, (5, 1, 3)))
        mark_min = (-0.006, -0.01, 0.024, 0.024, -0.14, 0.2)
        mark_max = (0.006, 0.01, 0.035, 0.036, 0.14, 0.42)
        ring_offset = np.array([0.003, -0.002, 0.002, 0.004, 0, 0])
        glove = cls(
            cloth=random.uniform(0.015, 0.11) * random.uniform(0.85, 1.15, 3),
            gloss=random.uniform(0, 0.12),
            finger_radius=random.uniform(0.0098, 0.013),
            finger_length=random.uniform(0.88, 1.12),
            tape_colours=TAPE_COLOURS[:, None] * wear,
            tape_width=random.uniform(0.004, 0.008),
            tape_starts=random.uniform(0.05, 0.6) + random.uniform(0, 0.35, 4),
            thumb_twist=random.uniform(-0.3, 2),
            thumb_tape_width=random.uniform(0.35, 1),
            mark_colours=random.uniform((0.65, 0.45), 1.2)[:, None] * random.uniform(0.93, 1.07, 3),
            square=random.uniform(mark_min, mark_max),
            ring=random.uniform(mark_min, mark_max) + ring_offset,
        )
        return glove if kind == "caddian" else glove._without_marks(kind, random)

    def _without_marks(self, kind: GloveKind, random: np.random.Generator) -> "Glove":
        """Return a plain glove or a bare hand of this size. The square may become a small logo."""
        cloth = {
            "dark": random.uniform(0.03, 0.2) * random.uniform(0.85, 1.15, 3),
            "coloured": random.uniform(0.05, 0.75, 3),
            "bare": SKIN * random.uniform(0.25, 1.1) * random.uniform(0.85, 1.15, 3),
        }[kind]
        has_logo = kind != "bare" and random.random() < LOGO_SHARE
        return replace(
            self,
            cloth=cloth,
            gloss=random.uniform(0.02, 0.2),
            finger_radius=self.finger_radius * (0.82 if kind == "bare" else 1),
            tape_colours=np.tile(cloth, (5, 2, 1)),
            mark_colours=np.array([random.uniform(0.1, 0.6, 3) if has_logo else cloth, cloth]),
            square=np.array([*self.square[:2], *random.uniform(0.004, (0.02, 0.009)), 0, 1]),
        )


def build_hand(glove: Glove, grip: Grip) -> Body:
    """Return the capsules and marks of a right hand, in the hand's frame."""
    parts = Builder()
    _add_palm(parts, glove, grip)
    _add_fingers(parts, glove, grip)
    _add_thumb(parts, glove, grip)
    return parts.body()


def joints_of(hand: Body) -> Array:
    """Return the 21 joints (21, 3) of a hand from `build_hand`, wherever it has been moved.

    They are in the field's usual order: the wrist, and then four for each finger from the thumb to
    the little one, each from its root to its tip.
    """
    starts, ends = hand.capsules[:, START:END], hand.capsules[:, END:RADIUS]
    ball = len(_PALM_PATH) - 1  # the row of the thumb's ball, which follows the palm's capsules
    middle = ball // 2  # the row of the capsule that runs up the middle of the palm
    share = (WRIST[1] - _PALM_PATH[middle, 1]) / np.ptp(_PALM_PATH[middle : middle + 2, 1])
    wrist = starts[middle] + share * (ends[middle] - starts[middle])
    thumb = [starts[ball], ends[ball], *ends[-2:]]
    fingers = [[starts[row], *ends[row : row + 3]] for row in range(ball + 1, ball + 13, 3)]
    return np.vstack([wrist, thumb, *fingers])


def _add_palm(parts: Builder, glove: Glove, grip: Grip) -> None:
    """Add the palm, with the square on its back and the ring on its front."""
    for shape, side, colour, (x, y, width, height, skew, line) in (
        (SQUARE, 1, glove.mark_colours[0], glove.square),
        (RING, -1, glove.mark_colours[1], glove.ring),
    ):
        across = (width, skew * width, 0)
        along = (-0.5 * skew * height, height, 0)
        parts.mark(shape, (x, y, 0), across, along, (0, 0, side), colour, line)
    path = np.column_stack([_PALM_PATH, np.zeros(len(_PALM_PATH))])
    parts.chain(path, _PALM_RADIUS, glove.cloth, glove.gloss, marked=True)
    parts.chain([THUMB_ROOT, grip.thumb[0]], _THUMB_BALL_RADIUS, glove.cloth, glove.gloss)


def _add_fingers(parts: Builder, glove: Glove, grip: Grip) -> None:
    """Add one capsule for each bone of the four fingers, with tape on both of its sides."""
    spreads = np.radians(grip.spreads)
    sideways = np.column_stack([np.cos(spreads), -np.sin(spreads), np.zeros(4)])
    bones, backs = grip.bones(glove.finger_length)
    ends = KNUCKLES[:, None] + bones.cumsum(1)
    # These are shares of each bone. The tape runs past its ends, so that it wraps a bent joint.
    tape_from = np.full((4, 3, 1), -0.3)
    tape_from[:, 0, 0] = glove.tape_starts
    tape_to = np.array([[1.2], [1.3], [0.95]])
    tape_centres = ends + bones * ((tape_from + tape_to) / 2 - 1)
    tape_halves = bones * (tape_to - tape_from) / 2
    # Plain lists are much faster than small arrays in the loop below.
    fingers = np.stack([ends - bones, ends, tape_centres, tape_halves, backs, -backs], 2).tolist()
    tape_colours, cloth = glove.tape_colours.tolist(), glove.cloth.tolist()
    for finger, across in enumerate((sideways * glove.tape_width).tolist()):
        for start, end, centre, along, *sides in fingers[finger]:
            for facing, colour in zip(sides, tape_colours[finger], strict=True):
                parts.mark(BAR, centre, across, along, facing, colour)
            parts.chain([start, end], glove.finger_radius, cloth, glove.gloss, marked=True)


def _add_thumb(parts: Builder, glove: Glove, grip: Grip) -> None:
    """Add the thumb, with one straight tape on each of its sides."""
    x, y, z = along = grip.thumb[2] - grip.thumb[0]
    # Two directions at right angles to the thumb: one in the palm's plane, and one out of it.
    in_plane = unit((y, -x, 0))
    out_of_plane = unit((x * z, y * z, -x * x - y * y))
    # A thumb that is folded over the palm twists less, which turns its tape toward the viewer.
    extension = float(np.clip(-grip.thumb[2, 0] / 0.11, 0.15, 1))
    twist = glove.thumb_twist * extension * 0.7
    sideways = in_plane * np.cos(twist) - out_of_plane * np.sin(twist)
    facing = out_of_plane * np.cos(twist) + in_plane * np.sin(twist)
    centre = grip.thumb.mean(0) - 0.08 * along
    across = sideways * glove.tape_width * glove.thumb_tape_width
    for side, colour in zip((-1, 1), glove.tape_colours[4].tolist(), strict=True):
        parts.mark(BAR, centre, across, along * 0.5, side * facing, colour)
    radius = glove.finger_radius * 1.1
    parts.chain(grip.thumb, radius, glove.cloth.tolist(), glove.gloss, marked=True)
