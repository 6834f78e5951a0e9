"""Turn the messages in a bag of results back into the objects that they were made from."""

import math
from typing import Any

from dare_ros.caddian.grammar import Order
from dare_ros.caddian.language import Language
from dare_ros.caddian.reports import Cause, Command, Refusal, Report, Sign, Span, State, Status
from dare_ros.divers.findings import Diver, Position
from dare_ros.signs.action import Action, Guess, Hand
from onboard_common.errors import BadFrameError

# The names of the message types that caddian_node publishes, and of all that a replay reads.
REPORTS = {"DiverSign": Sign, "DiverStatus": Status, "DiverCommand": Command}
MESSAGES = ("DiverAction", "DiverArray", *REPORTS)


def read_action(message: Any) -> Action:
    """Return the action in a DiverAction message."""
    box = (message.hand_x_min, message.hand_y_min, message.hand_x_max, message.hand_y_max)
    labels, values = message.labels, message.probabilities.tolist()
    probabilities = dict(zip(labels, values, strict=True)) if len(labels) == len(values) else {}
    guesses = {
        each.diver_id: Guess(each.label, each.score, each.accepted)
        for each in message.divers
        if each.diver_id
    }
    hand = Hand(box, None) if message.hand_known else None
    diver_id = message.diver_id or None
    return Action(
        message.label, message.score, message.accepted, hand, probabilities, diver_id, guesses
    )


def read_divers(message: Any) -> list[Diver]:
    """Return the divers in a DiverArray message, with what the review page shows of them."""
    return [
        Diver(
            (each.x_min, each.y_min, each.x_max, each.y_max),
            each.score,
            position=Position(
                range=each.range if each.range_known else None, is_estimate=each.range_estimated
            ),
            track_id=each.track_id,
        )
        for each in message.divers
    ]


def read_report(name: str, message: Any, language: Language) -> Report:
    """Return the command, sign or status in a message whose type is `name`, a key of REPORTS.

    `language` supplies the orders' units. Raises BadFrameError for values that no node publishes.
    """
    if name == "DiverCommand":
        return _read_command(message, language)
    return _read_sign(message) if name == "DiverSign" else _read_status(message)


def _read_command(message: Any, language: Language) -> Command:
    orders = tuple(_read_order(each, language) for each in message.orders)
    return Command(message.id, orders, message.confidence, message.diver_id)


def _read_sign(message: Any) -> Sign:
    if not 0 <= message.length < math.inf:
        raise BadFrameError(f"a sign of {message.length} seconds")
    return Sign(message.label, _nanoseconds(message.start), message.length, message.confidence)


def _read_status(message: Any) -> Status:
    try:
        state, refusal, cause = State(message.state), Refusal(message.refusal), Cause(message.cause)
    except ValueError as error:
        raise BadFrameError(str(error)) from None
    return Status(
        state,
        message.text,
        refusal,
        tuple(message.signs),
        message.read_back,
        cause=cause,
        reason=message.reason,
        diver_id=message.diver_id,
        signing=Span(_nanoseconds(message.signing_start), _nanoseconds(message.signing_end)),
        fault=Span(_nanoseconds(message.fault_start), _nanoseconds(message.fault_end)),
    )


def _nanoseconds(time: Any) -> int:
    return int(time.sec) * 10**9 + int(time.nanosec)


def _read_order(message: Any, language: Language) -> Order:
    rule = language.orders.get(message.name)
    numbers = tuple(message.numbers.tolist())
    return Order(message.name, numbers, message.here, rule.unit if rule else "")
