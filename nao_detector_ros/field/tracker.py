"""The field tracker: one list of robots, and the ball, from the positions of any number of cameras.

It is a multi-object tracker with one constant-velocity Kalman filter for each robot. Each frame
goes through these steps, which `FieldTracker.update` runs in order:

1. **Check the stamp** against the other cameras' (`clocks.py`).
2. **Predict** where every track is now, allowing for our own walking and turning (`track.py`).
3. **Associate** the frame's measurements with the tracks (`association.py`), and **correct** each
   matched track. A measurement that matches no track starts a tentative one.
4. **Count a miss** for each track that the camera should have seen, but did not.
5. **Delete** the tracks that were missed or unseen for too long, and merge duplicates.
6. **Confirm** the tentative tracks that have been seen often enough. Only those are listed.
7. **Track the ball,** with the same time and odometry (`ball/tracker.py`).

Tracks are kept in the ground frame at the newest stamp. Turning the head therefore does not move
them, and a robot that leaves the picture stays in the list.
"""

import math
from functools import partial

import numpy as np

from nao_detector_ros.field.association import associate
from nao_detector_ros.field.ball.motion import Sighting
from nao_detector_ros.field.ball.tracker import BallTracker, TrackedBall
from nao_detector_ros.field.clocks import MAX_CLOCK_OFFSET, CameraClocks, Timing
from nao_detector_ros.field.ego_motion import ego_motion
from nao_detector_ros.field.ground import GroundPosition, GroundView
from nao_detector_ros.field.track import Measurement, MotionModel, Track, TrackedRobot
from nao_detector_ros.field.tracker_settings import TrackerSettings
from onboard_common.arrays import Array
from onboard_common.geometry.pose import Pose

# The tracker, with the types of its inputs and its output.
__all__ = [
    "FieldTracker",
    "GroundPosition",
    "GroundView",
    "Measurement",
    "TrackedBall",
    "TrackedRobot",
]


class FieldTracker:
    """Tracks the robots and the ball. Call `update` for each frame, then `robots` and `ball`."""

    def __init__(self, settings: TrackerSettings | None = None) -> None:
        self.settings = settings or TrackerSettings()
        self.clocks = CameraClocks()
        self._tracks: list[Track] = []
        self._ball_tracker = BallTracker(self.settings.ball)
        self._odometry: Pose | None = None  # at `stamp`
        self._last_id = 0

    @property
    def stamp(self) -> int | None:
        """The time of the list, in nanoseconds. It is None before the first frame."""
        return self.clocks.now

    @property
    def _time(self) -> float:
        """The time of the list, in seconds."""
        return (self.stamp or 0) / 1e9

    def reset(self) -> None:
        """Forget the ball and every robot. Their ids are not used again."""
        self._tracks = []
        self._ball_tracker = BallTracker(self.settings.ball)
        self._odometry = None
        self.clocks.set_time(None)

    def robots(self) -> list[TrackedRobot]:
        """Return the confirmed tracks in the ground frame at `stamp`, nearest first."""
        robots = [track.as_robot(self._time) for track in self._tracks if track.is_confirmed]
        return sorted(robots, key=lambda robot: robot.position.range)

    def ball(self) -> TrackedBall | None:
        """Return the ball in the ground frame at `stamp`, or None if it is unknown."""
        return self._ball_tracker.ball(self._time)

    def ball_candidates(self) -> list[GroundPosition]:
        """Return the position of everything that may be the ball, nearest first."""
        return self._ball_tracker.candidates(self._time)

    def update(
        self,
        camera: str,
        stamp: int,
        measurements: list[Measurement],
        view: GroundView | None = None,
        odometry: Pose | None = None,
        balls: list[Measurement] | None = None,
    ) -> bool:
        """Take in one frame. Return False if it was skipped for its stamp.

        `camera` is any name that tells the cameras apart, and `stamp` is in nanoseconds. The
        robots' `measurements`, the `balls` and the `view` are in the ground frame at that stamp.
        `balls` is None if the detector does not look for any. Without a view, no misses are
        counted. `odometry` is the pose of that ground frame in any frame that is fixed to the
        field. Without it, velocities are relative to the observing robot.
        """
        measurements = self._usable(measurements)
        timing, period = self.clocks.check(camera, stamp)
        if timing is Timing.JUMPED:
            return False
        if timing is Timing.OTHER_CLOCK:
            self._update_without_stamp(measurements, balls or [])
            return True
        if timing is Timing.TAKES_OVER:
            self._switch_clock(stamp)
        elif timing is Timing.REWOUND:
            self.reset()

        if self.stamp is not None and stamp < self.stamp:
            # Another camera has already sent a newer frame. The tracks stay at that newer time,
            # and this frame's measurements are carried forward to it.
            delay = (self.stamp - stamp) / 1e9
            motion_since = ego_motion(odometry, self._odometry, delay)
        else:
            self._predict(stamp, odometry)
            delay, motion_since = 0.0, None
        view = view if view and view.is_finite() else None
        seen = self._associate_and_correct(measurements, stamp / 1e9, delay, motion_since)
        if view:
            self._count_misses(seen, measurements, view, period)
        self._delete_missed_and_duplicates(seen)
        self._confirm(seen)
        if balls is not None:
            self._track_ball(balls, view, stamp / 1e9, delay, motion_since)
        return True

    # Step 1: inputs and stamps

    def _usable(self, measurements: list[Measurement]) -> list[Measurement]:
        """Return the valid measurements, or the nearest of them if there are too many."""
        valid = [each for each in measurements if each.is_valid()]
        if len(valid) > self.settings.max_tracks:
            valid.sort(key=lambda each: each.position.range)
        return valid[: self.settings.max_tracks]

    def _update_without_stamp(
        self, measurements: list[Measurement], balls: list[Measurement]
    ) -> None:
        """Take in a frame from another clock as if it were seen now, with more uncertainty.

        Either clock may be the wrong one, so neither camera's robots may be left out.
        """
        variance = self.settings.unknown_motion_noise * MAX_CLOCK_OFFSET
        widened = [each.with_added_variance(variance) for each in measurements]
        seen = self._associate_and_correct(widened, self._time)
        self._delete_missed_and_duplicates(seen)
        self._confirm(seen)
        self._track_ball([each.with_added_variance(variance) for each in balls], None, self._time)

    def _switch_clock(self, stamp: int) -> None:
        """Call the present moment `stamp` from now on. The tracks keep their ages."""
        shift = stamp / 1e9 - self._time
        for track in self._tracks:
            track.first_seen_at += shift
            track.last_seen_at += shift
        self._ball_tracker.shift_times(shift)
        self._odometry = None
        self.clocks.set_time(stamp)

    # Step 2: prediction

    def _predict(self, stamp: int, odometry: Pose | None) -> None:
        """Move the list forward to `stamp`, without the tracks that have expired by then."""
        seconds = 0.0 if self.stamp is None else (stamp - self.stamp) / 1e9
        self.clocks.set_time(stamp)
        self._tracks = [track for track in self._tracks if not self._has_expired(track)]
        if seconds:
            motion = ego_motion(self._odometry, odometry, seconds)
            self._ball_tracker.predict(seconds, motion, self._time, self.settings.memory)
            model = MotionModel(seconds, motion, self.settings)
            for track in self._tracks:
                track.predict(model, self._time)
        self._odometry = odometry

    def _has_expired(self, track: Track) -> bool:
        """Return whether a track was unseen for too long. A brief glimpse expires soonest."""
        settings = self.settings
        earned = settings.memory_per_hit * max(track.hits, settings.min_hits)
        return self._time - track.last_seen_at > min(earned, settings.memory)

    # Step 3: association and correction

    def _associate_and_correct(
        self,
        measurements: list[Measurement],
        time: float,
        delay: float = 0.0,
        motion_since: Array | None = None,
    ) -> list[Track]:
        """Give each measurement to its track or to a new one, and return those tracks.

        The frame was taken at `time`, which is `delay` seconds before the list's time.
        `motion_since`, shape (3, 3), is our own motion during that delay, if it is known.
        """
        if not measurements:
            return []
        points, noises = self._in_current_frame(measurements, motion_since)
        jerseys = np.array([each.attributes.jersey for each in measurements])
        # A delayed frame shows each robot where it was: at its position minus delay x velocity.
        measurement_matrix = np.array([[1, 0, -delay, 0], [0, 1, 0, -delay]])
        matches = associate(
            self._tracks, points, noises, jerseys, measurement_matrix, self.settings
        )
        seen = []
        for index, measurement in enumerate(measurements):
            if track := matches.get(index):
                track.correct(points[index], noises[index], measurement_matrix)
            else:
                track = Track(points[index], noises[index], measurement.score, time, self.settings)
                self._tracks.append(track)
            track.record_hit(measurement, time)
            seen.append(track)
        return seen

    def _in_current_frame(
        self, measurements: list[Measurement], motion_since: Array | None
    ) -> tuple[Array, Array]:
        """Return the positions (M, 2) and covariances (M, 2, 2) in the list's ground frame."""
        points = np.array([(each.position.x, each.position.y) for each in measurements], float)
        noises = np.reshape([each.position.covariance for each in measurements], (-1, 2, 2))
        if motion_since is not None:
            rotation, shift = motion_since[:2, :2], motion_since[:2, 2]
            points = points @ rotation.T + shift
            noises = rotation @ noises @ rotation.T
        return points, noises + self.settings.min_measurement_variance * np.eye(2)

    # Step 4: misses

    def _count_misses(
        self, seen: list[Track], measurements: list[Measurement], view: GroundView, period: float
    ) -> None:
        """Add the camera's frame `period`, in seconds, to each track that it failed to see."""
        settings = self.settings
        seconds = min(max(period, settings.min_miss_per_frame), settings.max_miss_per_frame)
        detected = [view.polar(each.position.x, each.position.y) for each in measurements]
        for track in self._tracks:
            if track not in seen and self._is_in_plain_view(track, view, detected):
                track.missed_time += seconds

    def _is_in_plain_view(
        self, track: Track, view: GroundView, detected: list[tuple[float, float]]
    ) -> bool:
        """Return whether a track is near, wholly in the picture, and not behind another robot.

        `detected` holds the range and the angle of each robot that the frame did show.
        """
        settings, width = self.settings, self.settings.robot_width
        distance, angle = view.polar(*track.xy)
        if not view.min_range < distance < min(view.max_range, settings.reliable_range):
            return False
        if abs(angle) >= view.half_angle - math.atan2(width / 2, distance):
            return False
        return not self._is_behind(detected, distance - width, angle)

    def _is_behind(self, robots: list[tuple[float, float]], distance: float, angle: float) -> bool:
        """Return whether a robot covers the place at this range and angle of a camera's view.

        `robots` holds the range and the angle of each robot in the same view.
        """
        half_width = self.settings.occlusion_half_width * self.settings.robot_width
        return any(
            robot_distance < distance
            and abs(angle - robot_angle) < math.atan2(half_width, robot_distance)
            for robot_distance, robot_angle in robots
        )

    # Step 5: deletion

    def _delete_missed_and_duplicates(self, seen: list[Track]) -> None:
        """Delete the unseen tracks that were missed for too long, or that repeat a seen one."""
        kept = []
        for track in self._tracks:
            if track in seen:
                kept.append(track)
            elif self._is_missed_too_long(track):
                continue
            elif survivor := self._duplicate_among(seen, track):
                if not survivor.is_confirmed:  # the robot keeps the id that it was listed under
                    survivor.track_id = track.track_id
                    survivor.hits += track.hits
            else:
                kept.append(track)
        if len(kept) > self.settings.max_tracks:
            kept.sort(key=lambda track: math.hypot(*track.xy))
        self._tracks = kept[: self.settings.max_tracks]

    def _is_missed_too_long(self, track: Track) -> bool:
        earned = self.settings.missed_time_per_hit * track.hits
        return track.missed_time > min(earned, self.settings.max_missed_time)

    def _duplicate_among(self, seen: list[Track], unseen: Track) -> Track | None:
        """Return the seen track that stands where the `unseen` one does, and should replace it.

        Two robots cannot stand in one place. The unseen track gives way to a seen track that has
        more hits. It also gives way to a tentative one, which then inherits its id.
        """
        limit, place = self.settings.duplicate_distance * self.settings.robot_width, unseen.xy
        other = next((track for track in seen if math.dist(track.xy, place) < limit), None)
        return other if other and (other.hits > unseen.hits or not other.is_confirmed) else None

    # Step 6: confirmation

    def _confirm(self, seen: list[Track]) -> None:
        """Give an id to each tentative track that now has enough hits."""
        for track in seen:
            if not track.is_confirmed and track.hits >= self.settings.min_hits:
                self._last_id += 1
                track.track_id = self._last_id

    # Step 7: the ball

    def _track_ball(
        self,
        balls: list[Measurement],
        view: GroundView | None,
        time: float,
        delay: float = 0.0,
        motion_since: Array | None = None,
    ) -> None:
        """Give a frame's balls to the ball tracker. `_associate_and_correct` explains the times."""
        balls = sorted(filter(Measurement.is_valid, balls), key=lambda each: -each.score)
        balls = balls[: self.settings.ball.max_candidates]
        points, noises = self._in_current_frame(balls, motion_since) if balls else ((), ())
        sightings = [Sighting(*each, delay) for each in zip(points, noises, strict=True)]
        scores = [min(max(each.score, 0), 1) for each in balls]
        seen = self._ball_tracker.correct(sightings, scores, time)
        if view:
            # A robot's feet hide a ball that lies between them, so each counts as a little nearer.
            places = (view.polar(*track.xy) for track in self._tracks)
            robots = [
                (distance - self.settings.robot_width / 2, angle) for distance, angle in places
            ]
            self._ball_tracker.count_misses(seen, view, partial(self._is_behind, robots))
