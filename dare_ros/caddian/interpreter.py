"""From held signs to commands. When in doubt it refuses: half a mission is a wrong mission."""

from dataclasses import replace

from pydantic import Field

from dare_ros.caddian.grammar import (
    END,
    START,
    GrammarError,
    LimitError,
    Limits,
    Message,
    read_back,
)
from dare_ros.caddian.holds import TOLERANCE, Hold, HoldFinder, HoldSettings
from dare_ros.caddian.reports import Command, Refusal, State, Status

STUCK_FRAMES = 10
MAX_DOUBTS = 8
READY = Status(State.READY, f"ready: sign {START}")


class InterpreterSettings(HoldSettings, Limits):
    quiet_time: float = Field(
        5.0,
        ge=0,
        le=60,
        description="Seconds of frames with no sign that make it ready after start-up or an error.",
    )
    message_timeout: float = Field(
        10.0, ge=1, le=600, description="Seconds without a sign that drop an unfinished message."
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


class Interpreter:
    """Feed it every frame's label. Timed by stamps alone, so a replay gives the same result."""

    def __init__(self, settings: InterpreterSettings) -> None:
        self._settings = settings
        self._finder = HoldFinder(settings)
        self._stamp: int | None = None
        self._stuck_frames = 0
        self._now = 0.0  # seconds of frames; gaps and jumps in the stamps do not count
        self._signed_at = 0.0
        self._holds: list[Hold] = []
        self._doubts: list[str] = []
        self._pending: Command | None = None
        self._pending_since = 0.0
        self._reason = ""
        # None while waiting: the diver may be in the middle of a message, whose tail looks whole.
        self._message: Message | None = None
        self.status = Status(State.WAITING, f"starting; {self._how_to_resume()}")

    def update(self, stamp: int, label: str, score: float, accepted: bool) -> Command | None:
        """Take one frame, stamped in nanoseconds. Returns a command on the frame that ends it."""
        period = self._advance(stamp)
        if period is None:
            return None
        command = None
        for hold in self._finder.update(self._now, period, label, score, accepted):
            self._signed_at = self._now
            if hold.is_clear:
                command = self._on_sign(hold)
            elif not hold.may_be_echo:
                self._doubts = [*self._doubts, hold.label][-MAX_DOUBTS:]
        if self._holds:
            self._signed_at = max(self._signed_at, self._holds[-1].last_seen)
        self._check_timers()
        return command

    def confirm(self) -> Command | None:
        """Release the message that awaits confirmation, if there is one."""
        command, self._pending = self._pending, None
        if command:
            words = read_back(command.orders)
            self.status = replace(
                self.status, state=State.ACCEPTED, text=f"sent: {words}", read_back=words
            )
        return command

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
        self._stuck_frames = self._stuck_frames + 1 if period == 0 else 0
        longest = self._settings.max_frame_gap
        if 0 < period <= longest:
            self._now += period
            return period
        if period < 0:
            self._break_off(Refusal.BAD_STAMPS, "the stamps jumped back")
        elif self._stuck_frames >= STUCK_FRAMES:
            self._break_off(
                Refusal.BAD_STAMPS, "the stamps do not advance, so signs cannot be timed"
            )
        # Between messages, a gap matters once it could hide start_comm and an order.
        elif period > longest * (1 if self._in_message or self._pending else 2):
            self._break_off(Refusal.CAMERA_GAP, f"a camera gap of more than {longest:g} s")
        return None

    def _break_off(self, refusal: Refusal, reason: str) -> None:
        self._finder = HoldFinder(self._settings)
        self._signed_at = self._now
        self._refuse(refusal, reason)

    def _on_sign(self, hold: Hold) -> Command | None:
        sign, message = hold.label, self._message
        doubts, self._doubts = self._doubts, []
        if message is None or not message.signs:
            self._holds = []
        self._holds.append(hold)
        if message is None:
            if sign == END:
                self._refuse(*self._why_waiting(), wait=False)
        elif self._pending and message.signs == (START,) and sign == END and not doubts:
            self._message = Message(self._settings)
            return self.confirm()
        elif hold.may_be_echo:
            self._refuse(
                Refusal.UNCLEAR_SIGN,
                f"was {sign} signed once or twice? Lower the hand between repeats",
            )
        elif lost := _possibly_lost(message, doubts, sign):
            self._refuse(
                Refusal.UNCLEAR_SIGN, f"{lost} was unclear: hold each sign longer", wait=sign != END
            )
        else:
            try:
                return self._on_progress(message.then(sign))
            except GrammarError as error:
                refusal = Refusal.LIMIT if isinstance(error, LimitError) else Refusal.GRAMMAR
                self._refuse(refusal, str(error), wait=sign != END)
        return None

    def _on_progress(self, message: Message) -> Command | None:
        self._message = message
        if self._pending and message.signs == (START,):
            return None  # this may be the confirmation, so the read-back stays up
        self._pending = None
        self.status = Status(State.LISTENING, " ".join(message.signs), signs=message.signs)
        if not message.is_whole:
            return None
        self._message = Message(self._settings)
        self._pending = Command(message.orders, min(hold.score for hold in self._holds))
        self._pending_since = self._now
        if not self._settings.confirm:
            return self.confirm()
        words = read_back(message.orders)
        text = f"{words}? Sign {START} {END} to confirm"
        self.status = Status(State.CONFIRMING, text, signs=message.signs, read_back=words)
        return None

    def _check_timers(self) -> None:
        settings, silence = self._settings, self._now - self._signed_at + TOLERANCE
        if self._in_message and silence > settings.message_timeout:
            self._refuse(Refusal.TIMEOUT, f"no sign for {settings.message_timeout:g} s")
            self._signed_at = self._now  # the diver may yet go on with the tail
        elif self._pending and self._now - self._pending_since > settings.confirm_timeout:
            self.cancel(Refusal.TIMEOUT, "not confirmed in time")
        elif not self._in_message and silence >= settings.quiet_time:
            self._doubts = []
            if self._message is None:
                self._message = Message(settings)
                self.status = replace(READY, refusal=self.status.refusal)

    def _why_waiting(self) -> tuple[Refusal, str]:
        if self.status.refusal:
            return self.status.refusal, self._reason
        return Refusal.NOT_READY, "the start of the message may have been missed"

    def _refuse(self, refusal: Refusal, reason: str, wait: bool = True) -> None:
        signs = self._message.signs if self._message else self.status.signs
        self._reason, self._pending = reason, None
        self._message = None if wait else Message(self._settings)
        state, advice = (
            (State.WAITING, self._how_to_resume()) if wait else (State.REFUSED, "start again")
        )
        self.status = Status(state, f"refused: {reason}; {advice}", refusal, signs)

    def _how_to_resume(self) -> str:
        return f"sign {END} or rest for {self._settings.quiet_time:g} s"


def _possibly_lost(message: Message, doubts: list[str], sign: str) -> str | None:
    """Unclear signs matter only if they would have made another well-formed message."""
    stretches = (
        doubts[first:stop]
        for first in range(len(doubts))
        for stop in range(first + 1, len(doubts) + 1)
    )
    return next((" ".join(lost) for lost in stretches if message.allows(*lost, sign)), None)
