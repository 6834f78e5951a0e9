"""Reading folders and videos, and writing outputs that are either complete or absent."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import zipfile
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from support import refusal, run, textured_pair, write_stereo_bag

from dare_ros.stereo.sources import BagOptions, read_pairs
from onboard_common.bags.writer import BagWriter, make_header
from onboard_common.errors import InputError
from onboard_common.images.recording import Recorder, save_picture
from onboard_common.images.video_writer import VIDEO_FORMATS
from onboard_common.sources import DropCounter, read_shots

CLASSIFY = ("dare", "classify")
DETECT = ("nao-detector", "detect")
PICTURES = [textured_pair(seed, (128, 96))[0] for seed in range(12)]
UNEVEN = (0, 100, 200, 1200, 1300, 2000, 2040, 2080, 2500, 2600, 2700, 5000)  # milliseconds
CODECS = {".mp4": "libx264", ".mov": "libx264", ".mkv": "libx264", ".webm": "libvpx"}
CODECS |= {".avi": "mpeg4", ".ts": "libx264"}


def both_readers(path):
    """Return the shots that the NAO's reader gives, and check that the diver's agrees."""
    shots = list(read_shots(path, DropCounter()))
    pairs = read_pairs(path, DropCounter(), BagOptions())
    assert [(left.name, left.stamp) for left, _ in pairs] == [(s.name, s.stamp) for s in shots]
    return shots


def write_video(path, times, seconds_of_sound=0):
    options = {"movflags": "faststart"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(str(path), "w", options=options) as video:
        stream = video.add_stream(CODECS[path.suffix], 50, width=128, height=96)
        stream.codec_context.time_base = Fraction(1, 50)
        if seconds_of_sound:
            sound = video.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(
                np.zeros((1, 8000 * seconds_of_sound), np.float32), "fltp", "mono"
            )
            silence.sample_rate, silence.pts = 8000, 0
            video.mux(sound.encode(silence) + sound.encode(None))
        for picture, time in zip(PICTURES, times, strict=False):
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame.pts = time // 20
            video.mux(stream.encode(frame))
        video.mux(stream.encode(None))
    return path


@pytest.fixture
def pictures(tmp_path):
    for number, picture in enumerate(PICTURES):
        save_picture(tmp_path / "pictures" / f"frame_{number}.png", picture)
    return tmp_path / "pictures"


@pytest.mark.parametrize(
    "names",
    [
        ["frame_2", "frame_10", "frame_100"],
        ["run 2/9", "run 2/10", "run 10/1"],
        ["1700000000.25", "1700000000.3", "1700000001.05"],
    ],
)
def test_pictures_come_in_the_order_of_their_numbers(tmp_path, names):
    for name in names:
        save_picture(tmp_path / "in" / f"{name}.jpg", PICTURES[0])
    save_picture(tmp_path / "in/._frame_1.jpg", PICTURES[0])  # as macOS leaves them
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "in")
    for root in (tmp_path / "in", tmp_path / packed):
        assert [shot.name for shot in both_readers(root)] == [f"{root}/{n}.jpg" for n in names]


@pytest.mark.parametrize("name", ["./up/1.png", "up\\1.png"])
def test_a_zip_is_read_however_its_archiver_wrote_the_paths(pictures, tmp_path, name):
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as packed:
        packed.writestr(name, (pictures / "frame_0.png").read_bytes())
    (shot,) = both_readers(tmp_path / "in.zip")
    assert shot.name == f"{tmp_path}/in.zip/up/1.png"
    assert np.array_equal(shot.frame.bgr(), PICTURES[0])


def test_a_folder_is_a_bag_only_if_its_bag_has_images(pictures, tmp_path):
    with BagWriter(pictures / "results.mcap") as bag:
        bag.write("/robot_boxes", make_header(1), 1)
    (pictures / "metadata.yaml").write_text("camera: top")
    assert len(both_readers(pictures)) == len(PICTURES)
    bag = write_stereo_bag(tmp_path / "bag", [textured_pair()] * 2)
    save_picture(bag / "thumbnail.jpg", PICTURES[0])
    assert len(list(read_pairs(bag, DropCounter(), BagOptions()))) == 2


@pytest.mark.parametrize("suffix", CODECS)
def test_a_video_has_its_containers_stamps_and_only_a_cut_is_reported(tmp_path, suffix, capfd):
    path = write_video(tmp_path / f"clip{suffix}", UNEVEN)
    shots = both_readers(path)
    assert [shot.stamp for shot in shots] == [time * 10**6 for time in UNEVEN]
    assert np.abs(shots[0].frame.bgr().astype(int) - PICTURES[0]).mean() < 30
    assert not capfd.readouterr().err
    whole = path.read_bytes()
    with av.open(str(path)) as video:
        between_frames = [packet.pos for packet in video.demux()][7]
    # A transport stream has no end, so one that stops between two frames is whole.
    for length in [len(whole) * 6 // 10] + [between_frames] * (suffix != ".ts"):
        path.write_bytes(whole[:length])
        assert 3 <= len(list(read_shots(path, DropCounter()))) < len(UNEVEN)
        assert capfd.readouterr().err.startswith(f"warning: {path}: cut short")


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_sound_that_outlasts_the_pictures_is_no_cut(tmp_path, suffix, capfd):
    path = write_video(tmp_path / f"clip{suffix}", range(0, 200, 20), seconds_of_sound=2)
    assert len(both_readers(path)) == 10
    assert not capfd.readouterr().err


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    path = write_video(tmp_path / "clip.mp4", UNEVEN)
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(both_readers(path)) == len(UNEVEN)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), partial(np.rot90, k=-1)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), partial(np.rot90, k=2)),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda picture: picture.swapaxes(0, 1)),
    ],
)
def test_a_phones_video_is_turned_upright(tmp_path, matrix, shown):
    path = write_video(tmp_path / "clip.mp4", [0])
    level, turned = (
        np.array([a, b, 0, c, d, 0, 0, 0, 2**14], ">i4").__mul__(2**16).astype(">i4").tobytes()
        for a, b, c, d in ((1, 0, 0, 1), matrix)
    )
    before, _, after = path.read_bytes().rpartition(level)  # the track's matrix
    path.write_bytes(before + turned + after)
    assert np.abs(both_readers(path)[0].frame.bgr().astype(int) - shown(PICTURES[0])).mean() < 30


@pytest.mark.parametrize(
    ("name", "codec", "options", "is_timed"),
    [
        ("a.h264", "libx264", {}, True),
        ("a.hevc", "libx265", {"x265-params": "log-level=none"}, True),
        ("a.hevc", "libx265", {"x265-params": "log-level=none:vui-timing-info=0"}, False),
        ("a.mjpeg", "mjpeg", {"strict": "unofficial"}, False),
    ],
)
def test_a_bare_stream_has_its_own_rate_or_needs_one(tmp_path, name, codec, options, is_timed):
    with av.open(str(tmp_path / name), "w") as video:
        stream = video.add_stream(codec, 10, options, width=128, height=96)
        for picture in PICTURES:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        video.mux(stream.encode(None))
    shots = list(read_shots(tmp_path / name, DropCounter(), fps=5))
    assert shots[-1].elapsed == pytest.approx(1.1 if is_timed else 2.2)
    if not is_timed:
        assert "--fps" in refusal("nao-detector", "detect", tmp_path / name)


@pytest.mark.parametrize("other", ["x.mp4", "sub/../x.mp4", "x.mp4/inner.mcap"])
def test_one_name_for_two_outputs_is_refused_at_once(pictures, tmp_path, other):
    outputs = ("--output", tmp_path / "x.mp4", "--results", tmp_path / other)
    done = run("nao-detector", "detect", pictures, *outputs, status=1)
    assert (done.stdout, "output" in done.stderr) == ("", True)


@pytest.mark.parametrize("suffix", [*VIDEO_FORMATS, ".MKV"])
def test_each_video_suffix_gives_a_video(tmp_path, suffix, capfd):
    with Recorder(tmp_path / f"out{suffix}", 29.97) as recorder:
        for picture in PICTURES:
            recorder.add(picture[:95, :127], "")
    shots = both_readers(tmp_path / f"out{suffix}")
    assert shots[-1].elapsed == pytest.approx((len(PICTURES) - 1) / 29.97, abs=0.002)
    assert (len(list(tmp_path.iterdir())), capfd.readouterr().err) == (1, "")


@pytest.mark.parametrize("name", ["out.gif", "out.wmv", "out.json", "out.mcap"])
def test_a_files_name_never_becomes_a_folder(tmp_path, name):
    with pytest.raises(InputError, match=name):
        Recorder(tmp_path / name, 30)


def test_an_output_that_appears_meanwhile_is_kept_and_so_is_ours(tmp_path):
    recorder = Recorder(tmp_path / "out.png", 30)
    recorder.add(PICTURES[0], "")
    (tmp_path / "out.png").write_text("theirs")
    with pytest.raises(InputError, match="the new one is kept as"):
        recorder.close()
    assert (tmp_path / "out.png").read_text() == "theirs"
    assert np.array_equal(cv2.imread(str(recorder.path)), PICTURES[0])


def test_an_empty_folder_is_filled(tmp_path, monkeypatch):
    make = tempfile.mkdtemp  # which gives an absolute path from Python 3.12 on
    monkeypatch.setattr(tempfile, "mkdtemp", lambda **named: os.path.abspath(make(**named)))
    monkeypatch.chdir(tmp_path.parent)
    with Recorder(Path(tmp_path.name), 30) as recorder:
        recorder.add(PICTURES[0], "a.png")
    assert [path.name for path in tmp_path.iterdir()] == ["000000_a.jpg"]


@pytest.mark.parametrize(
    ("command", "option", "name"),
    [(DETECT, "--output", "x.mp4"), (DETECT, "--output", "x"), (CLASSIFY, "--results", "x.mcap")],
)
def test_a_full_disk_is_an_error_and_leaves_nothing(pictures, tmp_path, command, option, name):
    output = tmp_path / "out" / name
    line = refusal("prlimit", "--fsize=2000", *command, pictures, option, output)
    assert line == f"error: {output}: cannot be written: File too large"
    assert not list(output.parent.iterdir())


@pytest.mark.parametrize(
    ("program", "ending"), [(CLASSIFY, signal.SIGINT), (DETECT, signal.SIGHUP)]
)
def test_ctrl_c_or_a_closed_terminal_leaves_nothing(pictures, tmp_path, program, ending):
    for number in range(3000):
        (pictures / f"more_{number}.png").symlink_to(pictures / "frame_0.png")
    outputs = ("--output", tmp_path / "out/x.mkv", "--results", tmp_path / "out/bag")
    command = [*program, pictures, "--jsonl", *outputs]
    # A shell's background job ignores SIGINT, and would hand that on.
    as_in_a_terminal = partial(signal.signal, ending, signal.SIG_DFL)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, preexec_fn=as_in_a_terminal, **pipes) as process:
        for _ in range(2):  # by the second line, the first frame has been written
            process.stdout.readline()
        process.send_signal(ending)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode
    assert not list((tmp_path / "out").iterdir())


def test_the_classifier_reads_a_side_by_side_video_with_the_shipped_model_by_name(tmp_path):
    path = write_video(tmp_path / "clip.mkv", UNEVEN)
    done = run("dare", "classify", path, "--side-by-side", "--model", "default", "--jsonl")
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert [(line["stamp"] // 10**6, bool(line["right"])) for line in lines] == [
        (time, True) for time in UNEVEN
    ]
    assert "commands: 0" in done.stderr
