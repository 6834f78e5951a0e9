"""Read a serialised tf2_msgs/TFMessage without creating an object for each of its fields.

A humanoid publishes every joint about a hundred times a second. Deserialising all that with rclpy
would cost a good part of what detection does. So each pose stays packed until a lookup needs it.
"""

import math
import struct
from collections.abc import Iterator

from onboard_common.geometry.pose import Pose

MAX_QUATERNION_ERROR = 0.01  # by which its squared length may differ from 1, as in tf2
MAX_TRANSLATION = 1e9  # metres

PackedPose = bytes  # x, y, z, qx, qy, qz and qw as little-endian doubles

_POSE = struct.Struct("<7d")
_BIG_ENDIAN_POSE = struct.Struct(">7d")
_PREFIX = 4  # bytes of CDR's encapsulation header. Alignment counts from its end.


def pack_pose(pose: Pose) -> PackedPose:
    return _POSE.pack(*pose)


def unpack_pose(packed: PackedPose) -> Pose:
    """Return the pose, with its quaternion scaled to unit length."""
    x, y, z, qx, qy, qz, qw = _POSE.unpack(packed)
    norm = math.hypot(qx, qy, qz, qw)
    return Pose(x, y, z, qx / norm, qy / norm, qz / norm, qw / norm)


def is_valid_pose(packed: PackedPose) -> bool:
    """Return whether the pose is finite and its quaternion is a rotation."""
    x, y, z, qx, qy, qz, qw = _POSE.unpack(packed)
    is_rotation = abs(qx * qx + qy * qy + qz * qz + qw * qw - 1) < MAX_QUATERNION_ERROR
    return bool(is_rotation and abs(x) + abs(y) + abs(z) < MAX_TRANSLATION)


def read_tf_message(data: bytes) -> Iterator[tuple[str, str, int, PackedPose]]:
    """Yield the parent frame, child frame, stamp in nanoseconds and pose of each transform.

    `data` is in CDR, the serialisation of ROS 2. Reading ends silently at any damage.
    """
    is_little_endian = data[1:2] == b"\x01"
    order = "<" if is_little_endian else ">"
    read_count = struct.Struct(f"{order}I").unpack_from
    read_stamp_and_count = struct.Struct(f"{order}iII").unpack_from
    try:
        (transforms,) = read_count(data, _PREFIX)
        at = _PREFIX + 4
        for _ in range(transforms):
            # A string is its length in 4 bytes, then its text. The length includes a closing NUL.
            seconds, nanoseconds, length = read_stamp_and_count(data, at)
            at += 12
            parent = data[at : at + length - 1]
            at += length + -length % 4  # the next length is aligned to 4 bytes

            (length,) = read_count(data, at)
            at += 4
            child = data[at : at + length - 1]
            at += length
            at += (_PREFIX - at) % 8  # doubles are aligned to 8 bytes

            pose = data[at : at + _POSE.size]
            at += _POSE.size
            if at > len(data):
                return
            if not is_little_endian:
                pose = _POSE.pack(*_BIG_ENDIAN_POSE.unpack(pose))
            yield parent.decode(), child.decode(), seconds * 10**9 + nanoseconds, pose
    except (struct.error, UnicodeDecodeError):
        return
