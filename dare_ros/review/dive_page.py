"""Build a dive's review page: a timeline of its divers, held signs, messages and refusals."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from dare_ros.caddian.language import UNKNOWN, Language
from dare_ros.caddian.reports import Command, Report, Sign
from dare_ros.divers.findings import Diver
from dare_ros.observer import DiverObservation
from dare_ros.review.frame_history import FrameRecord, SignRun
from dare_ros.review.label_draft import Held
from dare_ros.review.messages import MESSAGES, REFUSALS, MessageCards, ReportContext
from onboard_common.arrays import Array
from onboard_common.review.events import Event, Lane, Tile, Tone, crop_jpeg
from onboard_common.review.page import Page
from onboard_common.review.presence import Presence

DIVERS = Lane("Divers", "gallery")
SIGNS = Lane("Held signs", "gallery")
DRAFT = Lane("Draft labels", "gallery", shows_times=False)
_ROUNDING_NS = 10**6  # the error in a sign's start and length, as messages carry them
# A page that grows too large drops the pictures of the highest rank first.
_DRAFT_RANK = 1
_SIGN_RANK = 2


@dataclass(frozen=True)
class DivePageSettings:
    """How much history the page keeps, and how it matches reports to frames."""

    # Frames kept in memory. Raising it gives pictures to longer messages, and costs memory.
    kept_frames: int = 1500
    # Seconds unseen that end a diver's stay in view. Raising it joins more stays into one.
    max_unseen: float = 3.0
    # In a bag recorded from the nodes, a report may lie before or after its frame.
    # Seconds that a report waits for its frame. Raising it tolerates earlier reports.
    report_delay: float = 0.5
    # Frames searched backward for a report's frame. Raising it tolerates later reports.
    report_search_frames: int = 100


SETTINGS = DivePageSettings()


class DivePage:
    """Turns a dive's frames and reports into the events of a `Page`.

    Add everything in the order of recording, and then call `finish`. Each `seconds` counts from the
    recording's start, each `stamp` is in nanoseconds, and each `picture` is the left view in BGR.
    """

    def __init__(self, page: Page, language: Language) -> None:
        page.lanes = (DIVERS, SIGNS, MESSAGES, REFUSALS)
        self._page = page
        self._rest_labels = language.no_signs
        self._frames: deque[FrameRecord] = deque(maxlen=SETTINGS.kept_frames)
        self._waiting_reports: deque[tuple[float, int, Report]] = deque()
        self._presence = Presence(page, SETTINGS.max_unseen)
        self._cards = MessageCards(page)
        self._commands = 0

    def add_frame(
        self, seconds: float, stamp: int | None, seen: DiverObservation, picture: Array | None
    ) -> None:
        """Add one frame. A still picture has no stamp, and its sign is listed at once."""
        self._process_reports(until=seconds - SETTINGS.report_delay)
        is_rest = seen.action.label in self._rest_labels
        frame = FrameRecord.from_observation(seconds, stamp or 0, seen, is_rest, picture)
        self._frames.append(frame)
        if seen.divers is not None:
            self.add_divers(seconds, seen.divers, picture)
        if stamp is None and frame.accepted:
            self._add_sign_event(frame.label, seconds, seconds, frame.tile)

    def add_divers(self, seconds: float, divers: Sequence[Diver], picture: Array | None) -> None:
        """Add the divers who are in view in one frame."""
        self._presence.advance(seconds)
        for diver in divers:
            notes = [f"score {diver.score:.2f}"]
            if distance := diver.position.range:
                notes.append(f"{'~' if diver.position.is_estimate else ''}{distance:.1f} m")
            title = f"#{diver.track_id}" if diver.track_id else "diver"
            event = Event(DIVERS, seconds, seconds, title, notes=notes)
            self._presence.see(diver.track_id, event, diver.score, picture, diver.box)

    def add_report(self, seconds: float, stamp: int, report: Report) -> None:
        """Add a sign, a status or a command, with the stamp of the frame that caused it."""
        self._process_reports(until=seconds - SETTINGS.report_delay)
        self._waiting_reports.append((seconds, stamp, report))

    def add_held(self, row: Held, line: int) -> None:
        """Add the row of the label draft that stands on that line, with the times written there."""
        self._page.lanes = (DIVERS, SIGNS, DRAFT, MESSAGES, REFUSALS)
        tone = _tone_of(row.label)
        crop = row.example and crop_jpeg(*row.example)
        detail = f"line {line}\nstart {row.start:.2f}\nend {row.end:.2f}"
        tiles = [Tile(crop, row.label, detail, tone, rank=_DRAFT_RANK)]
        self._page.add(
            Event(DRAFT, row.start, row.end, row.label, tone, tiles=tiles, group=row.label)
        )

    def finish(self) -> None:
        """Write out all that is still open when the recording ends."""
        self._process_reports(until=math.inf)
        self._presence.advance()
        self._cards.finish()
        self._page.facts |= {"commands": self._commands, "refusals": self._page.counts[REFUSALS]}

    def _process_reports(self, until: float) -> None:
        """Turn the reports up to that many seconds into events."""
        while self._waiting_reports and self._waiting_reports[0][0] <= until:
            seconds, stamp, report = self._waiting_reports.popleft()
            context = ReportContext(seconds, stamp, self._frames_up_to(seconds, stamp))
            if isinstance(report, Sign):
                self._add_sign(report, context)
            elif isinstance(report, Command):
                self._commands += 1
                self._cards.add_command(report, context)
            else:
                self._cards.add_status(report, context)

    def _frames_up_to(self, seconds: float, stamp: int) -> list[FrameRecord]:
        """Return the frames up to the one with that stamp, or up to that time if none has it."""
        recent = islice(reversed(self._frames), SETTINGS.report_search_frames)
        times = [frame.seconds for frame in recent if frame.stamp == stamp]
        last = min(times, key=lambda time: abs(time - seconds), default=seconds)
        return [frame for frame in self._frames if frame.seconds <= last]

    def _add_sign(self, sign: Sign, context: ReportContext) -> None:
        """List a sign that the decoder saw held, with a crop from its middle if there is one."""
        first_stamp = sign.start - _ROUNDING_NS
        end_stamp = first_stamp + sign.length * 1e9
        since = takewhile(lambda frame: frame.stamp >= first_stamp, reversed(context.frames))
        frames = [frame for frame in since if frame.stamp < end_stamp][::-1]
        if frames:
            start, end = frames[0].seconds, frames[-1].seconds
            agreeing = [frame for frame in frames if frame.label == sign.label]
            crop = SignRun(agreeing or frames).middle.crop
        else:
            start = context.seconds - (context.stamp - sign.start) / 1e9
            end, crop = start + sign.length, None
        self._add_sign_event(
            sign.label, start, end, Tile(crop, sign.label, f"{sign.confidence:.2f}")
        )

    def _add_sign_event(self, label: str, start: float, end: float, tile: Tile) -> None:
        tone = _tone_of(label)
        tiles = [replace(tile, tone=tone, rank=_SIGN_RANK)]
        self._page.add(Event(SIGNS, max(start, 0), end, label, tone, tiles=tiles, group=label))


def _tone_of(label: str) -> Tone:
    return "doubtful" if label == UNKNOWN else "plain"
