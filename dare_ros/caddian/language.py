"""What may be said: the signs, and what each means. A language is a YAML file."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, ValidationError

from dare_ros.signs.tree import NONE
from onboard_common.models.folder import Record
from onboard_common.yaml_file import YamlFile

CADDIAN_FILE = Path(__file__).with_name("caddian.yaml")
HERE, STOP, UNKNOWN = "here", "stop", "unknown"
MAX_NUMBER = 100000
MAX_SIGNS = 100

Name = Annotated[str, StringConstraints(pattern=r"^[^\s,]+$", max_length=64)]
Seconds = Annotated[float, Field(ge=0.5, le=30)]


class OrderRule(Record):
    numbers: int = Field(0, ge=0, le=4)
    optional: bool = False  # the numbers may be left out
    here: bool = False  # the sign `here` may stand in their place
    limit: Annotated[int, Field(ge=1, le=MAX_NUMBER)] | Literal["max_move", "max_mosaic_side"] = (
        "max_move"
    )
    unit: str = Field("m", max_length=16)


class ImmediateRule(Record):
    """A sign that sends its order once it has been held, whatever else is going on."""

    order: Name
    hold: Seconds = 1.5
    hold_as_digit: Seconds = 4.0  # where the sign could be a digit of a message


class Language(Record):
    start: Name
    end: Name
    delimiter: Name
    digits: dict[Name, Annotated[int, Field(ge=0, le=9)]]
    orders: dict[Name, OrderRule]
    immediate: dict[Name, ImmediateRule]
    rests: tuple[str, ...]  # labels that are no signing, besides `none`

    @cached_property
    def signs(self) -> tuple[str, ...]:
        here = [HERE] if any(rule.here for rule in self.orders.values()) else []
        framing = (self.start, self.end, self.delimiter)
        return tuple(dict.fromkeys((*framing, *self.digits, *self.orders, *here, *self.immediate)))


def load_language(path: Path | str = "") -> Language:
    """CADDIAN, but for the top-level keys that the file gives. Raises InputError with the line."""
    caddian = YamlFile(CADDIAN_FILE)
    file = YamlFile(Path(path).expanduser()) if path else caddian
    given = file.content
    if not isinstance(given, dict) or not given:
        raise file.error((), f"expected some of the keys {', '.join(Language.model_fields)}")
    try:
        language = Language.model_validate(caddian.content | _without_blanks(given))
    except ValidationError as error:
        raise file.first_problem(error) from None
    _check_meanings(language, file)
    return language


def _without_blanks(given: dict[str, object]) -> dict[str, object]:
    """`follow_me:` with nothing after it is an order with no numbers."""
    if isinstance(orders := given.get("orders"), dict):
        return given | {"orders": {name: rule or {} for name, rule in orders.items()}}
    return given


def _check_meanings(language: Language, file: YamlFile) -> None:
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
    if len(language.signs) > MAX_SIGNS:
        raise file.error(("orders",), f"a language has at most {MAX_SIGNS} signs")
    if not language.orders and not language.immediate:
        raise file.error(("orders",), "the language has no order")
    for name, rule in language.orders.items():
        if rule.numbers and not language.digits:
            raise file.error(("digits",), f"{name} takes a number, so digits are needed")
        if not rule.numbers and {"limit", "optional", "unit"} & rule.model_fields_set:
            raise file.error(("orders", name), "say how many numbers it takes, as `numbers: 1`")
