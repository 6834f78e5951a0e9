"""Answer lookups with Debian's python3-tf2. The system's Python runs this, with JSON in and out."""

import json
import sys

import rospy
import tf2_py
from geometry_msgs.msg import TransformStamped


def answer(samples, lookups):
    buffer = tf2_py.BufferCore()
    for parent, child, stamp, pose, static in samples:
        link = TransformStamped(child_frame_id=child)
        link.header.frame_id, link.header.stamp = parent, rospy.Time(0, stamp)
        at, turn = link.transform.translation, link.transform.rotation
        at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = pose
        (buffer.set_transform_static if static else buffer.set_transform)(link, "test")
    for target, source, stamp in lookups:
        try:
            found = buffer.lookup_transform_core(target, source, rospy.Time(0, stamp)).transform
        except tf2_py.TransformException:
            yield None
        else:
            at, turn = found.translation, found.rotation
            yield at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w


json.dump([list(answer(*case)) for case in json.load(sys.stdin)], sys.stdout)
