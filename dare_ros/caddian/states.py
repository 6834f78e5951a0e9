"""The session's state machine. docs/caddian_node.md shows the same table."""

from enum import Enum, auto
from typing import NamedTuple

from dare_ros.caddian.reports import Cause, State


class Phase(Enum):
    """A state of the machine. It is finer than `State`, which is what the diver is shown."""

    WAITING = auto()  # no diver is known to be between messages
    DISCARDING = auto()  # the rest of a refused message may still be coming
    READY = auto()  # a diver may begin a message
    LISTENING = auto()  # a diver is signing a message
    CONFIRMING = auto()  # a message is read back, and awaits confirmation
    CLOSING = auto()  # the confirmation was signed, and the diver must now rest
    ACCEPTED = auto()  # a message was sent, and the next may begin
    REFUSED = auto()  # a message was dropped, and the next may begin
    STOPPED = auto()  # a stop was sent, and no diver is ready yet

    @property
    def state(self) -> State:
        """The state that DiverStatus shows for this phase."""
        shared = {Phase.DISCARDING: State.WAITING, Phase.CLOSING: State.CONFIRMING}
        return shared[self] if self in shared else State[self.name]


class Transition(NamedTuple):
    """What one event does. In any phase outside `sources`, it is ignored."""

    sources: frozenset[Phase]
    target: Phase


ANY = frozenset(Phase)
PENDING = frozenset({Phase.CONFIRMING, Phase.CLOSING})  # a complete message waits
BUSY = PENDING | {Phase.LISTENING}  # one diver has the turn
_IDLE = frozenset({Phase.READY, Phase.ACCEPTED, Phase.REFUSED})
_NOT_LISTENING = frozenset({Phase.WAITING, Phase.DISCARDING, Phase.STOPPED})

# A message is published only by an event that leads to ACCEPTED.
TRANSITIONS: dict[Cause, Transition] = {
    Cause.STARTED: Transition(ANY, Phase.WAITING),
    Cause.READY: Transition(_NOT_LISTENING | {Phase.LISTENING}, Phase.READY),
    Cause.NOT_READY: Transition(_IDLE, Phase.WAITING),
    Cause.SIGN: Transition(ANY, Phase.LISTENING),
    Cause.MESSAGE: Transition(ANY, Phase.CONFIRMING),
    Cause.CONFIRMATION: Transition(frozenset({Phase.CONFIRMING}), Phase.CLOSING),
    Cause.RESTED: Transition(frozenset({Phase.CLOSING}), Phase.ACCEPTED),
    Cause.OPERATOR: Transition(PENDING, Phase.ACCEPTED),
    Cause.UNCONFIRMED_MESSAGE: Transition(ANY, Phase.ACCEPTED),
    Cause.REFUSED: Transition(ANY, Phase.REFUSED),
    Cause.INTERRUPTED: Transition(ANY - {Phase.STOPPED}, Phase.DISCARDING),
    Cause.TAIL_ENDED: Transition(frozenset({Phase.DISCARDING}), Phase.REFUSED),
    Cause.STOP: Transition(ANY, Phase.STOPPED),
}
