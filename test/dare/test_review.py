"""The review page, the video and the overlays of a dive, from scripted_frames observations."""

import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from pages import cards, lanes, pictures
from rosbags.highlevel import AnyReader
from support import refusal, run

from dare_ros.caddian.language import load_language
from dare_ros.caddian.session import SessionSettings
from dare_ros.cli.dive_outputs import DiveOutputs
from dare_ros.dive_log import DiveLog
from dare_ros.divers.findings import Diver, Position
from dare_ros.observer import DiverObservation
from dare_ros.review.recorded import MESSAGES
from dare_ros.signs.action import Action, Guess, Hand
from onboard_common.bags.result_reader import read_results, result_topics
from onboard_common.bags.writer import BagWriter, make_image
from onboard_common.cli.run import Run
from onboard_common.errors import InputError
from onboard_common.images.frames import Frame, read_image
from onboard_common.messages import stamp_of
from onboard_common.sources import DropCounter, Shot

START = 1_700_000_000 * 10**9
HAND = (20.0, 20.0, 60.0, 60.0)
BODY = (10.0, 5.0, 150.0, 115.0)
SENT = "start_comm up two num_delimiter end_comm . start_comm end_comm . ."
REFUSED = "start_comm down boat end_comm"


def scripted_frames(script, skew):
    """Yield a frame and its observation for every 0.1 s of a script.

    Each word lasts 1 s, and is followed by 0.5 s of rest. A word is a sign, or one of these:

    - `SIGN?` is read with a low score, and is painted red so that its picture can be recognised.
    - `.` is a rest, `-` is a second of lost frames, and `!` is a second with no diver in view.
    - `palm` is a `five` of 4.5 s.

    `skew` nanoseconds are added to every other stamp.
    """
    index = 0
    for word in f". . . . {script} . .".split():
        for shown in (["five"] * 45 if word == "palm" else [word] * 10) + ["."] * 5:
            index += 1
            label, score = shown.strip("?.!") or "none", 0.55 if "?" in shown else 0.95
            guess = Guess(label, score, label != "none" and score > 0.8)
            pixels = np.zeros((120, 160, 3), np.uint8)
            pixels[10:70, 10:70, 2] = 255 * (not guess.accepted and label != "none")
            action = Action(
                *guess, Hand(HAND, None) if label != "none" else None, {}, 1, {1: guess}
            )
            seen = DiverObservation(action, Position(), [Diver(BODY, 0.9, track_id=1)])
            if shown == "!":
                seen = DiverObservation(Action(*guess), Position(), [])
            if shown != "-":
                stamp = START + index * 10**8 + index % 2 * skew
                yield Shot("", Frame(pixels), stamp, None, "eye", stamp, index / 10), seen


def review(folder, script, output=None, results=None, skew=0):
    """Play a script through the outputs of `dare classify`, and return the page's path."""
    with Run(Path("dive"), "pairs", 10, output, results, folder / "dive.html") as each_run:
        dive = DiveOutputs(each_run, DiveLog(SessionSettings(confirm_timeout=9), load_language()))
        for shot, seen in scripted_frames(script, skew):
            dive.add((shot, None), each_run.observe(shot, lambda each: each, seen))
        dive.finish()
    return folder / "dive.html"


def replay(bag, page, wanted=None):
    """Write the page of a bag of results, and return its path. `wanted` chooses a topic."""
    with Run(bag, "pairs", 10, report=page) as each_run:
        dive = DiveOutputs(each_run, DiveLog(SessionSettings(), load_language()))
        dive.replay(bag, result_topics(bag, MESSAGES, wanted, "--left-topic"), False)
    return page


@pytest.fixture(scope="module")
def dive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dive")
    review(folder, f"{SENT} {REFUSED}", folder / "frames", folder / "results.mcap")
    return folder


def test_the_page_has_the_divers_signs_messages_and_refusals(dive):
    assert lanes(dive / "dive.html") == {
        "Divers": ["#1"],
        "Held signs": f"{SENT} {REFUSED}".replace(".", "").split(),
        "Messages": ["Sent: up 2 m"],
        "Refusals": ["Refused: expected a digit after down, not boat"],
    }
    assert cards(dive / "dive.html")[0][1].startswith("0:06.1")


@pytest.mark.parametrize(
    ("script", "reason", "blamed"),
    [
        (REFUSED, "not boat", {"boat"}),
        ("start_comm up one one num_delimiter end_comm", "past the limit", {"one"}),
        ("start_comm up three? num_delimiter end_comm", "three was too brief", {"three"}),
        ("start_comm boat end_comm . start_comm? end_comm", "unclear", {"start_comm"}),
        ("start_comm up - two", "camera gap", {"none"}),
        ("start_comm up ! two", "out of view", {"none"}),
        ("start_comm boat end_comm . . . . . .", "not confirmed in time", {"none"}),
    ],
)
def test_a_refusal_shows_the_frames_that_caused_it(tmp_path, script, reason, blamed):
    page = review(tmp_path, script)
    title, words, frames = cards(page)[0]
    assert reason in title
    assert set(frames) == blamed
    assert ("differ by +1.10 s" in words) == ("-" in script)
    assert (pictures(page)[0][56, 56, 2] > 200) == ("?" in script)


def test_a_broken_clock_gives_a_few_cards_and_not_one_for_each_frame(tmp_path):
    assert 0 < len(cards(review(tmp_path, "", skew=5 * 10**9))) <= 3


def test_messages_that_were_never_sent_are_listed(tmp_path):
    script = "start_comm boat end_comm . start_comm carry end_comm . start_comm up"
    assert [card[0] for card in cards(review(tmp_path, script))] == [
        "Not confirmed: boat",
        "Not confirmed: carry",
        "Unfinished: start_comm up",
    ]


@pytest.mark.parametrize("form", ["whole", "actions alone", "recorded from nodes", "no actions"])
def test_a_bag_of_results_gives_the_same_events(dive, tmp_path, form):
    source = dive / "results.mcap"
    with closing(BagWriter(tmp_path / "bag")) as bag:
        topics = result_topics(source, MESSAGES, None, "")
        for _, name, message in read_results(source, topics, DropCounter()):
            time, is_action = stamp_of(message), name == "DiverAction"
            if form == "recorded from nodes":  # with a report ahead of its action
                bag.write(f"/auv{topics[name]}", message, time + 10**7 * is_action)
                bag.write("/auv/diver/debug_image", make_image(np.zeros((2, 2)), "mono8", 0), time)
            elif form == "whole" or is_action == (form == "actions alone"):
                bag.write(topics[name], message, time)
    page, expected = replay(tmp_path / "bag", tmp_path / "a.html"), lanes(dive / "dive.html")
    assert lanes(page) == expected | ({"Divers": []} if form == "actions alone" else {})
    assert set(cards(page)[1][2]) == (set() if form == "no actions" else {"boat"})
    assert ("Worked out from the actions" in page.read_text()) == (form == "actions alone")


def test_one_of_two_vehicles_must_be_chosen(dive, tmp_path):
    source = dive / "results.mcap"
    with closing(BagWriter(tmp_path / "bag")) as bag:
        topics = result_topics(source, ["DiverAction", "DiverCommand"], None, "")
        for _, name, message in read_results(source, topics, DropCounter()):
            bag.write(f"/a{topics[name]}", message, stamp_of(message))
            if name == "DiverAction" and message.label == "none":
                bag.write(f"/b{topics[name]}", message, stamp_of(message))
    with pytest.raises(InputError, match="set --left-topic to one of: /a/diver/action, /b/"):
        replay(tmp_path / "bag", tmp_path / "a.html")
    for name, sent in (("a", ["Sent: up 2 m"]), ("b", [])):
        page = replay(tmp_path / "bag", tmp_path / f"{name}.html", f"{name}/diver/action")
        assert lanes(page)["Messages"] == sent


def test_the_command_opens_a_released_bag_of_results(tmp_path):
    bag = Path(__file__).parents[1] / "common" / "bags_0.1.0" / "dive.mcap"
    printed = run("dare", "classify", bag, "--report", tmp_path / "a.html").stdout
    (sent,) = lanes(tmp_path / "a.html")["Messages"]
    assert f"command 1: {sent.removeprefix('Sent: ')}" in printed
    assert lanes(tmp_path / "a.html")["Held signs"][0] == "start_comm"
    assert "no images, so --output" in refusal("dare", "classify", bag, "--output", tmp_path / "b")


def test_every_frame_has_an_overlay_with_its_stamp(dive):
    with AnyReader([dive / "results.mcap"]) as reader:
        found = {"/diver/overlay": [], "/diver/action": []}
        for connection, _, data in reader.messages(
            [c for c in reader.connections if c.topic in found]
        ):
            found[connection.topic].append(reader.deserialize(data, connection.msgtype))
    for overlay, action in zip(*found.values(), strict=True):
        assert overlay.__msgtype__ == "foxglove_msgs/msg/ImageAnnotations"
        stamps = {
            (each.timestamp.sec, each.timestamp.nanosec) for each in overlay.texts + overlay.points
        }
        assert stamps == {(action.header.stamp.sec, action.header.stamp.nanosec)}
    signing = found["/diver/overlay"][95]
    boxes = [
        (box.points[0].x, box.points[0].y, box.points[2].x, box.points[2].y)
        for box in signing.points
    ]
    assert boxes == [BODY, HAND]
    words = ["#1 0.90", "two 0.95", "0:09.6", "signs: start_comm up two", "listening"]
    assert [each.text for each in signing.texts] == words


def test_the_videos_clock_runs(dive):
    first, second = (read_image(dive / "frames" / f"00000{n}.jpg").bgr() for n in (1, 2))
    rows = np.flatnonzero((np.abs(first.astype(int) - second) > 100).any((1, 2)))
    assert 0 < np.ptp(rows) < 20


def signs_and_starts(page):
    """Return each card's title, its start in seconds, and the signs that it shows."""
    found = []
    for title, words, _ in cards(page):
        minutes, seconds = words.split()[0].split(":")
        shown = re.findall(r"(\w+) \d+:[\d.]+, [\d.]+ s", words)
        found.append((title, 60 * int(minutes) + float(seconds), " ".join(shown)))
    return found


LONG = " ".join(["start_comm mosaic one two num_delimiter three four num_delimiter"] * 9)
CLOSE_MESSAGES = [
    ("Refused: expected a digit after down, not boat", REFUSED),
    ("Not confirmed: carry", "start_comm carry end_comm"),
    ("Sent: boat", "start_comm boat end_comm start_comm end_comm ."),
    ("Refused: up 11 m is past the limit of 10 m", "start_comm up one one num_delimiter end_comm"),
    ("Not confirmed: here", "start_comm here end_comm"),
    ("Not confirmed: " + ", then ".join(["mosaic 12 m by 34 m"] * 9), f"{LONG} end_comm"),
    ("Unfinished: start_comm carry", "start_comm carry"),
    ("Sent: stop", "palm"),
]


def test_each_card_has_its_own_sentence_when_messages_follow_closely(tmp_path):
    expected, start = [], 6.1
    for title, words in CLOSE_MESSAGES:
        expected.append((title, pytest.approx(start), words.strip(" .").replace("palm", "five")))
        start += 1.5 * len(words.split())
    script = " ".join(words for _, words in CLOSE_MESSAGES)
    page = review(tmp_path, script, results=tmp_path / "results.mcap")
    again = replay(tmp_path / "results.mcap", tmp_path / "again.html")
    assert signs_and_starts(page) == expected
    early = [(title, start + 0.1, signs) for title, start, signs in signs_and_starts(again)]
    assert early == expected  # a bag's times count from its first frame


def test_a_good_stop_is_one_green_card(tmp_path):
    page = review(tmp_path, "palm . end_comm")
    assert signs_and_starts(page) == [("Sent: stop", 6.1, "five")]
    assert lanes(page)["Refusals"] == []


def test_a_bag_whose_statuses_have_no_causes_or_times_gives_whole_cards(tmp_path):
    page = replay(Path(__file__).with_name("statuses_without_causes.mcap"), tmp_path / "a.html")
    assert signs_and_starts(page) == [
        ("Sent: up 2 m", 6.0, "start_comm up two num_delimiter end_comm start_comm end_comm"),
        ("Refused: expected a digit after down, not boat", 18.0, "start_comm down boat"),
        ("Not confirmed: carry", 24.0, "start_comm carry end_comm"),
    ]
