"""The folder that `nao-detector detect --labels-out` writes."""

import json
import re
from collections.abc import Callable
from pathlib import Path

import cv2

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.labelling import formats
from nao_detector_ros.labelling.selection import SETTINGS, FrameSelector, uncertainty
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import Frame, read_image
from onboard_common.outputs import Draft

DEFAULT_FRAME_COUNT = 35
JPEG_QUALITY = 95
MAX_NAME_LENGTH = 80  # characters of the recording's name in a picture's file name

# Returns a frame's boxes, with the class ids of the detector that picks the frames.
Labeller = Callable[[Frame], Detections]


class LabelDraft(Draft):
    """Picks up to `count` of a recording's frames, and writes them with draft labels.

    Frames are picked by where `detector` is unsure, since that is the model to be improved.
    `labeller` draws the boxes. It runs only on the picked frames, so it may be a much slower and
    better model. The folder gets its name when the `with` block ends, and must be new or empty.
    """

    def __init__(
        self, output: Path, recording: str, count: int, detector: Detector, labeller: Labeller
    ) -> None:
        super().__init__(output)
        self._prefix = _file_name_prefix(recording)
        self._detector = detector
        self._labeller = labeller
        self._labels = detector.manifest.labels
        self._thresholds = [detector.manifest.threshold_of(label) for label in self._labels]
        self._selector = FrameSelector(count)
        self._sources: dict[int, str] = {}  # of the frames that are on disk, by their numbers
        self._next_number = 0

    def add_frame(self, frame: Frame, source: str) -> None:
        """Offer the next frame. `source` is its time or file name, for the person who labels."""
        number, picture = self._next_number, frame.bgr()
        self._next_number += 1
        candidates = self._detector.detect(frame, SETTINGS.min_score)
        self._selector.offer(number, picture, uncertainty(candidates, self._thresholds))
        picked = set(self._selector.numbers)
        if number not in picked:
            return
        # The pictures wait on disk, so memory does not grow with their number or size.
        with self.writing():
            path = self._picture_path(number)
            path.parent.mkdir(parents=True, exist_ok=True)
            jpeg = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
            path.write_bytes(jpeg.tobytes())
            self._sources[number] = source
            for dropped in self._sources.keys() - picked:
                self._picture_path(dropped).unlink()
                del self._sources[dropped]

    def finish(self) -> list[formats.DraftFrame]:
        """Label the picked frames, write the label files, and return the frames."""
        frames = []
        for number, source in self._sources.items():
            path = self._picture_path(number)
            frame = read_image(path)
            frames.append(formats.DraftFrame(path.name, source, frame.size, self._labeller(frame)))
        tasks = formats.label_studio_tasks(frames, self._labels)
        files = {
            formats.COCO_FILE: json.dumps(formats.coco_dataset(frames, self._labels), indent=1),
            formats.LABEL_STUDIO_TASKS: json.dumps(tasks, indent=1),
            formats.LABEL_STUDIO_CONFIG: formats.label_studio_config(self._labels),
        }
        with self.writing() as folder:
            for name, text in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, "utf-8")
        return frames

    def _picture_path(self, number: int) -> Path:
        return self.path / formats.PICTURE_FOLDER / f"{self._prefix}_{number:06d}.jpg"


def _file_name_prefix(recording: str) -> str:
    """Return a recording's name in a form that every labelling tool keeps as it is.

    Long runs of digits are broken up, so that `train` cannot take them for the frame's number.
    """
    plain = re.sub(r"[^A-Za-z0-9]+", "_", recording)
    plain = re.sub(r"(\d\d)(?=\d)", r"\1_", plain)
    return plain[:MAX_NAME_LENGTH].strip("_") or "frame"
