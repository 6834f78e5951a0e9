"""Draft a language file in which each newly taught sign has a meaning."""

from collections.abc import Sequence

import yaml
from pydantic import TypeAdapter, ValidationError

from dare_ros.caddian.language import STOP, Name, load_language

_DIGIT_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# The value of a sign that is named like a digit, as a word or as a numeral.
_DIGITS = {name: value for value, word in enumerate(_DIGIT_WORDS) for name in (word, str(value))}
_HEADING = """\
# Each new sign is an order without numbers, a digit if it is named like one, or the stop.
# `forward: {numbers: 1, limit: 20}` takes a number. docs/language.md has the rest.
"""


def is_valid_name(label: str) -> bool:
    """Return whether a language file may use that label as the name of a sign."""
    try:
        TypeAdapter(Name).validate_python(label)
    except ValidationError:
        return False
    return True


def is_stop(label: str) -> bool:
    """Return whether holding that sign stops the vehicle in a drafted language."""
    return label.casefold() == STOP or label in load_language().immediate


def draft_language(labels: Sequence[str], base: str = "caddian") -> str:
    """Return the YAML of the shipped language `base`, extended by the labels that it lacks.

    That language's own entries are repeated, since a key in a file replaces its whole value.
    """
    shipped = load_language(base)
    new_signs = [label for label in labels if label not in (*shipped.signs, *shipped.rests)]
    digits = {sign: _DIGITS[sign] for sign in new_signs if sign in _DIGITS}
    stops = {sign: {"order": STOP} for sign in new_signs if is_stop(sign)}
    orders = [sign for sign in new_signs if sign not in digits and sign not in stops]
    existing = shipped.model_dump(mode="json", exclude_defaults=True)
    # With no start sign, an order of one sign would look like the confirmation if it were missed.
    rules = {sign: {} if shipped.start else {"signs": [sign, sign]} for sign in orders}
    content = {
        "base": base,
        "digits": existing["digits"] | digits,
        "orders": existing["orders"] | rules,
        "immediate": existing["immediate"] | stops,
    }
    return _HEADING + yaml.safe_dump(
        content, allow_unicode=True, default_flow_style=None, sort_keys=False
    )
