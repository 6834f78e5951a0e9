"""A language: its signs, and what each means. docs/language.md describes its YAML file."""

from collections.abc import Collection
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, ValidationError

from dare_ros.signs.tree import NONE
from onboard_common.errors import InputError
from onboard_common.settings import Record
from onboard_common.yaml_file import YamlFile

CADDIAN_FILE = Path(__file__).with_name("caddian.yaml")
SHIPPED_FILES = {"caddian": CADDIAN_FILE, "scuba": CADDIAN_FILE.with_name("scuba.yaml")}
_USUAL_MODELS = {"caddian": "default", "scuba": "scuba"}  # the shipped model that reads each
HERE = "here"  # the sign that may stand in place of an order's numbers
STOP = "stop"  # the order that halts the vehicle
UNKNOWN = "unknown"  # stands for any label that the language lacks
MAX_NAME_LENGTH = 64  # characters
MAX_NUMBER = 100000
MAX_SIGNS = 100
MAX_CONFIRMATION_SIGNS = 3
MAX_ORDER_SIGNS = 3
# The end sign alone may confirm only if it is held for at least this many seconds, and if every
# message has at least this many signs. One faulty sign then leaves another beside the end sign.
MIN_LONG_HOLD = 2.0
MIN_MESSAGE_SIGNS = 3

_NO_SUCH_SIGN = (NONE, "null", "~")

Name = Annotated[str, StringConstraints(pattern=r"^[^\s,]+$", max_length=MAX_NAME_LENGTH)]
Seconds = Annotated[float, Field(ge=0.5, le=30)]


class OrderRule(Record):
    """How one order is signed, and the arguments that it takes."""

    signs: tuple[Name, ...] = ()  # empty stands for the one sign that has the order's name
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

    base: Literal["caddian", "scuba"] = "caddian"  # gives each key that a file leaves out
    start: Name | None  # begins each order; without one, a message is a single order
    end: Name  # ends a message
    delimiter: Name | None  # ends a number; without one, a number is a single digit
    digits: dict[Name, Annotated[int, Field(ge=0, le=9)]]
    orders: dict[Name, OrderRule]
    immediate: dict[Name, ImmediateRule]
    rests: tuple[str, ...]  # labels that are no signing, besides `none`
    confirm: tuple[Name, ...] | None = None  # None stands for the start sign and the end sign
    confirm_hold: Annotated[float, Field(ge=0, le=10)] = (
        0.0  # seconds, for a confirmation of one sign
    )

    @property
    def usual_model(self) -> str:
        """The name of the shipped model to use if the user names only this language."""
        return _USUAL_MODELS[self.base]

    @cached_property
    def confirmation(self) -> tuple[str, ...]:
        """The signs that confirm a message."""
        return self.confirm or (*self.opening, self.end)

    @cached_property
    def opening(self) -> tuple[str, ...]:
        """The signs before each order: the start sign, or none."""
        return (self.start,) if self.start else ()

    @cached_property
    def phrases(self) -> dict[tuple[str, ...], str]:
        """The name of each order, by its phrase: the signs that stand for it."""
        return {rule.signs or (name,): name for name, rule in self.orders.items()}

    @cached_property
    def order_signs(self) -> tuple[str, ...]:
        """Every sign that occurs in an order's phrase."""
        return tuple(dict.fromkeys(sign for phrase in self.phrases for sign in phrase))

    def signs_after(self, phrase: tuple[str, ...]) -> list[str]:
        """Return the signs that bring the beginning of a phrase nearer to an order."""
        done = len(phrase)
        longer = (each for each in self.phrases if len(each) > done and each[:done] == phrase)
        return list(dict.fromkeys(each[done] for each in longer))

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
        framing = filter(None, (self.start, self.end, self.delimiter))
        return tuple(dict.fromkeys((*framing, *self.digits, *self.order_signs, *here)))


def load_language(path: Path | str = "") -> Language:
    """Read a language file. Each top-level key that it lacks keeps its value from its `base`.

    `path` may also be the name of a shipped language, and an empty one gives CADDIAN. A bad file
    raises an InputError that names the line.
    """
    file = YamlFile(SHIPPED_FILES.get(str(path).lower() or "caddian") or Path(path).expanduser())
    given = file.content
    if not isinstance(given, dict) or not given:
        raise file.error((), f"expected some of the keys {', '.join(Language.model_fields)}")
    base = YamlFile(SHIPPED_FILES.get(str(given.get("base")), CADDIAN_FILE))
    try:
        language = Language.model_validate(_without_shorthand(base.content | given))
    except ValidationError as error:
        raise file.first_problem(error) from None
    _check_each_sign_has_one_meaning(language, file)
    _check_orders(language, file)
    if problem := _confirmation_problem(language):
        keys = (key for key in ("confirm", "confirm_hold", "orders", "start") if key in given)
        raise file.error((next(keys, "confirm"),), problem)
    return language


@cache
def _shipped(name: str) -> Language:
    return load_language(name)


def language_for(labels: Collection[str]) -> Language | None:
    """Return the first shipped language whose every sign is among a model's labels, if any."""
    shipped = map(_shipped, SHIPPED_FILES)
    return next((each for each in shipped if all(sign in labels for sign in each.signs)), None)


def choose_language(name: str, labels: Collection[str]) -> Language:
    """Return the language that the user names, or else the one that fits a model's labels.

    If none fits, that is CADDIAN. Raise InputError if the named one does not go with the model.
    """
    if not name:
        return language_for(labels) or load_language()
    language = load_language(name)
    if problem := mismatch(language, labels):
        raise InputError(problem)
    return language


def mismatch(language: Language, labels: Collection[str]) -> str | None:
    """Say what to change if a model with these labels was made for another shipped language."""
    if language.end in labels or not (fitting := language_for(labels)):
        return None
    return (
        f"no message can be signed: the model lacks {language.end}, and reads the language "
        f"{fitting.base}. Choose that language, or a model that knows this one's signs"
    )


def _without_shorthand(given: dict[str, object]) -> dict[str, object]:
    """Expand `follow_me:` to an order with no numbers, and `confirm: ok` to a list.

    `start: none` and `delimiter: none` say that the language has no such sign.
    """
    given = given | {key: None for key in ("start", "delimiter") if given[key] in _NO_SUCH_SIGN}
    if isinstance(confirm := given.get("confirm"), str):
        given = given | {"confirm": confirm.replace(",", " ").split()}
    if isinstance(orders := given.get("orders"), dict):
        return given | {"orders": {name: rule or {} for name, rule in orders.items()}}
    return given


def _confirmation_problem(language: Language) -> str | None:
    """Say how other signing could pass for the confirmation, if it could.

    The start sign and the end sign are safe by their timing alone: see `confirmation.py`.
    """
    signs = language.confirmation if language.confirm is None else language.confirm
    if language.confirm_hold and len(signs) > 1:
        return "only a confirmation of one sign has a long hold: set `confirm_hold: 0`"
    if signs == (language.start, language.end):
        return None
    if signs == (language.end,):
        return _lone_end_problem(language)
    if not 1 <= len(signs) <= MAX_CONFIRMATION_SIGNS:
        return f"a confirmation has from 1 to {MAX_CONFIRMATION_SIGNS} signs"
    folded = [sign.casefold() for sign in signs]
    reserved = dict.fromkeys((*language.no_signs, UNKNOWN), "is no sign")
    reserved |= dict.fromkeys(language.immediate, "acts by itself")
    reserved[language.end] = "ends every message"
    for sign, why in reserved.items():
        if sign.casefold() in folded:
            return f"not safe, since {sign} {why}"
    if not language.start and signs[0] in language.signs_after(()):
        return f"not safe, since {signs[0]} begins an order"
    if len(set(folded)) < len(folded):
        return "not safe, since one long hold can look like the same sign twice"
    if set(folded) <= {sign.casefold() for sign in language.message_signs}:
        return "not safe, since a part of a message could look like it: use a sign of its own"
    return None


def _lone_end_problem(language: Language) -> str | None:
    """Say how other signing could pass for a confirmation that is the end sign alone."""
    if language.confirm_hold < MIN_LONG_HOLD:
        return (
            f"not safe, since {language.end} ends every message: use a sign of its own, or set "
            f"`confirm_hold` to at least {MIN_LONG_HOLD:g}"
        )
    for phrase, name in language.phrases.items():
        rule = language.orders[name]
        arguments = 0 if rule.optional else rule.numbers
        if len(language.opening) + len(phrase) + arguments + 1 < MIN_MESSAGE_SIGNS:
            sign = phrase[0]
            return (
                f"not safe, since `{sign} {language.end}` looks like the confirmation if {sign} is "
                f"missed: give {name} a number, or `signs: [{sign}, {sign}]`"
            )
    return None


def _check_each_sign_has_one_meaning(language: Language, file: YamlFile) -> None:
    """Raise InputError if a sign is used twice. Only a digit may also be an immediate sign."""
    framing = {key: getattr(language, key) for key in ("start", "end", "delimiter")}
    # Several orders may share a sign, which then counts once.
    orders = {sign: name for phrase, name in language.phrases.items() for sign in phrase}
    # Each use is a sign, and the path of its key in the file.
    uses: list[tuple[str, tuple[str, ...]]] = [
        *((sign, (key,)) for key, sign in framing.items() if sign),
        *((sign, ("digits", sign)) for sign in language.digits),
        *((sign, ("orders", name)) for sign, name in orders.items()),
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
        if len(rule.signs) > MAX_ORDER_SIGNS:
            raise file.error(("orders", name), f"an order has at most {MAX_ORDER_SIGNS} signs")
        if (other := language.phrases[rule.signs or (name,)]) != name:
            raise file.error(("orders", other), f"it has the same signs as {name}")
        if rule.numbers and not language.digits:
            raise file.error(("digits",), f"{name} takes a number, so digits are needed")
        if not rule.numbers and {"limit", "optional", "unit"} & rule.model_fields_set:
            raise file.error(("orders", name), "say how many numbers it takes, as `numbers: 1`")
