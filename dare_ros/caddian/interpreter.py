"""From held signs to commands. When in doubt it refuses: half a mission is a wrong mission."""

import math
from collections import Counter
from dataclasses import dataclass

from pydantic import Field

from dare_ros.caddian.doubts import MAX_LOST_SIGNS, DoubtSettings, Review, lost_signs, too_brief
from dare_ros.caddian.grammar import (
    DIGITS,
    END,
    START,
    GrammarError,
    LimitError,
    Message,
    read_back,
)
from dare_ros.caddian.holds import TOLERANCE, Hold, HoldFinder
from dare_ros.caddian.reports import Command, Refusal, State, Status

UNTIMED_FRAMES = 10  # in a row, before the stamps are blamed
MAX_STRAYS = 2000  # in one message: ten minutes of them at 30 Hz with one frame in ten misread
UNREAD_SECONDS = 0.7  # of strays back to back: the diver is signing and we cannot read it
STRAY_MEMORY = 60.0  # seconds for which a misread in a good message excuses the next one
SHORT_REST = 1.0  # seconds: longer than a gap between two signs of one message


class InterpreterSettings(DoubtSettings):
    quiet_time: float = Field(
        5.0,
        ge=0,
        le=60,
        description="Seconds of frames with no sign that make it ready after start-up or an error.",
    )
    message_timeout: float = Field(
        10.0, ge=2, le=600, description="Seconds without a sign that drop an unfinished message."
    )
    max_frame_gap: float = Field(
        0.7,
        ge=0.05,
        le=10,
        description="A longer gap between frames could hide a sign, and drops the message.",
    )
    confirm: bool = Field(
        False, description="Publish a message only once the diver or an operator confirms it."
    )
    confirm_timeout: float = Field(
        30.0, ge=1, le=600, description="Seconds that a message waits for confirmation."
    )


@dataclass(frozen=True)
class _Pending:
    """A whole message that awaits confirmation."""

    command: Command
    holds: list[Hold]
    since: float


class Interpreter:
    """Feed it every frame's label. Timed by stamps alone, so a replay gives the same result."""

    def __init__(self, settings: InterpreterSettings) -> None:
        self._settings = settings
        self._finder = HoldFinder(settings)
        self._stamp: int | None = None
        self._untimed_frames = 0
        self._now = 0.0  # seconds of frames; gaps and jumps in the stamps do not count
        self._signed_at = 0.0
        self._rest_needed = settings.quiet_time
        self._last_hold: Hold | None = None
        self._holds: list[Hold] = []
        self._strays: list[Hold] = []
        self._unread_seconds = self._unread_until = 0.0
        self._misread_at = -math.inf
        self._pending: _Pending | None = None
        self._reason = ""
        # None while waiting: the diver may be in the middle of a message, whose tail looks whole.
        self._message: Message | None = None
        self.status = Status(State.WAITING, f"starting; {self._how_to_resume()}")
        self.refusals: Counter[Refusal] = Counter()  # messages dropped, by cause

    @property
    def misread_share(self) -> float:
        """The share of recent time in which an accepted label belonged to no sign."""
        return self._finder.misread_share

    @property
    def timing_problem(self) -> str | None:
        """Why no sign can be timed at present."""
        return self._reason if self._untimed_frames >= UNTIMED_FRAMES else None

    def update(self, stamp: int, label: str, score: float, accepted: bool) -> Command | None:
        """Take one frame, stamped in nanoseconds. Returns a command on the frame that ends it."""
        period = self._advance(stamp)
        if period is None:
            return None
        if not 0 <= score <= 1:
            score, accepted = (1.0, accepted) if 1 < score < math.inf else (0.0, False)
        command = None
        for hold in self._finder.update(self._now, period, label, score, accepted):
            if hold.is_clear:
                command = self._on_sign(hold)
                self._last_hold, self._unread_seconds = hold, 0.0
            else:
                self._on_stray(hold)
        if self._last_hold and self._last_hold.ended > self._signed_at:
            self._signed_at = self._last_hold.ended
        self._check_timers()
        return command

    def confirm(self, idle_seconds: float = 0.0) -> Command | None:
        """Release the message that awaits confirmation. No frame came in the `idle_seconds`."""
        self._expire(self._now + idle_seconds)
        pending, self._pending = self._pending, None
        if not pending:
            return None
        words = read_back(pending.command.orders)
        signs = tuple(hold.label for hold in pending.holds)
        self.status = Status(State.ACCEPTED, f"sent: {words}", signs=signs, read_back=words)
        return pending.command

    def cancel(self, refusal: Refusal = Refusal.CANCELLED, reason: str = "cancelled") -> bool:
        """Drop the message being signed or awaiting confirmation. False if there is none."""
        if not self._pending and not self._in_message:
            return False
        self._refuse(refusal, reason, wait=self._in_message)
        return True

    @property
    def _in_message(self) -> bool:
        return bool(self._message and self._message.signs)

    def _advance(self, stamp: int) -> float | None:
        """The seconds since the last frame, or None if this frame cannot be timed."""
        previous, self._stamp = self._stamp, stamp
        if previous is None:
            return None
        period = (stamp - previous) / 1e9
        longest = self._settings.max_frame_gap
        if 0 < period <= longest:
            self._now += period
            self._untimed_frames = 0
            return period
        self._untimed_frames += 1
        is_lasting = self._untimed_frames >= UNTIMED_FRAMES
        if period < 0:
            self._break_off(Refusal.BAD_STAMPS, "the stamps jumped back")
        elif period == 0:
            if is_lasting:
                fault = "do not advance" if stamp else "are zero"
                self._break_off(Refusal.BAD_STAMPS, f"the stamps {fault}, so signs cannot be timed")
        elif is_lasting:
            reason = f"frames are more than {longest:g} s apart, so signs cannot be timed"
            self._break_off(Refusal.CAMERA_GAP, reason)
        # Between messages, a gap matters once it could hide start_comm and an order.
        elif self._in_message or self._pending or self._untimed_frames > 1 or period > 2 * longest:
            self._break_off(Refusal.CAMERA_GAP, f"a camera gap of more than {longest:g} s")
        return None

    def _break_off(self, refusal: Refusal, reason: str) -> None:
        self._finder, self._last_hold = HoldFinder(self._settings), None
        self._signed_at = self._now
        self._refuse(refusal, reason)

    def _on_stray(self, stray: Hold) -> None:
        if not self._in_message:
            self._forget_strays_before(self._now - self._settings.quiet_time)
        self._strays.append(stray)
        blank = max(stray.ended - max(self._unread_until, stray.began) - stray.likely_seconds, 0)
        blank += max(stray.began - self._unread_until, 0)
        self._unread_seconds = max(self._unread_seconds - blank, 0) + stray.likely_seconds
        self._unread_until = max(self._unread_until, stray.ended)
        if self._unread_seconds < UNREAD_SECONDS - TOLERANCE and len(self._strays) < MAX_STRAYS:
            return
        self._signed_at = max(self._signed_at, stray.ended)
        may_have_begun = self._message is not None and any(
            each.label == START and each.accepted_frames >= 2 for each in self._strays
        )
        if self._in_message or may_have_begun:
            longest = max(self._strays[-MAX_LOST_SIGNS:], key=lambda each: each.likely_seconds)
            self._refuse(Refusal.UNCLEAR_SIGN, too_brief(longest.label))

    def _forget_strays_before(self, time: float) -> None:
        self._strays = [stray for stray in self._strays[-MAX_LOST_SIGNS:] if stray.ended > time]

    def _on_sign(self, hold: Hold) -> Command | None:
        sign, message = hold.label, self._message
        last_sign = self._last_hold.label if self._last_hold else None
        if message is None:
            if sign == END:
                self._refuse(*self._why_waiting(), wait=False)
            else:
                self._rest_needed = self._settings.quiet_time
            return None
        if not message.signs:
            if sign == END == last_sign:
                return None
            self._holds = []
            self._forget_strays_before(self._now - self._settings.quiet_time)
        self._holds.append(hold)
        if self._pending and message.signs == (START,) and sign == END:
            if not self._passes_review(self._pending.holds):
                return None
            self._message = Message(self._settings)
            return self.confirm()
        try:
            longer = message.then(sign)
        except GrammarError as error:
            self._refuse(*self._explain(error, message, sign), wait=sign != END)
            return None
        return self._on_progress(longer)

    def _explain(self, error: GrammarError, message: Message, sign: str) -> tuple[Refusal, str]:
        if isinstance(error, LimitError):
            return Refusal.LIMIT, str(error)
        if lost := lost_signs(message, self._strays_since_last_sign(), sign):
            return Refusal.UNCLEAR_SIGN, too_brief(lost)
        return Refusal.GRAMMAR, str(error)

    def _strays_since_last_sign(self) -> list[Hold]:
        since = self._last_hold.ended if self._last_hold else -math.inf
        strays = [stray for stray in self._strays[-MAX_LOST_SIGNS:] if stray.ended > since]
        return sorted(strays, key=lambda stray: stray.began)

    def _on_progress(self, message: Message) -> Command | None:
        self._message = message
        if self._pending and message.signs == (START,):
            return None  # this may be the confirmation, so the read-back stays up
        self._pending = None
        self.status = Status(State.LISTENING, " ".join(message.signs), signs=message.signs)
        if not message.is_whole or not self._passes_review(self._holds):
            return None
        self._message = Message(self._settings)
        command = Command(message.orders, min(hold.score for hold in self._holds))
        self._pending = _Pending(command, self._holds, self._now)
        if not self._settings.confirm:
            return self.confirm()
        words = read_back(message.orders)
        text = f"{words}? Sign {START} {END} to confirm"
        self.status = Status(State.CONFIRMING, text, signs=message.signs, read_back=words)
        return None

    def _passes_review(self, rhythm: list[Hold]) -> bool:
        strays, self._strays = self._strays, []
        expects_strays = self._now - self._misread_at < STRAY_MEMORY
        review = Review(
            self._settings, self._holds, strays, self._finder.is_noisy, expects_strays, rhythm
        )
        if doubt := review.doubt():
            self._refuse(Refusal.UNCLEAR_SIGN, doubt, wait=False)
            return False
        if any(stray.accepted_frames and stray.began > self._holds[0].began for stray in strays):
            self._misread_at = self._now
        return True

    def _check_timers(self) -> None:
        settings, silence = self._settings, self._now - self._signed_at + TOLERANCE
        if self._message is None:
            if silence >= self._rest_needed:
                self._message = Message(settings)
                refusal = self.status.refusal
                recap = f" (refused before: {self._reason})" if refusal else ""
                self.status = Status(State.READY, f"ready: sign {START}{recap}", refusal)
        elif silence > settings.message_timeout and self._message.signs:
            if any(stray.label == END for stray in self._strays_since_last_sign()[:1]):
                self._refuse(Refusal.UNCLEAR_SIGN, too_brief(END))
            else:
                self._refuse(Refusal.TIMEOUT, f"no sign for {settings.message_timeout:g} s")
            self._signed_at = self._now  # the diver may yet go on with the tail
        elif self._pending:
            self._expire(self._now)

    def _expire(self, now: float) -> None:
        if self._pending and now - self._pending.since > self._settings.confirm_timeout:
            self.cancel(Refusal.TIMEOUT, "not confirmed in time")

    def _why_waiting(self) -> tuple[Refusal, str]:
        if self.status.refusal:
            return self.status.refusal, self._reason
        return Refusal.NOT_READY, "the start of the message may have been missed"

    def _refuse(self, refusal: Refusal, reason: str, wait: bool = True) -> None:
        if self._in_message or self._pending:
            self.refusals[refusal] += 1
        signs = self._message.signs if self._message else self.status.signs
        self._reason, self._pending, self._strays = reason, None, []
        self._rest_needed = self._settings.quiet_time
        # After a digit, end_comm is often a misread num_delimiter, and the message goes on.
        if not wait and self._last_hold and self._last_hold.label in DIGITS:
            wait, self._rest_needed = True, min(SHORT_REST, self._rest_needed)
        self._message = None if wait else Message(self._settings)
        state, advice = (
            (State.WAITING, self._how_to_resume()) if wait else (State.REFUSED, "start again")
        )
        self.status = Status(state, f"refused: {reason}; {advice}", refusal, signs)

    def _how_to_resume(self) -> str:
        return f"sign {END} or rest for {self._rest_needed:g} s"
