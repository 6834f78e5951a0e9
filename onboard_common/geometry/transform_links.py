"""The links of a transform tree. A link gives the pose of one frame in its parent over time."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise

from onboard_common.geometry.pose import Pose
from onboard_common.geometry.tf_message import PackedPose, unpack_pose

SECOND = 10**9  # nanoseconds
MILLISECOND = 10**6  # nanoseconds
END_OF_TIME = 2**63  # later than any stamp

_PUBLISH_STEADILY = (
    "publish it steadily at the camera's rate or faster, or raise tf_timeout if it is late"
)
_USE_ONE_CLOCK = (
    "stamp images and transforms by one clock, and check that their publisher still runs"
)


@dataclass(frozen=True)
class TransformSettings:
    """How much a TransformBuffer remembers, and how far it trusts a pose. Times are nanoseconds."""

    # Memory. Raising these remembers more frames, or a longer past.
    max_frames: int = 4096
    max_name_length: int = 256  # characters
    max_samples: int = 100_000  # shared equally among the frames
    max_samples_per_frame: int = 2000

    # Clocks.
    # A sample that is this much older than its frame's newest comes from another clock. Raising it
    # takes more samples for late arrivals on the same clock.
    clock_jump: int = 1 * SECOND
    # A clock is forgotten when the frame's other clocks have advanced this far without it. Raising
    # it keeps the samples of a slower publisher.
    clock_timeout: int = 2 * SECOND
    max_clocks: int = 4  # for each frame

    # Times between and beyond the samples. Raising any of these answers more lookups, with a
    # greater risk of a wrong pose.
    always_hold: int = 15 * MILLISECOND  # this near to a sample; just over a NAO's joint cycle
    always_interpolate: int = 300 * MILLISECOND  # across a gap of at most this length
    max_periods: int = 3  # sampling periods, beyond which samples must have been lost
    max_gap: int = 5 * SECOND  # never interpolate or hold for longer
    max_motion: float = 0.01  # metres or radians by which a frame may move and count as still


class TransformError(Exception):
    """A pose is not known.

    Attributes:
        remedy: What the user can do about it.
        due_in: Roughly how many seconds it will take for the missing sample to arrive.
    """

    def __init__(self, text: str, remedy: str, due_in: float = math.inf) -> None:
        super().__init__(text)
        self.remedy = remedy
        self.due_in = due_in


@dataclass(frozen=True, eq=False)
class StaticLink:
    """A frame from /tf_static, whose pose holds at all times."""

    parent: str
    pose: Pose
    newest_stamp = END_OF_TIME

    def parent_at(self, stamp: int) -> str:
        return self.parent

    def pose_at(self, stamp: int, hold: bool) -> Pose:
        return self.pose


class MovingLink:
    """A frame from /tf.

    Its samples may come from several clocks, for example when a bag loops or a second publisher
    uses simulated time. Each clock gets its own history, so their samples are never mixed.
    """

    def __init__(self, name: str, settings: TransformSettings) -> None:
        self._name = name
        self._settings = settings
        self._histories: list[_History] = []  # the one that was last added to comes first

    @property
    def newest_stamp(self) -> int:
        return max(each.stamps[-1] for each in self._histories)

    def parent_at(self, stamp: int) -> str:
        return _nearest_history(self._histories, stamp).parent_at(stamp)

    def pose_at(self, stamp: int, hold: bool) -> Pose:
        """Return the frame's pose in its parent, or raise TransformError."""
        return _nearest_history(self._histories, stamp).pose_at(stamp, hold)

    def add(self, stamp: int, pose: PackedPose, parent: str, max_samples: int) -> None:
        """Add a sample to the history of the clock that it most likely comes from."""
        histories, jump = self._histories, self._settings.clock_jump
        if len(histories) == 1 and stamp >= histories[0].stamps[-1] - jump:  # the usual case
            histories[0].add(stamp, pose, parent, max_samples)
            return
        if candidates := [each for each in histories if stamp >= each.stamps[-1] - jump]:
            history = _nearest_history(candidates, stamp)
            advance = min(max(stamp - history.stamps[-1], 0), jump)
        else:
            history, advance = _History(self._name, self._settings), 0
        history.add(stamp, pose, parent, max_samples)
        self._forget_stopped_clocks(history, advance)

    def _forget_stopped_clocks(self, current: "_History", advance: int) -> None:
        """Age the other histories by the `advance` of the current one, and drop the stale ones."""
        others = [each for each in self._histories if each is not current]
        current.idle = 0
        for each in others:
            each.idle += advance
        running = [each for each in others if each.idle <= self._settings.clock_timeout]
        self._histories = [current, *running][: self._settings.max_clocks]


Link = StaticLink | MovingLink


class _History:
    """The samples of one frame by one clock, oldest first."""

    def __init__(self, name: str, settings: TransformSettings) -> None:
        self._name = name
        self._settings = settings
        self.stamps: list[int] = []
        self._poses: list[PackedPose] = []
        self._parents: list[str] = []  # a frame may change its parent
        self.idle = 0  # nanoseconds by which other clocks have advanced since the last sample

    def add(self, stamp: int, pose: PackedPose, parent: str, max_samples: int) -> None:
        """Insert a sample in time order. It replaces any sample with the same stamp."""
        stamps, poses, parents = self.stamps, self._poses, self._parents
        if not stamps or stamp > stamps[-1]:
            stamps.append(stamp)
            poses.append(pose)
            parents.append(parent)
        else:
            place = slice(bisect_left(stamps, stamp), bisect_right(stamps, stamp))
            stamps[place], poses[place], parents[place] = [stamp], [pose], [parent]
        if len(stamps) > max_samples:
            # Deleting from a list's front is slow, so a quarter goes at once.
            oldest = slice(-max_samples * 3 // 4)
            del stamps[oldest], poses[oldest], parents[oldest]

    def parent_at(self, stamp: int) -> str:
        return self._parents[max(bisect_right(self.stamps, stamp) - 1, 0)]

    def pose_at(self, stamp: int, hold: bool) -> Pose:
        """Return the pose at `stamp`. Only with `hold` may that be later than the newest sample."""
        index, count = bisect_left(self.stamps, stamp), len(self.stamps)
        if index < count and self.stamps[index] == stamp:
            return self._pose(index)
        if 0 < index < count:
            return self._interpolate(index - 1, index, stamp)
        end, neighbour = (0, 1) if index == 0 else (count - 1, count - 2)
        if (hold or index == 0) and self._can_hold(end, neighbour, stamp):
            return self._pose(end)
        raise self._out_of_range(stamp)

    def _pose(self, index: int) -> Pose:
        return unpack_pose(self._poses[index])

    def _interpolate(self, earlier: int, later: int, stamp: int) -> Pose:
        """Interpolate between two neighbouring samples, unless their gap may hide a movement."""
        settings, stamps = self._settings, self.stamps
        before = self._pose(earlier)
        # Poses in different parents cannot be blended. tf2 also keeps the earlier one.
        after = self._pose(later) if self._parents[earlier] == self._parents[later] else before
        gap = stamps[later] - stamps[earlier]
        to_nearest_sample = min(stamp - stamps[earlier], stamps[later] - stamp)
        if to_nearest_sample > settings.always_hold and gap > settings.always_interpolate:
            nearby = stamps[max(earlier - 1, 0) : later + 2]
            period = min(second - first for first, second in pairwise(nearby))
            has_lost_samples = gap > settings.max_periods * period
            has_moved = before.distance(after) > settings.max_motion
            if gap > settings.max_gap or (has_lost_samples and has_moved):
                text = f"{self._name} has a gap of {gap / SECOND:.1f} s"
                raise TransformError(text, _PUBLISH_STEADILY)
        return before.interpolate(after, (stamp - stamps[earlier]) / gap)

    def _can_hold(self, end: int, neighbour: int, stamp: int) -> bool:
        """Return whether the first or last sample still holds at a `stamp` beyond it.

        It holds for a few periods, if the frame would barely move in that time at its last speed.
        """
        settings, age = self._settings, abs(stamp - self.stamps[end])
        if age <= settings.always_hold:
            return True
        if len(self.stamps) == 1 or age > settings.max_gap:
            return False
        periods = age / abs(self.stamps[end] - self.stamps[neighbour])
        expected_motion = periods * self._pose(end).distance(self._pose(neighbour))
        return periods <= settings.max_periods and expected_motion <= settings.max_motion

    def _out_of_range(self, stamp: int) -> TransformError:
        """Return the error for a stamp before the first sample or after the last."""
        stamps = self.stamps
        if stamp < stamps[0]:
            lead = (stamps[0] - stamp) / SECOND
            text = f"the oldest pose of {self._name} is {lead:.2f} s too new"
            return TransformError(text, _USE_ONE_CLOCK)
        age = (stamp - stamps[-1]) / SECOND
        period = (stamps[-1] - stamps[-2]) / SECOND if len(stamps) > 1 else 0.0
        text = f"the newest pose of {self._name} is {age:.2f} s too old"
        # Either the next sample is not due yet, or all of this frame's samples come this late.
        due_in = abs(period - age)
        return TransformError(text, _PUBLISH_STEADILY if age < 1 else _USE_ONE_CLOCK, due_in)


def _nearest_history(histories: list[_History], stamp: int) -> _History:
    """Return the history whose newest sample is nearest to `stamp`."""
    if len(histories) == 1:
        return histories[0]
    return min(histories, key=lambda each: abs(each.stamps[-1] - stamp))
