"""The grammar of a language, read one sign at a time so that a slip is reported where it is made.

message := (start order)+ end
order   := the order's phrase, which is usually one sign, then its numbers or `here`
number  := digit+ delimiter

In a language without a start sign, a message is `order end`. In one without a delimiter, a number
is one digit.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from pydantic import Field

from dare_ros.caddian.language import HERE, MAX_NUMBER, Language
from onboard_common.settings import Record

MAX_ORDERS = 32
MAX_DIGITS = len(str(MAX_NUMBER))


class Limits(Record):
    """The largest numbers that an order may have."""

    max_move: int = Field(
        10, ge=1, le=MAX_NUMBER, description="Longest move and highest photo altitude, in metres."
    )
    max_mosaic_side: int = Field(
        50, ge=1, le=MAX_NUMBER, description="Longest side of a mosaic, in metres."
    )


class GrammarError(ValueError):
    """The signs are not a message. The text is for the diver."""


class LimitError(GrammarError):
    """The message asks for more than is allowed."""


@dataclass(frozen=True)
class Order:
    """One step of a mission, such as `up 2 m`. Its string is what is read back to the diver."""

    action: str
    numbers: tuple[int, ...] = ()
    here: bool = False  # whether the sign `here` stood in place of the numbers
    unit: str = field(default="m", compare=False)

    def __str__(self) -> str:
        size = " by ".join(f"{number} {self.unit}".strip() for number in self.numbers)
        return f"{self.action} {HERE if self.here else size}".strip()


@dataclass(frozen=True)
class Message:
    """A message as far as it has been signed. Its signs determine the other fields."""

    signs: tuple[str, ...] = ()
    orders: tuple[Order, ...] = field(default=(), compare=False)
    digits: str = field(default="", compare=False)  # of a number that is not yet delimited
    # The signs of the last order's phrase, until another sign follows. While they stand for no
    # order yet, that order's action is empty.
    phrase: tuple[str, ...] = field(default=(), compare=False)


class Grammar:
    """An incremental parser. It has no state: `extend` takes a message and returns a longer one."""

    def __init__(self, language: Language, limits: Limits) -> None:
        self.language, self._limits = language, limits

    def expected(self, message: Message) -> dict[str, Iterable[str]]:
        """Return the signs that could come next, limits aside.

        They are grouped under the words that an error message uses for them, such as "a digit".
        """
        language = self.language
        start, end, delimiter = language.start, language.end, language.delimiter
        if self._expects_order(message):
            return {"an order": language.signs_after(())}
        if start and not message.signs:
            return {start: [start]}
        if message.signs[-1] == end:
            return {}
        if not message.orders:  # a team's own confirmation
            return {sign: [sign] for sign in language.confirmation[len(message.signs) :][:1]}
        if delimiter and message.digits:
            return {"a digit": language.digits, delimiter: [delimiter]}
        order = message.orders[-1]
        expected = self._expected_after(order) if order.action else {}
        return expected | {sign: [sign] for sign in self._phrase_goes_on(message)}

    def _expects_order(self, message: Message) -> bool:
        """Return whether the next sign must begin an order's phrase."""
        if not message.orders:
            return message.signs == self.language.opening
        return message.signs[-1] == self.language.start

    def _phrase_goes_on(self, message: Message) -> list[str]:
        """Return the signs that would make the last order's phrase longer."""
        return self.language.signs_after(message.phrase) if message.phrase else []

    def expects_digit(self, message: Message) -> bool:
        """Return whether a digit could come next, limits aside."""
        return any(group is self.language.digits for group in self.expected(message).values())

    def _expected_after(self, order: Order) -> dict[str, Iterable[str]]:
        """Return the signs that could follow an order's phrase, or one of its arguments."""
        language = self.language
        rule = language.orders[order.action]
        is_bare = not order.numbers and not order.here
        expected: dict[str, Iterable[str]] = {}
        if len(order.numbers) < rule.numbers and not order.here:
            expected["a digit"] = language.digits
        if rule.here and is_bare:
            expected[HERE] = [HERE]
        if order.here or len(order.numbers) == rule.numbers or (rule.optional and is_bare):
            expected |= {sign: [sign] for sign in (*language.opening, language.end)}
        return expected

    def extend(self, message: Message, sign: str) -> Message:
        """Return the message with one more sign. Raise GrammarError if it cannot come next."""
        self._check_expected(message, sign)
        language = self.language
        signs, orders = (*message.signs, sign), message.orders
        if sign in (language.start, language.end):
            return Message(signs, orders)
        if self._expects_order(message):
            if len(orders) == MAX_ORDERS:
                raise LimitError(f"a message holds at most {MAX_ORDERS} orders")
            return self._with_phrase(signs, orders, (sign,))
        if sign in self._phrase_goes_on(message):
            return self._with_phrase(signs, orders[:-1], (*message.phrase, sign))
        order, digits = orders[-1], message.digits
        if sign in language.digits:
            digits += str(language.digits[sign])
            self._check_limit(order, digits)
            if language.delimiter:
                return Message(signs, orders, digits)
        if digits:
            order = replace(order, numbers=(*order.numbers, int(digits)))
        else:
            order = replace(order, here=True)
        return Message(signs, (*orders[:-1], order))

    def _with_phrase(
        self, signs: tuple[str, ...], earlier: tuple[Order, ...], phrase: tuple[str, ...]
    ) -> Message:
        """Return the message whose `earlier` orders are followed by the one with this phrase."""
        name = self.language.phrases.get(phrase)
        order = Order(name, unit=self.language.orders[name].unit) if name else Order("")
        return Message(signs, (*earlier, order), phrase=phrase)

    def _check_expected(self, message: Message, sign: str) -> None:
        if sign not in self.language.signs:
            raise GrammarError(f"{sign[:40]!r} is not a sign of the language")
        expected = self.expected(message)
        if not any(sign in group for group in expected.values()):
            place = f"after {message.signs[-1]}" if message.signs else "first"
            raise GrammarError(f"expected {' or '.join(expected) or 'nothing'} {place}, not {sign}")

    def _check_limit(self, order: Order, digits: str) -> None:
        """Raise LimitError if the digits so far already make too large a number for the order."""
        limit = self.language.orders[order.action].limit
        most = limit if isinstance(limit, int) else getattr(self._limits, limit)
        if int(digits) > most:
            asked = replace(order, numbers=(int(digits),))
            raise LimitError(f"{asked} is past the limit of {most} {order.unit}".strip())
        if len(digits) > MAX_DIGITS:
            raise LimitError(f"a number has at most {MAX_DIGITS} digits")

    def parse(self, signs: Iterable[str]) -> tuple[Order, ...]:
        """Return the orders of a complete message. Raise GrammarError if it is not valid."""
        message = Message()
        for sign in signs:
            message = self.extend(message, sign)
        if message.signs[-1:] != (self.language.end,):
            lack = f"the message does not end with {self.language.end}"
            raise GrammarError(lack if message.signs else "no signs")
        return message.orders


def read_back(orders: Iterable[Order]) -> str:
    """Return a mission in words, such as "up 2 m, then photo"."""
    return ", then ".join(map(str, orders))
