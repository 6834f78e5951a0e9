"""The data of the search: a path, and the holds and endings that it is made of."""

from typing import NamedTuple

from dare_ros.caddian.clock import ROUNDING
from dare_ros.caddian.decoder.evidence import REST, Totals
from dare_ros.caddian.decoder.pace import Pace
from dare_ros.caddian.grammar import Message, Order
from dare_ros.caddian.reports import Refusal, Span

IDLE = Message()  # the `message` of a path that is between messages; compare it with `is`


class Hold(NamedTuple):
    """A stretch of frames in which a path takes the diver to have held one sign."""

    label: str
    symbol: int
    start: Totals
    end: Totals

    @property
    def seconds(self) -> float:
        return self.end.time - self.start.time

    @property
    def span(self) -> Span:
        """The stamps of its first and its last frame."""
        return Span(self.start.next_stamp, self.end.stamp)

    @property
    def frames(self) -> int:
        return self.end.frames - self.start.frames

    @property
    def accepted_frames(self) -> int:
        """The number of its frames in which the classifier accepted its sign."""
        return self.end.accepted[self.symbol] - self.start.accepted[self.symbol]

    @property
    def confidence(self) -> float:
        """The mean probability that its frames gave to its sign."""
        return min(self.total_probability(self.symbol) / self.frames, 1.0)

    def was_kept_for(self, seconds: float) -> bool:
        """Return whether it lasted that long, with its sign accepted in most of its frames."""
        return self.seconds + ROUNDING >= seconds and 2 * self.accepted_frames > self.frames

    def total_probability(self, symbol: int) -> float:
        """Return a symbol's probability, summed over the hold's frames."""
        return self.end.probabilities[symbol] - self.start.probabilities[symbol]


class Ending(NamedTuple):
    """One path's account of how a message ended: complete, or with a reason to refuse it."""

    time: float  # seconds at which the deciding sign began
    message: Message  # as far as it was grammatical
    signing_start: Totals | None
    refusal: Refusal = Refusal.NONE
    reason: str = ""

    @property
    def outcome(self) -> tuple[Order, ...] | None:
        """The orders that would be sent, or None for any refusal. Paths agree if this is equal."""
        return None if self.refusal else self.message.orders


class Path(NamedTuple):
    """One hypothesis: a way to cut all frames so far into holds and gaps, and to parse them.

    Its last hold or gap, the present segment, is still going on. `message` is its grammar state:

        IDLE        between messages, and ready for one
        a Message   within a message, with these signs so far
        None        the garbage state: the diver may be within a message that was not followed
    """

    cost: float  # nats, of everything before the present segment
    symbol: int  # of the present segment; REST in a gap
    start: Totals  # of the present segment
    message: Message | None
    pace: Pace
    holds: tuple[Hold, ...] = ()  # those of the undecided messages, and a few before them
    endings: tuple[Ending, ...] = ()  # that the decoder has not yet decided on, oldest first
    rest_needed: float | None = None  # seconds to leave the garbage state; None is `quiet_time`
    is_digit: bool = False  # whether the latest sign may be part of a number
    signing_start: Totals | None = None  # of the message, or of the signing that is no message
    before_gap: "Path | None" = None  # in a gap, the path as it was before its last hold ended

    @property
    def is_gap(self) -> bool:
        return self.symbol == REST

    @property
    def is_idle(self) -> bool:
        return self.message is IDLE

    @property
    def is_garbage(self) -> bool:
        return self.message is None

    @property
    def is_within_message(self) -> bool:
        return self.message is not None and self.message is not IDLE

    def refused(self, time: float, refusal: Refusal, reason: str) -> "Path":
        """Return the path in the garbage state, with an ending that refuses its message."""
        if self.message is None:
            return self
        ending = Ending(time, self.message, self.signing_start, refusal, reason)
        return self._replace(message=None, endings=(*self.endings, ending))
