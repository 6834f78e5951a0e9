"""Write a card on the review page for each message: sent, left unconfirmed, or refused."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dare_ros.caddian.grammar import read_back
from dare_ros.caddian.reports import NO_SPAN, Cause, Command, Refusal, State, Status
from dare_ros.review.frame_history import FrameRecord, SignRun, frames_in_span, sign_runs
from dare_ros.review.old_statuses import with_times
from onboard_common.review.events import Event, Lane, Tile, Tone
from onboard_common.review.page import Page

MESSAGES = Lane("Messages", "cards")
REFUSALS = Lane("Refusals", "cards")
CAUSE_HEADING = "The frames that caused it"
SIGNING_HEADING = "All that was signed"
EXPLANATIONS = {
    Refusal.GRAMMAR: "The signs make no message. If the marked one is misread, teach the model it.",
    Refusal.LIMIT: "The message asks for more than the limits allow.",
    Refusal.UNCLEAR_SIGN: "The frames were too few or too doubtful to rule out another message.",
    Refusal.TIMEOUT: "The diver neither went on nor confirmed in time.",
    Refusal.CAMERA_GAP: "A sign could have been shown while nothing was seen.",
    Refusal.BAD_STAMPS: "Signs are timed by the images' stamps, so check the camera's clock.",
    Refusal.NOT_READY: "Signing was under way before, so this could be the tail of a message.",
    Refusal.CANCELLED: "An operator or a program cancelled it.",
}
# The most that one card shows.
MAX_SIGN_TILES = 200
MAX_CAUSE_TILES = 5
MAX_DIVERS_NAMED = 4
# A page that grows too large drops the pictures of the highest rank first.
_CAUSE_SCENE_RANK = 0
_REFUSED_SIGN_RANK = 2
_MESSAGE_SIGN_RANK = 3


@dataclass(frozen=True)
class ReportContext:
    """When a report was made, and the frames that led up to it."""

    seconds: float  # since the recording's start
    stamp: int  # nanoseconds
    frames: Sequence[FrameRecord]


@dataclass(frozen=True)
class _Attempt:
    """A diver's attempt at a message, as one status describes it."""

    status: Status
    context: ReportContext

    @property
    def signs(self) -> list[SignRun]:
        """The signs of the attempt, without those of other divers."""
        runs = sign_runs(frames_in_span(self.status.signing, self.context.frames))
        signer = self.status.diver_id
        return [run for run in runs if not signer or run.middle.diver_id in (None, signer)]

    @property
    def start(self) -> float:
        """When the attempt began, in seconds since the recording's start."""
        span, context = self.status.signing, self.context
        frames = frames_in_span(span, context.frames)
        if frames and frames[0].stamp == span.start:
            return frames[0].seconds
        # Its first frame is no longer kept, so the stamps must tell.
        elapsed = max(context.stamp - span.start, 0) / 1e9 if span.start else 0.0
        return max(context.seconds - elapsed, 0.0)

    @property
    def signers(self) -> str:
        """Words that name who signed, such as "Diver #2. ", or nothing if that is unknown."""
        ids = {self.status.diver_id, *(run.middle.diver_id or 0 for run in self.signs)} - {0}
        return "".join(f"Diver #{each}. " for each in sorted(ids)[:MAX_DIVERS_NAMED])


class MessageCards:
    """Follows the session's statuses and commands, and writes one card when each message ends.

    Two kinds of card are written late. A command waits for its status, which a bag may hold just
    before it or just after. A refusal waits for the next status, which may add what the diver
    signed after it.
    """

    def __init__(self, page: Page) -> None:
        self._page = page
        self._latest = _Attempt(Status(State.WAITING, ""), ReportContext(0.0, 0, ()))
        self._waiting_command: tuple[Command, ReportContext] | None = None
        self._accepted: _Attempt | None = None  # it waits for its command
        self._waiting_refusal: tuple[_Attempt, str] | None = None  # with its read-back, if any

    def add_command(self, command: Command, context: ReportContext) -> None:
        """Take a command that was sent."""
        self._flush_command()
        self._waiting_command = command, context
        if self._accepted:
            self._flush_command()

    def add_status(self, status: Status, context: ReportContext) -> None:
        """Take the session's next status."""
        previous = self._latest
        attempt = _Attempt(with_times(status, previous.status, context.frames), context)
        self._latest = attempt

        completes_refusal = status.cause == Cause.TAIL_ENDED and status.signing != NO_SPAN
        self._flush_refusal(attempt if completes_refusal else None)
        self._accepted = attempt if status.state in (State.ACCEPTED, State.STOPPED) else None
        self._flush_command()

        was_read_back = previous.status.state == State.CONFIRMING
        if status.drops_message:
            self._waiting_refusal = attempt, previous.status.read_back if was_read_back else ""
        elif status.cause == Cause.STOP:
            self._write_unsent(previous, "A stop dropped it.")
        elif status.cause == Cause.STARTED:
            self._write_unsent(previous, "The node restarted.")
        elif status.cause in (Cause.SIGN, Cause.MESSAGE) and was_read_back:
            self._write_unsent(previous, "The diver began another message.")

    def finish(self) -> None:
        """Write the cards that still wait when the recording ends."""
        self._flush_command()
        self._flush_refusal(None)
        self._write_unsent(self._latest, "The recording ends here.")

    def _flush_command(self) -> None:
        """Write the card of the command that waits, if there is one."""
        if not self._waiting_command:
            return
        command, context = self._waiting_command
        attempt = self._accepted or _Attempt(Status(State.ACCEPTED, ""), context)
        self._waiting_command = self._accepted = None
        note = f"Command {command.id}, with a confidence of {command.confidence:.2f}."
        self._write_message(attempt, f"Sent: {read_back(command.orders)}", "good", note)

    def _flush_refusal(self, completed: _Attempt | None) -> None:
        """Write the card of the refusal that waits, if there is one.

        `completed` is the refused message together with what was signed after the refusal.
        """
        if self._waiting_refusal:
            refused, words_read_back = self._waiting_refusal
            self._waiting_refusal = None
            self._page.add(_refusal_card(refused, completed or refused, words_read_back))

    def _write_unsent(self, attempt: _Attempt, note: str) -> None:
        """Write the card of an abandoned message, if one was under way."""
        status = attempt.status
        if status.state == State.CONFIRMING:
            self._write_message(attempt, f"Not confirmed: {status.read_back}", "doubtful", note)
        elif status.state == State.LISTENING:
            self._write_message(attempt, f"Unfinished: {' '.join(status.signs)}", "doubtful", note)

    def _write_message(self, attempt: _Attempt, title: str, tone: Tone, note: str) -> None:
        signs, omission_notes = _limit_signs(attempt.signs)
        tiles = [replace(run.tile, rank=_MESSAGE_SIGN_RANK) for run in signs]
        notes = [attempt.signers + note, *omission_notes]
        end = attempt.context.seconds
        self._page.add(Event(MESSAGES, attempt.start, end, title, tone, notes, tiles))


def _refusal_card(refused: _Attempt, completed: _Attempt, words_read_back: str) -> Event:
    """Return a card with the reason, the frames that caused it, and all that was signed."""
    status = refused.status
    notes = [refused.signers + EXPLANATIONS.get(status.refusal, "")]
    if words_read_back:
        notes.append(f"It had been read back as: {words_read_back}")
    elif status.signs:
        notes.append(f"Read as: {' '.join(status.signs)}")

    blamed = frames_in_span(status.fault, refused.context.frames)
    if blamed and status.refusal in (Refusal.CAMERA_GAP, Refusal.BAD_STAMPS):
        blamed = [blamed[0], blamed[-1]]
        jump = (status.fault.end - status.fault.start) / 1e9
        notes.append(f"The stamps of the frames below differ by {jump:+.2f} s.")

    signs, omission_notes = _limit_signs(completed.signs)
    tiles = _cause_tiles(blamed)
    for run in signs:
        is_blamed = run.frames[0] in blamed or run.middle in blamed
        tone: Tone = "bad" if is_blamed else run.tile.tone
        tiles.append(replace(run.tile, tone=tone, strip=SIGNING_HEADING, rank=_REFUSED_SIGN_RANK))
    title, end = f"Refused: {status.reason}", completed.context.seconds
    return Event(REFUSALS, refused.start, end, title, "bad", [*notes, *omission_notes], tiles)


def _limit_signs(signs: Sequence[SignRun]) -> tuple[list[SignRun], list[str]]:
    """Return the signs that a card has room for, in order, and a note if any are left out."""
    if len(signs) <= MAX_SIGN_TILES:
        return list(signs), []
    longest = set(sorted(signs, key=lambda run: -run.seconds)[:MAX_SIGN_TILES])
    note = f"Only the longest {len(longest)} of {len(signs)} signs are shown."
    return [run for run in signs if run in longest], [note]


def _cause_tiles(frames: Sequence[FrameRecord]) -> list[Tile]:
    """Return the whole picture of the middle frame, and then crops of a few of the frames."""
    if not frames:
        return []
    middle = frames[len(frames) // 2]
    some = frames[:: math.ceil(len(frames) / MAX_CAUSE_TILES)]
    return [
        replace(middle.tile, jpeg=middle.scene, tone="bad", strip=None, rank=_CAUSE_SCENE_RANK),
        *(replace(frame.tile, tone="bad", strip=CAUSE_HEADING) for frame in some),
    ]
