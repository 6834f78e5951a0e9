"""`dare classify` on a stream that never ends. A named pipe stands in for the webcam."""

import os
import signal
import subprocess
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from threading import Thread

import cv2
import numpy as np
import pytest
from support import refusal

from dare_ros.caddian.language import load_language
from dare_ros.signs.tree import NONE
from dare_ros.simulation.dive import Dive
from onboard_common.images.live import read_live
from onboard_common.images.video import read_video


def endless_stream(path, pictures, rate, when_overdue=lambda: None):
    """Make a pipe, and write the BGR pictures to it as YUV4MPEG2. The last repeats for ever.

    `when_overdue` is called once it has been repeated for 15 s of the stream.
    """
    os.mkfifo(path)
    height, width = pictures[0].shape[:2]

    def write():
        with suppress(BrokenPipeError), path.open("wb") as pipe:
            pipe.write(f"YUV4MPEG2 W{width} H{height} F{rate}:1 Ip C420jpeg\n".encode())
            for index, picture in enumerate(chain(pictures, repeat(pictures[-1]))):
                if index == len(pictures) + 15 * rate:
                    when_overdue()
                pipe.write(b"FRAME\n" + cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420).tobytes())

    Thread(target=write, daemon=True).start()
    return path


def scuba_pictures(script, rate):
    """Return the frames of labels with their seconds. Each label is rendered once."""
    dive = Dive(["down", "two", "ok"], seed=1, language=load_language("scuba"))
    times = {NONE: 1.0, "down": 7.0, "two": 9.4, "ok": 11.8}
    random = np.random.default_rng(0)
    pictures = {label: dive.scene_at(time).photograph(random) for label, time in times.items()}
    return [pictures[label] for label, seconds in script for _ in range(round(seconds * rate))]


def test_signs_and_commands_are_printed_as_they_come_and_ctrl_c_keeps_the_outputs(tmp_path):
    message = [(NONE, 1), ("ok", 1), (NONE, 1.5), ("down", 1), ("two", 1), ("ok", 1)]
    pictures = scuba_pictures([*message, (NONE, 2), ("ok", 3), (NONE, 1)], rate=8)
    webcam = endless_stream(tmp_path / "webcam", pictures, 8, lambda: process.kill())
    video = tmp_path / "seen.mp4"
    command = ["dare", "classify", webcam, "--language", "scuba", "--fps", "4", "--output", video]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    lines = []
    # A shell's background job ignores SIGINT, and would hand that on.
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=buffered, preexec_fn=as_in_a_terminal
    ) as process:
        for line in process.stdout:
            lines.append(line.partition(" s  ")[2].strip())
            if "command 1" in line:
                process.send_signal(signal.SIGINT)
    assert process.returncode == 0, lines
    signs = [line.removeprefix("sign: ") for line in lines if line.startswith("sign: ")]
    assert signs == ["ok", "down", "two", "ok", "ok"]
    assert "down 2 m? Rest, then hold ok for over 2.5 s to confirm" in lines
    assert lines[-1] == "sent: down 2 m"
    assert len(list(read_video(video))) > 50


@pytest.mark.parametrize("camera_rate", [15, 25, 30])
def test_a_fast_camera_is_thinned_to_the_rate_that_was_asked_for(tmp_path, camera_rate):
    webcam = endless_stream(tmp_path / "webcam", [np.zeros((16, 16, 3), np.uint8)], camera_rate)
    frames = read_live(webcam, rate=2)
    seconds = [next(frames)[0] / 1e9 for _ in range(20)]
    frames.close()
    assert seconds == pytest.approx(np.arange(20) / 2, abs=1 / camera_rate)


def test_a_device_that_is_no_camera_gets_an_error():
    assert "cannot open this camera" in refusal("dare", "classify", os.devnull)
