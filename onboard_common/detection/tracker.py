"""Follow boxes from frame to frame of one camera, which may pan quickly.

Each track predicts its next position at constant velocity. Boxes are then matched greedily to the
predictions. If they match poorly, the camera may have panned, so the tracker tries a few horizontal
shifts of all tracks together and keeps the best.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from onboard_common.detection.detections import Detections
from onboard_common.detection.matching import Match, match_greedily


@dataclass(frozen=True)
class BoxTrackerSettings:
    """The settings of BoxTracker.

    The cost of a match is the distance between the centres in box sizes, plus the absolute log of
    the ratio of the sizes.
    """

    # How long a track lives without a match. Raising these bridges longer occlusions. The limit in
    # frames bounds the number of tracks when the stamps stand still.
    max_unseen_seconds: float = 0.7
    max_unseen_frames: int = 45

    # The highest cost of a match. Raising it follows faster objects, and swaps more ids.
    max_cost: float = 1.2
    # Added to the cost for each frame since a track was seen. Raising it favours recent tracks.
    unseen_cost: float = 0.01
    # The share of a prediction's error that corrects the velocity. Raising it reacts sooner.
    horizontal_gain: float = 0.5
    vertical_gain: float = 0.2

    # No pan is searched for if most boxes match below this cost. Raising it searches less often.
    still_cost: float = 0.15
    # The widest pan, in image widths per frame. Raising it follows faster turns of the camera.
    max_pan: float = 0.3
    # A candidate pan moves one of the oldest recently seen tracks onto one of the best boxes.
    # Raising these three tries more candidates, and takes more time.
    pan_boxes: int = 2
    pan_tracks: int = 4
    pan_track_age: int = 2  # frames since the track was seen
    # The cost of assuming any pan, and the further cost of the widest one. Raising these needs
    # more evidence before a pan is believed.
    pan_cost: float = 0.5
    wide_pan_cost: float = 0.4


class _Box(NamedTuple):
    """A box as its centre and the square root of its area, in pixels."""

    x: float
    y: float
    size: float
    class_id: int


@dataclass
class _Track:
    track_id: int
    class_id: int
    x: float  # pixels
    y: float  # pixels
    size: float  # pixels
    seen_at: int  # nanoseconds
    unseen_frames: int = 0
    speed_x: float = 0.0  # pixels per frame
    speed_y: float = 0.0  # pixels per frame


class BoxTracker:
    """Gives each detection a track id. A track keeps to one class.

    Ids count from 1 and are never reused. All tracks end when the stamps jump back, and when the
    image's size changes.
    """

    def __init__(self, settings: BoxTrackerSettings | None = None) -> None:
        self._settings = settings or BoxTrackerSettings()
        self._tracks: list[_Track] = []
        self._last_id = 0
        self._last_stamp = 0
        self._size = (0, 0)

    def update(self, detections: Detections, size: tuple[int, int], stamp: int) -> list[int]:
        """Return the track id of each detection. The detections should be sorted best first.

        `size` is the frame's (width, height) in pixels, and `stamp` is in nanoseconds.
        """
        self._end_stale_tracks(size, stamp)
        self._predict()
        boxes = _to_boxes(detections)
        pan, matches = self._match_with_best_pan(boxes)
        for track in self._tracks:
            track.x += pan
        matched = {box_index: self._tracks[track_index] for _, box_index, track_index in matches}
        ids = []
        for index, box in enumerate(boxes):
            if index in matched:
                self._correct(matched[index], box, pan, stamp)
                ids.append(matched[index].track_id)
            else:
                ids.append(self._start_track(box, stamp))
        return ids

    def _end_stale_tracks(self, size: tuple[int, int], stamp: int) -> None:
        if stamp < self._last_stamp or size != self._size:
            self._tracks = []
        self._last_stamp, self._size = stamp, size
        self._tracks = [
            track
            for track in self._tracks
            if stamp - track.seen_at <= self._settings.max_unseen_seconds * 1e9
            and track.unseen_frames < self._settings.max_unseen_frames
        ]

    def _predict(self) -> None:
        for track in self._tracks:
            track.x += track.speed_x
            track.y += track.speed_y
            track.unseen_frames += 1

    def _match_with_best_pan(self, boxes: list[_Box]) -> tuple[float, list[Match]]:
        """Return the likeliest pan in pixels, which is usually 0, and the matches that it gives."""
        settings = self._settings
        best_pan, best_matches = 0.0, self._match(boxes, 0.0)
        if sum(cost < settings.still_cost for cost, _, _ in best_matches) > len(boxes) / 2:
            return best_pan, best_matches
        best_gain = self._gain(best_matches)
        widest = settings.max_pan * self._size[0]
        for pan in self._candidate_pans(boxes):
            if abs(pan) <= widest:
                matches = self._match(boxes, pan)
                gain = self._gain(matches) - settings.pan_cost
                gain -= settings.wide_pan_cost * abs(pan) / widest
                if gain > best_gain:
                    best_gain, best_pan, best_matches = gain, pan, matches
        return best_pan, best_matches

    def _candidate_pans(self, boxes: list[_Box]) -> list[float]:
        settings = self._settings
        recent = [track for track in self._tracks if track.unseen_frames <= settings.pan_track_age]
        return [
            box.x - track.x
            for box in boxes[: settings.pan_boxes]
            for track in recent[: settings.pan_tracks]
        ]

    def _gain(self, matches: list[Match]) -> float:
        """Score a set of matches. Both more matches and cheaper ones raise the score."""
        return sum(self._settings.max_cost - cost for cost, _, _ in matches)

    def _match(self, boxes: list[_Box], pan: float) -> list[Match]:
        """Match the boxes to the tracks, as if every track had moved `pan` pixels to the right."""
        max_cost, unseen_cost = self._settings.max_cost, self._settings.unseen_cost
        candidates = []
        for box_index, (x, y, size, class_id) in enumerate(boxes):
            for track_index, track in enumerate(self._tracks):
                across = x - track.x - pan
                larger = size if size > track.size else track.size  # faster than max()
                if abs(across) < max_cost * larger and class_id == track.class_id:
                    cost = math.hypot(across, y - track.y) / larger
                    cost += abs(math.log(size / track.size)) + unseen_cost * track.unseen_frames
                    if cost < max_cost:
                        candidates.append((cost, box_index, track_index))
        return match_greedily(candidates)

    def _correct(self, track: _Track, box: _Box, pan: float, stamp: int) -> None:
        """Move a track onto its box. The pan counts toward its velocity, since turns last."""
        settings = self._settings
        track.speed_x += settings.horizontal_gain * (box.x - track.x + pan) / track.unseen_frames
        track.speed_y += settings.vertical_gain * (box.y - track.y) / track.unseen_frames
        track.x, track.y, track.size = box.x, box.y, box.size
        track.seen_at, track.unseen_frames = stamp, 0

    def _start_track(self, box: _Box, stamp: int) -> int:
        self._last_id += 1
        self._tracks.append(_Track(self._last_id, box.class_id, box.x, box.y, box.size, stamp))
        return self._last_id


def _to_boxes(detections: Detections) -> list[_Box]:
    rows = zip(detections.xyxy.tolist(), detections.class_id.tolist(), strict=True)
    return [
        _Box(
            (left + right) / 2,
            (top + bottom) / 2,
            math.sqrt(max((right - left) * (bottom - top), 1)),
            class_id,
        )
        for (left, top, right, bottom), class_id in rows
    ]
