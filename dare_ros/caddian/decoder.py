"""From frames to signs and messages: a beam search through a hidden semi-Markov model.

`evidence` has its observations, `pace` its durations and `paths` its states. A message is
accepted only when its best path beats the best of every rival by the margin.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from operator import itemgetter

from pydantic import Field

from dare_ros.caddian.evidence import REST, Evidence, FrameLabels, Totals
from dare_ros.caddian.grammar import Grammar, Message
from dare_ros.caddian.pace import Pace
from dare_ros.caddian.paths import IDLE, SHORT_REST, Hold, Path, Steps, Verdict
from dare_ros.caddian.reports import Refusal
from onboard_common.models.folder import Record

MAX_PATHS = 32
LOOK_BACK = 0.95  # seconds of misread frames with which a sign may begin
SETTLED = 0.35  # seconds after which a hold is unlikely to be revised
PATIENCE = 0.5  # seconds past a message's closing rest, by which it is decided
TOLERANCE = 1e-6  # seconds, for sums of frame periods


class DecoderSettings(Record):
    margin: float = Field(
        5.0,
        ge=1,
        le=8,
        description="Log odds by which a message must beat every other reading of its frames.",
    )
    quiet_time: float = Field(
        5.0,
        ge=0,
        le=60,
        description="Seconds of frames with no sign that make it ready after start-up or an error.",
    )
    message_timeout: float = Field(
        10.0, ge=2, le=600, description="Seconds without a sign that drop an unfinished message."
    )


@dataclass(frozen=True)
class Decision:
    """A message is over: whole, or refused."""

    message: Message
    refusal: Refusal = Refusal.NONE
    reason: str = ""
    holds: tuple[Hold, ...] = ()  # of a whole message


class Decoder:
    def __init__(self, grammar: Grammar, settings: DecoderSettings) -> None:
        self._settings, self._end = settings, grammar.language.end
        self.evidence = Evidence(grammar.language)
        self._steps = Steps(grammar, self.evidence.labels)
        # Recent moments at which the frames changed, the gaps that could end there, and the
        # symbols that have begun there.
        self._openings: deque[tuple[Totals, list[Path], set[int]]] = deque(maxlen=5)
        self._reported_until = 0.0
        self._ranked: list[tuple[float, Path]] = []
        self.restart()

    def restart(self) -> None:
        """Frames were lost. The diver may be within a message, whose tail would look whole."""
        self._keep([Path(0.0, REST, self.evidence.totals, None, Pace())])

    def abandon(self, within_number: bool = True) -> None:
        """Drop the message that is being signed, but go on following the hand."""
        self._keep(
            path._replace(message=None, verdicts=(), is_digit=path.is_digit and within_number)
            for _, path in self._ranked
        )

    def update(
        self, frame: FrameLabels, seconds: float, allows_empty_message: bool
    ) -> Decision | None:
        """Take the frame that covers the last `seconds`."""
        self._steps.allows_empty_message = allows_empty_message
        evidence = self.evidence
        before, leader, candidates = evidence.totals, evidence.leader, evidence.candidates
        evidence.add(frame, seconds)
        paths = [path for _, path in self._ranked]
        if evidence.leader != leader or not set(evidence.candidates) <= set(candidates):
            paths += self._branch(paths, before)
            self._rank(map(self._aged, paths), merge=True)
        else:
            aged = list(map(self._aged, paths))
            self._rank(aged, merge=any(map(_differ, aged, paths)))
        return self._decide()

    @property
    def settled(self) -> Path:
        """The best path, if no sign were to go on any longer."""
        now = self.evidence.totals
        least, best = math.inf, self._ranked[0][1]
        for cost, path in self._ranked:
            if cost >= least:
                break
            if (final := cost if path.symbol == REST else path.cost_at(now, True)) < least:
                least, best = final, path
        return best

    @property
    def last_signs(self) -> list[str]:
        """The two latest, held or ended."""
        return [hold.label for hold in self._holds(self.settled)[-2:]]

    def _holds(self, path: Path) -> tuple[Hold, ...]:
        present = () if path.symbol == REST else (self._steps.hold(path, self.evidence.totals),)
        return path.holds + present

    def plausible(self) -> Iterator[Path]:
        """The paths within the margin of the best, best first."""
        bound = self._ranked[0][0] + self._settings.margin
        return (path for cost, path in self._ranked if cost < bound)

    def may_be_digit(self, sign: str) -> bool:
        """Whether the sign that is being held could be part of a number."""
        labels = self.evidence.labels
        return next(
            (path.is_digit for _, path in self._ranked if labels[path.symbol] == sign), False
        )

    def rest_seconds(self) -> float:
        """For how long the diver has surely not signed, since the last decision."""
        now = self.evidence.totals.time
        return min(
            now - path.first.time if path.message is IDLE and not path.verdicts else 0.0
            for path in self.plausible()
        )

    def take_holds(self) -> list[Hold]:
        """The holds that have ended since the last call."""
        latest = self.evidence.totals.time - SETTLED
        holds = self.settled.holds
        found = []
        for hold in reversed(holds):
            if hold.first.time + hold.seconds / 2 < self._reported_until:
                break
            if hold.last.time <= latest:
                found.append(hold)
        if found:
            self._reported_until = found[0].last.time
        return found[::-1]

    def _branch(self, paths: list[Path], now: Totals) -> list[Path]:
        """The paths on which a hold ends or begins just before the newest frame."""
        steps, evidence = self._steps, self.evidence
        bound = self._ranked[0][0] + self._beam
        released = [steps.release(path, now) for path in paths if path.symbol != REST]
        released = _merged((path.cost, path) for path in released if path.cost < bound + 4)
        gaps = [path for path in paths if path.symbol == REST] + released
        symbols = [symbol for symbol in evidence.candidates if symbol != REST]
        begun: list[Path] = []
        if symbols:
            self._openings.append((now, gaps, set()))
            any_signing = evidence.any_signing
            for gap in gaps:
                if not gap.message or gap.message is IDLE:
                    begun += steps.begin(gap, any_signing, now)
        for opening, earlier_gaps, done in self._openings:
            if now.time - opening.time < LOOK_BACK:
                for symbol in set(symbols) - done:
                    done.add(symbol)
                    for gap in earlier_gaps:
                        begun += steps.begin(gap, symbol, opening)
        return released + begun

    def _aged(self, path: Path) -> Path:
        """After what a long gap does: it ends a message, and then the garbage state."""
        if path.symbol != REST or path.message is IDLE:
            return path
        now, settings = self.evidence.totals, self._settings
        seconds = now.time - path.first.time + TOLERANCE
        if path.message:
            if seconds <= settings.message_timeout:
                return path
            # The diver may yet go on with the tail, so the quiet time starts now.
            reason = f"no sign for {settings.message_timeout:g} s"
            path = path.spoilt(now.time, Refusal.TIMEOUT, reason)
            return path._replace(rest_needed=settings.message_timeout + settings.quiet_time)
        if seconds < (path.rest_needed or settings.quiet_time):
            return path
        return path._replace(message=IDLE)

    @property
    def _beam(self) -> float:
        return 2 * self._settings.margin + 4

    def _rank(self, paths: Iterable[Path], merge: bool) -> None:
        now = self.evidence.totals
        ranked = sorted([(path.cost_at(now), path) for path in paths], key=itemgetter(0))
        bound = ranked[0][0] + self._beam
        ranked = [each for each in ranked if each[0] < bound]
        if merge:
            kept = set(map(id, _merged(ranked)))
            ranked = [each for each in ranked if id(each[1]) in kept]
        self._ranked = ranked[:MAX_PATHS]

    def _keep(self, paths: Iterable[Path]) -> None:
        self._rank(paths, merge=True)
        self._openings.clear()

    def _decide(self) -> Decision | None:
        if not any(path.verdicts for _, path in self._ranked):
            return None
        now, margin, best = self.evidence.totals, self._settings.margin, self.settled
        if not best.verdicts:
            return self._forget_old_doubts()
        verdict = best.verdicts[0]
        cost = best.cost_at(now, best.symbol != REST)
        holds = tuple(hold for hold in self._holds(best) if hold.first.time <= verdict.time)
        waited = now.time - (holds[-1].last.time if holds else verdict.time) + TOLERANCE
        is_due = waited >= best.pace.closing_rest + PATIENCE
        agreeing = [
            path
            for _, path in self._ranked
            if path.verdicts and path.verdicts[0].outcome == verdict.outcome
        ]
        agreed = set(map(id, agreeing))
        rivals = (path for each, path in self._ranked if each < cost + margin)
        rival = next((path for path in rivals if id(path) not in agreed), None)
        if verdict.refusal:
            return self._refuse(verdict) if is_due or not rival else None
        holds = holds[-len(verdict.message.signs) :]
        unclear = next((hold for hold in holds if not hold.is_clear), None)
        # A start sign misread as the end would cut a mission short: only a rest rules that out.
        has_ended = waited >= best.pace.closing_rest or (
            holds[-1].is_undisputed
            and now.time - verdict.time + TOLERANCE >= min(best.pace.hold, SHORT_REST)
        )
        if has_ended and not rival and not unclear:
            self._keep(path._replace(verdicts=path.verdicts[1:]) for path in agreeing)
            return Decision(verdict.message, holds=holds)
        if not is_due:
            return None
        reason = _unclear(unclear.label) if unclear else _doubt(verdict, rival)
        return self._refuse(verdict._replace(refusal=Refusal.UNCLEAR_SIGN, reason=reason))

    def _forget_old_doubts(self) -> Decision | None:
        """A rival that saw signing where the best path saw none ends once the diver has rested."""
        rested = [path for _, path in self._ranked if path.message is IDLE and path.verdicts]
        rested = [
            path
            for path in rested
            if self.evidence.totals.time - path.first.time >= self._settings.quiet_time - TOLERANCE
        ]
        if not rested:
            return None
        if any(rested[0] is path for path in self.plausible()):
            return self._refuse(
                rested[0]
                .verdicts[0]
                ._replace(refusal=Refusal.UNCLEAR_SIGN, reason=_unclear("a sign"))
            )
        gone = set(map(id, rested))
        self._ranked = [each for each in self._ranked if id(each[1]) not in gone]
        return None

    def _refuse(self, verdict: Verdict) -> Decision:
        """No path may now finish a message that had begun by the verdict's time."""

        def after(path: Path) -> Path:
            message = path.message
            if message and message is not IDLE:
                earlier = len(message.signs) - (path.symbol != REST)
                began = path.holds[-earlier].first if earlier else path.first
                if began.time <= verdict.time:
                    message = None
            return path._replace(message=message, verdicts=())

        self._keep(after(path) for _, path in self._ranked)
        return Decision(verdict.message, verdict.refusal, verdict.reason)


def _differ(first: Path, second: Path) -> bool:
    return first is not second


def _merged(ranked: Iterable[tuple[float, Path]]) -> list[Path]:
    """The best of each set of paths that no later frame can tell apart."""
    best: dict[object, tuple[float, Path]] = {}
    for cost, path in ranked:
        message = path.message
        key = (
            path.symbol,
            path.first.frames,
            message and message.signs,
            *[() if each.refusal else each.message.signs for each in path.verdicts],
        )
        if key not in best or cost < best[key][0]:
            best[key] = cost, path
    return [path for _, path in best.values()]


def _unclear(sign: str) -> str:
    return f"{sign} was too brief or unclear: hold each sign for a second"


def _doubt(verdict: Verdict, rival: Path | None) -> str:
    """Why a whole message is refused, from where its nearest rival parts from it."""
    if rival and rival.verdicts and rival.verdicts[0].refusal == Refusal.UNCLEAR_SIGN:
        return rival.verdicts[0].reason
    other = rival.verdicts[0].message if rival and rival.verdicts else rival and rival.message
    if not other:
        return "the start of the message may have been missed"
    pairs = zip_longest(verdict.message.signs, other.signs)
    return _unclear(next((own or theirs for own, theirs in pairs if own != theirs), "a sign"))
