"""Look up poses in the recent history of /tf and /tf_static, in a node or in a bag.

This takes the place of tf2_ros, which needs a ROS installation and is slow from Python. Lookups
give what tf2 gives, with three differences:

- A pose is refused across a long gap in which the frame moved.
- The pose of a still frame is held for a short time after its last sample.
- Samples from two clocks are kept apart, so that neither publisher hides the other.
"""

import sys
from collections.abc import Iterator

from onboard_common.geometry.pose import Pose
from onboard_common.geometry.tf_message import (
    PackedPose,
    is_valid_pose,
    pack_pose,
    read_tf_message,
    unpack_pose,
)
from onboard_common.geometry.transform_links import (
    END_OF_TIME,
    Link,
    MovingLink,
    StaticLink,
    TransformError,
    TransformSettings,
)

__all__ = ["TF_TYPE", "TransformBuffer", "TransformError", "TransformSettings", "UnconnectedError"]

TF_TYPE = "tf2_msgs/msg/TFMessage"

_CONNECT_THE_FRAMES = (
    "publish that chain on /tf and /tf_static (see docs/nao_platforms.md), or set ground_frame and "
    "camera_frame (--ground-frame, --camera-frame)"
)


class UnconnectedError(TransformError):
    """No chain of transforms joins two frames."""


class TransformBuffer:
    """A tree of frames in bounded memory. Like tf2, it ignores transforms that make no sense.

    All stamps are in nanoseconds.
    """

    def __init__(self, settings: TransformSettings | None = None) -> None:
        self._settings = settings or TransformSettings()
        self._links: dict[str, Link] = {}  # by the child frame's name
        self._last_invalid_frame = ""  # the latest frame that was sent with an invalid pose

    @property
    def is_empty(self) -> bool:
        return not self._links

    def add(self, parent: str, child: str, stamp: int, pose: Pose, static: bool = False) -> None:
        """Add the pose of the frame `child` in the frame `parent`."""
        self._add(parent, child, stamp, pack_pose(pose), static)

    def add_serialised(self, data: bytes, static: bool) -> None:
        """Add the transforms of a serialised TFMessage, up to any damage in it."""
        for parent, child, stamp, pose in read_tf_message(data):
            self._add(parent, child, stamp, pose, static)

    def lookup(self, target: str, source: str, stamp: int, hold: bool = True) -> Pose:
        """Return the pose of the frame `source` in the frame `target`, or raise TransformError.

        A stamp of 0 means the latest time for which every link between them has a sample. With
        `hold`, a link's newest sample is also used for a slightly later stamp.
        """
        stamp = stamp or self.latest_stamp(target, source)
        above_target, above_source = self._links_to_common_ancestor(target, source, stamp)
        target_pose = _compose(above_target, stamp, hold)
        return target_pose.inverse() @ _compose(above_source, stamp, hold)

    def latest_stamp(self, target: str, source: str) -> int:
        """Return the latest time that every link between two frames has, or 0 if all are static."""
        above_target, above_source = self._links_to_common_ancestor(target, source, END_OF_TIME)
        stamps = [link.newest_stamp for link in above_target + above_source]
        return min((stamp for stamp in stamps if stamp != END_OF_TIME), default=0)

    def is_due(self, target: str, source: str, stamp: int, seconds: float) -> bool:
        """Return whether a pose is not known yet, but is expected within `seconds`."""
        try:
            self.lookup(target, source, stamp, hold=False)
        except TransformError as error:
            return error.due_in <= seconds
        return False

    def _add(self, parent: str, child: str, stamp: int, pose: PackedPose, static: bool) -> None:
        links, settings = self._links, self._settings
        parent, child = parent.lstrip("/"), child.lstrip("/")
        longest = settings.max_name_length
        if parent == child or not (0 < len(parent) <= longest and 0 < len(child) <= longest):
            return
        if not is_valid_pose(pose):
            self._last_invalid_frame = child
            return
        link = links.get(child)
        if link is None and len(links) == settings.max_frames:
            stalest = min(links, key=lambda name: links[name].newest_stamp)
            del links[stalest]
        if static:
            links[child] = StaticLink(parent, unpack_pose(pose))
            return
        if not isinstance(link, MovingLink):
            link = links[child] = MovingLink(child, settings)
        max_samples = min(settings.max_samples // len(links), settings.max_samples_per_frame)
        # Interning stores the parent's name once, and not once for each sample.
        link.add(stamp, pose, sys.intern(parent), max_samples)

    def _links_to_common_ancestor(
        self, target: str, source: str, stamp: int
    ) -> tuple[list[Link], list[Link]]:
        """Return the links from `target` and those from `source` up to where their paths meet."""
        source_path = list(self._path_to_root(source.lstrip("/"), stamp))
        source_depths = {name: depth for depth, name in enumerate(source_path)}
        target_path: list[str] = []
        for name in self._path_to_root(target.lstrip("/"), stamp):
            if name in source_depths:
                return (
                    [self._links[each] for each in target_path],
                    [self._links[each] for each in source_path[: source_depths[name]]],
                )
            target_path.append(name)
        raise UnconnectedError(self._explain_break(source_path, target_path), _CONNECT_THE_FRAMES)

    def _path_to_root(self, frame: str, stamp: int) -> Iterator[str]:
        """Yield a frame and then its ancestors, up to the root or once around a loop."""
        visited = set()
        while frame not in visited:
            yield frame
            visited.add(frame)
            if link := self._links.get(frame):
                frame = link.parent_at(stamp)

    def _explain_break(self, source_path: list[str], target_path: list[str]) -> str:
        """Tell the user where each of two paths to the root ends, given that they never meet."""
        text = f"no transforms lead from '{source_path[0]}' to '{target_path[0]}'"
        for *below, top in (source_path, target_path):
            if top in self._links:
                text += f"; those around '{top}' form a loop"
            elif top == self._last_invalid_frame:
                text += f"; the pose of '{top}' is not finite or not a rotation"
            elif below:
                text += f"; those above '{below[0]}' end at '{top}'"
        return text


def _compose(links: list[Link], stamp: int, hold: bool) -> Pose:
    """Return the pose of the first link's frame in the last link's parent."""
    pose = Pose()
    for link in links:
        pose = link.pose_at(stamp, hold) @ pose
    return pose
