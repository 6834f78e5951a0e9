"""A card for each message that a diver tried: sent, left unconfirmed or refused."""

import math
from collections.abc import Sequence
from dataclasses import replace

from dare_ros.caddian.grammar import read_back
from dare_ros.caddian.reports import Command, Refusal, State, Status
from dare_ros.dive_log import RefusalFilter, reason_of
from dare_ros.review.causes import EXPLANATIONS, cause
from dare_ros.review.glimpses import Glimpse, Stretch, stretches
from onboard_common.review.events import Event, Lane, Tile, Tone
from onboard_common.review.page import Page

MESSAGES, REFUSALS = Lane("Messages", "cards"), Lane("Refusals", "cards")
LEAD = 4.0  # seconds by which signing may begin before the status tells of it
MAX_TILES, CAUSE_FRAMES = 24, 5
CAUSE, ATTEMPT = "The frames that caused it", "All that was signed"


class MessageCards:
    """Each method takes the latest frames, up to the one at which the report was made."""

    def __init__(self, page: Page) -> None:
        self._page, self._refusals = page, RefusalFilter()
        self._status = Status(State.WAITING, "")
        self._since = -math.inf  # the last card's end
        self._opened: float | None = None
        self._read_back_at = 0.0

    def add_command(self, seconds: float, command: Command, frames: Sequence[Glimpse]) -> None:
        note = f"Command {command.id}, with a confidence of {command.confidence:.2f}."
        self._add_message(seconds, f"Sent: {read_back(command.orders)}", "good", note, frames)

    def add_status(self, seconds: float, status: Status, frames: Sequence[Glimpse]) -> None:
        if self._refusals.is_new(status):
            self._add_refusal(seconds, status, frames)
        elif status.state == State.CONFIRMING:
            self._read_back_at = seconds
        elif status.state == State.LISTENING:
            if self._status.state == State.CONFIRMING:
                self._leave_unconfirmed("The diver began another message.", frames)
            self._opened = seconds if self._opened is None else self._opened
        elif status.state == State.READY:
            self._opened = None
        self._status = status

    def finish(self, seconds: float, frames: Sequence[Glimpse]) -> None:
        if self._status.state == State.CONFIRMING:
            self._leave_unconfirmed("The recording ends here.", frames)
        elif self._status.state == State.LISTENING:
            title = f"Unfinished: {' '.join(self._status.signs)}"
            self._add_message(seconds, title, "doubtful", "The recording ends here.", frames)

    def _leave_unconfirmed(self, note: str, frames: Sequence[Glimpse]) -> None:
        title, end = f"Not confirmed: {self._status.read_back}", self._read_back_at
        self._add_message(end, title, "doubtful", note, [f for f in frames if f.seconds <= end])

    def _take_attempt(self, end: float, frames: Sequence[Glimpse]) -> tuple[float, list[Stretch]]:
        """When the signing that ends here began, and its frames."""
        opened = end if self._opened is None else self._opened
        attempt = [
            each
            for each in stretches(frames)
            if each.frames[-1].seconds >= opened - LEAD and each.frames[0].seconds > self._since
        ]
        if len(attempt) > 1 and attempt[0].middle.is_rest:
            del attempt[0]
        is_signed = attempt and not attempt[0].middle.is_rest
        start = min(attempt[0].frames[0].seconds, opened) if is_signed else opened
        self._since, self._opened = end, None
        return start, attempt or stretches(frames[-1:])

    def _add_message(
        self, end: float, title: str, tone: Tone, note: str, frames: Sequence[Glimpse]
    ) -> None:
        start, attempt = self._take_attempt(end, frames)
        tiles = [replace(each.tile, rank=3) for each in _most_telling(attempt)]
        self._page.add(Event(MESSAGES, start, end, title, tone, [_who(attempt) + note], tiles))

    def _add_refusal(self, end: float, status: Status, frames: Sequence[Glimpse]) -> None:
        start, attempt = self._take_attempt(end, frames)
        notes, tiles = [_who(attempt) + EXPLANATIONS[status.refusal]], []
        suspects = attempt
        if self._status.state == State.CONFIRMING:
            notes.append(f"It had been read back as: {self._status.read_back}")
            suspects = [each for each in attempt if each.frames[-1].seconds > self._read_back_at]
        elif status.signs:
            notes.append(f"Read as: {' '.join(status.signs)}")
        if frames:
            blamed = cause(status, suspects or attempt, frames)
            tiles = _cause_tiles(blamed.frames)
            if status.refusal in (Refusal.CAMERA_GAP, Refusal.BAD_STAMPS):
                step = (blamed.frames[-1].stamp - blamed.frames[0].stamp) / 1e9
                notes.append(f"The stamps of the frames below differ by {step:+.2f} s.")
            for each in _most_telling(attempt, blamed):
                tone: Tone = "bad" if each is blamed else each.tile.tone
                tiles.append(replace(each.tile, tone=tone, strip=ATTEMPT, rank=2))
        self._page.add(
            Event(REFUSALS, start, end, f"Refused: {reason_of(status)}", "bad", notes, tiles)
        )


def _who(attempt: Sequence[Stretch]) -> str:
    ids = {each.middle.diver_id or 0 for each in attempt if not each.middle.is_rest} - {0}
    return "".join(f"Diver #{each}. " for each in sorted(ids)[:4])


def _most_telling(attempt: Sequence[Stretch], blamed: Stretch | None = None) -> list[Stretch]:
    """In order: the signing, and a rest if it is to blame. Of too many, the longest."""
    shown = [each for each in attempt if each is blamed or not each.middle.is_rest]
    kept = sorted(shown, key=lambda each: (each is not blamed, -each.seconds))[:MAX_TILES]
    return [each for each in shown if each in kept]


def _cause_tiles(frames: Sequence[Glimpse]) -> list[Tile]:
    """The whole picture of one, and crops of several."""
    middle = frames[len(frames) // 2]
    crops = frames[:: math.ceil(len(frames) / CAUSE_FRAMES)]
    return [
        replace(middle.tile, jpeg=middle.scene, tone="bad", strip=None, rank=0),
        *(replace(each.tile, tone="bad", strip=CAUSE) for each in crops),
    ]
