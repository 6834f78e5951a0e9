"""What a robot publishes beside its images, so that the nodes place what they find."""

from typing import Any

from benchmarks.clips import Clip
from benchmarks.soak.camera import FRAME
from dare_ros.simulation import dive
from nao_detector_ros.simulation import match
from nao_detector_ros.simulation.recording import make_transforms
from onboard_common.bags.writer import make_camera_info

WALK_SECONDS = 20  # after which the robot is put back
_WALKER = match.Match()


def _info(clip: Clip, focal: float, baseline: float, stamp: int) -> Any:
    """`focal` is for a width of 640."""
    width, height = clip.moments[0][0].width, clip.moments[0][0].height
    return make_camera_info(width, height, focal * width / 640, baseline, stamp, FRAME)


def of_nao(clip: Clip, stamp: int) -> dict[str, Any]:
    time = stamp / 1e9 % WALK_SECONDS
    links = [
        ("odom", "base_footprint", _WALKER.footprint(time)),
        ("base_footprint", "head", _WALKER.head(time)),
        ("head", FRAME, match.CAMERAS["top"]),
    ]
    return {"/tf": make_transforms(stamp, links), "camera_info": _info(clip, match.FOCAL, 0, stamp)}


def of_auv(clip: Clip, stamp: int) -> dict[str, Any]:
    return {
        f"{side}/camera_info": _info(clip, dive.FOCAL, baseline, stamp)
        for side, baseline in (("left", 0), ("right", dive.BASELINE))
    }
