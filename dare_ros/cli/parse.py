"""`dare parse`."""

import io
import json
import sys
from typing import Annotated

import typer

from dare_ros.caddian.grammar import Grammar, GrammarError, Limits, Order
from dare_ros.caddian.language import load_language
from dare_ros.cli.options import LanguageFile

_DEFAULTS = Limits()


def _as_json(order: Order) -> dict[str, object]:
    fields: dict[str, object] = {"action": order.action, "numbers": order.numbers}
    return fields | {"here": True} if order.here else fields


def parse(
    max_move: Annotated[
        int, typer.Option(min=1, max=100000, help="Longest move, in metres.")
    ] = _DEFAULTS.max_move,
    max_mosaic_side: Annotated[
        int, typer.Option(min=1, max=100000, help="Longest mosaic side, in metres.")
    ] = _DEFAULTS.max_mosaic_side,
    language: LanguageFile = None,
) -> None:
    """Check a sentence on each line of standard input; print a JSON line for each."""
    limits = Limits(max_move=max_move, max_mosaic_side=max_mosaic_side)
    grammar = Grammar(load_language(language or ""), limits)
    spellings = {sign.casefold(): sign for sign in grammar.language.signs}
    for line in io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "replace"):
        signs = [spellings.get(word, word) for word in line.casefold().split()]
        try:
            orders, reason = grammar.parse(signs), ""
        except GrammarError as error:
            orders, reason = (), str(error)
        verdict = {
            "valid": not reason,
            "orders": [_as_json(order) for order in orders],
            "reason": reason,
        }
        print(json.dumps(verdict), flush=True)
