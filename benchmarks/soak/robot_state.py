"""The calibrations and transforms that a robot publishes beside its images.

With these the nodes also compute positions, as they would on a robot. Each function returns
rosbags messages by their topic.
"""

from typing import Any

from benchmarks.clips import Clip
from benchmarks.soak.camera import FRAME_ID
from dare_ros.simulation import dive
from nao_detector_ros.simulation import match
from nao_detector_ros.simulation.recording import make_transforms
from onboard_common.bags.writer import make_camera_info

WALK_SECONDS = 20  # after which the NAO is put back at its start
RENDERED_WIDTH = 640  # pixels; the simulators' focal lengths are for this width
_MATCH = match.Match()


def nao_state(clip: Clip, stamp: int) -> dict[str, Any]:
    """Return the CameraInfo and the transforms of a walking NAO, at `stamp` in nanoseconds."""
    time = stamp / 1e9 % WALK_SECONDS
    links = [
        ("odom", "base_footprint", _MATCH.footprint(time)),
        ("base_footprint", "head", _MATCH.head(time)),
        ("head", FRAME_ID, match.CAMERAS["top"]),
    ]
    return {
        "/tf": make_transforms(stamp, links),
        "camera_info": _camera_info(clip, match.FOCAL, 0, stamp),
    }


def auv_state(clip: Clip, stamp: int) -> dict[str, Any]:
    """Return both CameraInfo messages of a stereo camera, at `stamp` in nanoseconds."""
    return {
        "left/camera_info": _camera_info(clip, dive.FOCAL, 0, stamp),
        "right/camera_info": _camera_info(clip, dive.FOCAL, dive.BASELINE, stamp),
    }


def _camera_info(clip: Clip, focal: float, baseline: float, stamp: int) -> Any:
    """Return a CameraInfo whose focal length is scaled to the size of the clip's images."""
    image = clip.frames[0][0]
    scaled = focal * image.width / RENDERED_WIDTH
    return make_camera_info(image.width, image.height, scaled, baseline, stamp, FRAME_ID)
