"""A language file to start from, in which each new sign has a meaning."""

from collections.abc import Sequence

import yaml

from dare_ros.caddian.language import load_language

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_HEADING = """\
# Each new sign is an order without numbers, or a digit if it is named like one.
# `forward: {numbers: 1, limit: 20}` takes a number. docs/language.md has the rest.
"""


def draft_language(labels: Sequence[str]) -> str:
    """CADDIAN's orders and digits are repeated, since a key that is given replaces its value."""
    caddian = load_language()
    values = {name: value for value, word in enumerate(_DIGITS) for name in (word, str(value))}
    new = [label for label in labels if label not in caddian.signs]
    orders = {name: rule.model_dump(exclude_defaults=True) for name, rule in caddian.orders.items()}
    content = {
        "digits": caddian.digits | {sign: values[sign] for sign in new if sign in values},
        "orders": orders | {sign: {} for sign in new if sign not in values},
    }
    return _HEADING + yaml.safe_dump(
        content, allow_unicode=True, default_flow_style=None, sort_keys=False
    )
