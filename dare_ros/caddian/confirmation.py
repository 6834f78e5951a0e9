"""Tell a deliberate confirmation from a message that has lost a sign.

`start_comm here end_comm` looks like `start_comm end_comm` when `here` is missed, or is misread as
one of its neighbours. The lost sign still takes its time: it leaves a long gap, or doubles a hold.
So a confirmation is judged by its timing. The bounds are fixed, and do not follow the diver's pace,
because a diver may sign a correction at any pace.

A language with `confirm_hold`, such as scuba, confirms with one everyday sign. That is deliberate
only if it is held for much longer than usual, after a rest in which the read-back could be read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median

from dare_ros.caddian.clock import ROUNDING
from dare_ros.caddian.decoder.paths import Hold
from dare_ros.caddian.language import Language
from dare_ros.caddian.signers import Reading
from dare_ros.signs.tree import NONE

OTHER_SIGNING = "there was other signing"


@dataclass(frozen=True)
class ConfirmationSettings:
    """The bounds on a confirmation, in seconds.

    Divers are taught holds of 1 to 1.5 s, with a gap of 0.2 to 0.5 s. Widening any bound refuses
    fewer true confirmations, and lets more corrections pass for one. How long a message waits for
    its confirmation is not here: that is `SessionSettings.confirm_timeout`.
    """

    # The shortest hold. In a quicker message, a missed order could hide in a short gap.
    min_hold: float = 0.7
    # A longer hold could be two signs of 0.8 s that were read as one. It passes only if every hold
    # is as long, which shows a slow diver.
    max_hold: float = 1.65
    # The longest hold over the shortest. At an even pace, two joined signs take twice as long.
    max_hold_ratio: float = 1.9
    # The shortest gap. It must show in a frame, unless the frames are further apart than this.
    min_gap: float = 0.2
    # The longest gap that is seen. It is less than `min_hold`, so no sign at that pace fits in it.
    max_gap: float = 0.67
    # The longest time from one sign's last frame to the next sign's first, which includes lost
    # frames. A sign of `min_hold` with a gap of 0.1 s on each side does not fit in it.
    max_time_between: float = 0.88
    # A run of frames lasts from its first stamp to its last, plus one frame period. This caps that
    # period, so that a slow camera does not make holds and gaps seem longer than they were.
    frame_allowance: float = 0.1
    # The length from which a break in the rest around the confirmation counts as a sign.
    min_other_sign: float = 0.5
    # The rest between a message and a long confirmation. It is longer than the model's dropouts, or
    # else an end sign that is held on through one would confirm its own message.
    min_reading_rest: float = 1.5
    # The length from which another accepted sign spoils a long confirmation. It is that of the
    # briefest sign of a command, which the decoder could outvote within so long a hold.
    min_interruption: float = 0.3
    # The rest after the confirmation, as a multiple of the message's longest gap, and its limits.
    # More rules out more missions that only begin like a confirmation, and delays the command.
    closing_rest_factor: float = 2.0
    min_closing_rest: float = 1.4
    max_closing_rest: float = 2.5


class ConfirmationCheck:
    """Judges whether what a diver signed after a read-back can only have been the confirmation."""

    def __init__(self, language: Language, settings: ConfirmationSettings) -> None:
        self._language, self._settings = language, settings

    def closing_rest(self, message: Sequence[Hold]) -> float:
        """Return the seconds of rest which show that no further sign follows the confirmation.

        A mission whose first order is misread as the end sign begins like a confirmation. The rest
        must therefore outlast the diver's gaps, which are known from the `message` that waits. Only
        a very slow correction begins like a long confirmation, so that needs the longest rest.
        """
        settings = self._settings
        if self._language.confirm_hold:
            return settings.max_closing_rest
        longest_gap = max(after.start.time - before.end.time for before, after in pairwise(message))
        rest = settings.closing_rest_factor * longest_gap
        return min(max(rest, settings.min_closing_rest), settings.max_closing_rest)

    def problem(self, holds: Sequence[Hold], readings: Sequence[Reading]) -> str | None:
        """Return why these holds may be no confirmation, or None if they are one.

        `readings` are all of the diver's frames since the message. They are checked as well as the
        holds, because the decoder may have outvoted a short sign as a burst of misreads.
        """
        if tuple(hold.label for hold in holds) != self._language.confirmation:
            return OTHER_SIGNING
        for hold in holds:
            if hold.seconds < self._settings.min_hold - ROUNDING:
                return f"{hold.label} was too brief"
        frames = _Frames(readings, self._settings.frame_allowance)
        runs = [frames.run_of(hold) for hold in holds]
        if not all(runs) or self._may_be_joined(frames, runs):
            return "hold each sign for 1 to 1.5 s"
        if problem := self._long_hold_problem(holds[0], readings, runs[0]):
            return problem
        if self.has_other_signing(readings[: runs[0].start], readings[runs[-1].stop :]):
            return OTHER_SIGNING
        problems = (self._gap_problem(frames, range(a.stop, b.start)) for a, b in pairwise(runs))
        return next(filter(None, problems), None)

    def has_other_signing(self, before: Sequence[Reading], after: Sequence[Reading] = ()) -> bool:
        """Return whether the rest before or after a confirmation is broken for long."""
        rests = self._language.no_signs
        # The end sign of the message may still be held when the read-back comes.
        longest = max(
            _longest_break(before, rests | {self._language.end}), _longest_break(after, rests)
        )
        return longest >= self._settings.min_other_sign - ROUNDING

    def _long_hold_problem(self, hold: Hold, readings: Sequence[Reading], run: range) -> str | None:
        """Return why a confirmation that needs a long hold could be an everyday sign."""
        needed, rest = self._language.confirm_hold, self._settings.min_reading_rest
        if not needed:
            return None
        if not hold.was_kept_for(needed):
            return f"hold {hold.label} clearly for over {needed:g} s"
        rests = self._language.no_signs
        accepted = [each if each.accepted else each._replace(label=NONE) for each in readings]
        longest_other = _longest_break(accepted, rests | {hold.label, self._language.end})
        if longest_other >= self._settings.min_interruption - ROUNDING:
            return OTHER_SIGNING
        rested = _seconds([each for each in readings[: run.start] if each.label in rests])
        if rested < rest - ROUNDING:
            return f"first lower the hand for over {rest:g} s, and read the message"
        return None

    def _may_be_joined(self, frames: "_Frames", runs: Sequence[range]) -> bool:
        """Return whether one of the holds could be two signs that were read as one."""
        if len(runs) == 1:
            return False  # no message with one faulty sign leaves only this one: see language.py
        settings = self._settings
        lengths = [frames.estimated_seconds(run) for run in runs]
        if max(lengths) > settings.max_hold_ratio * min(lengths):
            return True
        if not all(map(frames.is_unbroken, runs)):
            return max(lengths) > settings.max_hold
        is_long = [frames.seen_seconds(run) > settings.max_hold for run in runs]
        return any(is_long) and not all(is_long)  # if every hold is long, the diver is just slow

    def _gap_problem(self, frames: "_Frames", gap: range) -> str | None:
        """Return why the gap between two signs of the confirmation could hide an order."""
        settings, following = self._settings, frames.readings[gap.stop]
        within = frames.readings[gap.start : gap.stop]
        time_between = _seconds(within) + following.seconds
        longest_between = max(settings.max_time_between, settings.max_gap + frames.period)
        is_long = frames.seen_seconds(gap) > settings.max_gap or time_between > longest_between
        if is_long or any(map(self._is_whole_order, within)):
            return f"a sign may have been missed before {following.label}"
        if not within and time_between <= settings.min_gap + ROUNDING:
            return f"lower the hand briefly before {following.label}"
        return None

    def _is_whole_order(self, reading: Reading) -> bool:
        """Return whether the frame could be all that is left of a message's only order."""
        rule = self._language.orders.get(self._language.phrases.get((reading.label,), ""))
        return bool(reading.accepted and rule and (rule.optional or not rule.numbers))


class _Frames:
    """Measures runs of frames. A run is a range of indices into `readings`."""

    def __init__(self, readings: Sequence[Reading], allowance: float) -> None:
        self.readings = readings
        self.period = median(each.seconds for each in readings)
        self._allowance = min(allowance, self.period)

    def run_of(self, hold: Hold) -> range:
        """Return a hold's frames, from the first that shows its sign to the last."""
        start, end = hold.span
        own = [
            index
            for index, each in enumerate(self.readings)
            if start <= each.stamp <= end and each.label == hold.label
        ]
        return range(own[0], own[-1] + 1) if own else range(0)

    def is_unbroken(self, run: range) -> bool:
        """Return whether all frames of the run have the same label."""
        return len({self.readings[index].label for index in run}) == 1

    def seen_seconds(self, run: range) -> float:
        """Return the length that the frames prove. A lost frame beside them adds nothing."""
        return self._first_to_last(run) + self._allowance if run else 0.0

    def estimated_seconds(self, run: range) -> float:
        """Return the likeliest length: each end lies halfway between two frames."""
        before = self.readings[run.start].seconds
        after = self.readings[run.stop].seconds if run.stop < len(self.readings) else self.period
        return self._first_to_last(run) + (before + after) / 2

    def _first_to_last(self, run: range) -> float:
        return _seconds(self.readings[run.start + 1 : run.stop])


def _seconds(readings: Sequence[Reading]) -> float:
    return sum(each.seconds for each in readings)


def _longest_break(readings: Sequence[Reading], rests: frozenset[str]) -> float:
    """Return the seconds of the longest stretch of frames whose labels are not among `rests`."""
    runs = groupby(readings, lambda each: each.label in rests)
    return max((_seconds(list(run)) for is_rest, run in runs if not is_rest), default=0.0)
