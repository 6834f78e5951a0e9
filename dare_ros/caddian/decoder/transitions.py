"""The transition model: how a path can go on, and what the whole path then costs.

There are four kinds of transition:

    end_hold      a hold ends, and a gap begins
    begin_hold    a gap ends, and a hold begins; this is where the grammar is applied
    resume_hold   a gap turns out to have been a dropout within one hold
    time_out      a gap has lasted so long that it changes the grammar state

`begin_hold` also yields the paths that end in a refusal. They are what makes the decoder safe: a
message is accepted only if it explains the frames much better than they do.
"""

from collections.abc import Iterator
from functools import lru_cache

from dare_ros.caddian.clock import ROUNDING
from dare_ros.caddian.decoder.evidence import REST, Totals
from dare_ros.caddian.decoder.pace import DurationModel
from dare_ros.caddian.decoder.paths import IDLE, Ending, Hold, Path
from dare_ros.caddian.decoder.settings import DecoderSettings
from dare_ros.caddian.grammar import Grammar, GrammarError, LimitError, Message
from dare_ros.caddian.language import UNKNOWN
from dare_ros.caddian.reports import Refusal

KEPT_HOLDS = 8  # outside a message, so that endless signing takes no more memory
MAX_UNSEEN_SIGNS = 2  # in one gap
CACHED_MESSAGES = 4096
MISSED_START = "the start of the message may have been missed"
Rejection = tuple[Refusal, str]  # why a sign cannot come next


class Transitions:
    """The transitions for one grammar. `labels` names each symbol."""

    def __init__(
        self, grammar: Grammar, labels: tuple[str, ...], settings: DecoderSettings
    ) -> None:
        self._grammar, self._language = grammar, grammar.language
        self._labels, self._settings = labels, settings
        self.durations = DurationModel(settings)
        self.may_confirm = False  # whether a message waits, so that a confirmation is no slip
        self._extend = lru_cache(CACHED_MESSAGES)(self._extend_uncached)
        self._count_unseen = lru_cache(CACHED_MESSAGES)(self._count_unseen_uncached)

    def cost(self, path: Path, now: Totals, is_over: bool = False) -> float:
        """Return the cost of the whole path: its past, and its present segment up to `now`.

        Unless the segment `is_over`, it is not penalised for being short.
        """
        start, symbol = path.start, path.symbol
        seconds = now.time - start.time
        cost = path.cost + now.costs[symbol] - start.costs[symbol]
        if symbol == REST:
            return cost + self._gap_cost(path, seconds, is_over)
        frames = now.frames - start.frames
        return cost + self.durations.hold_cost(path.pace, seconds, frames, is_over)

    def present_hold(self, path: Path, now: Totals) -> Hold:
        """Return the hold that the path is in, as if it ended `now`."""
        return Hold(self._labels[path.symbol], path.symbol, path.start, now)

    def is_clear(self, hold: Hold) -> bool:
        """Return whether a hold was seen well enough to be part of a command."""
        settings = self._settings
        return (
            hold.seconds >= settings.min_hold
            and hold.accepted_frames >= settings.min_accepted_frames
            and hold.total_probability(hold.symbol) > settings.min_total_probability
        )

    def end_hold(self, path: Path, now: Totals) -> Path:
        """Return the path on which the present hold ends `now`."""
        hold = self.present_hold(path, now)
        earlier = path.holds[-KEPT_HOLDS:] if path.is_garbage else path.holds
        gap = path._replace(
            cost=self.cost(path, now, is_over=True),
            symbol=REST,
            start=now,
            holds=(*earlier, hold),
            before_gap=path,
        )
        is_end = hold.label == self._language.end
        if path.message is None:
            if is_end and self.is_clear(hold):
                return self._after_stray_end(gap)
        elif is_end or path.message.signs == self._language.confirmation:
            # A diver may hold the last sign until the vehicle answers, so the pace ignores it.
            return gap._replace(message=IDLE, signing_start=None)
        return gap._replace(pace=self.durations.after_hold(path.pace, hold.seconds))

    def begin_hold(self, gap: Path, symbol: int, now: Totals) -> Iterator[Path]:
        """Yield the paths on which this gap ends `now`, and a hold of `symbol` begins."""
        sign, seconds = self._labels[symbol], now.time - gap.start.time
        cost = gap.cost + now.costs[REST] - gap.start.costs[REST] + self._settings.sign_cost
        if gap.holds and gap.holds[-1].symbol == symbol:
            if seconds == 0:
                return  # that is the same hold going on
            cost, seconds = self._as_repeat(gap, cost, seconds)
        begun = self._after_gap(gap, symbol, now, cost, seconds)
        if gap.message is None:
            yield begun
            return
        if self._is_everyday_end(gap, sign, now):
            yield begun._replace(signing_start=None)
            return
        extended = self._extend(gap.message, sign, self.may_confirm)
        if isinstance(extended, Message):
            yield self._with_valid_sign(begun, extended)
            if extended.signs == self._language.confirmation:
                return  # confirmation.py rules out an unseen sign here, by a stricter test
        else:
            yield self._with_slip(begun, extended)
        if not gap.is_idle and (unseen := self._count_unseen(gap.message, sign)):
            yield self._with_unseen_signs(begun, gap, unseen, cost, seconds)

    def resume_hold(self, gap: Path, symbol: int, now: Totals) -> Iterator[Path]:
        """Yield the path on which this gap was only a dropout within the hold before it.

        A classifier sometimes loses a hand for most of a second. That is assumed only where the
        grammar leaves no other valid reading, so that it can never join two signs of a message.
        """
        held, settings = gap.before_gap, self._settings
        if not held or held.symbol != symbol or not held.message or not held.message.orders:
            return
        if not settings.repeat_gap <= now.time - gap.start.time <= settings.max_dropout + ROUNDING:
            return
        if self._could_come_again(held.message, self._labels[symbol]):
            return
        # The dropout's frames cost what they would in a gap, rather than what misreads cost.
        as_gap, as_hold = (now.costs[each] - gap.start.costs[each] for each in (REST, symbol))
        yield held._replace(cost=held.cost + as_gap - as_hold + settings.dropout_cost)

    def time_out(self, path: Path, now: Totals) -> Path:
        """Return the path after what a long gap does, or the same object if it does nothing.

        A long gap drops an unfinished message. A long gap in the garbage state makes it idle.
        """
        if path.symbol != REST or path.message is IDLE:
            return path
        settings, seconds = self._settings, now.time - path.start.time + ROUNDING
        if path.is_garbage:
            has_rested = seconds >= (path.rest_needed or settings.quiet_time)
            return path._replace(message=IDLE, signing_start=None) if has_rested else path
        if seconds <= settings.message_timeout:
            return path
        path = path.refused(
            now.time, Refusal.TIMEOUT, f"no sign for {settings.message_timeout:g} s"
        )
        # The diver may yet go on with the tail of the message, so the quiet time starts now.
        return path._replace(rest_needed=settings.message_timeout + settings.quiet_time)

    def _gap_cost(self, path: Path, seconds: float, is_over: bool = True) -> float:
        """Return the cost of a gap's length. A rest between messages may have any."""
        if path.message is IDLE:
            return 0.0
        cost = self.durations.gap_cost(path.pace, seconds, is_over)
        follows_slip = path.message is None and path.endings
        return min(cost, self._settings.gap_after_slip_cost) if follows_slip else cost

    def _is_everyday_end(self, gap: Path, sign: str, now: Totals) -> bool:
        """Return whether `sign` is the end sign between messages, and is no slip or confirmation.

        In a language without a start sign, divers also show the end sign to each other. It can be a
        confirmation only after a rest, so that a dropout within one long hold makes no second one.
        """
        language = self._language
        if language.start or sign != language.end or not gap.is_idle:
            return False
        has_rested = now.time - gap.start.time + ROUNDING >= self._settings.short_rest
        return not (self.may_confirm and has_rested and language.confirmation == (sign,))

    def _after_stray_end(self, gap: Path) -> Path:
        """Leave the garbage state, because the diver has ended whatever they were signing."""
        *earlier, end = gap.holds
        if not gap.endings:
            ending = Ending(
                end.start.time, IDLE, gap.signing_start, Refusal.NOT_READY, MISSED_START
            )
            gap = gap._replace(endings=(ending,))
        language = self._language
        if language.delimiter and earlier and earlier[-1].label in language.digits:
            # After a digit it is often a misread delimiter, and the message goes on.
            return gap._replace(rest_needed=self._settings.short_rest)
        return gap._replace(message=IDLE, signing_start=None)

    def _as_repeat(self, gap: Path, cost: float, seconds: float) -> tuple[float, float]:
        """Adjust the cost and the length of a gap between two equal signs.

        A diver lowers the hand for longer there. A short gap is therefore unlikely, and the extra
        time is no sign of a slow pace.
        """
        settings = self._settings
        if seconds < settings.repeat_gap:
            cost += settings.hurry_cost
        usual = min(seconds, self.durations.usual_gap(gap.pace))
        return cost, max(seconds - settings.repeat_gap, usual)

    def _after_gap(self, gap: Path, symbol: int, now: Totals, cost: float, seconds: float) -> Path:
        """Return the path in its new hold, with the gap paid for but the grammar not applied."""
        settings, holds = self._settings, gap.holds
        if gap.is_idle:
            if holds and seconds < settings.short_rest:
                cost += settings.hurry_cost
            pace = self.durations.for_new_message(gap.pace)
            holds = holds if gap.endings else holds[-KEPT_HOLDS:]
        else:
            cost += self._gap_cost(gap, seconds)
            pace = self.durations.after_gap(gap.pace, seconds)
        return Path(
            cost=cost,
            symbol=symbol,
            start=now,
            message=gap.message,
            pace=pace,
            holds=holds,
            endings=gap.endings,
            is_digit=self._may_be_digit(gap, self._labels[symbol]),
            signing_start=gap.signing_start or now,
        )

    def _with_valid_sign(self, begun: Path, message: Message) -> Path:
        """Put the new sign into the message. The sign that completes it also adds an ending."""
        language, endings = self._language, begun.endings
        if message.signs[-1] == language.end or message.signs == language.confirmation:
            endings = (*endings, Ending(begun.start.time, message, begun.signing_start))
        return begun._replace(message=message, endings=endings)

    def _with_slip(self, begun: Path, rejection: Rejection) -> Path:
        """Explain an ungrammatical sign as the diver's slip, which refuses the message."""
        slip = begun._replace(cost=begun.cost + self._settings.slip_cost)
        if slip.is_idle and slip.endings and not slip.endings[-1].refusal:
            # The diver goes on signing, so what looked like the end of a message was not.
            *earlier, ending = slip.endings
            slip = slip._replace(
                message=ending.message, endings=tuple(earlier), signing_start=ending.signing_start
            )
            last_sign = ending.message.signs[-1]
            rejection = Refusal.UNCLEAR_SIGN, f"the signing went on after {last_sign}"
        return slip.refused(begun.start.time, *rejection)

    def _with_unseen_signs(
        self, begun: Path, gap: Path, unseen: int, cost: float, seconds: float
    ) -> Path:
        """Explain the gap as hiding `unseen` signs, which refuses the message.

        `cost` is the path's cost without that of the gap's length.
        """
        cost += unseen * self._settings.unseen_cost
        cost += self.durations.hiding_cost(gap.pace, seconds, unseen)
        sign = self._labels[begun.symbol]
        reason = f"a sign may have been missed before {sign}: keep an even pace"
        hiding = begun._replace(cost=cost, pace=gap.pace)
        return hiding.refused(begun.start.time, Refusal.UNCLEAR_SIGN, reason)

    def _extend_uncached(
        self, message: Message, sign: str, may_confirm: bool = False
    ) -> Message | Rejection:
        """Return the message with one more sign, or why that sign cannot come next."""
        language, signs = self._language, (*message.signs, sign)
        begins_confirmation = signs == language.confirmation[: len(signs)]
        if begins_confirmation and (may_confirm or sign != language.end):
            return Message(signs)
        if sign == UNKNOWN:
            return Refusal.UNCLEAR_SIGN, "a sign was unclear, or is not in the language"
        try:
            return self._grammar.extend(message, sign)
        except GrammarError as error:
            return Refusal.LIMIT if isinstance(error, LimitError) else Refusal.GRAMMAR, str(error)

    def _count_unseen_uncached(self, message: Message, sign: str) -> int:
        """Return the fewest signs that could stand between the message and `sign`, or else 0."""
        messages = [message]
        for count in range(1, MAX_UNSEEN_SIGNS + 1):
            extended = [
                IDLE if unseen == self._language.end else self._extend(before, unseen)
                for before in messages
                for group in self._grammar.expected(before).values()
                for unseen in group
            ]
            messages = [each for each in extended if isinstance(each, Message)]
            if any(isinstance(self._extend(each, sign), Message) for each in messages):
                return count
        return 0

    def _could_come_again(self, message: Message, sign: str) -> bool:
        """Return whether the message's last sign could follow itself, or follow unseen signs."""
        return sign in self._language.digits or bool(self._count_unseen(message, sign))

    def _may_be_digit(self, gap: Path, sign: str) -> bool:
        """Return whether `sign` is a digit, and a digit could follow this gap, limits aside.

        The stop detector asks this, because an open palm is both the digit five and the stop sign.
        """
        language = self._language
        if sign not in language.digits:
            return False
        if gap.message is not None:
            return self._grammar.expects_digit(gap.message)
        # The garbage state has no parse, so judge by the last sign that was held properly.
        min_hold = self._settings.min_hold
        held = [hold for hold in gap.holds if hold.confidence * hold.seconds > min_hold]
        last = held[-1].label if held else language.end
        if last in language.order_signs:
            named = (name for phrase, name in language.phrases.items() if phrase[-1] == last)
            return any(language.orders[name].numbers for name in named)
        if last in language.digits:  # a stray digit, such as a misread palm, begins no number
            return gap.is_digit and bool(language.delimiter)
        return last not in (language.start, language.end)
