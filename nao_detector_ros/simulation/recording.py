"""Write a rendered match as the bag that the observing robot would have recorded."""

from typing import Any

from nao_detector_ros.simulation.match import CAMERAS, FOCAL, HEIGHT, WIDTH, Match
from onboard_common.bags.formats.records import standard_types
from onboard_common.bags.writer import (
    BagWriter,
    bgr_to_yuyv,
    make_camera_info,
    make_header,
    make_image,
)
from onboard_common.geometry.pose import Pose
from onboard_common.geometry.transforms import TF_TYPE
from onboard_common.progress import track

START = 10**9  # the first stamp, in nanoseconds
TRANSFORM_PERIOD = 12 * 10**6  # nanoseconds; a NAO's joints are read at 83 Hz
CAMERA_DELAY = 20 * 10**6  # nanoseconds from a frame's stamp to its arrival


def record(match: Match, bag: BagWriter, seconds: float, rate: float, namespace: str = "") -> None:
    """Write `seconds` of the match at `rate` frames a second.

    The bag gets `image_raw` (YUYV) and `camera_info` under `camera/top` and `camera/bottom`, and
    also `/tf` and `/tf_static`.
    """
    frames = {name: f"{name}_optical_frame" for name in CAMERAS}
    mounts = [("head", frames[name], pose) for name, pose in CAMERAS.items()]
    bag.write("/tf_static", make_transforms(START, mounts), START)
    joints_at = START
    for index in track(range(round(seconds * rate)), "rendering"):
        stamp = START + round(index * 1e9 / rate)
        while joints_at <= stamp + CAMERA_DELAY:
            bag.write("/tf", _moving_frames(match, joints_at), joints_at)
            joints_at += TRANSFORM_PERIOD
        for name, frame_id in frames.items():
            pixels = bgr_to_yuyv(match.picture(index / rate, name))
            for topic, message in (
                ("camera_info", make_camera_info(WIDTH, HEIGHT, FOCAL, 0, stamp, frame_id)),
                ("image_raw", make_image(pixels, "yuv422_yuy2", stamp, frame_id)),
            ):
                bag.write(f"{namespace}/camera/{name}/{topic}", message, stamp + CAMERA_DELAY)


def make_transforms(stamp: int, links: list[tuple[str, str, Pose]]) -> Any:
    """Return a TFMessage for a bag. A link is a parent frame, a child, and the child's pose."""
    types: dict[str, Any] = standard_types().types
    stamped, transform, vector, quaternion = (
        types[f"geometry_msgs/msg/{name}"]
        for name in ("TransformStamped", "Transform", "Vector3", "Quaternion")
    )
    transforms = [
        stamped(make_header(stamp, parent), child, transform(vector(*at[:3]), quaternion(*at[3:])))
        for parent, child, at in links
    ]
    return types[TF_TYPE](transforms)


def _moving_frames(match: Match, stamp: int) -> Any:
    """Return the transforms that change as the robot walks and turns its head."""
    time = (stamp - START) / 1e9
    return make_transforms(
        stamp,
        [
            ("odom", "base_footprint", match.footprint(time)),
            ("base_footprint", "head", match.head(time)),
        ],
    )
