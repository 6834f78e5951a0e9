"""What a session reports. The enums' values are those of the DiverStatus message."""

from dataclasses import dataclass
from enum import IntEnum

from dare_ros.caddian.grammar import Order


class State(IntEnum):
    WAITING = 0
    READY = 1
    LISTENING = 2
    CONFIRMING = 3
    ACCEPTED = 4
    REFUSED = 5
    STOPPED = 6


class Refusal(IntEnum):
    NONE = 0
    GRAMMAR = 1
    LIMIT = 2
    UNCLEAR_SIGN = 3
    TIMEOUT = 4
    CAMERA_GAP = 5
    BAD_STAMPS = 6
    NOT_READY = 7
    CANCELLED = 8


@dataclass(frozen=True)
class Status:
    state: State
    text: str
    refusal: Refusal = Refusal.NONE
    signs: tuple[str, ...] = ()
    read_back: str = ""
    message_id: int = 0


@dataclass(frozen=True)
class Command:
    id: int
    orders: tuple[Order, ...]
    confidence: float
    diver_id: int = 0


@dataclass(frozen=True)
class Sign:
    label: str
    start: int  # the stamp of its first frame, in nanoseconds
    length: float  # seconds
    confidence: float


Report = Status | Command | Sign
