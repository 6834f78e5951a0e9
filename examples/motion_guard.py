"""The motion guard: the one place that decides whether the follower may move, and how fast.

It works in two stages. `problem` forbids all motion unless the inputs are fresh and a stop could
reach the vehicle. `limit` then restricts each axis, from a short memory of what was seen nearby.

Times are seconds on any steady clock. Axes follow REP 103, and the camera looks forward.
"""

import math
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from onboard_vision.msg import Diver, DiverArray, DiverStatus

from onboard_common.messages import stamp_of

ROUNDING = 1e-6  # seconds


@dataclass(frozen=True)
class GuardSettings:
    """The guard's parameters. The first two are parameters of the follower."""

    # Metres that the vehicle keeps from every diver and obstacle.
    safety_radius: float
    # Seconds without tracks or a heartbeat after which it holds still. More suits a slower camera.
    timeout: float
    # Metres beyond the safety radius at which an approach ends. More suits a heavier vehicle.
    braking_room: float = 0.3
    # Metres a second of forward speed for each metre of free room. More brakes later.
    approach_gain: float = 0.9
    # The factor on a range that was estimated from the size of a head, which may be a third too
    # long. More trusts such a range more.
    estimate_factor: float = 0.75
    # Radians of elevation within which a diver is neither above nor below. More allows vertical
    # motion nearer to a diver.
    level_angle: float = 0.15
    # Seconds over which the shortest range counts. More survives a longer run of wrong ranges.
    range_window: float = 1.0
    # Seconds for which a thing that left the view is taken to be still there. More waits longer.
    memory: float = 4.0
    # Seconds of unbroken frames that show the camera to be working. More resumes later.
    steady_time: float = 0.5
    # Seconds. A frame whose stamp advances by less is a repeat from a camera that hangs.
    min_stamp_step: float = 0.001


class Motion(NamedTuple):
    """A velocity in the vehicle's frame."""

    forward: float = 0.0  # metres a second
    up: float = 0.0  # metres a second
    turn: float = 0.0  # radians a second, to the left


class _Sighting(NamedTuple):
    """Where a diver or an obstacle was in one frame."""

    time: float  # seconds of frames, so that nothing is forgotten while the camera is silent
    travel: float  # metres that the vehicle had gone forward by then
    range: float  # metres; zero if unknown, which is the safe assumption
    elevation: float  # radians


_Memory = dict[Hashable, deque[_Sighting]]  # the latest sightings of each thing


def has_position(diver: Diver) -> bool:
    """Return whether the diver's direction and range are known, and are possible values."""
    return has_direction(diver) and bool(diver.range_known and 0 < diver.range < math.inf)


def has_direction(diver: Diver) -> bool:
    """Return whether the diver's direction is known, and lies in front of the camera."""
    angles = (diver.bearing, diver.elevation)
    return bool(diver.bearing_known) and all(abs(each) < math.pi / 2 for each in angles)


class MotionGuard:
    """Allows a motion only on evidence. An input that is missing or old forbids it."""

    def __init__(self, settings: GuardSettings) -> None:
        self._settings = settings
        self._status: DiverStatus | None = None
        self._heartbeat_at = -math.inf
        self._frame_at = -math.inf  # when the last frame with a new stamp arrived
        self._stamp: int | None = None
        self._steady_for = 0.0  # seconds of frames since the last break in them
        self._time = 0.0  # seconds of frames in all
        self._travel = 0.0  # metres forward in all, by dead reckoning
        self._forward = 0.0  # the forward speed that was last allowed
        self._sees_ahead = False  # whether the latest frame could have shown something in the way
        self._divers: _Memory = {}  # by track id
        self._obstacles: _Memory = {}  # by whether they are near
        self._nearest = math.inf  # metres, as stereo last measured it

    def hear_status(self, status: DiverStatus | None) -> None:
        """Take the latest diver/status, or None if nobody publishes it any more."""
        self._status = status

    def hear_heartbeat(self, now: float) -> None:
        """Note that diver/heartbeat has arrived."""
        self._heartbeat_at = now

    def see(self, tracks: DiverArray, now: float) -> float:
        """Take one frame. Return the step of the stamps in seconds, or infinity if it is late."""
        stamp = stamp_of(tracks)
        step = math.inf if self._stamp is None else (stamp - self._stamp) / 1e9
        self._stamp = stamp
        if not 0 <= step < self._settings.min_stamp_step:
            step = step if now - self._frame_at <= self._settings.timeout else math.inf
            self._frame_at = now
            self._advance(step)
        self._remember(tracks)
        return step

    def problem(self, now: float) -> str | None:
        """Return why the vehicle must not move at all, or None if it may."""
        status, settings = self._status, self._settings
        if status is None:
            return "nobody publishes diver/status, so no diver could stop the vehicle"
        if status.state == DiverStatus.STATE_STOPPED:
            return "a diver signed stop"
        is_steady = self._steady_for + ROUNDING >= settings.steady_time
        if now - self._frame_at > settings.timeout or not is_steady:
            return "diver/tracks is silent or slow, or its stamps do not advance"
        if status.sends_heartbeat and now - self._heartbeat_at > settings.timeout:
            return "diver/heartbeat is silent, so no diver could stop the vehicle"
        if not self._sees_ahead:
            return "the model finds no divers and there is no stereo range, so the way is unknown"
        return None

    def limit(self, wanted: Motion, now: float) -> Motion:
        """Return as much of the motion as is safe. The caller must send exactly that."""
        allowed = Motion()
        if any(wanted) and all(map(math.isfinite, wanted)) and not self.problem(now):
            forward, up, turn = wanted
            if forward > 0:
                room = max(self._room_ahead(), 0.0)
                forward = min(forward, self._settings.approach_gain * room)
            elif forward < 0 and self._may_be_behind():
                forward = 0.0
            if up and self._blocks_vertical(up):
                up = 0.0
            allowed = Motion(forward, up, turn)
        self._forward = max(allowed.forward, 0.0)
        return allowed

    def _advance(self, step: float) -> None:
        """Move the guard's clock and its dead reckoning on by one step of the stamps."""
        if 0 < step <= self._settings.timeout:
            self._steady_for += step
            self._time += step
        else:
            self._steady_for = 0.0
        self._travel += self._forward * min(abs(step), self._settings.timeout)

    def _remember(self, tracks: DiverArray) -> None:
        """Add this frame's divers and its nearest obstacle to the memory, and forget old ones."""
        self._sees_ahead = bool(tracks.divers_known or tracks.divers or tracks.nearest_range_known)
        self._remember_divers(tracks)
        self._remember_obstacle(tracks)
        for things in (self._divers, self._obstacles):
            for key, seen in list(things.items()):
                if self._time - seen[-1].time > self._settings.memory:
                    del things[key]

    def _remember_divers(self, tracks: DiverArray) -> None:
        for index, diver in enumerate(tracks.divers):
            metres, elevation = (diver.range, diver.elevation) if has_position(diver) else (0, 0)
            metres *= self._settings.estimate_factor if diver.range_estimated else 1
            # Without a track id, each sighting may be of another diver, and replaces no other.
            self._add(self._divers, diver.track_id or (self._time, index), metres, elevation)

    def _remember_obstacle(self, tracks: DiverArray) -> None:
        if tracks.nearest_range_known:
            self._nearest = tracks.nearest_range if 0 < tracks.nearest_range < math.inf else 0.0
        is_near = self._nearest < self._settings.safety_radius + self._settings.braking_room
        # A near thing that stereo has lost may be too near to match. Only a new range clears it.
        if tracks.nearest_range_known or is_near:
            # Near and far things are kept apart, so that a far one never replaces a near one.
            self._add(self._obstacles, is_near, self._nearest, 0.0)

    def _add(self, things: _Memory, key: Hashable, metres: float, elevation: float) -> None:
        """Add a sighting of one thing, and keep only its latest ones."""
        seen = things.setdefault(key, deque())
        if seen and seen[-1].time == self._time:  # the stamps stand still: keep the nearer one
            if seen[-1].range <= metres:
                return
            seen.pop()
        seen.append(_Sighting(self._time, self._travel, metres, elevation))
        while self._time - seen[0].time > self._settings.range_window:
            seen.popleft()

    def _range(self, sighting: _Sighting) -> float:
        """Return the range now, as if all forward travel since had been straight toward it."""
        return sighting.range - (self._travel - sighting.travel)

    def _room(self, seen: deque[_Sighting]) -> float:
        """Return the metres that the vehicle may still go toward one thing."""
        return (
            min(map(self._range, seen)) - self._settings.safety_radius - self._settings.braking_room
        )

    def _room_ahead(self) -> float:
        """Return the metres that the vehicle may still go forward."""
        things = (*self._divers.values(), *self._obstacles.values())
        return min(map(self._room, things), default=math.inf)

    def _may_be_behind(self) -> bool:
        """Return whether a near diver has left the view, and so could be behind the vehicle."""
        gone = (seen for seen in self._divers.values() if seen[-1].time < self._time)
        return any(self._room(seen) < 0 for seen in gone)

    def _blocks_vertical(self, up: float) -> bool:
        """Return whether rising, or sinking if `up` is negative, would pass too near anything."""
        settings = self._settings
        for seen in (*self._divers.values(), *self._obstacles.values()):
            for each in seen:
                is_toward = math.copysign(1, up) * each.elevation > settings.level_angle
                horizontal = self._range(each) * math.cos(each.elevation)
                if horizontal <= settings.safety_radius + settings.braking_room * is_toward:
                    return True
        return False
