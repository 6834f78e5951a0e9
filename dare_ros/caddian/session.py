"""The conversation with the diver: read-back, confirmation and stop."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from pydantic import Field

from dare_ros.caddian.clock import FrameClock
from dare_ros.caddian.decoder.beam import TOLERANCE, DecoderSettings
from dare_ros.caddian.decoder.decisions import Decision, Decoder
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.decoder.pace import TIME_TO_SEE_A_SIGN
from dare_ros.caddian.decoder.paths import IDLE, Hold
from dare_ros.caddian.floor import Company, Floor
from dare_ros.caddian.grammar import Grammar, Limits, Order, read_back
from dare_ros.caddian.immediate import ImmediateSigns, Showing
from dare_ros.caddian.language import Language
from dare_ros.caddian.reports import Command, Refusal, Report, Sign, State, Status

CLOSING_REST = 1.2  # seconds after a confirmation, at the least


class SessionSettings(Limits, DecoderSettings):
    language: str = Field("", description="A language file. Empty: CADDIAN.")
    max_frame_gap: float = Field(
        0.7,
        ge=0.05,
        le=10,
        description="A longer gap between frames could hide a sign, and drops the message.",
    )
    confirm: bool = Field(
        True, description="Publish a message only once the diver or an operator confirms it."
    )
    confirm_timeout: float = Field(
        30.0, ge=1, le=600, description="Seconds that a message waits for confirmation."
    )


@dataclass(frozen=True)
class _Pending:
    """A whole message that awaits confirmation."""

    id: int
    decision: Decision
    since: float
    diver_id: int
    rest_needed: float | None = None  # once the diver has signed the empty message


def _gaps(holds: tuple[Hold, ...]) -> list[float]:
    return [after.first.time - before.last.time for before, after in pairwise(holds)]


def _is_deliberate(answer: tuple[Hold, ...], message: tuple[Hold, ...]) -> bool:
    """Two separate signs at the pace of the message, and not one sign that decays into another."""
    usual = median(hold.seconds for hold in message[:-1])
    (gap,), gaps = _gaps(answer), _gaps(message)
    is_apart = gap > 0 or median(gaps) == 0
    is_clear = all(2 * hold.accepted_frames >= hold.frames for hold in answer)
    return is_apart and is_clear and answer[0].seconds >= usual / 2


class Session:
    """Feed it every frame, and publish what `take_reports` gives."""

    def __init__(self, settings: SessionSettings, language: Language) -> None:
        self._settings, self.language = settings, language
        self.decoder = Decoder(Grammar(language, settings), settings)
        self.clock = FrameClock(settings.max_frame_gap)
        self.commands = self.message_id = 0  # the latest ids
        self.refusals: Counter[Refusal] = Counter()  # messages dropped, by cause
        self._pending: _Pending | None = None
        self._reason = ""
        self._immediate = ImmediateSigns(language)
        self._floor = Floor(language, settings.quiet_time)
        self.status = Status(State.WAITING, f"starting; {self._how_to_resume}")
        self._reports: list[Report] = [self.status]

    @property
    def foreign_labels_warning(self) -> str | None:
        labels = ", ".join(map(repr, self.decoder.evidence.foreign_labels))
        return f"the language has no sign {labels}: add it to a language file" if labels else None

    def take_reports(self) -> list[Report]:
        """The signs, commands and changes of status since the last call, in order."""
        reports, self._reports = self._reports, []
        return reports

    def update(self, stamp: int, frame: FrameLabels, company: Company | None = None) -> None:
        """Take one frame, stamped in nanoseconds, and who is in view."""
        step = self.clock.advance(stamp, is_idle=not self._is_busy)
        if isinstance(step, tuple):
            self.restart(*step)
        if not isinstance(step, float):
            return
        company = company or Company()
        own = self._holders_frame(frame, company, step)
        decision = self.decoder.update(own, step, allows_empty_message=bool(self._pending))
        for hold in self.decoder.take_holds():
            start = stamp - round((self._now - hold.first.time - step) * 1e9)
            self._reports.append(Sign(hold.label, max(start, 0), hold.seconds, hold.confidence))
        if decision:
            self._on_decision(decision)
        # Anyone may stop. Of the divers who show one sign, the surest counts.
        everyone = [(company.speaker, frame), *company.divers.items()]
        everyone.sort(key=lambda each: each[1].score)
        for diver_id, shown in {each[1].label: each for each in everyone}.values():
            if showing := self._immediate.update(shown, step, self.decoder):
                self._obey(showing, diver_id)
        self._follow_progress()
        self._expire(self._now)
        pending = self._pending
        if pending and pending.rest_needed and self.decoder.rest_seconds() >= pending.rest_needed:
            self.confirm()

    def confirm(self, message_id: int | None = None, idle_seconds: float = 0.0) -> Command | None:
        """Release the message that awaits confirmation, if it has that id or none is given.

        No frame came in the last `idle_seconds`.
        """
        self._expire(self._now + idle_seconds)
        pending = self._pending
        if not pending or message_id not in (None, pending.id):
            return None
        self._pending, message = None, pending.decision.message
        confidence = min(hold.confidence for hold in pending.decision.holds)
        command = self._send(message.orders, confidence, pending.diver_id)
        words = read_back(message.orders)
        self._show(
            Status(State.ACCEPTED, f"sent: {words}", Refusal.NONE, message.signs, words, pending.id)
        )
        return command

    def cancel(self, refusal: Refusal = Refusal.CANCELLED, reason: str = "cancelled") -> bool:
        """Drop the message being signed or awaiting confirmation. False if there is none."""
        if not self._is_busy:
            return False
        if self.decoder.settled.message is not IDLE:
            self.decoder.abandon()
        self._refuse(refusal, reason, self.status.signs)
        return True

    def restart(self, refusal: Refusal, reason: str) -> None:
        """Frames were lost: drop everything, and wait as at start-up."""
        self.decoder.restart()
        self._immediate = ImmediateSigns(self.language)
        self._floor = Floor(self.language, self._settings.quiet_time)
        self._refuse(refusal, reason, self.status.signs)

    @property
    def _now(self) -> float:
        """Seconds of frames; gaps and jumps in the stamps do not count."""
        return self.decoder.evidence.totals.time

    @property
    def _is_busy(self) -> bool:
        return self.status.state in (State.LISTENING, State.CONFIRMING)

    @property
    def _is_mid_message(self) -> bool:
        """A message that awaits its confirmation has no sign left to hide."""
        return self.status.state == State.LISTENING or bool(
            self._pending and self._pending.rest_needed
        )

    @property
    def _how_to_resume(self) -> str:
        return f"sign {self.language.end} or rest for {self._settings.quiet_time:g} s"

    def _holders_frame(self, frame: FrameLabels, company: Company, step: float) -> FrameLabels:
        floor, before = self._floor, self._floor.holder
        own, is_late = floor.update(frame, company, step, self._is_busy)
        has_left = floor.unseen > self._settings.max_frame_gap and self._is_mid_message
        if has_left or before not in (0, floor.holder):
            self.cancel(Refusal.CAMERA_GAP, "the diver was out of view")
        if is_late:
            self.decoder.restart()
            self._refuse(Refusal.NOT_READY, "another diver began before the first was done", ())
        return own

    def _on_decision(self, decision: Decision) -> None:
        message, pending = decision.message, self._pending
        if decision.refusal == Refusal.NOT_READY and self.status.refusal:
            self._refuse(self.status.refusal, self._reason, self.status.signs)
        elif decision.refusal:
            if self.status.state == State.ACCEPTED and self.decoder.last_signs == 2 * [
                self.language.end
            ]:
                return  # shown again, which must not turn a sent command's green light red
            self._refuse(decision.refusal, decision.reason, message.signs)
        elif message.orders:
            self._read_back(decision)
        elif not pending or pending.rest_needed:
            reason = f"expected an order after {self.language.start}: nothing awaits confirmation"
            self._refuse(Refusal.GRAMMAR, reason, message.signs)
        elif _is_deliberate(decision.holds, pending.decision.holds):
            # Longer than the diver's gaps, so that no further sign can be on its way.
            rest = max(CLOSING_REST, median(_gaps(pending.decision.holds)) + TIME_TO_SEE_A_SIGN)
            self._pending = replace(pending, rest_needed=rest - TOLERANCE)
        else:
            self._refuse(Refusal.UNCLEAR_SIGN, "the confirmation was unclear", message.signs)

    def _read_back(self, decision: Decision) -> None:
        # From the stamp, so that a click from before a restart fits no later message.
        self.message_id = max(self.message_id + 1, (self.clock.stamp or 0) // 10**9) % 2**32
        self._pending = _Pending(self.message_id, decision, self._now, self._floor.holder)
        if not self._settings.confirm:
            self.confirm()
            return
        signs, words = decision.message.signs, read_back(decision.message.orders)
        text = f"{words}? Sign {self.language.start} {self.language.end} to confirm"
        self._show(Status(State.CONFIRMING, text, Refusal.NONE, signs, words, self.message_id))

    def _obey(self, showing: Showing, diver_id: int) -> None:
        order = self.language.immediate[showing.sign].order
        if self._is_busy:
            self.refusals[Refusal.CANCELLED] += 1
        self._pending = None
        self.decoder.abandon(within_number=False)
        self._send((Order(order),), showing.confidence, diver_id)
        text = f"sent: {order}; {self._how_to_resume}"
        self._show(Status(State.STOPPED, text, signs=(showing.sign,), read_back=order))

    def _follow_progress(self) -> None:
        path, status = self.decoder.settled, self.status
        if path.verdicts or path.message is None:
            return
        signs, pending = path.message.signs, self._pending
        if not signs:
            if status.state in (State.WAITING, State.STOPPED, State.LISTENING):
                recap = f" (refused before: {self._reason})" if status.refusal else ""
                text = f"ready: sign {self.language.start}{recap}"
                self._show(Status(State.READY, text, status.refusal))
        elif signs[-1] == self.language.end:
            return  # already decided
        elif not pending or pending.rest_needed or len(signs) > 1:
            # A lone start sign may be the confirmation's, and leaves the read-back up.
            self._pending = None
            self._show(Status(State.LISTENING, " ".join(signs), signs=signs))

    def _expire(self, now: float) -> None:
        if self._pending and now - self._pending.since > self._settings.confirm_timeout:
            self.cancel(Refusal.TIMEOUT, "not confirmed in time")

    def _send(self, orders: tuple[Order, ...], confidence: float, diver_id: int) -> Command:
        self.commands += 1
        command = Command(self.commands, orders, confidence, diver_id)
        self._reports.append(command)
        return command

    def _refuse(self, refusal: Refusal, reason: str, signs: tuple[str, ...]) -> None:
        if self._is_busy:
            self.refusals[refusal] += 1
        self._reason, self._pending = reason, None
        if self.decoder.settled.message is None:
            status = Status(State.WAITING, f"refused: {reason}; {self._how_to_resume}")
        else:
            status = Status(State.REFUSED, f"refused: {reason}; start again")
        self._show(replace(status, refusal=refusal, signs=signs))

    def _show(self, status: Status) -> None:
        if status != self.status:
            self.status = status
            self._reports.append(status)
