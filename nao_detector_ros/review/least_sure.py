"""Keep the detections that most need a person's look, each as a picture of its whole frame."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import cv2

from nao_detector_ros.observation import DetectedObject
from onboard_common.arrays import Array
from onboard_common.images.drawing import WHITE
from onboard_common.images.scaling import resample

MAX_KEPT = 400  # detections of all classes together; about 10 MB of the page
REPEAT_SECONDS = 1.0  # one object's detections within a span of this length are much alike
PICTURE_SIDE = 440  # pixels, of the longer side
JPEG_QUALITY = 65
HIGHLIGHT = (255, 0, 255)  # magenta in BGR, which nothing on a field has
HIGHLIGHT_THICKNESS = 2  # pixels


@dataclass(eq=False)
class KeptDetection:
    """One detection for the page."""

    detected: DetectedObject
    frame_name: str  # the frame's file name, or its time
    slot: Hashable  # the same for detections that are much alike; None in a still picture
    is_repeat: bool = False  # whether a less sure detection has the same slot
    jpeg: bytes | None = None  # None if the recording has no images

    @property
    def dispensability(self) -> tuple[bool, float]:
        """The order in which detections give way: repeats first, and then the surest."""
        return self.is_repeat, self.detected.score


class LeastSureDetections:
    """Keeps every detection up to `capacity`, and after that the least sure ones.

    When it is full, the class with the most pictures gives one up. That is a repeat if it has one,
    so that a long recording is not represented by a few bad seconds.

    Attributes:
        totals: How many detections of each class were offered.
    """

    def __init__(self, capacity: int = MAX_KEPT) -> None:
        self._capacity = capacity
        self._kept: dict[str, list[KeptDetection]] = defaultdict(list)
        self.totals: dict[str, int] = defaultdict(int)

    def add_frame(
        self,
        objects: list[DetectedObject],
        frame_name: str,
        seconds: float | None,
        picture: Array | None,
    ) -> None:
        """Offer a frame's detections. `picture` is BGR, and `seconds` is None for a still one."""
        for detected in objects:
            self.totals[detected.label] += 1
            slot = None if seconds is None else (detected.track_id, seconds // REPEAT_SECONDS)
            candidate = KeptDetection(detected, frame_name, slot)
            self._insert(candidate)
            if self._drop_one_if_full() is not candidate and picture is not None:
                candidate.jpeg = _frame_jpeg(picture, detected, objects)

    def of_class(self, label: str) -> list[KeptDetection]:
        """Return the kept detections of a class, least sure first."""
        return sorted(self._kept[label], key=lambda each: each.detected.score)

    def _insert(self, candidate: KeptDetection) -> None:
        """Add a detection. Of two in one slot, the surer becomes a repeat."""
        kept = self._kept[candidate.detected.label]
        if candidate.slot is not None:
            alike = (each for each in kept if each.slot == candidate.slot and not each.is_repeat)
            if rival := next(alike, None):
                max(candidate, rival, key=lambda each: each.detected.score).is_repeat = True
        kept.append(candidate)

    def _drop_one_if_full(self) -> KeptDetection | None:
        """Return the detection that had to go, if any."""
        if sum(map(len, self._kept.values())) <= self._capacity:
            return None
        largest_class = max(self._kept.values(), key=len)
        dropped = max(largest_class, key=lambda each: each.dispensability)
        largest_class.remove(dropped)
        return dropped


def _frame_jpeg(picture: Array, shown: DetectedObject, objects: list[DetectedObject]) -> bytes:
    """Return the whole frame, shrunk, with the `shown` box highlighted and the others thin."""
    height, width = picture.shape[:2]
    scale = PICTURE_SIDE / max(width, height)
    small = resample(picture, (max(round(width * scale), 1), max(round(height * scale), 1)))

    def draw(detected: DetectedObject, colour: tuple[int, int, int], thickness: int) -> None:
        left, top, right, bottom = (round(side * scale) for side in detected.box)
        # The line lies just outside the box, so that it hides nothing of a small object.
        corners = (left - thickness, top - thickness), (right + thickness, bottom + thickness)
        cv2.rectangle(small, *corners, colour, thickness)

    for other in objects:
        if other is not shown:
            draw(other, WHITE, 1)
    draw(shown, HIGHLIGHT, HIGHLIGHT_THICKNESS)
    options = (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1)
    return cv2.imencode(".jpg", small, options)[1].tobytes()
