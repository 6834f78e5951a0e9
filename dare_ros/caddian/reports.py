"""What a session gives out: signs, statuses and commands.

The classes mirror the messages DiverSign, DiverStatus and DiverCommand, whose files in msg/ explain
every field and code.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from dare_ros.caddian.grammar import Order

NOBODY = 0  # the track id of a hand that belongs to no diver, or whose diver is unknown


class State(IntEnum):
    """The state of the conversation, as the diver is shown it."""

    WAITING = 0
    READY = 1
    LISTENING = 2
    CONFIRMING = 3
    ACCEPTED = 4
    REFUSED = 5
    STOPPED = 6


class Refusal(IntEnum):
    """Why a message was dropped. `Cause` is something else: the event behind any status."""

    NONE = 0
    GRAMMAR = 1
    LIMIT = 2
    UNCLEAR_SIGN = 3
    TIMEOUT = 4
    CAMERA_GAP = 5
    BAD_STAMPS = 6
    NOT_READY = 7
    CANCELLED = 8


class Cause(IntEnum):
    """The events of the session's state machine."""

    UNKNOWN = 0
    STARTED = 1
    READY = 2
    NOT_READY = 3
    SIGN = 4
    MESSAGE = 5
    CONFIRMATION = 6
    RESTED = 7
    OPERATOR = 8
    UNCONFIRMED_MESSAGE = 9  # a valid message, which is sent at once because confirmation is off
    REFUSED = 10
    INTERRUPTED = 11
    TAIL_ENDED = 12
    STOP = 13


class Span(NamedTuple):
    """The stamps of a first and a last frame, in nanoseconds. Both are zero if unknown."""

    start: int = 0
    end: int = 0


NO_SPAN = Span()


@dataclass(frozen=True)
class Status:
    """What the diver should be shown, and the event that led to it."""

    state: State
    text: str
    refusal: Refusal = Refusal.NONE
    signs: tuple[str, ...] = ()
    read_back: str = ""
    message_id: int = 0
    cause: Cause = Cause.UNKNOWN
    reason: str = ""
    diver_id: int = 0
    signing: Span = NO_SPAN
    fault: Span = NO_SPAN
    stop_in_force: bool = False

    @property
    def drops_message(self) -> bool:
        """Whether this status announces a refusal. Later ones only repeat its code."""
        return self.cause in (Cause.REFUSED, Cause.INTERRUPTED)


@dataclass(frozen=True)
class Command:
    """A confirmed message, or the order of an immediate sign such as stop."""

    id: int
    orders: tuple[Order, ...]
    confidence: float  # the mean probability of its least certain sign
    diver_id: int = 0


@dataclass(frozen=True)
class Sign:
    """One sign that a diver has held."""

    label: str
    start: int  # the stamp of its first frame, in nanoseconds
    length: float  # seconds
    confidence: float


Report = Status | Command | Sign
