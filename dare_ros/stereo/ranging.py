"""Locate divers and hands: by stereo while it can be trusted, and otherwise by a diver's size.

A wrong range is far worse than an unknown one, so stereo is used only while four checks pass:

| Check | What it catches |
|---|---|
| `rig.check_rig` | Calibrations that do not make a stereo pair |
| `KindCheck` | Raw views that are taken for rectified ones, or the reverse |
| `SwapCheck` | Left and right topics that are exchanged |
| `ScaleCheck` | A baseline that is plausible but wrong |
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dare_ros.divers.apparent_size import depth_from_size
from dare_ros.divers.boxes import size_of
from dare_ros.divers.findings import Diver, Position
from dare_ros.stereo.kind_check import KindCheck
from dare_ros.stereo.matcher import StereoMatcher, Views
from dare_ros.stereo.position import position_at
from dare_ros.stereo.rig import (
    LOOK_SWAPPED,
    NOT_MATCHED,
    ScaleCheck,
    check_kind,
    check_rig,
    rig_warning,
)
from dare_ros.stereo.swap_check import SwapCheck
from onboard_common.arrays import Box
from onboard_common.detection.boxes import centre_of
from onboard_common.geometry.camera import Camera, fitting, problem_of
from onboard_common.geometry.camera_topics import ImageKind
from onboard_common.images.frames import Frame
from onboard_common.problems import Problem

# The left and the right view's calibration. Each is a camera, the reason why its CameraInfo cannot
# be used, or None if no CameraInfo has come.
Calibrations = tuple[Camera | Problem | None, Camera | Problem | None]


@dataclass(frozen=True)
class RangingSettings:
    """Which part of a diver is matched, and when failing to match is reported.

    `rig.RigSettings` says when stereo is distrusted.
    """

    # The size of the part that no other diver covers, as a share of the whole box's size.
    # A smaller part is not used. Raising it matches the whole box more often.
    min_uncovered: float = 0.4
    # Frames in a row in which the best diver has no match. Raising it delays the warning.
    unmatched_frames_to_warn: int = 10


DEFAULTS = RangingSettings()


class RangeEstimator:
    """Gives positions in the frames of one camera, which may be stereo or mono.

    Call `begin` with each new frame. Then `place_divers`, `place_hand` and `nearest_range` answer
    for that frame, and `problems` says why anything is unknown.

    Attributes:
        camera: The left camera, or None while it has no usable calibration.
    """

    def __init__(self, settings: RangingSettings = DEFAULTS) -> None:
        self.camera: Camera | None = None
        self._settings = settings
        self._calibrations: Calibrations = (None, None)
        self._views: Views | None = None
        self._swap_check = SwapCheck()
        # The rest describes the current rig, and is reset when its calibrations change.
        # The left camera, the right camera, and whether there is a right view.
        self._rig: tuple[Camera | None, Camera | None, bool] = (None, None, False)
        self._rig_problem: Problem | None = None
        self._kind_check: KindCheck | None = None  # only for a pair that has passed `check_rig`
        self._scale_check = ScaleCheck()
        self._matcher: StereoMatcher | None = None
        self._unmatched_frames = 0

    def begin(self, left: Frame, right: Frame | None, calibrations: Calibrations) -> None:
        """Take the next frame, and run the checks that look at its pictures.

        Raises BadFrameError if the calibrations say that the views are swapped.
        """
        left_camera, right_camera = (fitting(each, left.size) for each in calibrations)
        rig = left_camera, right_camera, right is not None
        if rig != self._rig:
            self._reset_rig(*rig)
        self._calibrations = calibrations
        self._views = (left.bgr(), right.bgr()) if right else None
        if right:
            self._swap_check.add(left, right)
        if self._kind_check and self._views and self._kind_check.add(self._views):
            self._choose_cameras()

    @property
    def problems(self) -> list[Problem]:
        """The reasons why a bearing or a stereo range is unknown, and any warning about the rig."""
        left, right = map(problem_of, self._calibrations)
        problems = [left]
        if not right:
            problems.append(self._rig_problem)
        elif right != left:
            problems.append(right._replace(cause=f"right view: {right.cause}"))
        problems.append(LOOK_SWAPPED if self._swap_check.swapped else self._scale_check.problem)
        never_matches = self._unmatched_frames >= self._settings.unmatched_frames_to_warn
        if never_matches and self.is_stereo_trusted:
            problems.append(NOT_MATCHED)
        return [problem for problem in problems if problem]

    @property
    def is_stereo_trusted(self) -> bool:
        """Whether the rig is a stereo pair that passes every check."""
        return bool(self._matcher and not (self._swap_check.swapped or self._scale_check.problem))

    def place_divers(self, divers: Sequence[Diver], min_score: float) -> list[Diver]:
        """Return the divers, each with the position of their box's centre.

        `divers` must be sorted by falling score. A box that scores under `min_score` is too unsure
        to test the rig, or to occlude a diver with a higher score.
        """
        if not (camera := self.camera):
            return list(divers)
        placed = []
        for diver in divers:
            other_boxes = [
                other.box
                for other in divers
                if other is not diver and other.score >= min(min_score, diver.score)
            ]
            by_stereo = self._stereo_depth(diver, other_boxes)
            by_size = depth_from_size(diver, camera.focal, camera.size)
            if diver is divers[0] and diver.score >= min_score:
                self._test_rig(by_stereo, by_size)
            measured = by_stereo if self.is_stereo_trusted else None
            position = position_at(centre_of(diver.box), measured or by_size, camera)
            is_estimate = not measured and by_size is not None
            placed.append(replace(diver, position=replace(position, is_estimate=is_estimate)))
        return placed

    def place_hand(self, box: Box, disparity: float | None) -> Position:
        """Return the position of a hand, given its box and its disparity in pixels, if known."""
        if not self.camera:
            return Position()
        depth = None
        if self._matcher and self._views and self.is_stereo_trusted:
            depth = self._matcher.hand_depth(self._views, box, disparity)
        return position_at(centre_of(box), depth, self.camera)

    def nearest_range(self) -> float | None:
        """Return metres to the nearest thing ahead, diver or not, or None if that is unknown."""
        if self._matcher and self._views and self.is_stereo_trusted:
            return self._matcher.nearest_range(self._views)
        return None

    def _reset_rig(self, left: Camera | None, right: Camera | None, is_stereo: bool) -> None:
        """Check new calibrations, and forget what was learnt about the old ones."""
        self._rig_problem = check_rig(left, right) if left and is_stereo else None
        self._rig = left, right, is_stereo
        self._scale_check = ScaleCheck()
        self._unmatched_frames = 0
        is_usable = is_stereo and not self._rig_problem
        self._kind_check = KindCheck(left, right) if left and right and is_usable else None
        self._choose_cameras()

    def _choose_cameras(self) -> None:
        """Decide whether each view is raw or rectified, and make a matcher if that is safe."""
        left, right, _ = self._rig
        seen_kind = self._kind_check.kind if self._kind_check else "auto"
        self.camera = left and _resolve_kind(left, seen_kind)
        self._matcher = None
        if left and right and self._kind_check:
            self._rig_problem = check_kind(left, right, self._kind_check)
            if not self._rig_problem:
                self._matcher = StereoMatcher(
                    _resolve_kind(left, seen_kind), _resolve_kind(right, seen_kind)
                )
        if left and not self._rig_problem:
            self._rig_problem = rig_warning(left, right, seen_kind)

    def _stereo_depth(self, diver: Diver, other_boxes: Sequence[Box]) -> float | None:
        """Return a diver's depth by stereo, even while the scale is distrusted."""
        if not (self._matcher and self._views) or self._swap_check.swapped:
            return None
        body = _uncovered_part(diver.box, other_boxes, self._settings.min_uncovered)
        # The body comes first, because it is nearer than the head when the diver swims away.
        for box in filter(None, (body, diver.head)):
            if depth := self._matcher.body_depth(self._views, box):
                return depth
        return None

    def _test_rig(self, by_stereo: float | None, by_size: float | None) -> None:
        """Use the two depths of a confidently detected diver as evidence about the rig."""
        is_unmatched = self._matcher is not None and not by_stereo
        self._unmatched_frames = self._unmatched_frames + 1 if is_unmatched else 0
        if by_stereo and by_size:
            self._scale_check.add(by_stereo, by_size)


def _resolve_kind(camera: Camera, seen_kind: ImageKind) -> Camera:
    """Return the camera for the kind that the user stated, or else that the pictures show.

    If neither says, the view is taken for rectified.
    """
    if not camera.is_kind_assumed:
        return camera
    return camera.as_kind("raw" if seen_kind == "raw" else "rectified")


def _uncovered_part(box: Box, other_boxes: Sequence[Box], min_share: float) -> Box:
    """Return the largest strip of a box that no other covers, or the whole box if that is tiny."""
    part = box
    for left, top, right, bottom in other_boxes:
        x0, y0, x1, y1 = part
        if left < x1 and right > x0 and top < y1 and bottom > y0:
            strips = (
                (x0, y0, left, y1),
                (right, y0, x1, y1),
                (x0, y0, x1, top),
                (x0, bottom, x1, y1),
            )
            part = max(strips, key=size_of)
    return part if size_of(part) >= min_share * size_of(box) else box
