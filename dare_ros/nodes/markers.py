"""Show the tracked divers in RViz."""

from typing import Any

from geometry_msgs.msg import Point, Vector3
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from onboard_common.geometry.pose import in_camera_frame

LIFETIME = Duration(seconds=1)  # so that the markers vanish if the node dies
BALL_DIAMETER = 0.6  # metres
LABEL_SIZE = 0.25  # metres
LABEL_HEIGHT = 0.5  # metres above the ball's centre
SIGNING_RGB = (0.2, 0.8, 0.2)
IDLE_RGB = (1.0, 0.8, 0.2)
MEASURED_OPACITY = 0.9
ESTIMATED_OPACITY = 0.4  # the range comes from the diver's size, not from stereo


def to_markers(tracks: Any, frame_id: str = "") -> Any:
    """Turn a DiverArray into a MarkerArray with a ball and an id for each diver with a range.

    `frame_id` replaces the frame in the DiverArray's header, unless it is empty.
    """
    header = Header(stamp=tracks.header.stamp, frame_id=frame_id or tracks.header.frame_id)
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for diver in tracks.divers:
        if diver.range_known:
            ball = _marker(header, diver, "body", Marker.SPHERE, BALL_DIAMETER, 0.0)
            label = _marker(header, diver, "id", Marker.TEXT_VIEW_FACING, LABEL_SIZE, LABEL_HEIGHT)
            label.text = f"#{diver.track_id}"
            markers += [ball, label]
    return MarkerArray(markers=markers)


def _marker(header: Any, diver: Any, namespace: str, shape: int, size: float, above: float) -> Any:
    """Return a marker of `size` metres that lies `above` metres over the diver."""
    marker = Marker(header=header, ns=namespace, id=diver.track_id, type=shape)
    # A diver's position is in the optical frame, whose y axis points down.
    x, y, z = in_camera_frame(header.frame_id, (diver.x, diver.y - above, diver.z))
    marker.pose.position = Point(x=x, y=y, z=z)
    marker.scale = Vector3(x=size, y=size, z=size)
    red, green, blue = SIGNING_RGB if diver.signing else IDLE_RGB
    opacity = ESTIMATED_OPACITY if diver.range_estimated else MEASURED_OPACITY
    marker.color = ColorRGBA(r=red, g=green, b=blue, a=opacity)
    marker.lifetime = LIFETIME.to_msg()
    return marker
