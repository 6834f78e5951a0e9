"""A language: its signs, and what each means. docs/language.md describes its YAML file."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, ValidationError

from dare_ros.signs.tree import NONE
from onboard_common.settings import Record
from onboard_common.yaml_file import YamlFile

CADDIAN_FILE = Path(__file__).with_name("caddian.yaml")
HERE = "here"  # the sign that may stand in place of an order's numbers
STOP = "stop"  # the order that halts the vehicle
UNKNOWN = "unknown"  # stands for any label that the language lacks
MAX_NAME_LENGTH = 64  # characters
MAX_NUMBER = 100000
MAX_SIGNS = 100
MAX_CONFIRMATION_SIGNS = 3

Name = Annotated[str, StringConstraints(pattern=r"^[^\s,]+$", max_length=MAX_NAME_LENGTH)]
Seconds = Annotated[float, Field(ge=0.5, le=30)]


class OrderRule(Record):
    """The arguments that one order takes."""

    numbers: int = Field(0, ge=0, le=4)  # how many
    optional: bool = False  # the numbers may be left out
    here: bool = False  # the sign `here` may stand in their place
    # The largest number, or the name of the parameter that holds it.
    limit: Annotated[int, Field(ge=1, le=MAX_NUMBER)] | Literal["max_move", "max_mosaic_side"] = (
        "max_move"
    )
    unit: str = Field("m", max_length=16)  # for the read-back


class ImmediateRule(Record):
    """A sign that sends its order once it has been held, whatever else is going on."""

    order: Name
    hold: Seconds = 1.5
    hold_as_digit: Seconds = 4.0  # where the sign could be a digit of a message


class Language(Record):
    """The content of a language file. Every name is a label of the model."""

    start: Name  # begins each order
    end: Name  # ends a message
    delimiter: Name  # ends a number
    digits: dict[Name, Annotated[int, Field(ge=0, le=9)]]
    orders: dict[Name, OrderRule]
    immediate: dict[Name, ImmediateRule]
    rests: tuple[str, ...]  # labels that are no signing, besides `none`
    confirm: tuple[Name, ...] | None = None  # None stands for the start sign and the end sign

    @cached_property
    def confirmation(self) -> tuple[str, ...]:
        """The signs that confirm a message."""
        return self.confirm or (self.start, self.end)

    @cached_property
    def no_signs(self) -> frozenset[str]:
        """Every label that is no signing."""
        return frozenset({"", NONE, *self.rests})

    @cached_property
    def stop_signs(self) -> tuple[str, ...]:
        """The immediate signs whose order is stop."""
        return tuple(sign for sign, rule in self.immediate.items() if rule.order.lower() == STOP)

    @cached_property
    def signs(self) -> tuple[str, ...]:
        """Every sign of the language, once each."""
        return tuple(dict.fromkeys((*self.message_signs, *self.immediate, *self.confirmation)))

    @cached_property
    def message_signs(self) -> tuple[str, ...]:
        """The signs that can occur in a message."""
        here = [HERE] if any(rule.here for rule in self.orders.values()) else []
        framing = (self.start, self.end, self.delimiter)
        return tuple(dict.fromkeys((*framing, *self.digits, *self.orders, *here)))


def load_language(path: Path | str = "") -> Language:
    """Read a language file. Each top-level key that it lacks keeps its value from CADDIAN.

    An empty path gives CADDIAN itself. A bad file raises an InputError that names the line.
    """
    caddian = YamlFile(CADDIAN_FILE)
    file = YamlFile(Path(path).expanduser()) if path else caddian
    given = file.content
    if not isinstance(given, dict) or not given:
        raise file.error((), f"expected some of the keys {', '.join(Language.model_fields)}")
    try:
        language = Language.model_validate(caddian.content | _without_shorthand(given))
    except ValidationError as error:
        raise file.first_problem(error) from None
    _check_each_sign_has_one_meaning(language, file)
    _check_orders(language, file)
    if problem := _confirmation_problem(language):
        raise file.error(("confirm",), problem)
    return language


def _without_shorthand(given: dict[str, object]) -> dict[str, object]:
    """Expand `follow_me:` to an order with no numbers, and `confirm: ok` to a list."""
    if isinstance(confirm := given.get("confirm"), str):
        given = given | {"confirm": confirm.replace(",", " ").split()}
    if isinstance(orders := given.get("orders"), dict):
        return given | {"orders": {name: rule or {} for name, rule in orders.items()}}
    return given


def _confirmation_problem(language: Language) -> str | None:
    """Say how other signing could pass for the confirmation, if it could.

    The start sign and the end sign are safe by their timing alone: see `confirmation.py`.
    """
    signs = language.confirm
    if signs is None or signs == (language.start, language.end):
        return None
    if not 1 <= len(signs) <= MAX_CONFIRMATION_SIGNS:
        return f"a confirmation has from 1 to {MAX_CONFIRMATION_SIGNS} signs"
    folded = [sign.casefold() for sign in signs]
    reserved = dict.fromkeys((*language.no_signs, UNKNOWN), "is no sign")
    reserved |= dict.fromkeys(language.immediate, "acts by itself")
    reserved[language.end] = "ends every message"
    for sign, why in reserved.items():
        if sign.casefold() in folded:
            return f"not safe, since {sign} {why}"
    if len(set(folded)) < len(folded):
        return "not safe, since one long hold can look like the same sign twice"
    if set(folded) <= {sign.casefold() for sign in language.message_signs}:
        return "not safe, since a part of a message could look like it: use a sign of its own"
    return None


def _check_each_sign_has_one_meaning(language: Language, file: YamlFile) -> None:
    """Raise InputError if a sign is used twice. Only a digit may also be an immediate sign."""
    # Each use is a sign, and the path of its key in the file.
    uses: list[tuple[str, tuple[str, ...]]] = [
        *((getattr(language, key), (key,)) for key in ("start", "end", "delimiter")),
        *((sign, ("digits", sign)) for sign in language.digits),
        *((sign, ("orders", sign)) for sign in language.orders),
        *(
            (sign, ("immediate", sign))
            for sign in language.immediate
            if sign not in language.digits
        ),
        *((label, ("rests",)) for label in language.rests if label != NONE),
    ]
    # The user's own use of a sign comes last, so that the error has its line.
    uses.sort(key=lambda use: use[1][0] in file.content)
    meanings = {NONE: "no sign", UNKNOWN: "any label that the language lacks"}
    for sign, place in uses:
        if meaning := meanings.get(sign.casefold()):
            raise file.error(place, f"{sign} is already used for {meaning}")
        meanings[sign.casefold()] = f"`{place[0]}`"


def _check_orders(language: Language, file: YamlFile) -> None:
    """Raise InputError if there are too many orders or none, or if one could not be signed."""
    if len(language.signs) > MAX_SIGNS:
        raise file.error(("orders",), f"a language has at most {MAX_SIGNS} signs")
    if not language.orders and not language.immediate:
        raise file.error(("orders",), "the language has no order")
    for name, rule in language.orders.items():
        if rule.numbers and not language.digits:
            raise file.error(("digits",), f"{name} takes a number, so digits are needed")
        if not rule.numbers and {"limit", "optional", "unit"} & rule.model_fields_set:
            raise file.error(("orders", name), "say how many numbers it takes, as `numbers: 1`")
