"""The grammar, read one sign at a time so that a slip is reported where it is made.

message := (start_comm order)+ end_comm
order   := (up | down | backwards) number | mosaic number number
         | photo [number | here] | carry | boat | here
number  := (one | two | three | four | five)+ num_delimiter
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from pydantic import Field

from onboard_common.models.folder import Record

START, END, DELIMITER = "start_comm", "end_comm", "num_delimiter"
DIGITS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
# The fewest and the most numbers that each action takes.
NUMBER_COUNTS = {
    "up": (1, 1),
    "down": (1, 1),
    "backwards": (1, 1),
    "mosaic": (2, 2),
    "photo": (0, 1),
    "carry": (0, 0),
    "boat": (0, 0),
    "here": (0, 0),
}
SIGNS = frozenset({START, END, DELIMITER, *DIGITS, *NUMBER_COUNTS})
MAX_ORDERS = 32


class Limits(Record):
    max_move: int = Field(
        10, ge=1, le=100000, description="Longest move and highest photo altitude, in metres."
    )
    max_mosaic_side: int = Field(
        50, ge=1, le=100000, description="Longest side of a mosaic, in metres."
    )


class GrammarError(ValueError):
    """The signs are not a message. The text is for the diver."""


class LimitError(GrammarError):
    """The message asks for more than is allowed."""


@dataclass(frozen=True)
class Order:
    action: str
    numbers: tuple[int, ...] = ()
    here: bool = False

    def __str__(self) -> str:
        size = " by ".join(f"{number} m" for number in self.numbers)
        return f"{self.action} {'here' if self.here else size}".strip()


@dataclass(frozen=True)
class Message:
    """A message so far. `then` returns it one sign longer, or raises GrammarError."""

    limits: Limits
    signs: tuple[str, ...] = ()
    orders: tuple[Order, ...] = ()
    open_number: int = 0  # no digit is zero, so zero means that none is open

    @property
    def is_whole(self) -> bool:
        return self.signs[-1:] == (END,)

    def then(self, *signs: str) -> "Message":
        message = self
        for sign in signs:
            message = replace(message._apply(sign), signs=(*message.signs, sign))
        return message

    def allows(self, *signs: str) -> bool:
        """Whether these signs could come next, limits aside."""
        try:
            self.then(*signs)
        except GrammarError as error:
            return isinstance(error, LimitError)
        return True

    def takes(self, *signs: str) -> bool:
        """Whether these signs could come next, within the limits."""
        try:
            self.then(*signs)
        except GrammarError:
            return False
        return True

    def _expected(self) -> dict[str, Iterable[str]]:
        if not self.signs:
            return {START: [START]}
        if self.is_whole:
            return {}
        if self.signs[-1] == START:
            return {"an order": NUMBER_COUNTS}
        if self.open_number:
            return {"a digit": DIGITS, DELIMITER: [DELIMITER]}
        order = self.orders[-1]
        fewest, most = NUMBER_COUNTS[order.action]
        expected: dict[str, Iterable[str]] = {}
        if len(order.numbers) < most and not order.here:
            expected["a digit"] = DIGITS
        if self.signs[-1] == "photo":
            expected["here"] = ["here"]
        if len(order.numbers) >= fewest:
            expected |= {START: [START], END: [END]}
        return expected

    def _apply(self, sign: str) -> "Message":
        if sign not in SIGNS:
            raise GrammarError(f"{sign[:40]!r} is not a CADDIAN sign")
        expected = self._expected()
        if not any(sign in group for group in expected.values()):
            place = f"after {self.signs[-1]}" if self.signs else "first"
            raise GrammarError(f"expected {' or '.join(expected) or 'nothing'} {place}, not {sign}")
        if sign in (START, END):
            return self
        if self.signs[-1] == START:
            if len(self.orders) == MAX_ORDERS:
                raise LimitError(f"a message holds at most {MAX_ORDERS} orders")
            return replace(self, orders=(*self.orders, Order(sign)))
        *earlier, order = self.orders
        if sign in DIGITS:
            number = 10 * self.open_number + DIGITS[sign]
            limit = (
                self.limits.max_mosaic_side if order.action == "mosaic" else self.limits.max_move
            )
            if number > limit:
                raise LimitError(f"{order.action} {number} m is past the limit of {limit} m")
            return replace(self, open_number=number)
        if sign == DELIMITER:
            order = replace(order, numbers=(*order.numbers, self.open_number))
        return replace(self, orders=(*earlier, replace(order, here=sign == "here")), open_number=0)


def parse(signs: Iterable[str], limits: Limits) -> tuple[Order, ...]:
    message = Message(limits).then(*signs)
    if not message.is_whole:
        raise GrammarError(f"the message does not end with {END}" if message.signs else "no signs")
    return message.orders


def read_back(orders: Iterable[Order]) -> str:
    return ", then ".join(map(str, orders))
