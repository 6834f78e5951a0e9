"""Save annotated frames as pictures or as a video."""

import mimetypes
from contextlib import closing
from pathlib import Path

import cv2

from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.images.frames import IMAGE_SUFFIXES
from onboard_common.images.video import VIDEO_SUFFIXES
from onboard_common.images.video_writer import VIDEO_FORMATS, VideoWriter
from onboard_common.outputs import Draft


def save_picture(path: Path, picture: Array) -> None:
    """Save a BGR or grey picture in the format that the suffix names, and create its folder."""
    if path.suffix.lower() == ".pgm" and picture.ndim == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())


class Recorder(Draft):
    """Saves frames as a video, as one picture, or as a folder of pictures.

    The output's suffix decides which. A suffix of another known file type is refused, since the
    user would not expect a folder of that name.
    """

    def __init__(self, output: Path, fps: float) -> None:
        self._suffix = output.suffix.lower()
        is_file = self._suffix in {*VIDEO_FORMATS, *IMAGE_SUFFIXES}
        if self._suffix in (".mcap", ".db3", ".bag"):
            raise InputError(f"{output}: --output is for pictures; --results writes a bag")
        if not is_file and self._suffix in {*VIDEO_SUFFIXES, *mimetypes.types_map, ".jsonl"}:
            raise InputError(
                f"{output}: cannot write {self._suffix}; name a folder, a picture or one of "
                + ", ".join(VIDEO_FORMATS)
            )
        super().__init__(output, is_file)
        self._fps = fps
        self._count = 0

    def add(self, picture: Array, source_name: str) -> None:
        """Save a BGR picture. In a folder, its name is its number and that of its source."""
        with self.writing() as path:
            if self._suffix in VIDEO_FORMATS:
                self._add_to_video(path, picture)
            elif self._suffix in IMAGE_SUFFIXES:
                if self._count:
                    raise InputError(f"{self.output} holds one picture: name a folder or a video")
                save_picture(path, picture)
            else:
                source = Path(source_name)
                stem = f"_{source.stem}" if source.suffix.lower() in IMAGE_SUFFIXES else ""
                save_picture(path / f"{self._count:06d}{stem}.jpg", picture)
        self._count += 1

    def _add_to_video(self, path: Path, picture: Array) -> None:
        if not self._count:
            file = self.open_files.enter_context(path.open("wb"))
            self._video = VideoWriter(file, self._suffix, self._fps)
            self.open_files.enter_context(closing(self._video))
        self._video.add(picture)
