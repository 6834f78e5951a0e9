"""Language files: a team's own signs, and the errors of a bad file."""

import re

import cv2
import pytest
from caddian.diver import UP_TWO, Diver
from hypothesis import given
from hypothesis import strategies as st
from support import json_lines, refusal, run

from dare_ros.caddian.language import CADDIAN_FILE, load_language
from onboard_common.errors import InputError

OWN = """\
digits: {zero: 0, one: 1, two: 2}
orders:
  forward: {numbers: 1, limit: 20}
  follow_me: {}
  Turn: {numbers: 1, limit: 200, unit: deg}
  no:
immediate:
  abort: {order: stop, hold: 1.0}
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.yaml").write_text(OWN)
    return str(tmp_path / "own.yaml")


def test_a_team_s_own_orders_digits_and_immediate_signs(own):
    diver = Diver(language=own)
    diver.sign("start_comm forward two zero num_delimiter start_comm follow_me end_comm")
    diver.rest().sign("start_comm Turn zero num_delimiter start_comm no end_comm").rest()
    diver.sign(UP_TWO).rest().show("five", 5).rest().show("abort", 1.1)
    assert diver.commands == ["forward 20 m, then follow_me", "Turn 0 deg, then no", "stop"]
    assert "'up', 'five'" in diver.session.foreign_labels_warning


def test_the_signs_that_the_model_cannot_read_are_named():
    diver = Diver()
    labels = dict.fromkeys(["none", *diver.session.language.signs], 0.0)
    assert not diver.show("none", 1, probabilities=labels).session.lacking_signs_warning
    del labels["boat"]
    assert diver.show("none", 1, probabilities=labels).session.lacking_signs_warning.endswith(
        "boat"
    )


def test_parse_takes_the_same_file(own):
    sentences = "start_comm turn two num_delimiter end_comm\nstart_comm forward two one\n"
    turn, far = json_lines("dare", "parse", "--language", own, stdin=sentences)
    assert turn["orders"] == [{"action": "Turn", "numbers": [2]}]
    assert "limit of 20 m" in far["reason"]
    assert "No such file" in refusal("dare", "parse", "--language", f"{own}.gone")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(own, tmp_path, encoding):
    (tmp_path / "saved.yaml").write_bytes(OWN.replace("\n", "\r\n").encode(encoding))
    assert load_language(tmp_path / "saved.yaml") == load_language(own)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "line 1: expected some of the keys"),
        ("# ours\norder:\n  go: {}", "line 2: order: no such key"),
        ("orders:\n  go: {}\n  far: {numbres: 1}", "line 3: orders.far.numbres: no such key"),
        ("orders:\n  go: {}\n  go: {}", "line 3: orders.go: given twice"),
        ("orders:\n  go on: {}", "line 2: orders.go on: a name is one word"),
        ("orders:\n  go: {limit: 5}", "line 2: orders.go: say how many numbers"),
        ("orders:\n  go: {numbers: 1, limit: -5}", "line 2: orders.go.limit: .* greater"),
        ("orders: [go]", "line 1: orders: expected `name: value`"),
        ("orders:\n\tgo: {}", "line 2: found character"),
        ("\ndigits: {boat: 1}", "line 2: digits.boat: boat is already used for `orders`"),
        ("digits: {ten: 10}", "line 1: digits.ten: .* 9"),
        ("digits: {}", "line 1: digits: up takes a number"),
        ("orders: {none: {}}", "none is already used for no sign"),
        ("immediate:\n  abort: {hold: 1}", "line 2: immediate.abort: order is missing"),
        ("immediate:\n  abort: {order: stop, hold: nan}", "line 2: immediate.abort.hold"),
        ("orders: &a {go: *a}", "nested too deeply"),
        pytest.param(f"a: &a [{'x,' * 200}]\nb: [{'*a,' * 200}]", "more than 20000", id="aliases"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(tmp_path, text, complaint):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        load_language(tmp_path / "bad.yaml")


@given(st.integers(0, 700), st.integers(0, 12), st.binary(max_size=3))
def test_a_damaged_file_is_a_language_or_an_error_that_names_it(tmp_path_factory, at, cut, added):
    path, text = tmp_path_factory.getbasetemp() / "damaged.yaml", CADDIAN_FILE.read_bytes()
    path.write_bytes(text[:at] + added + text[at + cut :])
    try:
        said = " ".join(load_language(path).signs)
    except InputError as error:
        said = str(error)
    assert re.match(rf"{path}, line \d+: |(\S+ ){{3}}", said)


def test_the_card_shows_every_sign(tmp_path):
    run("dare", "signs", "--output", tmp_path / "card.png")
    card = cv2.imread(str(tmp_path / "card.png"))
    tiles = card.reshape(4, len(card) // 4, 4, -1, 3).swapaxes(1, 2).reshape(16, -1)
    assert len({tile.tobytes() for tile in tiles}) == 16
    assert tiles.std(1).min() > 30
