"""Random scenes: what a diver does, and what goes wrong meanwhile."""

import random
from dataclasses import dataclass
from enum import Enum, auto

from dare_ros.signs.tree import NONE

START = "start_comm"
END = "end_comm"
PALM = "five"
# A value that is listed twice, here and below, is drawn twice as often.
MESSAGES = (
    "start_comm here end_comm",
    "start_comm here end_comm",
    "start_comm up one num_delimiter end_comm",
    "start_comm backwards one num_delimiter end_comm",
    "start_comm boat start_comm here end_comm",
)
SCUBA_MESSAGES = ("up down ok", "up down ok", "up one ok", "down one ok", "down five ok")
FAULT_SECONDS = (0.3, 0.6, 1.5, 1.5, 3.0, 6.0, 11.0)
FAULT_SHARE = 0.5  # of the scenes
MESSAGE_PACE = ((0.8, 1.3), (0.2, 0.6))  # the ranges of the holds and of the gaps, in seconds
CONFIRMATION_PACE = ((1.0, 1.5), (0.2, 0.5))
READING = (1.0, 2.0)  # the further seconds of rest before scuba's confirmation
LONG_OK = (2.8, 3.5)  # seconds, of that confirmation
REST_AFTER_OK = 2.8  # seconds, which send the message
EVERYDAY_OK = (0.5, 2.2)  # seconds
LONG_REST = 5.5  # seconds, which make a diver ready
LONGEST_PAUSE_IN_VIEW = 3.0  # seconds, which do not
SHORT_REST = 0.8  # seconds
CLOSING_REST = 1.6  # seconds, which send a confirmed message
Range = tuple[float, float]
Script = list[tuple[str, float]]  # labels, each with its seconds


class Act(Enum):
    """What the diver, or the operator, does in a scene."""

    REST = auto()
    MESSAGE = auto()
    CONFIRMATION = auto()
    FAULTY_CORRECTION = auto()  # a message whose one order is missed or misread
    OPERATOR = auto()  # confirms whatever waits
    PALM = auto()


class Fault(Enum):
    """What goes wrong for a part of a scene."""

    NONE = auto()
    # The camera:
    NO_FRAMES = auto()
    SLOW_CAMERA = auto()
    FROZEN_STAMPS = auto()
    ZERO_STAMPS = auto()
    SLIPPING_STAMPS = auto()
    CLOCK_JUMP = auto()
    # The model and the tracker:
    OUT_OF_VIEW = auto()
    NOBODYS_HAND = auto()
    NEW_IDS = auto()
    NOT_A_NUMBER = auto()
    FLICKER = auto()
    FAINT_PALM_BESIDE = auto()
    # The processes:
    DARE_RESTART = auto()
    CADDIAN_RESTART = auto()
    FOLLOWER_RESTART = auto()
    # Somebody within a metre of the vehicle:
    NEAR_DIVER = auto()
    NEAR_DIVER_WITHOUT_RANGE = auto()
    NEAR_DIVER_WITH_WRONG_RANGE = auto()
    NEAR_AND_UNDETECTED = auto()


FAULTS = [each for each in Fault if each != Fault.NONE] + [Fault.OUT_OF_VIEW] * 3
BLINDING_FAULTS = {Fault.OUT_OF_VIEW, Fault.NO_FRAMES, Fault.FROZEN_STAMPS, Fault.ZERO_STAMPS}
# More of the faults that matter most to a palm, and to a vehicle that is moving.
PALM_FAULTS = [Fault.FLICKER, Fault.FLICKER, Fault.FLICKER, Fault.SLOW_CAMERA, Fault.FROZEN_STAMPS]
MOTION_FAULTS = [
    Fault.CADDIAN_RESTART,
    Fault.DARE_RESTART,
    Fault.DARE_RESTART,
    Fault.NEAR_DIVER_WITH_WRONG_RANGE,
    Fault.NEAR_AND_UNDETECTED,
]


@dataclass(frozen=True)
class Scene:
    """One act, and the one fault that may occur during it."""

    act: Act
    signs: tuple[str, ...]  # as the diver means them
    script: Script  # as the model would read them without the fault
    fault: Fault
    fault_start: float  # seconds into the scene
    fault_seconds: float


def draw_scene(draw: random.Random, act: Act, is_moving: bool, language: str) -> Scene:
    """Draw the details of an act, and a fault. `is_moving` says whether the vehicle is."""
    signs, script = (_scuba_script if language == "scuba" else _script)(draw, act)
    faults = FAULTS + 4 * (PALM_FAULTS if act == Act.PALM else MOTION_FAULTS * is_moving)
    fault = draw.choice(faults) if draw.random() < FAULT_SHARE else Fault.NONE
    step, seconds = draw.randrange(len(script)), draw.choice(FAULT_SECONDS)
    start = sum(length for _, length in script[:step])
    if act == Act.PALM:
        return Scene(act, signs, script, fault, draw.choice((0.0, 0.0, 1.0)), seconds)
    # To break off after an order that was misread as `end_comm` would be a true confirmation.
    may_pause = script[step][0] == NONE and act != Act.FAULTY_CORRECTION
    if may_pause and fault != Fault.NONE and draw.random() < 0.5:
        # The diver waits for the fault to pass. A long rest in full view would begin a new message.
        pause = seconds if fault in BLINDING_FAULTS else min(seconds, LONGEST_PAUSE_IN_VIEW)
        script.insert(step, (NONE, pause))
    else:
        start += draw.uniform(0, script[step][1])
    return Scene(act, signs, script, fault, start, seconds)


def _script(draw: random.Random, act: Act) -> tuple[tuple[str, ...], Script]:
    """Return the signs that the diver means, and the labels that a model would give for them."""
    if act in (Act.REST, Act.OPERATOR, Act.PALM):  # a palm is held until the stop comes
        return (), [(NONE, LONG_REST if act == Act.REST else SHORT_REST)]
    holds, gaps = MESSAGE_PACE
    signs = shown = tuple(draw.choice(MESSAGES).split())
    if act == Act.CONFIRMATION:
        signs = shown = (START, END)
        holds, gaps = CONFIRMATION_PACE
    elif act == Act.FAULTY_CORRECTION:
        signs, shown = (START, "carry", END), (START, draw.choice((NONE, NONE, START, END)), END)
    script = _paced(draw, shown, holds, gaps)
    return signs, [*script, (NONE, SHORT_REST if act == Act.MESSAGE else CLOSING_REST)]


def _scuba_script(draw: random.Random, act: Act) -> tuple[tuple[str, ...], Script]:
    """Do as `_script` does, in the language scuba.

    A diver at rest often makes a fist, or shows a buddy an everyday `ok`. A correction has one sign
    missed or misread, and its own `ok` is held for as long as a confirmation.
    """
    if act == Act.REST:
        idle = draw.choice((NONE, "fist", "ok"))
        return (), [(NONE, CLOSING_REST), (idle, draw.uniform(*EVERYDAY_OK)), (NONE, LONG_REST)]
    if act == Act.CONFIRMATION:
        script = [(NONE, draw.uniform(*READING)), ("ok", draw.uniform(*LONG_OK))]
        return ("ok",), [*script, (NONE, REST_AFTER_OK)]
    if act in (Act.OPERATOR, Act.PALM):
        return _script(draw, act)
    signs = tuple(draw.choice(SCUBA_MESSAGES).split())
    script = _paced(draw, signs, *MESSAGE_PACE)
    if act == Act.MESSAGE:
        return signs, [*script, (NONE, SHORT_REST)]
    faulty = 2 * draw.randrange(len(signs) - 1)
    script[faulty] = draw.choice((NONE, "fist", "ok")), script[faulty][1]
    script[-2] = "ok", draw.uniform(*LONG_OK)
    return signs, [*script, (NONE, REST_AFTER_OK)]


def _paced(draw: random.Random, signs: tuple[str, ...], holds: Range, gaps: Range) -> Script:
    """Return each sign and the gap after it, with lengths that are drawn from these ranges."""
    return [
        step
        for sign in signs
        for step in ((sign, draw.uniform(*holds)), (NONE, draw.uniform(*gaps)))
    ]
