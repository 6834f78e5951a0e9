"""What the commands print for a recording: a progress bar, and then a summary."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import numpy as np
import pytest
from support import run

from dare_ros.simulation.dive import Dive
from onboard_common.bags.writer import BagWriter, make_image
from onboard_common.cli.timeline import Timeline


@pytest.fixture(scope="module")
def dive(tmp_path_factory):
    """A bag of 2 s with one camera, in which a diver holds up a sign."""
    picture = Dive(["up"]).scene_at(7).photograph(np.random.default_rng(0))
    path = tmp_path_factory.mktemp("summary") / "dive.mcap"
    with BagWriter(path) as bag:
        for stamp in range(10**9, 3 * 10**9 + 1, 5 * 10**8):
            bag.write("/image", make_image(picture, "bgr8", stamp), stamp)
    return path


def run_on_a_terminal(*command):
    """Return standard output, and what was drawn on the terminal that is standard error."""
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "100", "rows", "24"], stdin=theirs, check=True)
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, text=True, check=True)
    os.close(theirs)
    drawn = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # raised once it is empty
        while block := terminal.read(4096):
            drawn += block
    return done.stdout, drawn.decode()


def test_a_recording_gets_a_progress_bar_and_a_summary(dive):
    printed, drawn = run_on_a_terminal("dare", "classify", dive, "--fov", "60")
    diver, _signs, totals = printed.splitlines()
    assert re.fullmatch(r" +0\.\d s  diver 1 in view until 2\.0 s, .+ m away", diver)
    assert totals == "divers tracked: 1, refusals: 0, commands: 0"
    assert re.search(r"dive\.mcap: +\d+%.* of 2 s", drawn)


def test_each_frame_gives_a_line_for_each_frame_and_no_bar(dive):
    printed, drawn = run_on_a_terminal("dare", "classify", dive, "--each-frame", "--model", "fast")
    *frames, total = printed.splitlines()
    assert [line.startswith(f"{dive}#/image@") for line in frames] == [True] * 5
    assert (total, "%" in drawn) == ("commands: 0", False)


def test_no_bar_is_drawn_into_a_log_file(request):
    done = run("dare", "classify", request.path.parent / "bags_0.1.0" / "dive.mcap")
    assert done.stderr == "160 pairs, 0 dropped\n"
    assert done.stdout.endswith("refusals: 0, commands: 1\n")


def test_a_timeline_merges_sightings_until_a_gap_and_sorts_events_among_them():
    timeline = Timeline(max_gap=1)
    for seconds, metres in ((0, 2.0), (0.5, None), (1.5, 1.2), (4, None)):
        timeline.see(seconds, 7, "diver 7", metres)
    timeline.add(2, "stop\x1b[2J")
    assert timeline.lines() == [
        "     0.0 s  diver 7 in view until 1.5 s, 1.2 to 2.0 m away",
        "     2.0 s  stop\\x1b[2J",
        "     4.0 s  diver 7 in view until 4.0 s",
    ]
