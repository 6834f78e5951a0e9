"""The decision rule: when a message is accepted, and when it is refused.

The beam only proposes. Once its best path has ended a message, `Decoder._decide` accepts that
message if all of these hold:

1. No path within the margin disagrees with it. Such a path is called a rival.
2. Each of its signs was seen clearly.
3. The diver has finished, so the end sign cannot have been a misread start sign.

Otherwise it waits for more frames, and refuses the message once it has waited long enough.
"""

from dataclasses import dataclass
from itertools import zip_longest

from dare_ros.caddian.clock import ROUNDING
from dare_ros.caddian.decoder.beam import Beam
from dare_ros.caddian.decoder.evidence import REST, FrameLabels
from dare_ros.caddian.decoder.paths import Ending, Hold, Path
from dare_ros.caddian.decoder.settings import DecoderSettings
from dare_ros.caddian.decoder.transitions import MISSED_START
from dare_ros.caddian.grammar import Grammar, Message
from dare_ros.caddian.reports import NO_SPAN, Refusal, Span

NEGLIGIBLE_PROBABILITY = 1e-3  # the mean over a hold's frames, below which a sign had no chance


@dataclass(frozen=True)
class Decision:
    """The decoder's final word on a message: it is complete and certain, or it is refused."""

    message: Message
    refusal: Refusal = Refusal.NONE
    reason: str = ""
    holds: tuple[Hold, ...] = ()  # a long message that is refused has only its last few
    signing: Span = NO_SPAN  # the frames of the message
    fault: Span = NO_SPAN  # the frames that caused the refusal


class Decoder:
    """Decodes one diver's frames. Call `update` with each, and act on the decisions it returns."""

    def __init__(self, grammar: Grammar, settings: DecoderSettings) -> None:
        self._language, self._settings = grammar.language, settings
        self._beam = Beam(grammar, settings)
        self._transitions = self._beam.transitions
        self._reported_until = 0.0  # seconds up to which `take_holds` has returned the holds

    def update(
        self, frame: FrameLabels, seconds: float, stamp: int, may_confirm: bool = False
    ) -> Decision | None:
        """Take a frame that covers the last `seconds`, and return a decision if one is due.

        `may_confirm` says that a message of this diver awaits confirmation.
        """
        self._transitions.may_confirm = may_confirm
        self._beam.advance(frame, seconds, stamp)
        if self.best.endings:
            return self._decide(self.best.endings[0])
        return self._resolve_faint_signing()

    def abandon(self, within_number: bool = True) -> None:
        """Drop the message that is being signed, and put every path into the garbage state.

        Unless `within_number`, a palm that follows is no longer taken for a digit.
        """
        now = self._beam.now

        def abandoned(cost: float, path: Path) -> Path:
            if path.is_gap:  # the quiet time starts now
                path = path._replace(cost=cost, start=now, rest_needed=None)
            is_digit = path.is_digit and within_number
            return path._replace(message=None, endings=(), is_digit=is_digit, signing_start=None)

        self._beam.keep_only(abandoned(*each) for each in self._beam.ranked)

    @property
    def best(self) -> Path:
        """The best explanation of the frames so far. It may still change."""
        return self._beam.best

    @property
    def present_label(self) -> str:
        """What the diver shows at present, on the best path."""
        return self._beam.observations.labels[self.best.symbol]

    @property
    def holds(self) -> tuple[Hold, ...]:
        """The best path's latest holds, with the one that is still going on."""
        return self._beam.holds_of(self.best)

    @property
    def misread_share(self) -> float:
        """The share of the last minute that the classifier misread, from 0 to 1."""
        return self._beam.observations.noise.misread_share

    def may_be_digit(self, sign: str) -> bool:
        """Return whether `sign`, if it is being held, could be part of a number."""
        labels = self._beam.observations.labels
        return next(
            (path.is_digit for path in self._beam.paths if labels[path.symbol] == sign), False
        )

    def rest_seconds(self) -> float:
        """Return for how long the diver has rested, on every plausible path."""
        now = self._beam.now.time
        return min(
            now - path.start.time if path.is_idle and not path.endings else 0.0
            for path in self._beam.plausible()
        )

    def take_holds(self) -> list[Hold]:
        """Return the holds that have ended since the last call, oldest first."""
        latest_end = self._beam.now.time - self._settings.report_delay
        found = []
        for hold in reversed(self.best.holds):
            # The best path may have moved a hold's edges, so its middle says whether it is new.
            if hold.start.time + hold.seconds / 2 < self._reported_until:
                break
            if hold.end.time <= latest_end:
                found.append(hold)
        if found:
            self._reported_until = found[0].end.time
        return found[::-1]

    def _decide(self, ending: Ending) -> Decision | None:
        """Accept or refuse the message that the best path has ended, or return None to wait."""
        holds = tuple(hold for hold in self.holds if hold.start.time <= ending.time)
        waited = self._beam.now.time - (holds[-1].end.time if holds else ending.time) + ROUNDING
        is_overdue = waited >= self._closing_rest() + self._settings.patience
        rival = self._nearest_rival(ending)
        if ending.refusal:
            return self._refuse(ending, holds) if is_overdue or not rival else None

        holds = holds[-len(ending.message.signs) :]
        unclear = next((hold for hold in holds if not self._transitions.is_clear(hold)), None)
        if not rival and not unclear and self._has_finished(ending, holds[-1], waited):
            return self._accept(ending, holds)
        if not is_overdue:
            return None
        if unclear:
            reason, blamed = _unclear(unclear.label), unclear
        else:
            reason, blamed = _explain(holds, rival)
        refusal = ending._replace(refusal=Refusal.UNCLEAR_SIGN, reason=reason)
        return self._refuse(refusal, holds, blamed)

    def _nearest_rival(self, ending: Ending) -> Path | None:
        """Return the cheapest path within the margin that disagrees with `ending`, if any."""
        best = self.best
        cost = self._transitions.cost(best, self._beam.now, is_over=not best.is_gap)
        near = (each.path for each in self._beam.ranked if each.cost < cost + self._settings.margin)
        return next((path for path in near if not _agrees(path, ending)), None)

    def _closing_rest(self) -> float:
        """Return the seconds of rest within which a further sign would have been seen."""
        usual_gap = self._transitions.durations.usual_gap(self.best.pace)
        return usual_gap + self._settings.time_to_see_a_sign

    def _has_finished(self, ending: Ending, last: Hold, waited: float) -> bool:
        """Return whether the diver has finished, `waited` seconds after their `last` sign.

        A start sign that is misread as the end sign would cut a mission short, and only a rest
        rules that out. No rest is needed if the sign was read with certainty for a usual hold, or
        if the language has no start sign.
        """
        language = self._language
        if language.confirm_hold and not ending.message.orders:
            # The diver is told to rest on this decision, so it waits until the hold is long enough.
            return last.was_kept_for(language.confirm_hold) or waited >= self._closing_rest()
        if waited >= self._closing_rest():
            return True
        usual_hold = self._transitions.durations.usual_hold(self.best.pace)
        since_start = self._beam.now.time - last.start.time + ROUNDING
        is_surely_end = not language.start or _is_certain(last)
        return is_surely_end and since_start >= min(usual_hold, self._settings.short_rest)

    def _accept(self, ending: Ending, holds: tuple[Hold, ...]) -> Decision:
        """Accept a message, and go on with the paths that agree with it."""
        agreeing = [path for path in self._beam.paths if _agrees(path, ending)]
        self._beam.keep_only(path._replace(endings=path.endings[1:]) for path in agreeing)
        signing = Span(holds[0].span.start, holds[-1].span.end)
        return Decision(ending.message, holds=holds, signing=signing)

    def _refuse(
        self, ending: Ending, holds: tuple[Hold, ...], blamed: Hold | None = None
    ) -> Decision:
        """Refuse a message, and make sure that no other path can still complete it.

        `holds` end with the sign that decided it, which is at fault unless another is `blamed`.
        """
        self._beam.keep_only(_without_message(path, ending.time) for path in self._beam.paths)
        since = ending.signing_start.time if ending.signing_start else ending.time
        holds = tuple(hold for hold in holds if hold.start.time >= since)
        if not holds:
            return Decision(ending.message, ending.refusal, ending.reason)
        signing = Span((ending.signing_start or holds[0].start).next_stamp, holds[-1].span.end)
        blamed = blamed or (holds[0] if ending.refusal == Refusal.NOT_READY else holds[-1])
        return Decision(ending.message, ending.refusal, ending.reason, holds, signing, blamed.span)

    def _resolve_faint_signing(self) -> Decision | None:
        """Settle the paths that saw signing where the best path saw none, once the diver rests.

        If one of them is still plausible, the signing is refused, which also drops a message that
        awaits confirmation. Otherwise they are dropped, so that they cannot rival a later message.
        """
        rested_since = self._beam.now.time - self._settings.quiet_time + ROUNDING
        doubters = [
            path
            for _, path in self._beam.ranked
            if path.endings and path.is_idle and path.start.time <= rested_since
        ]
        if not doubters:
            return None
        nearest = doubters[0]
        if any(path is nearest for path in self._beam.plausible()):
            reason = _unclear("a sign")
            refusal = nearest.endings[0]._replace(refusal=Refusal.UNCLEAR_SIGN, reason=reason)
            return self._refuse(refusal, nearest.holds)
        self._beam.drop(doubters)
        return None


def _agrees(path: Path, ending: Ending) -> bool:
    """Return whether the path's oldest undecided message has the same outcome as `ending`."""
    return bool(path.endings) and path.endings[0].outcome == ending.outcome


def _is_certain(hold: Hold) -> bool:
    """Return whether no frame of the hold gave any other sign a chance."""
    others = (
        each for each in range(len(hold.end.probabilities)) if each not in (REST, hold.symbol)
    )
    return sum(map(hold.total_probability, others)) < NEGLIGIBLE_PROBABILITY * hold.frames


def _without_message(path: Path, time: float) -> Path:
    """Return the path without endings, and in the garbage state if its message began by `time`."""
    message = path.message
    if message and message.signs:
        # Each sign of the message is one of the last holds, except a sign that is still held.
        finished_holds = len(message.signs) if path.is_gap else len(message.signs) - 1
        start = path.holds[-finished_holds].start if finished_holds else path.start
        if start.time <= time:
            message = None
    return path._replace(message=message, endings=())


def _unclear(sign: str) -> str:
    return f"{sign} was too brief or unclear: hold each sign for a second"


def _explain(holds: tuple[Hold, ...], rival: Path | None) -> tuple[str, Hold]:
    """Return why a complete message is refused, and the hold at which its rival parts from it."""
    ending = rival.endings[0] if rival and rival.endings else None
    rival_message = rival.message if rival else None
    if ending:
        rival_message = ending.message
    pairs = zip_longest(holds, rival_message.signs if rival_message else ())
    blamed = next((hold for hold, sign in pairs if hold and hold.label != sign), holds[-1])
    if ending and ending.refusal == Refusal.UNCLEAR_SIGN:
        return ending.reason, blamed
    if rival_message is None:  # the rival is in the garbage state
        return MISSED_START, blamed
    return _unclear(blamed.label), blamed
