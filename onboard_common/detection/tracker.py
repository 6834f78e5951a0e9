"""Follow boxes from frame to frame of one camera."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from onboard_common.detection.detections import Detections

MAX_UNSEEN_FRAMES = 45  # bounds the tracks when stamps stand still
MAX_COST = 1.2  # a cost is the distance in box sizes, plus the log of the change in size
JITTER_COST = 0.15
MAX_PAN = 0.3  # image widths from one frame to the next

Pair = tuple[float, int, int]  # a cost, a detection's index and a track's


def match_greedily(pairs: Iterable[Pair]) -> list[Pair]:
    """The pairs taken cheapest first, using each detection and each track at most once."""
    taken, detections, tracks = [], set(), set()
    for cost, detection, track in sorted(pairs):
        if detection not in detections and track not in tracks:
            taken.append((cost, detection, track))
            detections.add(detection)
            tracks.add(track)
    return taken


class _Box(NamedTuple):
    x: float
    y: float
    size: float
    class_id: int


@dataclass
class _Track:
    track_id: int
    class_id: int
    x: float
    y: float
    size: float
    seen_at: int
    unseen_frames: int = 0
    speed_x: float = 0.0  # pixels a frame
    speed_y: float = 0.0


class BoxTracker:
    """Matches boxes of a class by predicted position and size, allowing for a pan that moves all.

    Ids count from 1 and are never reused. Tracks end after `max_unseen_seconds`, when the stamps
    jump back and when the image's size changes.
    """

    def __init__(self, max_unseen_seconds: float = 0.7) -> None:
        self._max_unseen = max_unseen_seconds * 1e9
        self._tracks: list[_Track] = []
        self._last_id = 0
        self._last_stamp = 0
        self._size = (0, 0)

    def update(self, detections: Detections, size: tuple[int, int], stamp: int) -> list[int]:
        """Each detection's track id. `size` is the frame's (width, height); `stamp` is in ns."""
        self._predict(size, stamp)
        boxes = [
            _Box(
                (left + right) / 2,
                (top + bottom) / 2,
                math.sqrt(max((right - left) * (bottom - top), 1)),
                class_id,
            )
            for (left, top, right, bottom), class_id in zip(
                detections.xyxy.tolist(), detections.class_id.tolist(), strict=True
            )
        ]
        pan, pairs = self._match(boxes)
        matched = {index: self._tracks[slot] for _, index, slot in pairs}
        for each in self._tracks:
            each.x += pan
        ids = []
        for index, box in enumerate(boxes):
            if track := matched.get(index):
                track.speed_x += 0.5 * (box.x - track.x + pan) / track.unseen_frames
                track.speed_y += 0.2 * (box.y - track.y) / track.unseen_frames
                track.x, track.y, track.size = box.x, box.y, box.size
                track.seen_at, track.unseen_frames = stamp, 0
            else:
                self._last_id += 1
                track = _Track(self._last_id, box.class_id, box.x, box.y, box.size, stamp)
                self._tracks.append(track)
            ids.append(track.track_id)
        return ids

    def _predict(self, size: tuple[int, int], stamp: int) -> None:
        if stamp < self._last_stamp or size != self._size:
            self._tracks = []
        self._last_stamp, self._size = stamp, size
        self._tracks = [
            track
            for track in self._tracks
            if stamp - track.seen_at <= self._max_unseen and track.unseen_frames < MAX_UNSEEN_FRAMES
        ]
        for track in self._tracks:
            track.x += track.speed_x
            track.y += track.speed_y
            track.unseen_frames += 1

    def _match(self, boxes: list[_Box]) -> tuple[float, list[Pair]]:
        """The pan in pixels, and its pairs: none, or one that puts a recent track on a best box."""
        best_pan, best = 0.0, self._match_panned(boxes, 0.0)
        if 2 * sum(cost < JITTER_COST for cost, _, _ in best) > len(boxes):
            return best_pan, best
        best_gain = sum(MAX_COST - cost for cost, _, _ in best)
        reach = MAX_PAN * self._size[0]
        recent = [track for track in self._tracks if track.unseen_frames <= 2][:4]
        for pan in (box.x - track.x for box in boxes[:2] for track in recent):
            if abs(pan) <= reach:
                pairs = self._match_panned(boxes, pan)
                # A pan must explain more than one box's ordinary jitter.
                gain = sum(MAX_COST - cost for cost, _, _ in pairs) - 0.5 - 0.4 * abs(pan) / reach
                if gain > best_gain:
                    best_gain, best_pan, best = gain, pan, pairs
        return best_pan, best

    def _match_panned(self, boxes: list[_Box], pan: float) -> list[Pair]:
        pairs = []
        for index, (x, y, size, class_id) in enumerate(boxes):
            for slot, track in enumerate(self._tracks):
                across, larger = x - track.x - pan, size if size > track.size else track.size
                if abs(across) < MAX_COST * larger and class_id == track.class_id:
                    cost = math.hypot(across, y - track.y) / larger
                    cost += abs(math.log(size / track.size)) + 0.01 * track.unseen_frames
                    if cost < MAX_COST:
                        pairs.append((cost, index, slot))
        return match_greedily(pairs)
