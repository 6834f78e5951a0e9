"""The `dare parse` command, which checks typed sentences against the grammar."""

import io
import json
import sys
from typing import Annotated

import typer

from dare_ros.caddian.grammar import Grammar, GrammarError, Limits, Order
from dare_ros.caddian.language import load_language
from dare_ros.cli.options import LanguageFile

_DEFAULT_LIMITS = Limits()


def parse(
    max_move: Annotated[
        int, typer.Option(min=1, max=100000, help="Refuse a move longer than this, in metres.")
    ] = _DEFAULT_LIMITS.max_move,
    max_mosaic_side: Annotated[
        int,
        typer.Option(min=1, max=100000, help="Refuse a mosaic with a longer side, in metres."),
    ] = _DEFAULT_LIMITS.max_mosaic_side,
    language: LanguageFile = "",
) -> None:
    """Check typed sentences of signs against the grammar.

    It reads one sentence from each line of standard input, and answers with one line of JSON.
    """
    limits = Limits(max_move=max_move, max_mosaic_side=max_mosaic_side)
    grammar = Grammar(load_language(language), limits)
    spellings = {sign.casefold(): sign for sign in grammar.language.signs}
    for line in io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "replace"):
        signs = [spellings.get(word, word) for word in line.casefold().split()]
        try:
            orders, reason = grammar.parse(signs), ""
        except GrammarError as error:
            orders, reason = (), str(error)
        verdict = {
            "valid": not reason,
            "orders": [_order_fields(order) for order in orders],
            "reason": reason,
        }
        print(json.dumps(verdict), flush=True)


def _order_fields(order: Order) -> dict[str, object]:
    fields: dict[str, object] = {"action": order.action, "numbers": order.numbers}
    return fields | {"here": True} if order.here else fields
