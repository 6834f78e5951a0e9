"""A language file to start from, in which each new sign has a meaning."""

from collections.abc import Sequence

import yaml

from dare_ros.caddian.language import STOP, load_language

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_HEADING = """\
# Each new sign is an order without numbers, a digit if it is named like one, or the stop.
# `forward: {numbers: 1, limit: 20}` takes a number. docs/language.md has the rest.
"""


def is_stop(label: str) -> bool:
    """Whether holding that sign stops the vehicle, in a drafted language."""
    return label.casefold() == STOP or label in load_language().immediate


def draft_language(labels: Sequence[str]) -> str:
    """CADDIAN's own are repeated, since a key that is given replaces its value."""
    caddian = load_language()
    values = {name: value for value, word in enumerate(_DIGITS) for name in (word, str(value))}
    new = [label for label in labels if label not in caddian.signs]
    stops = {sign: {"order": STOP} for sign in new if is_stop(sign)}
    kept = caddian.model_dump(exclude_defaults=True)
    content = {
        "digits": kept["digits"] | {sign: values[sign] for sign in new if sign in values},
        "orders": kept["orders"] | {sign: {} for sign in new if sign not in {*values, *stops}},
        "immediate": kept["immediate"] | stops,
    }
    return _HEADING + yaml.safe_dump(
        content, allow_unicode=True, default_flow_style=None, sort_keys=False
    )
