"""What `nao-detector detect` prints about the field list of two cameras."""

import math

from nao_detector_ros.cli.match_summary import MAX_GAP, shortened
from nao_detector_ros.field.ball.tracker import TrackedBall
from nao_detector_ros.field.field_list import FieldList
from nao_detector_ros.field.track import TrackedRobot
from nao_detector_ros.results import JERSEY_CODES, POSTURE_CODES, TEAM_CODES, decode
from onboard_common.cli.timeline import Timeline

ROLLING_SPEED = 0.3  # m/s, from which the timeline says that the ball rolls
RESTING_SPEED = 0.1  # m/s, below which it must have been since the last such line


class FieldSummary:
    """Remembers when each tracked robot and the ball were in view, and the last list."""

    def __init__(self) -> None:
        self._timeline = Timeline(MAX_GAP)
        self._last: FieldList | None = None
        self._seconds = 0.0
        self._is_rolling = False

    def add(self, seconds: float, field: FieldList) -> None:
        """Note the list at `seconds` from the recording's start."""
        self._last, self._seconds = field, seconds
        for robot in field.robots:
            self._see(robot.track_id, _name(robot), robot)
        if ball := field.ball:
            self._see("ball", "ball", ball)
        if ball and ball.velocity:
            speed = math.hypot(*ball.velocity)
            if speed > ROLLING_SPEED and not self._is_rolling:
                self._timeline.add(seconds, f"ball rolls at {speed:.1f} m/s")
            self._is_rolling = speed > (RESTING_SPEED if self._is_rolling else ROLLING_SPEED)

    def _see(self, key: int | str, name: str, tracked: TrackedRobot | TrackedBall) -> None:
        if tracked.unseen_time < MAX_GAP:
            seen_at = self._seconds - tracked.unseen_time
            self._timeline.see(seen_at, key, name, tracked.position.range)

    def lines(self) -> list[str]:
        """Return the timeline, followed by the last list. There are none if there was no list."""
        if (field := self._last) is None:
            return []
        lines = shortened(self._timeline.lines())
        lines.append(f"at {self._seconds:.1f} s, in metres ahead and to the left:")
        lines += [f"  {_name(robot)} {_whereabouts(robot)}" for robot in field.robots]
        if field.ball:
            lines.append(f"  ball {_whereabouts(field.ball)}")
        else:
            count = len(field.ball_candidates)
            lines.append("  ball unknown" + (f", with {count} candidates" if count > 1 else ""))
        if not field.odometry_known:
            lines.append("there is no odometry, so speeds are relative to this robot")
        return lines


def _name(robot: TrackedRobot) -> str:
    """Return a name such as `robot 2 (red, opponent, fallen)`."""
    jersey, team, posture = robot.attributes
    fallen = "fallen" if posture == POSTURE_CODES[True] else None
    details = ", ".join(
        filter(None, (decode(JERSEY_CODES, jersey), decode(TEAM_CODES, team), fallen))
    )
    return f"robot {robot.track_id} ({details})" if details else f"robot {robot.track_id}"


def _whereabouts(tracked: TrackedRobot | TrackedBall) -> str:
    text = f"at ({tracked.position.x:.1f}, {tracked.position.y:.1f})"
    if tracked.unseen_time > MAX_GAP:
        return f"{text}, unseen for {tracked.unseen_time:.1f} s"
    return f"{text}, {math.hypot(*tracked.velocity):.1f} m/s" if tracked.velocity else text
