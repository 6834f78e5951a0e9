"""The conversation with the divers: frames go in, and signs, statuses and commands come out.

`Session.update` lists the steps for one frame. The stop detector, the decoders and the operator
raise events, and the table in `states.py` says what each event does.

Where to make a change:

    what an event does to the state         states.py
    how long a message waits                `SessionSettings.confirm_timeout`
    the timing that a confirmation needs    confirmation.py
    when a palm stops the vehicle           stop.py, and `immediate` in the language file
    whose turn it is                        signers.py, `Signers.next_turn`
    how signs are read                      decoder/

There are three ways to drop a message. `_refuse` only announces the refusal, and suits a message
that the decoder has already ended. `cancel` also makes the decoder ignore the rest of a message
that is still being signed. `restart` also forgets every diver, because frames were lost.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from dare_ros.caddian.clock import ROUNDING, FrameClock, StreamBreak
from dare_ros.caddian.confirmation import ConfirmationCheck, ConfirmationSettings
from dare_ros.caddian.decoder.decisions import Decision
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.decoder.settings import DecoderSettings
from dare_ros.caddian.grammar import Grammar, Limits, Order, read_back
from dare_ros.caddian.language import Language
from dare_ros.caddian.reports import (
    NO_SPAN,
    NOBODY,
    Cause,
    Command,
    Refusal,
    Report,
    Sign,
    Span,
    Status,
)
from dare_ros.caddian.signers import Signer, Signers, VisibleDivers
from dare_ros.caddian.states import BUSY, PENDING, TRANSITIONS, Phase
from dare_ros.caddian.stop import Detection, Hands, StopDetector, StopSettings
from dare_ros.caddian.vocabulary import VocabularyCheck

SILENCE_SECONDS = 3.0  # without a frame, after which the camera counts as dead
MESSAGE_IDS = 2**32  # DiverStatus holds a message's id in 32 bits
_NO_DIVERS = VisibleDivers()


class SessionSettings(Limits):
    """What a user can set. These are the parameters of caddian_node."""

    language: str = Field(
        "",
        description="A language file, or a shipped language: caddian or scuba. Empty: the one that "
        "the model reads.",
    )
    confirm: bool = Field(
        True, description="Publish a message only once the diver or an operator confirms it."
    )
    confirm_timeout: float = Field(
        30.0, ge=1, le=600, description="Seconds that a message waits for confirmation."
    )
    margin: float = Field(
        DecoderSettings.margin,
        ge=1,
        le=8,
        description="Log odds by which a message must beat every other reading of its frames.",
    )
    quiet_time: float = Field(
        DecoderSettings.quiet_time,
        ge=0,
        le=60,
        description="Seconds without a sign that make a diver ready after start-up or an error.",
    )
    message_timeout: float = Field(
        DecoderSettings.message_timeout,
        ge=2,
        le=600,
        description="Seconds without a sign that drop an unfinished message.",
    )
    max_frame_gap: float = Field(
        0.7,
        ge=0.05,
        le=10,
        description="The most seconds between frames. A longer gap drops the message.",
    )

    def for_decoder(self) -> DecoderSettings:
        """Return the decoder's settings, with the three that a user can change."""
        return DecoderSettings(
            margin=self.margin, quiet_time=self.quiet_time, message_timeout=self.message_timeout
        )


@dataclass(frozen=True)
class _Pending:
    """A complete message that awaits confirmation."""

    decision: Decision
    since: float  # seconds on the session's clock, from which its timeout runs
    answered_at: int = 0  # a stamp within the first sign of the confirmation, once there is one


class Session:
    """Call `update` with every frame, and publish what `take_reports` returns.

    If an `earlier` session is given, this one continues its ids and keeps its stop in force.
    """

    def __init__(
        self, settings: SessionSettings, language: Language, earlier: "Session | None" = None
    ) -> None:
        self._settings, self.language = settings, language
        self.clock = FrameClock(settings.max_frame_gap)
        self._stop = StopDetector(language, StopSettings())
        self._vocabulary = VocabularyCheck(language)
        self._confirmation = ConfirmationCheck(language, ConfirmationSettings())
        grammar = Grammar(language, settings)
        self._signers = Signers(grammar, settings.for_decoder(), settings.max_frame_gap)

        self._now = 0.0  # seconds of frames; gaps and jumps in the stamps do not count
        self._active: Signer | None = None  # the diver who has the turn
        self._pending: _Pending | None = None
        self._postponed: Decision | None = None  # a refusal of what may yet become a stop
        self._reasons_given: set[str] = set()  # since the phase became DISCARDING
        self._reports: list[Report] = []
        self.refusals: Counter[Refusal] = Counter()  # the messages that were dropped, by code

        self.commands: int = earlier.commands if earlier else 0  # the latest command's id
        self._message_id: int = earlier._message_id if earlier else 0
        self._stop_in_force: bool = earlier._stop_in_force if earlier else False
        self.phase = Phase.WAITING
        self.status = Status(self.phase.state, "")
        self._fire(Cause.STARTED, f"starting; {self._how_to_resume}")

    # Inputs and outputs.

    def update(
        self,
        stamp: int,
        frame: FrameLabels,
        divers: VisibleDivers = _NO_DIVERS,
        idle_seconds: float = 0.0,
    ) -> None:
        """Take one frame: its stamp in nanoseconds, its main label, and the divers in view.

        `idle_seconds` is the time since the last frame arrived. It times a stop if stamps cannot.
        """
        hands = divers.hands(frame)
        for detection in self._stop.update(stamp, idle_seconds, hands, self._signers.may_be_digit):
            self._send_immediate(detection)
        self._vocabulary.update(frame)
        previous_stamp = self.clock.stamp or 0
        step = self.clock.advance(stamp)
        if isinstance(step, StreamBreak):
            self.restart(step.refusal, step.reason, Span(previous_stamp, stamp))
        elif step:
            self._decode(stamp, step, hands)

    def take_reports(self) -> list[Report]:
        """Return the signs, commands and changes of status since the last call, in order."""
        reports, self._reports = self._reports, []
        return reports

    def confirm(self, message_id: int | None = None, idle_seconds: float = 0.0) -> Command | None:
        """Confirm the waiting message as an operator, and return its command if it is sent.

        With a `message_id`, only that message is confirmed. `idle_seconds` is the time since the
        last frame arrived. The message is dropped if the camera is silent, or if the diver has just
        signed an unclear confirmation, which may have been a correction. If they have signed
        anything else since the read-back, the message is not sent, and only they can confirm it.
        """
        self._announce_postponed()
        self._expire_pending(self._now + idle_seconds)
        if self._pending and idle_seconds >= SILENCE_SECONDS:  # a stop would not have been seen
            self.cancel(Refusal.CAMERA_GAP, "the camera is silent")
        if not (self._active and self._pending and self.awaits(message_id)):
            return None
        if self.phase == Phase.CLOSING:
            return self._judge_confirmation(Cause.OPERATOR, self._pending, self._active)
        message, signer = self._pending.decision, self._active
        since_message = signer.readings_after(message.signing.end)
        if signer.has_begun or self._confirmation.has_other_signing(since_message):
            return None
        return self._accept(Cause.OPERATOR, message, self.status.signing)

    def awaits(self, message_id: int | None = None) -> bool:
        """Return whether this message awaits confirmation, or any message if no id is given."""
        return self._pending is not None and message_id in (None, self._message_id)

    def cancel(self, refusal: Refusal = Refusal.CANCELLED, reason: str = "cancelled") -> bool:
        """Drop the message that is being signed or is waiting. Return whether there was one."""
        if self.phase not in BUSY or not self._active:
            return False
        if not self._active.decoder.best.is_idle:
            self._active.decoder.abandon()
        stamp = self.clock.stamp or 0
        self._refuse(refusal, reason, Span(stamp, stamp))
        return True

    def restart(self, refusal: Refusal, reason: str, fault: Span = NO_SPAN) -> None:
        """Forget every diver and message because frames were lost, and wait as at start-up."""
        self._signers.by_id.clear()
        self._active = None
        self._refuse(refusal, reason, fault)

    def take_over_stop(self) -> None:
        """Put in force a stop that an earlier process sent, and wait as at start-up."""
        self._stop_in_force = True
        self._signers.by_id.clear()
        self._active = self._postponed = None
        self._fire(Cause.STARTED, f"restarted while stopped; {self._how_to_resume}")

    # Health.

    @property
    def stop_problem(self) -> str | None:
        """Why no diver could stop the vehicle, if that is so."""
        return self._vocabulary.stop_problem

    @property
    def language_problem(self) -> str | None:
        """Why no diver could sign a message, if the model was made for another language."""
        return self._vocabulary.language_problem

    @property
    def confirmation_warning(self) -> str | None:
        """Why no diver could confirm a message, if that is so and confirmation is on."""
        return self._vocabulary.confirmation_warning if self._settings.confirm else None

    @property
    def lacking_signs_warning(self) -> str | None:
        """The language's signs that the model cannot read, if there are any."""
        return self._vocabulary.lacking_signs_warning

    @property
    def foreign_labels_warning(self) -> str | None:
        """The accepted labels that are not in the language, if there were any."""
        return self._vocabulary.foreign_labels_warning

    @property
    def misread_share(self) -> float:
        """The share of the active diver's last minute that was misread, from 0 to 1."""
        return self._active.decoder.misread_share if self._active else 0.0

    # The steps for one frame.

    def _decode(self, stamp: int, seconds: float, hands: Hands) -> None:
        """Run every diver's decoder, and raise the events of the diver who has the turn."""
        self._now += seconds
        for each in self._signers.by_id.values():
            each.may_confirm = each is self._active and self.phase in PENDING
        self._signers.update(stamp, seconds, hands)
        self._choose_signer(stamp)
        self._report_signs()
        if signer := self._active:
            self._take_decision(signer)
            self._report_progress(signer)
            self._expire_pending(self._now)
            self._finish_closing(signer)
        else:
            self._fire_not_ready("no diver is in view")

    def _choose_signer(self, stamp: int) -> None:
        """Decide who has the turn. A message keeps its diver, and is dropped if they leave."""
        active = self._active
        if active and self._signers.by_id.get(active.diver_id) is not active:
            self._active = self._postponed = None
            if self.phase in BUSY:
                fault = Span(active.seen_at, stamp)
                self._refuse(Refusal.CAMERA_GAP, "the diver was out of view", fault)
        if self.phase not in BUSY and not self._postponed:
            self._active = self._signers.next_turn(stamp, self._active)

    def _report_signs(self) -> None:
        """Report the holds that the active diver has finished, and discard those of the others."""
        for signer in self._signers.by_id.values():
            for hold in signer.decoder.take_holds():
                if signer is self._active:
                    start = max(hold.span.start, 0)
                    self._reports.append(Sign(hold.label, start, hold.seconds, hold.confidence))

    def _take_decision(self, signer: Signer) -> None:
        """Act on what the diver's decoder has decided in this frame.

        A stop sign is ungrammatical too. While one is shown, a refusal is therefore postponed, so
        that a plain stop is not also reported as an error.
        """
        decision, may_be_stop = signer.decision, self._stop.may_soon_act(signer.diver_id)
        if decision or not may_be_stop:
            self._announce_postponed()
        if not decision:
            return
        if decision.refusal and may_be_stop:
            self._postponed = decision
        elif decision.refusal:
            self._on_refusal(decision)
        elif decision.message.orders:
            self._on_message(decision)
        else:
            self._on_confirmation(decision)

    def _report_progress(self, signer: Signer) -> None:
        """Tell the diver whether they are ready, or which signs have been read so far."""
        path = signer.decoder.best
        if path.endings or self._postponed:
            return  # a decision is about to come
        if path.message is None:
            if signer.decoder.present_label != self.language.end:
                self._fire_not_ready("the diver is not ready")
        elif not path.message.signs:
            if self.phase != Phase.STOPPED or not self._stop.is_shown:
                self._fire_ready()
        elif self._is_news(path.message.signs) and (self.phase in BUSY or signer.has_begun):
            signs, start = path.message.signs, path.signing_start
            signing = Span(start.next_stamp, signer.seen_at) if start else NO_SPAN
            self._fire(Cause.SIGN, " ".join(signs), signs=signs, signing=signing)

    def _is_news(self, signs: tuple[str, ...]) -> bool:
        """Return whether these signs of a message should be shown as its progress."""
        confirmation = self.language.confirmation
        if signs[-1] == self.language.end or signs == confirmation:
            return False  # the message was complete, and has been decided
        if self.phase == Phase.CONFIRMING:  # the read-back stays while it may be confirmed
            return signs != confirmation[: len(signs)]
        return self.phase != Phase.LISTENING or signs != self.status.signs

    def _expire_pending(self, now: float) -> None:
        if self._pending and now - self._pending.since > self._settings.confirm_timeout:
            self.cancel(Refusal.TIMEOUT, "not confirmed in time")

    def _finish_closing(self, signer: Signer) -> None:
        """Judge a confirmation once the diver has rested for long enough after it."""
        if self.phase == Phase.CLOSING and self._pending and not self._postponed:
            needed = self._confirmation.closing_rest(self._pending.decision.holds)
            if signer.decoder.rest_seconds() + ROUNDING >= needed:
                self._judge_confirmation(Cause.RESTED, self._pending, signer)

    # What each of the decoder's decisions does.

    def _announce_postponed(self) -> None:
        decision, self._postponed = self._postponed, None
        if decision:
            self._on_refusal(decision)

    def _on_refusal(self, decision: Decision) -> None:
        if decision.refusal == Refusal.NOT_READY and self.phase == Phase.DISCARDING:
            self._on_tail_ended(decision)
            return
        # A diver signs the end sign alone to be heard again, or repeats it until the answer comes.
        is_lone_end = [hold.label for hold in decision.holds] == [self.language.end]
        if not (is_lone_end and self.phase in (Phase.WAITING, Phase.STOPPED, Phase.ACCEPTED)):
            self._refuse(decision.refusal, decision.reason, decision.fault, decision)

    def _on_tail_ended(self, tail: Decision) -> None:
        """Note the end of a message that was already refused. It is no second refusal."""
        if self._active and self._active.is_ready:
            text = f"refused: {self.status.reason}; start again"
            signing = Span(self.status.signing.start or tail.signing.start, tail.signing.end)
            self._enter(replace(self.status, cause=Cause.TAIL_ENDED, text=text, signing=signing))

    def _on_message(self, decision: Decision) -> None:
        """Read a complete message back, or send it at once if confirmation is off."""
        # The id follows the stamp, so that a click from before a restart fits no later message.
        stamp_seconds = (self.clock.stamp or 0) // 10**9
        self._message_id = max(self._message_id + 1, stamp_seconds) % MESSAGE_IDS
        if not self._settings.confirm:
            self._accept(Cause.UNCONFIRMED_MESSAGE, decision, decision.signing)
            return
        signs, hold = " ".join(self.language.confirmation), self.language.confirm_hold
        how = f"Rest, then hold {signs} for over {hold:g} s" if hold else f"Sign {signs}"
        advice = f"? {how} to confirm"
        self._fire_about_message(Cause.MESSAGE, decision, decision.signing, suffix=advice)
        self._pending = _Pending(decision, self._now)

    def _on_confirmation(self, answer: Decision) -> None:
        """Wait for the rest that must follow the signs of a confirmation."""
        if not self._pending or self.phase != Phase.CONFIRMING:
            self._refuse(Refusal.GRAMMAR, "nothing awaits confirmation", answer.signing, answer)
            return
        message = self._pending.decision
        first_sign = answer.holds[0].span
        # The decoder may yet move the sign's edges, so its middle marks it. The timeout starts
        # again, because the diver has answered in time.
        middle = (first_sign.start + first_sign.end) // 2
        self._pending = _Pending(message, self._now, answered_at=middle)
        signing = Span(message.signing.start, answer.signing.end)
        self._fire_about_message(Cause.CONFIRMATION, message, signing, suffix="? Rest to send it")

    # Sending and refusing.

    def _judge_confirmation(
        self, cause: Cause, pending: _Pending, signer: Signer
    ) -> Command | None:
        """Send the message, unless what the diver signed after it may have been a correction."""
        message, since = pending.decision, pending.answered_at
        holds = [each for each in signer.decoder.holds if each.span.end >= since]
        answer = Span(holds[0].span.start, holds[-1].span.end) if holds else Span(since, since)
        signing = Span(message.signing.start, answer.end)
        readings = signer.readings_after(message.signing.end)
        if problem := self._confirmation.problem(holds, readings):
            reason = f"the confirmation was unclear: {problem}"
            self._refuse(Refusal.UNCLEAR_SIGN, reason, answer, replace(message, signing=signing))
            return None
        return self._accept(cause, message, signing)

    def _accept(self, cause: Cause, message: Decision, signing: Span) -> Command | None:
        """Send a message as a command, if the table allows it now. A command lifts any stop."""
        if not self._applies(cause):
            return None
        confidence = min(hold.confidence for hold in message.holds)
        command = self._send(message.message.orders, confidence, self._diver_id)
        self._stop_in_force = False
        self._stop.rearm()
        self._fire_about_message(cause, message, signing, prefix="sent: ")
        return command

    def _send_immediate(self, detection: Detection) -> None:
        """Send the order of an immediate sign, and drop every diver's message.

        Every immediate sign puts a stop in force, whatever its order, because that is always safe.
        """
        order = self.language.immediate[detection.sign].order
        if self.phase in BUSY:
            self.refusals[Refusal.CANCELLED] += 1
        self._stop_in_force, self._postponed = True, None
        self._send((Order(order),), detection.confidence, detection.diver_id)
        self._fire(
            Cause.STOP,
            f"sent: {order}; {self._how_to_resume}",
            signs=(detection.sign,),
            read_back=order,
            diver_id=detection.diver_id,
            signing=detection.span,
        )
        for signer in self._signers.by_id.values():
            signer.decoder.abandon(within_number=False)

    def _send(self, orders: tuple[Order, ...], confidence: float, diver_id: int) -> Command:
        self.commands += 1
        command = Command(self.commands, orders, confidence, diver_id)
        self._reports.append(command)
        return command

    def _refuse(
        self, refusal: Refusal, reason: str, fault: Span, decision: Decision | None = None
    ) -> None:
        """Drop the message of the decoder's `decision`, or else the one that the status shows."""
        was_busy, self._postponed = self.phase in BUSY, None
        # A diver who is ready has ended the message. Otherwise more of it may still be coming.
        has_ended = self._active is not None and self._active.is_ready
        if not has_ended and reason in self._reasons_given:
            return  # a broken clock would otherwise be reported on every frame
        if was_busy:
            self.refusals[refusal] += 1
        signs, signing = self._refused_signing(fault, decision)
        self._fire(
            Cause.REFUSED if has_ended else Cause.INTERRUPTED,
            f"refused: {reason}; {'start again' if has_ended else self._how_to_resume}",
            refusal=refusal,
            reason=reason,
            signs=signs,
            diver_id=self.status.diver_id if was_busy else self._diver_id,
            signing=signing,
            fault=fault,
        )
        if self.phase == Phase.DISCARDING:
            self._reasons_given.add(reason)

    def _refused_signing(
        self, fault: Span, decision: Decision | None
    ) -> tuple[tuple[str, ...], Span]:
        """Return the signs of what is being refused, and the span of its frames."""
        shown = self.status.signing
        if decision:
            start = shown.start if self.phase in PENDING else decision.signing.start
            return decision.message.signs, Span(start, decision.signing.end)
        if self.phase in BUSY:
            return self.status.signs, Span(shown.start, max(shown.end, fault.start))
        return (), NO_SPAN

    # Raising events.

    @property
    def _diver_id(self) -> int:
        return self._active.diver_id if self._active else NOBODY

    @property
    def _how_to_resume(self) -> str:
        return f"sign {self.language.end} or rest for {self._settings.quiet_time:g} s"

    def _fire_ready(self) -> None:
        if self._applies(Cause.READY):
            refusal, reason = self.status.refusal, self.status.reason
            recap = f" (refused before: {reason})" if refusal else ""
            text = f"ready: sign {self.language.start or 'an order'}{recap}"
            self._fire(Cause.READY, text, refusal=refusal, reason=reason)

    def _fire_not_ready(self, why: str) -> None:
        if self._applies(Cause.NOT_READY):
            refusal, reason = self.status.refusal, self.status.reason
            text = f"{why}; {self._how_to_resume}"
            self._fire(Cause.NOT_READY, text, refusal=refusal, reason=reason)

    def _fire_about_message(
        self, cause: Cause, decision: Decision, signing: Span, prefix: str = "", suffix: str = ""
    ) -> None:
        """Raise an event about a complete message. Its text has the read-back in the middle."""
        words = read_back(decision.message.orders)
        self._fire(
            cause,
            f"{prefix}{words}{suffix}",
            signs=decision.message.signs,
            read_back=words,
            message_id=self._message_id,
            signing=signing,
        )

    def _fire(self, cause: Cause, text: str, **fields: Any) -> None:
        """Raise an event. `text` and `fields` go into the status that tells of it."""
        fields = {"diver_id": self._diver_id} | fields
        self._enter(Status(self.phase.state, text, cause=cause, **fields))

    def _applies(self, cause: Cause) -> bool:
        """Return whether the table has a transition for this event in the present phase."""
        return self.phase in TRANSITIONS[cause].sources

    def _enter(self, status: Status) -> None:
        """Make the transition for the status's cause. Nothing else changes the phase."""
        if not self._applies(status.cause):
            return
        self.phase = TRANSITIONS[status.cause].target
        if self.phase not in PENDING:
            self._pending = None
        if self.phase != Phase.DISCARDING:
            self._reasons_given.clear()
        self.status = replace(status, state=self.phase.state, stop_in_force=self._stop_in_force)
        self._reports.append(self.status)
