"""Write video files through FFmpeg."""

from fractions import Fraction
from typing import IO, Any, NamedTuple

import av
import cv2
import numpy as np

from onboard_common.arrays import Array


class VideoFormat(NamedTuple):
    """How to encode a kind of video file, in FFmpeg's names."""

    container: str
    codec: str = "libx264"
    pixel_format: str = "yuv420p"
    options: tuple[tuple[str, str], ...] = (("preset", "superfast"), ("crf", "21"))


VIDEO_FORMATS = {
    ".mp4": VideoFormat("mp4"),
    ".m4v": VideoFormat("mp4"),
    ".mov": VideoFormat("mov"),
    ".mkv": VideoFormat("matroska"),
    ".avi": VideoFormat("avi", "mjpeg", "yuvj420p", (("qmax", "4"),)),
    ".webm": VideoFormat("webm", "libvpx", "yuv420p", (("deadline", "realtime"), ("b", "4M"))),
}
_MAX_RATE_DENOMINATOR = 1001  # as in NTSC's 30000/1001 frames per second


class VideoWriter:
    """Encodes BGR pictures into an open file, in the format for `suffix`.

    Every picture is resized to the size of the first. A failed write raises OSError.
    """

    def __init__(self, file: IO[bytes], suffix: str, fps: float) -> None:
        container, codec, pixel_format, options = VIDEO_FORMATS[suffix]
        self._container: Any = av.open(file, "w", container)
        rate = Fraction(fps).limit_denominator(_MAX_RATE_DENOMINATOR)
        self._stream: Any = self._container.add_stream(
            codec, rate, dict(options), pix_fmt=pixel_format, thread_count=1
        )
        self._count = 0

    def add(self, picture: Array) -> None:
        stream = self._stream
        if not self._count:  # the sides must be even, since colour is stored for blocks of 2x2
            stream.height, stream.width = (side + side % 2 for side in picture.shape[:2])
        resized = cv2.resize(picture, (stream.width, stream.height))
        frame = av.VideoFrame.from_ndarray(np.asarray(resized, np.uint8), "bgr24")
        frame.pts = self._count
        self._container.mux(stream.encode(frame))
        self._count += 1

    def close(self) -> None:
        """Write the frames that the encoder still holds, and finish the file."""
        with self._container:
            self._container.mux(self._stream.encode(None))
