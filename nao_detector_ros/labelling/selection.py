"""Pick the frames that are most worth labelling, in one pass over a recording.

This is uncertainty sampling with a reward for diversity. A frame's *uncertainty* is high if the
detector's scores in it lie near their thresholds. Its *novelty* is how much it differs from the
most similar frame among those picked. When there is one frame too many, the frame with the lowest
product of the two is dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.images.scaling import resample


@dataclass(frozen=True)
class SelectionSettings:
    """The settings of the frame selection."""

    min_score: float = 0.1
    """The lowest score at which a box counts as a near miss. Raising it ignores faint ones."""

    boxes_per_frame: int = 3
    """How many of a frame's least sure boxes count. Raising it favours crowded frames."""

    base_uncertainty: float = 0.1
    """Added for every frame, since a robot may be missed outright. Raising it favours variety."""

    thumbnail_size: tuple[int, int] = (16, 12)
    """The pixels by which frames are compared. Raising them makes small movements count."""

    duplicate_distance: float = 0.3
    """Frames that differ by less are near-duplicates. Raising it picks fewer frames of a scene.

    The unit is the root mean square difference of two thumbnails with a standard deviation of 1.
    Unrelated frames differ by about 1.
    """

    min_contrast: float = 8.0
    """Grey levels. A thumbnail with less contrast is not amplified, so noise is not novelty."""


SETTINGS = SelectionSettings()


def uncertainty(detections: Detections, thresholds: Sequence[float]) -> float:
    """Return how unsure the detector is of a frame. `thresholds` has one value for each class.

    A box adds 1 if it scores exactly its threshold, and less the nearer its score is to 0 or 1.
    `detections` should therefore include the boxes that score too little to be published.
    """
    doubts = [
        np.interp(score, (0, thresholds[class_id], 1), (0, 1, 0))
        for score, class_id in zip(detections.score, detections.class_id, strict=True)
    ]
    return SETTINGS.base_uncertainty + float(sum(sorted(doubts)[-SETTINGS.boxes_per_frame :]))


def describe(picture: Array) -> Array:
    """Return a vector that is near those of similar BGR pictures, whatever their exposure."""
    width, height = SETTINGS.thumbnail_size
    coarse = resample(picture, (4 * width, 4 * height))  # INTER_AREA is fast by whole factors
    thumbnail = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    pattern = thumbnail - thumbnail.mean(axis=(0, 1))  # or the carpet's green would outweigh all
    contrast = max(float(pattern.std()), SETTINGS.min_contrast)
    return np.ravel(pattern / (contrast * np.sqrt(pattern.size)))


class _Pick(NamedTuple):
    number: int
    uncertainty: float
    description: Array


class FrameSelector:
    """Holds the best `count` of the frames offered so far. It stores no pictures."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._picks: list[_Pick] = []
        self._distances: Array = np.zeros((0, 0))  # between picks, with an infinite diagonal

    @property
    def numbers(self) -> list[int]:
        """The numbers of the frames that are picked now, in the order of offering."""
        return [pick.number for pick in self._picks]

    def offer(self, number: int, picture: Array, uncertainty: float) -> None:
        """Consider a frame. It may be picked, and may push out frames that were picked before."""
        candidate = _Pick(number, uncertainty, describe(picture))
        descriptions = np.reshape(
            [pick.description for pick in self._picks], (-1, candidate.description.size)
        )
        distances = np.linalg.norm(descriptions - candidate.description, axis=1)
        duplicates = np.flatnonzero(distances < SETTINGS.duplicate_distance).tolist()
        if any(self._picks[index].uncertainty >= uncertainty for index in duplicates):
            return
        self._add(candidate, distances)
        self._remove(duplicates)
        if len(self._picks) > self._count:
            novelty = self._distances.min(axis=1)
            worth = novelty * [pick.uncertainty for pick in self._picks]
            self._remove([int(worth.argmin())])

    def _add(self, pick: _Pick, distances: Array) -> None:
        self._picks.append(pick)
        self._distances = np.pad(self._distances, (0, 1), constant_values=np.inf)
        self._distances[-1, :-1] = self._distances[:-1, -1] = distances

    def _remove(self, indices: list[int]) -> None:
        self._picks = [pick for index, pick in enumerate(self._picks) if index not in indices]
        self._distances = np.delete(np.delete(self._distances, indices, 0), indices, 1)
