"""The recent history of /tf and /tf_static, for a node and for a bag alike.

tf2_ros needs a ROS installation, and decoding a humanoid's every joint into Python objects would
cost a good part of what detection does. So transforms stay serialised until a lookup needs one.
"""

import math
import struct
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import pairwise

from onboard_common.geometry.pose import Pose

TF_TYPE = "tf2_msgs/msg/TFMessage"
MAX_FRAMES = 4096
MAX_FRAME_NAME = 256
MAX_SAMPLES = 100_000  # shared out among the frames
MAX_SAMPLES_A_FRAME = 2000
JUMP_BACK = 10**9  # nanoseconds; a sample that is less late is only out of order
SHORT_GAP = 3 * 10**8  # between two samples; a longer one may hide a movement
MAX_HOLD = 5 * 10**9
MIN_HOLD = 15 * 10**6  # a little over one cycle of a NAO's joints
TOLERANCE = 0.01  # metres or radians that a held pose may be out

_POSE = struct.Struct("<7d")


class TransformError(Exception):
    """A pose is not known. `due_in` is the seconds of stamps until the sample that would tell."""

    def __init__(self, text: str, due_in: float = math.inf) -> None:
        super().__init__(text)
        self.due_in = due_in


class UnconnectedError(TransformError):
    """No chain of transforms joins two frames."""


@dataclass
class _Link:
    """A frame's poses in its parent, oldest first."""

    name: str
    parent: str
    is_static: bool
    stamps: list[int] = field(default_factory=list)
    samples: list[bytes] = field(default_factory=list)

    def add(self, stamp: int, sample: bytes, limit: int) -> None:
        stamps, samples = self.stamps, self.samples
        if self.is_static or not stamps or stamp < stamps[-1] - JUMP_BACK:
            stamps[:], samples[:] = [stamp], [sample]
        elif stamp > stamps[-1]:
            stamps.append(stamp)
            samples.append(sample)
        else:
            index = bisect_left(stamps, stamp)
            end = index + (stamps[index] == stamp)
            stamps[index:end], samples[index:end] = [stamp], [sample]
        if len(stamps) > limit:
            del stamps[: -limit * 3 // 4], samples[: -limit * 3 // 4]

    def at(self, stamp: int, hold: bool) -> Pose:
        stamps = self.stamps
        index = bisect_left(stamps, stamp)
        if self.is_static or (index < len(stamps) and stamps[index] == stamp):
            return self._pose(0 if self.is_static else index)
        if index == 0:
            return self._held(0, 1, stamp)
        if index == len(stamps):
            if hold:
                return self._held(index - 1, index - 2, stamp)
            raise self._missing(index - 1, index - 2, stamp)
        before, after = self._pose(index - 1), self._pose(index)
        gap = stamps[index] - stamps[index - 1]
        is_inside = min(stamp - stamps[index - 1], stamps[index] - stamp) > MIN_HOLD
        if is_inside and gap > SHORT_GAP:
            period = min(b - a for a, b in pairwise(stamps[max(index - 2, 0) : index + 2]))
            if gap > MAX_HOLD or (gap > 3 * period and before.distance(after) > TOLERANCE):
                raise TransformError(f"{self.name} has a gap of {gap / 1e9:.1f} s")
        return before.interpolate(after, (stamp - stamps[index - 1]) / gap)

    def _held(self, end: int, inner: int, stamp: int) -> Pose:
        """The sample at one end, for three periods or until its speed would have moved it."""
        pose, age = self._pose(end), abs(stamp - self.stamps[end])
        if age <= MIN_HOLD:
            return pose
        if len(self.stamps) > 1 and age <= MAX_HOLD:
            periods = age / abs(self.stamps[end] - self.stamps[inner])
            if periods <= 3 and periods * pose.distance(self._pose(inner)) <= TOLERANCE:
                return pose
        raise self._missing(end, inner, stamp)

    def _missing(self, end: int, inner: int, stamp: int) -> TransformError:
        age, period = (stamp - self.stamps[end]) / 1e9, 0.0
        if age < 0:
            return TransformError(f"the oldest pose of {self.name} is {-age:.2f} s too new")
        if inner >= 0:
            period = (self.stamps[end] - self.stamps[inner]) / 1e9
        due_in = max(period - age, 0) if age < period + SHORT_GAP / 1e9 else math.inf
        return TransformError(f"the newest pose of {self.name} is {age:.2f} s too old", due_in)

    def _pose(self, index: int) -> Pose:
        x, y, z, qx, qy, qz, qw = _POSE.unpack(self.samples[index])
        norm = math.hypot(qx, qy, qz, qw)
        if not (abs(norm - 1) < 0.1 and math.hypot(x, y, z) < 1e9):
            raise TransformError(f"{self.name} has a pose that is not finite or not a rotation")
        return Pose(x, y, z, qx / norm, qy / norm, qz / norm, qw / norm)


class TransformBuffer:
    """Keeps a bounded number of samples. A frame's history restarts when its stamps jump back."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, parent: str, child: str, stamp: int, pose: Pose, static: bool = False) -> None:
        """`stamp` is in nanoseconds."""
        self._add(parent, child, stamp, _POSE.pack(*pose), static)

    def add_serialised(self, data: bytes, static: bool) -> None:
        """A tf2_msgs/TFMessage in CDR. Of a damaged one, what precedes the damage is kept."""
        order = "<" if data[1:2] == b"\x01" else ">"
        read_count = struct.Struct(f"{order}I").unpack_from
        read_header = struct.Struct(f"{order}iII").unpack_from
        try:
            at = 8  # CDR aligns from the end of its four bytes of encapsulation
            for _ in range(read_count(data, 4)[0]):
                seconds, nanoseconds, length = read_header(data, at)
                parent = data[at + 12 : at + 11 + length]
                at = (at + 15 + length) & -4
                (length,) = read_count(data, at)
                child = data[at + 4 : at + 3 + length]
                at = ((at + 7 + length) & -8) + 4 + _POSE.size
                if at > len(data):
                    return
                sample = data[at - _POSE.size : at]
                if order == ">":
                    sample = _POSE.pack(*struct.unpack(">7d", sample))
                stamp = seconds * 10**9 + nanoseconds
                self._add(parent.decode(), child.decode(), stamp, sample, static)
        except (struct.error, UnicodeDecodeError):
            return

    def _add(self, parent: str, child: str, stamp: int, sample: bytes, static: bool) -> None:
        links, parent, child = self._links, parent.lstrip("/"), child.lstrip("/")
        link = links.get(child)
        if link is None or link.parent != parent or link.is_static != static:
            if not (0 < len(parent) <= MAX_FRAME_NAME and 0 < len(child) <= MAX_FRAME_NAME):
                return
            if link is None and len(links) == MAX_FRAMES:
                stalest = min(links.values(), key=lambda each: (each.is_static, each.stamps[-1]))
                del links[stalest.name]
            link = links[child] = _Link(child, parent, static)
        link.add(stamp, sample, min(MAX_SAMPLES // len(links), MAX_SAMPLES_A_FRAME))

    def lookup(self, target: str, source: str, stamp: int, hold: bool = True) -> Pose:
        """The pose of `source` in `target` at `stamp`, interpolated. Raises TransformError.

        With `hold`, a frame's newest sample also stands for a slightly later stamp.
        """
        target, source = target.lstrip("/"), source.lstrip("/")
        (down, top), (up, root) = self._path_to_root(target), self._path_to_root(source)
        if top != root:
            raise UnconnectedError(f"no transforms lead from '{source}' to '{target}'")
        while down and up and down[-1] is up[-1]:
            del down[-1], up[-1]
        target_pose, source_pose = Pose(), Pose()
        for link in down:
            target_pose = link.at(stamp, hold) @ target_pose
        for link in up:
            source_pose = link.at(stamp, hold) @ source_pose
        return target_pose.inverse() @ source_pose

    def _path_to_root(self, frame: str) -> tuple[list[_Link], str]:
        path: list[_Link] = []
        while link := self._links.get(frame):
            if len(path) == len(self._links):
                raise TransformError(f"the transforms around {frame} form a loop")
            path.append(link)
            frame = link.parent
        return path, frame
