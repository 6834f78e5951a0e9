"""Save annotated frames as pictures or as a video."""

from pathlib import Path

import cv2

from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.images.frames import IMAGE_SUFFIXES

_CODECS = {".mp4": "mp4v", ".avi": "MJPG"}


def require_unused(output: Path) -> None:
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output} exists: choose another output")


def save_picture(path: Path, picture: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())


class Recorder:
    """Writes a video (.mp4, .avi), one picture (.jpg, .png) or else a folder of pictures."""

    def __init__(self, output: Path, frames_a_second: float) -> None:
        require_unused(output)
        if output.suffix in (".mcap", ".db3"):
            raise InputError(f"{output}: --output is for pictures; --results writes a bag")
        self._output, self._rate = output, frames_a_second
        self._video: cv2.VideoWriter | None = None
        self._size = (0, 0)
        self._count = 0

    def add(self, picture: Array, source_name: str) -> None:
        suffix = self._output.suffix.lower()
        if suffix in _CODECS:
            self._add_to_video(picture, _CODECS[suffix])
        elif suffix in IMAGE_SUFFIXES:
            if self._count:
                raise InputError(f"{self._output} holds one picture: name a folder or a video")
            save_picture(self._output, picture)
        else:
            source = Path(source_name)
            stem = f"_{source.stem}" if source.suffix.lower() in IMAGE_SUFFIXES else ""
            save_picture(self._output / f"{self._count:06d}{stem}.jpg", picture)
        self._count += 1

    def _add_to_video(self, picture: Array, codec: str) -> None:
        if self._video is None:
            self._output.parent.mkdir(parents=True, exist_ok=True)
            self._size = (picture.shape[1], picture.shape[0])
            self._video = cv2.VideoWriter(
                str(self._output.absolute()), cv2.VideoWriter.fourcc(*codec), self._rate, self._size
            )
            if not self._video.isOpened():
                raise InputError(f"{self._output}: cannot write the video")
        self._video.write(cv2.resize(picture, self._size))

    def close(self) -> None:
        if self._video is not None:
            self._video.release()
