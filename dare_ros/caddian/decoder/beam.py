"""The likeliest paths through the frames so far."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from operator import is_not, itemgetter

from pydantic import Field

from dare_ros.caddian.decoder.evidence import REST, Evidence, FrameLabels, Totals
from dare_ros.caddian.decoder.paths import IDLE, Hold, Path, Steps
from dare_ros.caddian.grammar import Grammar
from dare_ros.caddian.reports import Refusal
from onboard_common.settings import Record

MAX_PATHS = 32
LOOK_BACK = 0.95  # seconds of misread frames with which a sign may begin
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


class Beam:
    def __init__(self, grammar: Grammar, settings: DecoderSettings) -> None:
        self._settings = settings
        self._width = 2 * settings.margin + 4  # nats behind the best at which a path is dropped
        self.evidence = Evidence(grammar.language)
        self._steps = Steps(grammar, self.evidence.labels)
        # Recent moments at which the frames changed, the gaps that could end there, and the
        # symbols that have begun there.
        self._openings: deque[tuple[Totals, list[Path], set[int]]] = deque(maxlen=5)
        self.ranked: list[tuple[float, Path]] = []  # with their costs, best first
        self.settled: Path  # the best, if no sign were to go on any longer

    def advance(self, frame: FrameLabels, seconds: float, stamp: int, may_confirm: bool) -> None:
        self._steps.allows_empty_message = may_confirm
        evidence = self.evidence
        before, leader, candidates = evidence.totals, evidence.leader, evidence.candidates
        evidence.add(frame, seconds, stamp)
        paths = [path for _, path in self.ranked]
        has_changed = evidence.leader != leader or not set(evidence.candidates) <= set(candidates)
        # A decision may have dropped every path on which the present sign had begun.
        if has_changed or all(path.symbol != evidence.leader for path in paths):
            paths += self._branch(paths, before)
            self._rank(map(self._aged, paths), merge=True)
        else:
            aged = list(map(self._aged, paths))
            self._rank(aged, merge=any(map(is_not, aged, paths)))

    def _settle(self) -> Path:
        now = self.evidence.totals
        least, best = math.inf, self.ranked[0][1]
        for cost, path in self.ranked:
            if cost >= least:
                break
            if (final := cost if path.symbol == REST else path.cost_at(now, True)) < least:
                least, best = final, path
        return best

    def holds(self, path: Path) -> tuple[Hold, ...]:
        """With the one that is going on."""
        present = () if path.symbol == REST else (self._steps.hold(path, self.evidence.totals),)
        return path.holds + present

    def plausible(self) -> Iterator[Path]:
        """The paths within the margin of the best, best first."""
        bound = self.ranked[0][0] + self._settings.margin
        return (path for cost, path in self.ranked if cost < bound)

    def _branch(self, paths: list[Path], now: Totals) -> list[Path]:
        """The paths on which a hold ends or begins just before the newest frame."""
        steps, evidence = self._steps, self.evidence
        bound = self.ranked[0][0] + self._width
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
        return path._replace(message=IDLE, began=None)

    def _rank(self, paths: Iterable[Path], merge: bool) -> None:
        now = self.evidence.totals
        ranked = sorted([(path.cost_at(now), path) for path in paths], key=itemgetter(0))
        bound = ranked[0][0] + self._width
        ranked = [each for each in ranked if each[0] < bound]
        if merge:
            kept = set(map(id, _merged(ranked)))
            ranked = [each for each in ranked if id(each[1]) in kept]
        self.ranked = ranked[:MAX_PATHS]
        self.settled = self._settle()

    def drop(self, paths: Iterable[Path]) -> None:
        gone = set(map(id, paths))
        self.ranked = [each for each in self.ranked if id(each[1]) not in gone]
        self.settled = self._settle()

    def keep(self, paths: Iterable[Path]) -> None:
        """Go on from these paths alone."""
        self._rank(paths, merge=True)
        self._openings.clear()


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
