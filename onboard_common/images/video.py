"""Read and write video files, through FFmpeg."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import IO, Any, cast

import av
import cv2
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
    | {".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"}
)
_H264 = ("libx264", "yuv420p", {"preset": "superfast", "crf": "21"})
# The container, the codec, its pixel format and its options.
VIDEO_FORMATS = {
    ".mp4": ("mp4", *_H264),
    ".m4v": ("mp4", *_H264),
    ".mov": ("mov", *_H264),
    ".mkv": ("matroska", *_H264),
    ".avi": ("avi", "mjpeg", "yuvj420p", {"qmax": "4"}),
    ".webm": ("webm", "libvpx", "yuv420p", {"deadline": "realtime", "b": "4M"}),
}
_UNKNOWN_RATE = 30
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told not to.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
)


# The size may change in mid-stream, so the decoder gets a limit too, with room for its padding.
_DECODER_LIMIT = {"max_pixels": str(2 * MAX_PIXELS)}


def _open(path: Path) -> tuple[Any, list[tuple[int, str, str]]]:
    """Open a video. Return its container, and the errors that FFmpeg logged while opening it."""
    # A playlist that is named like a video must not open the network.
    options = {"protocol_whitelist": "file"} | _DECODER_LIMIT
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as log:  # opening reads ahead, in a short video to its end
            return av.open(str(path.absolute()), options=options, **_ANY_TAGS), log
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: not a readable video, or cut short before its index ({error.strerror})"
        ) from None


def video_length(path: Path) -> float | None:
    """Return the length in seconds that a video's container states, or None if it states none."""
    container, _ = _open(path)
    with container:
        is_stated = container.duration and not _is_bare(container.format)
        return container.duration / av.time_base if is_stated else None


def read_video(path: Path, fps: float | None = None) -> Iterator[tuple[int, Frame]]:
    """Upright frames, each with the container's stamp in nanoseconds from the first.

    `fps` is the rate of a bare stream that states none. What lies before a cut is read, and the
    cut is reported.
    """
    container, log = _open(path)
    with container:
        stream: Any = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise InputError(f"{path}: the file holds no video that can be decoded")
        try:
            check_size(stream.width, stream.height)
        except BadFrameError as error:
            raise InputError(f"{path}: {error}") from None
        stream.codec_context.thread_count = 1
        stream.codec_context.options = dict(_DECODER_LIMIT)
        is_untimed = _is_bare(container.format) and not stream.codec_context.framerate
        if is_untimed and not fps:
            raise InputError(
                f"{path}: the stream states no frame rate; give it with --fps, or record to an "
                ".mp4 or .mkv"
            )
        rate = fps if is_untimed else stream.guessed_rate
        period, depth = 1 / Fraction(rate or _UNKNOWN_RATE), BitDepth()
        first, time = None, -period
        for frame in _decode(container, stream, path, _complains(container, log)):
            has_stamp = frame.pts is not None and not is_untimed
            time = frame.pts * stream.time_base if has_stamp else time + period
            first = time if first is None else first
            yield round((time - first) * 10**9), _upright(frame, depth)


def _is_bare(container_format: Any) -> bool:
    """Return whether it is a stream with no container, whose stamps FFmpeg makes up at 25 Hz."""
    has_no_stamps = container_format.flags & av.format.Flags.no_timestamps.value
    return bool(has_no_stamps or container_format.name.endswith("_pipe"))


def _decode(container: Any, stream: Any, path: Path, damaged: bool) -> Iterator[Any]:
    size, frames, ticks = path.stat().st_size, 0, 0
    damaged |= any(entry.pos + entry.size > size for entry in stream.index_entries)
    for packet in _packets(container, stream):
        if packet is None or packet.is_corrupt:
            damaged = True
            continue
        ticks = max(ticks, (packet.dts or 0) + 1)
        try:
            with av.logging.Capture():
                decoded = packet.decode()
        except av.FFmpegError:
            damaged, decoded = True, []
        damaged |= any(frame.is_corrupt for frame in decoded)
        frames += len(decoded)
        yield from decoded
    # An AVI's index is at its end, so a cut one has only the length in its header to go by.
    if damaged or (container.format.name == "avi" and ticks < stream.frames):
        warn(f"{path}: cut short or damaged; read {frames} frames")


def _packets(container: Any, stream: Any) -> Iterator[Any]:
    """With None where the container is damaged. The last packet flushes the decoder."""
    packets = container.demux(stream)
    while True:
        try:
            with av.logging.Capture() as log:  # some demuxers tell of a cut only there
                packet = next(packets)
        except StopIteration:
            return
        except av.FFmpegError:
            flush = av.Packet()
            flush.stream = stream
            yield from (None, flush)
            return
        if _complains(container, log):
            yield None
        yield packet


def _complains(container: Any, log: list[tuple[int, str, str]]) -> bool:
    return any(name == container.format.name for _, name, _ in log)


def _upright(frame: Any, depth: BitDepth) -> Frame:
    if frame.format.name.startswith("gray16"):
        pixels, encoding = depth.to_bytes(frame.to_ndarray()[..., None]), "mono8"
    else:
        pixels, encoding = frame.to_ndarray(format="bgr24"), "bgr8"
    # `frame.side_data` would make a reference cycle, and so keep large frames in memory.
    if matrix := cast(Any, SideDataContainer)(frame).get(Type.DISPLAYMATRIX):
        # It shows the pixel (x, y) at (a x + c y, b x + d y): any quarter turn, mirrored or not.
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return Frame(np.ascontiguousarray(pixels), encoding)


class VideoWriter:
    """Every picture is brought to the first one's size. Failed writes raise OSError."""

    def __init__(self, file: IO[bytes], suffix: str, frames_a_second: float) -> None:
        container, codec, pixel_format, options = VIDEO_FORMATS[suffix]
        self._container: Any = av.open(file, "w", container)
        rate = Fraction(frames_a_second).limit_denominator(1001)
        self._stream: Any = self._container.add_stream(
            codec, rate, options, pix_fmt=pixel_format, thread_count=1
        )
        self._count = 0

    def add(self, picture: Array) -> None:
        stream = self._stream
        if not self._count:  # chroma comes in blocks of 2x2
            stream.height, stream.width = (side + side % 2 for side in picture.shape[:2])
        resized = cv2.resize(picture, (stream.width, stream.height))
        frame = av.VideoFrame.from_ndarray(np.asarray(resized, np.uint8), "bgr24")
        frame.pts = self._count
        self._container.mux(stream.encode(frame))
        self._count += 1

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))
