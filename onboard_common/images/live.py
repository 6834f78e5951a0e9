"""Read a webcam, or a pipe that carries a video stream. Neither has an end that is known."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2

from onboard_common.errors import BadFrameError, InputError
from onboard_common.images.frames import Frame, check_size
from onboard_common.progress import note, warn

DEFAULT_RATE = 10.0  # frames a second
# The most seconds of the stream that are skipped to catch up. Signs need 4 frames a second.
MAX_STEP = 0.25
STEP_TOLERANCE = 0.005  # seconds, so that a frame which comes a little early is not skipped
# Seconds without a frame after which a pipe counts as ended. Until then, FFmpeg ignores Ctrl-C.
PIPE_TIMEOUT = 5
SLOW_FRAMES = 20  # in a row that take longer than MAX_STEP, after which the user is warned


def is_live(path: Path) -> bool:
    """Return whether the path is a camera's device, a camera's number, or a pipe."""
    return path.is_char_device() or path.is_fifo() or _camera_number(path) is not None


def read_live(path: Path, rate: float | None = None) -> Iterator[tuple[int, Frame]]:
    """Yield up to `rate` frames a second, each after its time in nanoseconds since the first.

    Frames that arrive while the caller works on one are skipped, so that the delay does not grow.
    """
    capture, period = _open(path), 1 / (rate or DEFAULT_RATE)
    due, slow_frames = 0.0, 0
    try:
        for seconds in _grab_times(capture):
            if seconds < due - STEP_TOLERANCE or (frame := _retrieve(capture, path)) is None:
                continue
            started = time.monotonic()
            yield round(seconds * 1e9), frame
            work = time.monotonic() - started
            # Counting from `due` keeps the mean rate, even if the camera's is no multiple of it.
            due = max(due + period, seconds + period / 2, seconds + min(work, MAX_STEP))
            slow_frames = slow_frames + 1 if work > MAX_STEP else 0
            if slow_frames == SLOW_FRAMES:
                warn(f"{path}: a frame takes over {MAX_STEP:g} s, so results may lag or be missed")
    finally:
        capture.release()
    note(f"{path} has stopped giving frames")


def _camera_number(path: Path) -> int | None:
    """Return the number of the camera that a name such as `0` means. A file of that name wins."""
    name = str(path)
    is_number = name.isascii() and name.isdigit() and len(name) <= 2
    return int(name) if is_number and not path.exists() else None


def _open(path: Path) -> Any:
    """Open a camera with the system's own driver, or a pipe with FFmpeg."""
    if (number := _camera_number(path)) is not None:
        capture = cv2.VideoCapture(number)
    elif path.is_fifo():
        timeout = [cv2.CAP_PROP_READ_TIMEOUT_MSEC, 1000 * PIPE_TIMEOUT]
        capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, timeout)
    else:
        capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_V4L2)
    if capture.isOpened():
        return capture
    if path.is_fifo():
        raise InputError(f"{path}: the pipe carries no video that can be read")
    raise InputError(
        f"{path}: cannot open this camera; check that it is plugged in, that no other program uses "
        "it, and that you may use it"
    )


def _grab_times(capture: Any) -> Iterator[float]:
    """Grab every frame, and yield its seconds since the first.

    The times are the stream's own. Where those do not advance, as with some drivers, the frames'
    arrival times them instead.
    """
    seconds, last = 0.0, None
    while capture.grab():
        stated, arrived = capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3, time.monotonic()
        if last:
            seconds += stated - last[0] if stated > last[0] else arrived - last[1]
        last = stated, arrived
        yield seconds


def _retrieve(capture: Any, path: Path) -> Frame | None:
    """Decode the frame that was grabbed last. Return None if it is damaged."""
    is_decoded, pixels = capture.retrieve()
    if not is_decoded:
        return None
    try:
        check_size(pixels.shape[1], pixels.shape[0])
    except BadFrameError as error:
        raise InputError(f"{path}: {error}") from None
    return Frame(pixels)
