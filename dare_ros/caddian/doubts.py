"""Could the frames of a well-formed message have come from another message?"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median, median_low

from pydantic import Field

from dare_ros.caddian.grammar import DIGITS, END, SIGNS, START, Limits, Message
from dare_ros.caddian.holds import (
    BRIEF_WHEN_CLEAN,
    BRIEF_WHEN_CUTTING_IN,
    BRIEF_WHEN_NOISY,
    BRIEF_WHEN_SUSPECT,
    MIN_FRAMES,
    TOLERANCE,
    Hold,
    HoldSettings,
)

MAX_LOST_SIGNS = 8
# In units of the diver's usual hold:
WHOLE_SIGN = 0.5  # the least that passes for a sign of its own
TWO_SIGNS = 1.5  # the least that two signs and the gap between them take
LONGEST_LOST_SIGN = 2.0  # a longer pause says only that the diver stopped to think
SHORTEST_BREAK = 0.15  # seconds in which a hand can open and close
LONG_STRAY = 0.25  # seconds that are never dismissed as a misread, even as one slow frame


class DoubtSettings(HoldSettings, Limits):
    refuse_pauses: bool = Field(
        True,
        description="Refuse a message whose rhythm skips one sign where an unseen sign would "
        "change it.",
    )


def too_brief(labels: str) -> str:
    return f"{labels} was too brief or unclear: hold each sign longer"


def lost_signs(before: Message, strays: Sequence[Hold], sign: str) -> str | None:
    """A stretch of the strays that fits between `before` and `sign`."""
    for labels in _stretches(strays, 0):
        if before.allows(*labels, sign):
            return " ".join(labels)
    return None


def _stretches(strays: Sequence[Hold], least_seconds: float) -> Iterator[list[str]]:
    """The labels of each run of neighbouring strays that lasts that long."""
    for first in range(len(strays)):
        for stop in range(first + 1, min(first + MAX_LOST_SIGNS, len(strays)) + 1):
            stretch = strays[first:stop]
            if not least_seconds or _lasts(stretch, least_seconds):
                yield [stray.label for stray in stretch]


def _lasts(strays: Sequence[Hold], seconds: float) -> bool:
    """Lone frames do not add up: scattered misreads are made of them."""
    total = sum(
        stray.weighted_seconds
        for stray in strays
        if stray.frames > 1 or stray.weighted_seconds >= LONG_STRAY - TOLERANCE
    )
    return total > 0 and total >= min(seconds, LONG_STRAY) - TOLERANCE


@dataclass(frozen=True)
class _Place:
    """The gap before a sign, or the sign's own hold."""

    index: int
    is_inside: bool


class Review:
    """One message's holds and strays. Its end_comm has only just become clear."""

    def __init__(
        self,
        settings: DoubtSettings,
        holds: Sequence[Hold],
        strays: Sequence[Hold],
        is_noisy: bool,
        expects_strays: bool,
        rhythm: Sequence[Hold],
    ) -> None:
        """`rhythm` is the whole message that shows the diver's pace: as a rule, `holds` again."""
        self._settings, self._holds = settings, holds
        self._labels = [hold.label for hold in holds]
        self._is_noisy, self._expects_strays = is_noisy, expects_strays or is_noisy
        self._usual_hold = median(hold.seconds for hold in rhythm[:-1])
        self._usual_gap = median_low(_gap_before(rhythm, index) for index in range(1, len(rhythm)))
        self._brief_share = BRIEF_WHEN_NOISY if is_noisy else BRIEF_WHEN_CLEAN
        # Half of what a sign needs is too much to be dismissed as a misread.
        self._least_stray = (
            settings.seconds_needed(BRIEF_WHEN_SUSPECT * is_noisy, self._usual_hold) / 2
        )
        self._strays: dict[_Place, list[Hold]] = defaultdict(list)
        ends = [hold.ended for hold in holds[:-1]]
        for stray in sorted(strays, key=lambda stray: stray.began):
            middle = (stray.began + stray.ended) / 2
            index = bisect(ends, middle)
            if not any(self._is_part_of(stray, hold) for hold in holds[max(index - 1, 0) :][:2]):
                self._strays[_Place(index, middle > holds[index].began)].append(stray)

    def _is_part_of(self, stray: Hold, hold: Hold) -> bool:
        """A piece of the sign itself, cut off by misreads or a dropout."""
        return (
            stray.label == hold.label
            and _seconds_apart(stray, hold) < self._settings.release_time - TOLERANCE
            and stray.seconds < self._settings.sure_time
        )

    def doubt(self) -> str | None:
        """Why the message cannot be trusted, in words for the diver."""
        checks = (
            self._lost_signs,
            self._slips,
            self._contested_signs,
            self._brief_signs,
            self._merged_signs,
            self._skipped_beats,
        )
        return next((reason for check in checks for reason in check()), None)

    def _lost_signs(self) -> Iterator[str]:
        for place, strays in self._strays.items():
            if _lasts(strays, self._least_stray) and (
                lost := self._fitting(place, strays, self._least_stray)
            ):
                yield too_brief(lost)

    def _slips(self) -> Iterator[str]:
        """Where nothing else was misread, even one frame of a sign is the diver's doing."""
        accepted = {
            place: sure
            for place, strays in self._strays.items()
            if (place.index or place.is_inside)
            and (sure := [stray for stray in strays if stray.accepted_frames])
        }
        if self._expects_strays or len(accepted) != 1:
            return
        ((place, strays),) = accepted.items()
        hold = self._holds[place.index]
        if place.is_inside and not self._is_two_signs(hold, strays[0].began, strays[-1].ended):
            return
        labels = [stray.label for stray in strays[:MAX_LOST_SIGNS]]
        if DIGITS.keys() & labels or self._fitting(place, strays):
            yield too_brief(" ".join(labels))

    def _contested_signs(self) -> Iterator[str]:
        """A rival with half of a sign's frames inside it, or three quarters beside it."""
        for index, hold in enumerate(self._holds):
            seconds: dict[str, float] = defaultdict(float)
            frames: Counter[str] = Counter()
            for place in (_Place(index, False), _Place(index, True), _Place(index + 1, False)):
                for stray in self._strays.get(place, ()):
                    apart = _seconds_apart(stray, hold)
                    if stray.label != hold.label and apart < self._settings.dropout_time:
                        seconds[stray.label] += stray.weighted_seconds * (
                            2 if place.is_inside else 4 / 3
                        )
                        frames[stray.label] += stray.frames
            for rival, claim in seconds.items():
                if frames[rival] >= MIN_FRAMES and claim >= hold.likely_seconds:
                    yield f"was that {hold.label} or {rival}? Face the camera and hold it still"

    def _brief_signs(self) -> Iterator[str]:
        # Given hours, bursts in empty water spell a message. A quick diver leaves no long gaps.
        if self._is_noisy and self._usual_hold < self._settings.sure_time - TOLERANCE:
            longest_gap = max(_gap_before(self._holds, at) for at in range(1, len(self._holds)))
            if longest_gap > LONGEST_LOST_SIGN * self._usual_hold:
                yield too_brief(START)
        for index, hold in enumerate(self._holds[:-1]):
            # The halves of one sign with a long dropout look like a hasty repeat.
            is_repeat = self._labels[max(index - 1, 0) : index + 2].count(hold.label) > 1
            is_repeat &= hold.label in DIGITS
            gaps = [_gap_before(self._holds, each) for each in (index, index + 1) if each]
            share = BRIEF_WHEN_SUSPECT if is_repeat else self._brief_share
            if min(gaps) < TOLERANCE < self._usual_gap:
                share = BRIEF_WHEN_CUTTING_IN
            if hold.seconds < self._settings.seconds_needed(share, self._usual_hold) - TOLERANCE:
                yield too_brief(hold.label)

    def _merged_signs(self) -> Iterator[str]:
        for index, hold in enumerate(self._holds):
            splits = 0
            for gap in hold.breaks:
                shorter_part = min(gap.began - hold.began, hold.ended - gap.ended)
                if (
                    gap.is_past_dropout
                    and hold.label in DIGITS
                    and shorter_part >= self._settings.hold_time - TOLERANCE
                ):
                    yield _once_or_twice(hold)
                seconds = gap.ended - gap.began
                if hold.label in DIGITS:
                    could_part = gap.has_blank or seconds > self._settings.dropout_time
                else:
                    could_part = gap.has_blank and seconds >= SHORTEST_BREAK
                splits += could_part and self._is_two_signs(hold, gap.began, gap.ended)
            if splits and (self._has_room(index) or self._has_room(index + 1)):
                yield _once_or_twice(hold)
            # An order misread as start_comm joins the two around it.
            if splits > 1 and hold.label == START:
                yield _once_or_twice(hold)

    def _skipped_beats(self) -> Iterator[str]:
        if not self._settings.refuse_pauses:
            return
        for index in range(1, len(self._holds)):
            before, after = self._labels[index - 1 : index + 1]
            spare = _gap_before(self._holds, index) - 1.5 * self._usual_gap
            least = WHOLE_SIGN * self._usual_hold + self._settings.release_time * (before == after)
            if spare < max(least, self._settings.sure_time):
                continue
            # An unseen end_comm would join two messages, however long the rest between them.
            if after == START:
                yield f"{END} may have been missed after {before}: keep an even pace"
            if spare <= LONGEST_LOST_SIGN * self._usual_hold and self._has_room(index):
                yield f"a sign may have been missed after {before}: keep an even pace"

    def _is_two_signs(self, hold: Hold, break_began: float, break_ended: float) -> bool:
        others = [each.seconds for each in self._holds[:-1] if each is not hold]
        usual = median(others) if others else self._usual_hold
        shorter_part = min(break_began - hold.began, hold.ended - break_ended)
        return hold.seconds >= TWO_SIGNS * usual and shorter_part >= WHOLE_SIGN * usual

    def _fitting(self, place: _Place, strays: Sequence[Hold], least: float = 0) -> str | None:
        sign = self._labels[place.index]
        if place.is_inside and sign == END:
            return None
        before = Message(self._settings).then(*self._labels[: place.index + place.is_inside])
        # The diver may also have begun something else here, and then corrected it or started over.
        may_be_abandoned = sign == START if place.is_inside else place.index > 0
        for labels in _stretches(strays, least):
            if before.allows(*labels, sign) or (
                may_be_abandoned and labels[0] != sign and before.allows(*labels)
            ):
                return " ".join(labels)
        return None

    def _has_room(self, index: int) -> bool:
        """Whether one more sign before this one would make another message within the limits."""
        before = Message(self._settings).then(*self._labels[: min(index, len(self._labels) - 1)])
        return any(before.takes(sign, *self._labels[len(before.signs) :]) for sign in SIGNS)


def _seconds_apart(one: Hold, other: Hold) -> float:
    return max(one.began - other.ended, other.began - one.ended)


def _gap_before(holds: Sequence[Hold], index: int) -> float:
    return holds[index].began - holds[index - 1].ended


def _once_or_twice(hold: Hold) -> str:
    advice = "Lower the hand between repeats" if hold.label in DIGITS else "Show each sign once"
    return f"was {hold.label} signed once or twice? {advice}"
