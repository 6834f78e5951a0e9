"""Read video files through FFmpeg."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer, Type

from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError, InputError
from onboard_common.images.bit_depth import BitDepth
from onboard_common.images.frames import MAX_PIXELS, Frame, check_size
from onboard_common.progress import warn

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".ogv", ".ts", ".webm", ".wmv", ".y4m"}
    | {".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"}  # streams with no container
)
_FALLBACK_FPS = 30  # for frames without a stamp, if FFmpeg cannot guess the rate
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told not to.
_ACCEPT_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
# The size may change in mid-stream, so the decoder gets a limit too, with room for its padding.
_DECODER_LIMIT = {"max_pixels": str(2 * MAX_PIXELS)}

_Log = list[tuple[int, str, str]]  # FFmpeg's messages: the level, the component and the text


def read_video(path: Path, fps: float | None = None) -> Iterator[tuple[int, Frame]]:
    """Yield each frame's time in nanoseconds since the first frame, and the frame turned upright.

    The times are the container's. `fps` is needed only for a bare stream that states no rate. A
    damaged file is read as far as possible, with a warning.
    """
    container, log = _open(path)
    with container:
        stream = _video_stream(container, path)
        is_untimed = _is_bare_stream(container) and not stream.codec_context.framerate
        if is_untimed and not fps:
            raise InputError(
                f"{path}: the stream states no frame rate; give it with --fps, or record to an "
                ".mp4 or .mkv"
            )
        rate = fps if is_untimed else stream.guessed_rate
        period = 1 / Fraction(rate or _FALLBACK_FPS)
        first_time, time, depth = None, -period, BitDepth()
        for frame in _decode(container, stream, path, _has_demuxer_error(container, log)):
            has_stamp = frame.pts is not None and not is_untimed
            time = frame.pts * stream.time_base if has_stamp else time + period
            if first_time is None:
                first_time = time
            yield round((time - first_time) * 10**9), _to_frame(frame, depth)


def video_length(path: Path) -> float | None:
    """Return the length in seconds that a video's container states, or None if it states none."""
    container, _ = _open(path)
    with container:
        is_stated = container.duration and not _is_bare_stream(container)
        return container.duration / av.time_base if is_stated else None


def _open(path: Path) -> tuple[Any, _Log]:
    """Open a video. Return its container, and the errors that FFmpeg logged while opening it."""
    # A playlist that is named like a video must not open the network.
    options = {"protocol_whitelist": "file"} | _DECODER_LIMIT
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as log:  # opening reads ahead, in a short video to its end
            return av.open(str(path.absolute()), options=options, **_ACCEPT_ANY_TAGS), log
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: not a readable video, or cut short before its index ({error.strerror})"
        ) from None


def _video_stream(container: Any, path: Path) -> Any:
    """Return the container's main video stream, set up to decode on one thread."""
    stream = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        raise InputError(f"{path}: the file holds no video that can be decoded")
    try:
        check_size(stream.width, stream.height)
    except BadFrameError as error:
        raise InputError(f"{path}: {error}") from None
    stream.codec_context.thread_count = 1
    stream.codec_context.options = dict(_DECODER_LIMIT)
    return stream


def _is_bare_stream(container: Any) -> bool:
    """Return whether the file has no real container. FFmpeg then makes up stamps at 25 Hz."""
    has_no_stamps = container.format.flags & av.format.Flags.no_timestamps.value
    return bool(has_no_stamps or container.format.name.endswith("_pipe"))


def _decode(container: Any, stream: Any, path: Path, is_damaged: bool) -> Iterator[Any]:
    """Yield every frame that can be decoded, and warn at the end if there was any damage."""
    file_size, frame_count, ticks = path.stat().st_size, 0, 0
    is_damaged |= any(entry.pos + entry.size > file_size for entry in stream.index_entries)
    for packet in _packets(container, stream):
        if packet is None or packet.is_corrupt:
            is_damaged = True
            continue
        ticks = max(ticks, (packet.dts or 0) + 1)
        try:
            with av.logging.Capture():
                frames = packet.decode()
        except av.FFmpegError:
            is_damaged, frames = True, []
        is_damaged |= any(frame.is_corrupt for frame in frames)
        frame_count += len(frames)
        yield from frames
    # An AVI's index is at its end, so a cut shows only against the length in its header.
    if is_damaged or (container.format.name == "avi" and ticks < stream.frames):
        warn(f"{path}: cut short or damaged; read {frame_count} frames")


def _packets(container: Any, stream: Any) -> Iterator[Any]:
    """Yield the stream's packets, and None wherever the container is damaged.

    The last packet is empty. It makes the decoder give up the frames that it still holds.
    """
    packets = container.demux(stream)
    while True:
        try:
            with av.logging.Capture() as log:  # some demuxers report a cut only in the log
                packet = next(packets)
        except StopIteration:
            return
        except av.FFmpegError:
            flush = av.Packet()
            flush.stream = stream
            yield from (None, flush)
            return
        if _has_demuxer_error(container, log):
            yield None
        yield packet


def _has_demuxer_error(container: Any, log: _Log) -> bool:
    return any(component == container.format.name for _, component, _ in log)


def _to_frame(frame: Any, depth: BitDepth) -> Frame:
    """Convert FFmpeg's frame to 8 bits, turned and mirrored as a video player would show it."""
    if frame.format.name.startswith("gray16"):
        pixels, encoding = depth.to_bytes(frame.to_ndarray()[..., None]), "mono8"
    else:
        pixels, encoding = frame.to_ndarray(format="bgr24"), "bgr8"
    # `frame.side_data` would make a reference cycle, and so keep large frames in memory.
    if matrix := cast(Any, SideDataContainer)(frame).get(Type.DISPLAYMATRIX):
        pixels = _apply_display_matrix(pixels, np.frombuffer(matrix, np.int32))
    return Frame(np.ascontiguousarray(pixels), encoding)


def _apply_display_matrix(pixels: Array, matrix: Array) -> Array:
    """Turn the pixels by quarter turns and mirror them, as a flat 3x3 display matrix says."""
    # The pixel (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = matrix[:5].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
