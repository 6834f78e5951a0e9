"""Check that two calibrations make a stereo pair, and that its ranges can be believed."""

import math
import statistics
from collections import deque
from dataclasses import dataclass

from dare_ros.stereo.kind_check import KindCheck
from dare_ros.stereo.position import baseline, has_reversed_sign
from onboard_common.errors import BadFrameError
from onboard_common.geometry.camera import Camera
from onboard_common.geometry.camera_topics import ImageKind
from onboard_common.problems import Problem


@dataclass(frozen=True)
class RigSettings:
    """The limits within which a stereo rig is believed."""

    # Metres. Raising it refuses more small cameras.
    min_baseline: float = 0.015
    # Metres. Raising it accepts wider rigs, and more baselines that are in the wrong unit.
    max_baseline: float = 1.0
    # The share of the focal length by which the two P matrices may differ.
    # Raising it accepts pairs whose rows line up less well.
    max_mismatch: float = 0.01
    # Frames with both ranges before the scale is judged. Raising it delays the verdict.
    min_samples: int = 10
    # The latest frames that the verdict rests on. Raising it lets something pass in front of the
    # diver for longer without discrediting stereo, and slows the recovery after a real fault.
    max_samples: int = 100
    # The ratio of the two ranges above which stereo is distrusted. The range from size is right
    # to about a third. Raising it lets larger errors of the baseline through.
    distrust_ratio: float = 1.5
    # The ratio below which stereo is trusted again. Keep it under `distrust_ratio`, or the verdict
    # flips with every frame.
    trust_ratio: float = 1.35


DEFAULTS = RigSettings()

_CALIBRATE = "calibrate the cameras as a pair, with the baseline in P in metres"
_STATE_KIND = "set image_kind (--image-kind) to raw or rectified"
REVERSED_SIGN = Problem(
    "the right CameraInfo's P[3] is positive; the baseline is taken from its size",
    "make it negative",
)
TAKEN_FOR_RECTIFIED = Problem(
    "the topic's name does not say whether the image is raw, so it is taken for rectified",
    _STATE_KIND,
)
UNKNOWN_KIND = Problem(
    "no stereo range, since neither the topics' names nor the pictures show whether the views are "
    "rectified",
    _STATE_KIND,
)
NOT_MATCHED = Problem(
    "no stereo range, since the diver is not found in the right view",
    "check that the topics are of two cameras, and that their rectified rows line up",
)
LOOK_SWAPPED = Problem(
    "left and right look swapped: near things lie further left in the left image",
    "exchange the two topics",
)


def check_rig(
    left: Camera, right: Camera | None, settings: RigSettings = DEFAULTS
) -> Problem | None:
    """Return why these calibrations give no stereo range, or None if they make a good pair.

    Raises BadFrameError if they say that the right camera is on the left.
    """
    if right is None:
        return Problem("no stereo range, since the right view has no calibration", _CALIBRATE)
    metres = baseline(left, right)
    if not settings.min_baseline <= abs(metres) <= settings.max_baseline:
        return Problem(f"no stereo range, since the baseline is {metres:.3g} m", _CALIBRATE)
    if metres < 0:
        raise BadFrameError(
            "left and right are swapped: by CameraInfo's P, the right camera is on the left",
            "swapped",
        )
    left_matrix, right_matrix = ((each.rectified_view or each).matrix for each in (left, right))
    # Rectified views share fx, fy and cy. Their cx may differ.
    difference = abs(left_matrix - right_matrix)
    mismatch = max(difference[0, 0], difference[1, 1], difference[1, 2])
    if mismatch > settings.max_mismatch * left_matrix[0, 0]:
        return Problem("no stereo range, since the two P matrices do not match", _CALIBRATE)
    return None


def check_kind(left: Camera, right: Camera, seen: KindCheck) -> Problem | None:
    """Return a problem if it is unclear whether the views are raw or rectified, and that matters.

    It is unclear if nothing tells the kind, or if the pictures contradict the stated kind.
    """
    if seen.kind == "auto":
        is_assumed = left.is_kind_assumed or right.is_kind_assumed
        return UNKNOWN_KIND if is_assumed and not seen.ranges_agree else None
    # The pictures overrule an assumed kind, and a camera without distortion fits either kind.
    if all(each.is_kind_assumed or each.kind in ("auto", seen.kind) for each in (left, right)):
        return None
    return Problem(
        f"no stereo range, since the views' rows line up only if they are {seen.kind}, "
        "against their topics' names or image_kind",
        f"set image_kind (--image-kind) to {seen.kind}",
    )


def rig_warning(left: Camera, right: Camera | None, seen_kind: ImageKind) -> Problem | None:
    """Return what had to be assumed about a usable rig, given the kind that its pictures show."""
    if left.is_kind_assumed and seen_kind == "auto":
        return TAKEN_FOR_RECTIFIED
    return REVERSED_SIGN if has_reversed_sign(left, right) else None


class ScaleCheck:
    """Finds a baseline that is plausible but wrong, by comparing stereo with the divers' sizes.

    Attributes:
        problem: Set while the median ratio of the two ranges is too far from 1.
    """

    def __init__(self, settings: RigSettings = DEFAULTS) -> None:
        self.problem: Problem | None = None
        self._settings = settings
        self._log_ratios: deque[float] = deque(maxlen=settings.max_samples)

    def add(self, by_stereo: float, by_size: float) -> None:
        """Take one diver's depth in metres, as measured by stereo and as estimated from size."""
        settings = self._settings
        self._log_ratios.append(math.log(by_stereo / by_size))
        error = statistics.median(self._log_ratios)
        limit = settings.trust_ratio if self.problem else settings.distrust_ratio
        if len(self._log_ratios) < settings.min_samples or abs(error) <= math.log(limit):
            self.problem = None
        elif not self.problem:
            self.problem = Problem(
                f"no stereo range, since it is {math.exp(error):.2g} times the range from the "
                "diver's size",
                "check the baseline, and that raw views are not published as rectified",
            )
