"""Follow robots from frame to frame of one camera."""

import math
from dataclasses import dataclass

from onboard_common.geometry.camera import Camera

MAX_UNSEEN_SECONDS = 0.7
MAX_UNSEEN_FRAMES = 45  # bounds the tracks when stamps stand still
MAX_COST = 1.2
MAX_HEAD_TURN = 0.3  # image widths from one frame to the next


@dataclass(frozen=True)
class Robot:
    box: tuple[float, float, float, float]  # x_min, y_min, x_max, y_max in the frame's pixels
    score: float


@dataclass(frozen=True)
class Sighting:
    robot: Robot
    track_id: int | None  # None for a still picture
    bearing: float | None  # radians, positive to the left; None without a calibration


@dataclass
class _Track:
    number: int
    x: float
    y: float
    size: float
    seen_at: int
    unseen_frames: int = 0
    speed_x: float = 0.0  # pixels a frame
    speed_y: float = 0.0


def _centre_and_size(robot: Robot) -> tuple[float, float, float]:
    left, top, right, bottom = robot.box
    return (left + right) / 2, (top + bottom) / 2, math.sqrt((right - left) * (bottom - top))


class Tracker:
    """Matches by predicted position and size, allowing for a head turn that moves all boxes."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._last_number = 0
        self._last_stamp = 0
        self._size = (0, 0)

    def update(
        self, robots: list[Robot], size: tuple[int, int], stamp: int | None, camera: Camera | None
    ) -> list[Sighting]:
        """`size` is the frame's (width, height) and `stamp` is in nanoseconds."""
        if camera and (camera.width, camera.height) != size:
            camera = None  # a calibration for another resolution
        numbers = [None] * len(robots) if stamp is None else self._follow(robots, size, stamp)
        return [
            Sighting(
                robot, number, camera.bearing(*_centre_and_size(robot)[:2]) if camera else None
            )
            for robot, number in zip(robots, numbers, strict=True)
        ]

    def _follow(self, robots: list[Robot], size: tuple[int, int], stamp: int) -> list[int]:
        if stamp < self._last_stamp or size != self._size:
            self._tracks = []
        self._last_stamp, self._size = stamp, size
        self._tracks = [
            track
            for track in self._tracks
            if stamp - track.seen_at <= MAX_UNSEEN_SECONDS * 1e9
            and track.unseen_frames < MAX_UNSEEN_FRAMES
        ]
        for track in self._tracks:
            track.x += track.speed_x
            track.y += track.speed_y
            track.unseen_frames += 1
        seen = [_centre_and_size(robot) for robot in robots]
        shift, matches = self._best_matches(seen)
        for track in self._tracks:
            track.x += shift
        numbers = []
        for index, (x, y, extent) in enumerate(seen):
            if index in matches:
                track = matches[index]
                track.speed_x += 0.5 * (x - track.x + shift) / track.unseen_frames
                track.speed_y += 0.2 * (y - track.y) / track.unseen_frames
                track.x, track.y, track.size = x, y, extent
                track.seen_at, track.unseen_frames = stamp, 0
            else:
                self._last_number += 1
                track = _Track(self._last_number, x, y, extent, stamp)
                self._tracks.append(track)
            numbers.append(track.number)
        return numbers

    def _best_matches(
        self, seen: list[tuple[float, float, float]]
    ) -> tuple[float, dict[int, _Track]]:
        """Try no head turn, and each turn that puts a recent track on one of the best boxes."""
        reach = MAX_HEAD_TURN * self._size[0]
        recent = [track for track in self._tracks if track.unseen_frames <= 2][:4]
        shifts = [0.0] + [x - track.x for x, _, _ in seen[:2] for track in recent]
        best: tuple[float, float, dict[int, _Track]] = (0.0, 0.0, {})
        for shift in shifts:
            if abs(shift) <= reach:
                gain, matches = self._match(seen, shift)
                # A turn must explain more than one box's ordinary jitter.
                gain -= 0.5 * bool(shift) + 0.4 * abs(shift) / reach
                if gain > best[0]:
                    best = (gain, shift, matches)
        return best[1], best[2]

    def _match(
        self, seen: list[tuple[float, float, float]], shift: float
    ) -> tuple[float, dict[int, _Track]]:
        costs = sorted(
            (
                math.hypot(x - track.x - shift, y - track.y) / max(extent, track.size)
                + abs(math.log(extent / track.size))
                + 0.01 * track.unseen_frames,
                index,
                slot,
            )
            for index, (x, y, extent) in enumerate(seen)
            for slot, track in enumerate(self._tracks)
        )
        gain, matches, used = 0.0, {}, set()
        for cost, index, slot in costs:
            if cost >= MAX_COST:
                break
            if index not in matches and slot not in used:
                gain += MAX_COST - cost
                matches[index] = self._tracks[slot]
                used.add(slot)
        return gain, matches
