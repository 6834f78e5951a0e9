"""The grammar, directly and through `dare parse`."""

import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import json_lines

from dare_ros.caddian.grammar import Grammar, GrammarError, Limits
from dare_ros.caddian.language import load_language

NUMBER = "(?:(?:one|two|three|four|five) )+num_delimiter "
MOVE = f"(?:up|down|backwards) {NUMBER}"
ORDER = f"(?:{MOVE}|mosaic {NUMBER}{NUMBER}|photo (?:{NUMBER}|here )?|carry |boat |here )"
MESSAGE = re.compile(f"(?:start_comm {ORDER})+end_comm")
WIDE = Grammar(load_language(), Limits(max_move=100000, max_mosaic_side=100000))


def verdicts(sentences):
    return json_lines("dare", "parse", stdin="".join(f"{each}\n" for each in sentences))


def test_the_caddy_sentences(data):
    with (data / "caddy/sentences.csv").open() as file:
        rows = list(csv.DictReader(file))
    clean = [row["recognised"] for row in rows if row["signed"] == row["recognised"]]
    broken = [row["recognised"] for row in rows if not MESSAGE.fullmatch(row["recognised"])]
    assert (len(clean), len(broken)) == (875, 108)
    assert [line["valid"] for line in verdicts(clean + broken)] == [True] * 875 + [False] * 108


def test_orders_and_reasons():
    up, mosaic, deep, empty, strange = verdicts(
        [
            "start_comm up two num_delimiter end_comm",
            "start_comm mosaic one two num_delimiter five num_delimiter start_comm photo here "
            "end_comm\r",
            "start_comm down three one two num_delimiter end_comm",
            "",
            "start_comm dance end_comm",
        ]
    )
    assert up == {"valid": True, "orders": [{"action": "up", "numbers": [2]}], "reason": ""}
    assert mosaic["orders"] == [
        {"action": "mosaic", "numbers": [12, 5]},
        {"action": "photo", "numbers": [], "here": True},
    ]
    assert "limit of 10 m" in deep["reason"]
    assert "dance" in strange["reason"]
    assert not any(line["valid"] or line["orders"] for line in (deep, empty, strange))


@given(
    st.from_regex(MESSAGE, fullmatch=True),
    st.integers(0, 40),
    st.integers(0, 1),
    st.lists(st.sampled_from(WIDE.language.signs), max_size=1),
)
def test_the_parser_agrees_with_the_grammar_as_a_regular_expression(
    sentence, place, removed, added
):
    signs = sentence.split()
    place %= len(signs)
    signs[place : place + removed] = added
    text = " ".join(signs)
    if re.search("(?:(?:one|two|three|four|five) ){6}", text) or signs.count("start_comm") > 32:
        text = "past the limits"
    if MESSAGE.fullmatch(text):
        assert len(WIDE.parse(signs)) == signs.count("start_comm")
    else:
        with pytest.raises(GrammarError):
            WIDE.parse(signs)
