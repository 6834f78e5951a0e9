"""What the beam's paths amount to: held signs, whole messages and refusals."""

from dataclasses import dataclass
from itertools import zip_longest

from dare_ros.caddian.decoder.beam import TOLERANCE, Beam, DecoderSettings
from dare_ros.caddian.decoder.evidence import REST, FrameLabels
from dare_ros.caddian.decoder.pace import Pace
from dare_ros.caddian.decoder.paths import IDLE, SHORT_REST, Hold, Path, Verdict
from dare_ros.caddian.grammar import Grammar, Message
from dare_ros.caddian.reports import Refusal

SETTLED = 0.35  # seconds after which a hold is unlikely to be revised
PATIENCE = 0.5  # seconds past a message's closing rest, by which it is decided


@dataclass(frozen=True)
class Decision:
    """A message is over: whole, or refused."""

    message: Message
    refusal: Refusal = Refusal.NONE
    reason: str = ""
    holds: tuple[Hold, ...] = ()  # of a whole message


class Decoder:
    def __init__(self, grammar: Grammar, settings: DecoderSettings) -> None:
        self._settings = settings
        self._beam = Beam(grammar, settings)
        self.evidence = self._beam.evidence
        self._reported_until = 0.0
        self.restart()

    def restart(self) -> None:
        """Frames were lost. The diver may be within a message, whose tail would look whole."""
        self._beam.keep([Path(0.0, REST, self.evidence.totals, None, Pace())])

    def abandon(self, within_number: bool = True) -> None:
        """Drop the message that is being signed, but go on following the hand."""
        self._beam.keep(
            path._replace(message=None, verdicts=(), is_digit=path.is_digit and within_number)
            for _, path in self._beam.ranked
        )

    def update(
        self, frame: FrameLabels, seconds: float, allows_empty_message: bool
    ) -> Decision | None:
        """Take the frame that covers the last `seconds`."""
        self._beam.advance(frame, seconds, allows_empty_message)
        return self._decide()

    @property
    def settled(self) -> Path:
        return self._beam.settled

    @property
    def last_signs(self) -> list[str]:
        """The two latest, held or ended."""
        return [hold.label for hold in self._beam.holds(self.settled)[-2:]]

    def may_be_digit(self, sign: str) -> bool:
        """Whether the sign that is being held could be part of a number."""
        labels = self.evidence.labels
        return next(
            (path.is_digit for _, path in self._beam.ranked if labels[path.symbol] == sign), False
        )

    def rest_seconds(self) -> float:
        """For how long the diver has surely not signed, since the last decision."""
        now = self.evidence.totals.time
        return min(
            now - path.first.time if path.message is IDLE and not path.verdicts else 0.0
            for path in self._beam.plausible()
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

    def _decide(self) -> Decision | None:
        if not any(path.verdicts for _, path in self._beam.ranked):
            return None
        now, margin, best = self.evidence.totals, self._settings.margin, self.settled
        if not best.verdicts:
            return self._forget_old_doubts()
        verdict = best.verdicts[0]
        cost = best.cost_at(now, best.symbol != REST)
        holds = tuple(hold for hold in self._beam.holds(best) if hold.first.time <= verdict.time)
        waited = now.time - (holds[-1].last.time if holds else verdict.time) + TOLERANCE
        is_due = waited >= best.pace.closing_rest + PATIENCE
        agreeing = [
            path
            for _, path in self._beam.ranked
            if path.verdicts and path.verdicts[0].outcome == verdict.outcome
        ]
        agreed = set(map(id, agreeing))
        rivals = (path for each, path in self._beam.ranked if each < cost + margin)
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
            self._beam.keep(path._replace(verdicts=path.verdicts[1:]) for path in agreeing)
            return Decision(verdict.message, holds=holds)
        if not is_due:
            return None
        reason = _unclear(unclear.label) if unclear else _doubt(verdict, rival)
        return self._refuse(verdict._replace(refusal=Refusal.UNCLEAR_SIGN, reason=reason))

    def _forget_old_doubts(self) -> Decision | None:
        """A rival that saw signing where the best path saw none ends once the diver has rested."""
        now, quiet_time = self.evidence.totals.time, self._settings.quiet_time - TOLERANCE
        idle = (path for _, path in self._beam.ranked if path.message is IDLE and path.verdicts)
        rested = [path for path in idle if now - path.first.time >= quiet_time]
        if not rested:
            return None
        if any(rested[0] is path for path in self._beam.plausible()):
            doubt = rested[0].verdicts[0]
            return self._refuse(Verdict(*doubt[:2], Refusal.UNCLEAR_SIGN, _unclear("a sign")))
        self._beam.drop(rested)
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

        self._beam.keep(after(path) for _, path in self._beam.ranked)
        return Decision(verdict.message, verdict.refusal, verdict.reason)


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
