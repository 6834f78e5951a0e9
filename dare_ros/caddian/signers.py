"""One decoder for each diver in view, so that no diver's signs or rests count as another's."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from dare_ros.caddian.clock import ROUNDING
from dare_ros.caddian.decoder.decisions import Decision, Decoder
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.decoder.settings import DecoderSettings
from dare_ros.caddian.grammar import Grammar
from dare_ros.caddian.language import UNKNOWN
from dare_ros.caddian.reports import NOBODY
from dare_ros.caddian.stop import Hands
from dare_ros.signs.tree import NONE

MAX_DIVERS = 8  # any more in one frame can stop the vehicle, but cannot command it
KEPT_FRAMES = 2000  # of each diver, except that none is dropped while their message waits
_UNSEEN = FrameLabels(NONE, 0.0, False)  # a score of zero says little for or against any sign


@dataclass(frozen=True)
class VisibleDivers:
    """The divers in one frame, by track id. A model that finds no divers leaves it empty."""

    owner: int = NOBODY  # the diver who shows the frame's main label
    labels: Mapping[int, FrameLabels] = field(default_factory=dict)
    strays: tuple[FrameLabels, ...] = ()  # further hands whose diver is unknown

    @staticmethod
    def of(action: Any) -> "VisibleDivers":
        """Read the divers of a DiverAction."""
        hands = [
            (each.diver_id, FrameLabels(each.label, each.score, each.accepted))
            for each in action.divers
        ]
        labels = {diver_id: hand for diver_id, hand in hands if diver_id != NOBODY}
        strays = tuple(hand for diver_id, hand in hands if diver_id == NOBODY)
        return VisibleDivers(action.diver_id, labels, strays)

    def hands(self, frame: FrameLabels) -> list[tuple[int, FrameLabels]]:
        """Return every hand with its track id. Only NOBODY can occur more than once.

        `frame` is the frame's main label, and comes first. It replaces its diver's entry in
        `labels`, because it alone has the probabilities of all labels.
        """
        others = [each for each in self.labels.items() if each[0] != self.owner or not self.owner]
        return [(self.owner, frame), *others, *((NOBODY, hand) for hand in self.strays)]


class Reading(NamedTuple):
    """What one diver showed in one frame."""

    stamp: int  # nanoseconds
    seconds: float  # since the frame before
    label: str  # UNKNOWN if the diver was out of view
    accepted: bool


class Signer:
    """One diver and their decoder, for as long as they stay in view."""

    def __init__(self, diver_id: int, grammar: Grammar, settings: DecoderSettings) -> None:
        self.diver_id = diver_id
        self.decoder = Decoder(grammar, settings)
        self._no_signs = grammar.language.no_signs
        self.readings: deque[Reading] = deque()
        self.may_confirm = False  # whether a message of this diver awaits confirmation
        self.decision: Decision | None = None  # made on the latest frame
        self.seen_at = 0  # the stamp of the latest frame with this diver
        self.signed_at = 0  # the stamp of their latest accepted sign
        # Seconds out of view, less the seconds in view since. A glimpse does not end an absence.
        self.absence = 0.0

    @property
    def is_ready(self) -> bool:
        """Whether the diver was seen to rest, or to end a message, before what they sign now."""
        return not self.decoder.best.is_garbage

    @property
    def has_begun(self) -> bool:
        """Whether the diver is within a message, and a frame of it was accepted as their own."""
        start = self.decoder.best.signing_start
        return bool(self.is_ready and start and self.signed_at >= start.next_stamp)

    def readings_after(self, stamp: int) -> list[Reading]:
        """Return the diver's frames that are later than `stamp`."""
        return [each for each in self.readings if each.stamp > stamp]

    def see(self, stamp: int, seconds: float, frame: FrameLabels) -> None:
        """Take a frame that shows this diver."""
        self.seen_at = stamp
        self.absence = max(self.absence - seconds, 0.0)
        if frame.accepted and frame.label not in self._no_signs:
            self.signed_at = stamp
        self._remember(Reading(stamp, seconds, frame.label, frame.accepted))
        self.decision = self.decoder.update(frame, seconds, stamp, self.may_confirm)

    def miss(self, stamp: int, seconds: float) -> None:
        """Take a frame without this diver.

        Within a message the time passes, because it could hide a sign. Between messages the decoder
        does not get the frame, so that time out of view never counts as a rest.
        """
        self.absence += seconds
        self.decision = None
        self._remember(Reading(stamp, seconds, UNKNOWN, False))
        if self.decoder.best.is_within_message:
            self.decision = self.decoder.update(_UNSEEN, seconds, stamp, self.may_confirm)

    def _remember(self, reading: Reading) -> None:
        """Keep a frame. A confirmation is checked against every frame since its message."""
        self.readings.append(reading)
        while len(self.readings) > KEPT_FRAMES and not self.may_confirm:
            self.readings.popleft()


class Signers:
    """The divers in view. With a model that finds none, the whole frame is the signer NOBODY."""

    def __init__(self, grammar: Grammar, settings: DecoderSettings, max_absence: float) -> None:
        self._grammar, self._settings = grammar, settings
        self._max_absence = max_absence  # seconds
        self._model_finds_divers = False
        self.by_id: dict[int, Signer] = {}

    def update(self, stamp: int, seconds: float, hands: Hands) -> None:
        """Give each diver their own reading, and forget those who are out of view for too long."""
        frames = self._own_frames(hands)
        for diver_id, frame in frames.items():
            if diver_id not in self.by_id:
                self.by_id[diver_id] = Signer(diver_id, self._grammar, self._settings)
            self.by_id[diver_id].see(stamp, seconds, frame)
        for diver_id in self.by_id.keys() - frames.keys():
            self.by_id[diver_id].miss(stamp, seconds)
            if diver_id == NOBODY or self.by_id[diver_id].absence > self._max_absence + ROUNDING:
                del self.by_id[diver_id]

    def may_be_digit(self, sign: str, diver_id: int) -> bool:
        """Return whether this diver's `sign` could be part of a number."""
        signer = self.by_id.get(diver_id)
        return bool(signer and signer.decoder.may_be_digit(sign))

    def next_turn(self, stamp: int, active: Signer | None) -> Signer | None:
        """Choose whom to listen to between messages: who is furthest on, or who signed last."""
        long_ago = stamp - round(self._settings.quiet_time * 1e9)

        def priority(signer: Signer) -> tuple[bool, bool, int, bool, bool]:
            has_message = bool(signer.decision and not signer.decision.refusal)
            signed_at = max(signer.signed_at, long_ago)
            return has_message, signer.has_begun, signed_at, signer.is_ready, signer is active

        return max(self.by_id.values(), key=priority, default=None)

    def _own_frames(self, hands: Hands) -> Mapping[int, FrameLabels]:
        """Return the frame that each diver's decoder gets, by track id."""
        frames = dict(islice((each for each in hands if each[0] != NOBODY), MAX_DIVERS))
        self._model_finds_divers |= bool(frames) or len(hands) > 1  # only such a model lists hands
        if not self._model_finds_divers:
            return dict(hands[:1])
        no_signs = self._grammar.language.no_signs
        strays = (hand for key, hand in hands if key == NOBODY and hand.label not in no_signs)
        if (stray := next(strays, None)) is None:
            return frames
        # A hand without a diver could belong to anyone who seems to rest. They all get it, but
        # unaccepted, so it can spoil a message and can never be part of one.
        doubt = replace(stray, accepted=False)
        return {key: doubt if own.label in no_signs else own for key, own in frames.items()}
