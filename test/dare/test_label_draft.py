"""The draft of labels that `dare classify --intervals-out` writes."""

import csv
import re
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pages import lanes
from support import refusal, run

from dare_ros.divers.findings import Diver, Position, RaisedHand
from dare_ros.observer import DiverObservation
from dare_ros.review.label_draft import HoldFinder
from dare_ros.signs.action import Action
from dare_ros.simulation.dive import OPENING, Dive
from dare_ros.stereo.sources import BagOptions
from dare_ros.training.data.dataset import open_dataset
from dare_ros.training.data.intervals import IntervalsWriter, read_intervals
from onboard_common.bags.writer import BagWriter, make_camera_info, make_image
from onboard_common.errors import InputError

BLANK = np.zeros((60, 80, 3), np.uint8)
DIVER = Diver((0, 0, 80, 60), 0.9)
LOWERED_HANDS = [((10, 40, 20, 50), 0.8), ((50, 40, 60, 50), 0.8)]


def draft_rows(frames):
    """Return the draft's rows for frames of (seconds, observation, picture)."""
    finder = HoldFinder()
    found = [finder.add(*frame) for frame in frames]
    return [each for each in (*found, finder.finish()) if each]


def test_shapes_that_follow_each_other_in_a_raised_hand_are_told_apart():
    dive = Dive(["five", "up", "two"], 2, lowers_hand=False, gloves="bare")
    random = np.random.default_rng(0)
    frames, truth = [], {}
    for seconds in np.arange(OPENING + 0.1, dive.seconds - 2, 0.2):
        scene = dive.scene_at(seconds)
        raised = [
            RaisedHand(tuple(box + random.normal(0, 2, 4)), 0.8)
            for box in scene.boxes(scene.held_up)
        ]
        seen = DiverObservation(Action("none", 1, False), Position(), raised=raised)
        frames.append((seconds, seen, scene.photograph(random, oversampling=1)))
        truth[seconds] = scene.label
    shapes = [row for row in draft_rows(frames) if row.label == "unknown"]
    shown = [{truth[at] for at in truth if row.start <= at <= row.end} for row in shapes]
    assert shown == [{"five"}, {"up"}, {"two"}]


def test_unaccepted_frames_do_not_split_a_sign_and_a_long_rest_is_sampled():
    # A question mark means that the sign was read but not accepted.
    labels = ["none"] * 400 + ["up"] * 4 + ["up?"] * 2 + ["up"] * 4 + ["two"] * 10 + ["down"] * 2
    actions = [Action(label.strip("?"), 0.9, label not in ("none", "up?")) for label in labels]
    seen = (DiverObservation(each, Position(), [DIVER], LOWERED_HANDS) for each in actions)
    found = draft_rows((n / 10, each, BLANK) for n, each in enumerate(seen))
    assert [(row.start, row.end, row.label) for row in found] == [
        (0.2, 6, "none"),
        (30.2, 36, "none"),
        (40, 40.9, "up"),
        (41, 41.9, "two"),
    ]


@pytest.mark.parametrize(("divers", "hands"), [([], []), ([DIVER], LOWERED_HANDS[:1])])
def test_a_rest_in_which_a_hand_was_missed_is_not_drafted_as_none(divers, hands):
    resting = DiverObservation(Action("none", 1, False), Position(), [DIVER], LOWERED_HANDS)
    missed = DiverObservation(resting.action, Position(), divers, hands)
    frames = [resting] * 20 + [missed] * 10 + [resting] * 20
    (row,) = draft_rows((n / 10, each, BLANK) for n, each in enumerate(frames))
    assert row.label == "unseen"
    assert row.example


def test_a_table_may_give_hand_boxes(tmp_path):
    path, header = tmp_path / "a.csv", "Start;End;Label;X (px);Y (px);Width;Height\n"
    path.write_text(f"{header}0;1;none\n1;2;unseen;;;;\n2;3;wave;10;20,5;30;40\n")
    assert [each.hand for each in read_intervals(path)] == [None, (10, 20.5, 40, 60.5)]
    for cells in ("10;20;30", "0.1;0.2;0.3;0.3", "1;2;nan;4", "1;2;-3;4"):
        path.write_text(f"{header}2;3;wave;{cells}\n")
        with pytest.raises(InputError, match="line 2: a hand box needs"):
            read_intervals(path)


@given(
    st.lists(st.sampled_from(["up", "=1+1", "-x", "'@a", 'a,"b"', "höher", "#1"]), min_size=1),
    st.integers(10, 500),
)
def test_a_draft_reads_back_and_holds_no_formula(tmp_path_factory, labels, milliseconds):
    path, step = tmp_path_factory.mktemp("draft") / "a.csv", milliseconds / 1000
    with IntervalsWriter(path, labels) as table:
        for row, label in enumerate(labels):
            table.add(2 * row * step, (2 * row + 1) * step, label)
    for row, (interval, label) in enumerate(zip(read_intervals(path), labels, strict=True)):
        assert interval.label == label
        first, last = round(2 * row * step, 9), round((2 * row + 1) * step, 9)
        assert interval.start <= first < last < interval.end
    with path.open(encoding="utf-8-sig") as file:
        assert not any(cell[0] in "=+-@" for row in csv.reader(file) for cell in row)


def test_rows_that_were_not_named_never_become_a_sign(tmp_path, capsys):
    path = tmp_path / "a.csv"
    path.write_text("start,end,label\n0,1,none\n1,2,Unknown\n2,3,wave\n")
    assert [each.label for each in read_intervals(path)] == ["none", "wave"]
    assert "left out: line 3" in capsys.readouterr().err
    for name, cause in (("unknown", "no sign is named"), ("#NAME?", "line 3: #NAME")):
        path.write_text(f"start,end,label\n0,1,none\n1,2,{name}\n")
        with pytest.raises(InputError, match=cause):
            read_intervals(path)


def test_a_dives_draft_is_named_and_read_for_training(tmp_path):
    bag, draft, random = tmp_path / "dive.mcap", tmp_path / "dive.csv", np.random.default_rng(0)
    truth = {}
    with BagWriter(bag) as writer:
        # Times count from the bag's first message, which need not be an image.
        writer.write("/camera_info", make_camera_info(640, 480, 600, 0, 0), 10**9)
        for dive in (Dive(["up"]), Dive(["five"], gloves="dark")):
            for seconds in np.arange(OPENING - 0.9, OPENING + 2.4, 0.2):
                scene, stamp = dive.scene_at(seconds), (20 + len(truth)) * 2 * 10**8
                writer.write("/image", make_image(scene.photograph(random), "bgr8", stamp), stamp)
                truth[(stamp - 10**9) / 1e9] = scene.label
    classify = ("dare", "classify", bag, "--mono", "--intervals-out", draft)
    run(*classify, "--report", tmp_path / "dive.html")
    rows = list(csv.reader(draft.read_text().splitlines()))[1:]
    assert lanes(tmp_path / "dive.html")["Draft labels"] == [label for _, _, label in rows]
    tile = r"<img [^>]*><figcaption><b>(\w+)</b>line (\d+)\nstart (\S+)\nend ([\d.]+)"
    assert set(re.findall(tile, (tmp_path / "dive.html").read_text())) == {
        (label, str(line), start, end) for line, (start, end, label) in enumerate(rows, 2)
    }
    draft.write_text(draft.read_text().replace("unknown", "five").replace("unseen", "none"))
    with open_dataset([bag], [draft], BagOptions()) as data:
        labels = [sample.label for sample in data.samples]
        wrong = sum(sample.label != truth[sample.seconds] for sample in data.samples)
    assert [label for label, _ in groupby(labels)] == ["none", "up", "none", "five", "none"]
    assert wrong <= 2  # a moving hand may already look like its sign
    assert "exists" in refusal(*classify)
