"""Tell from the pictures whether a stereo pair is raw or rectified, which is its "kind".

In a rectified pair, a point lies in the same row of both views. So we match features between the
views and compare their rows twice: as they are, and after rectifying them. Each match votes for
the kind under which its rows line up.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from dare_ros.stereo.matcher import Views
from onboard_common.arrays import Array
from onboard_common.geometry.camera import Camera
from onboard_common.geometry.camera_topics import ImageKind


@dataclass(frozen=True)
class KindCheckSettings:
    """When the rows of matched features decide the kind. Pixels are at `width`."""

    # Pixels to which the views are scaled. Raising it is more precise and slower.
    width: int = 640
    # ORB features in each view. Raising it gives more votes and is slower.
    features: int = 500
    # Pixels between a match's rows under the better kind. Raising it lets false matches vote.
    max_row_error: float = 1.0
    # Pixels by which one kind must beat the other. Raising it makes more matches abstain.
    min_row_gain: float = 1.5
    # Votes that a verdict needs. Raising it leaves more plain scenes undecided.
    min_votes: int = 15
    # The winner's share of the votes. Raising it leaves more pairs undecided.
    min_majority: float = 0.9
    # The share by which the two kinds' disparities, and so ranges, may differ and count as equal.
    # Raising it gives ranges for more rigs of unknown kind, with larger errors.
    max_disparity_change: float = 0.05
    # Pairs skipped after each look. Raising it saves time and delays the verdict.
    pairs_between_checks: int = 30


DEFAULTS = KindCheckSettings()


class KindCheck:
    """Looks at a pair now and then, until one shows whether the views are raw or rectified.

    Attributes:
        kind: The verdict, or `auto` while there is none.
        ranges_agree: Whether both kinds give the same ranges, so that no verdict is needed.
    """

    def __init__(self, left: Camera, right: Camera, settings: KindCheckSettings = DEFAULTS) -> None:
        self.kind: ImageKind = "auto"
        self.ranges_agree = False
        self._cameras = left, right
        self._settings = settings
        self._good_matches = 0
        self._unaffected_matches = 0  # good matches whose range is the same under both kinds
        self._pairs_to_skip = 0

    def add(self, views: Views) -> bool:
        """Take the next pair, and return whether it changed `kind` or `ranges_agree`."""
        # A camera's kind is `auto` if it has no distortion to remove.
        rectifying_changes_nothing = all(camera.kind == "auto" for camera in self._cameras)
        if self.kind != "auto" or rectifying_changes_nothing:
            return False
        if self._pairs_to_skip:
            self._pairs_to_skip -= 1
            return False
        self._pairs_to_skip = self._settings.pairs_between_checks
        before = self.kind, self.ranges_agree
        matches = match_features(views, self._settings)
        if len(matches[0]) >= self._settings.min_votes:
            self._count_votes(matches)
        return before != (self.kind, self.ranges_agree)

    def _count_votes(self, matches: tuple[Array, Array]) -> None:
        settings = self._settings
        raw = self._offsets(matches, "raw")
        rectified = self._offsets(matches, "rectified")
        row_errors = abs(np.array([raw[:, 1], rectified[:, 1]]))  # (2 kinds, N matches)
        is_good = row_errors.min(0) < settings.max_row_error
        is_decisive = np.ptp(row_errors, axis=0) > settings.min_row_gain
        votes = np.bincount(row_errors[:, is_good & is_decisive].argmin(0), minlength=2)
        if self._is_majority(votes.max(), votes.sum()):
            self.kind = "raw" if votes[0] > votes[1] else "rectified"

        is_unaffected = np.isclose(
            raw[is_good, 0], rectified[is_good, 0], rtol=settings.max_disparity_change
        )
        self._good_matches += len(is_unaffected)
        self._unaffected_matches += int(is_unaffected.sum())
        self.ranges_agree = self._is_majority(self._unaffected_matches, self._good_matches)

    def _offsets(self, matches: tuple[Array, Array], kind: ImageKind) -> Array:
        """Return each match's disparity and row difference, shape (N, 2), assuming that kind."""
        left_rays, right_rays = (
            np.array(camera.as_kind(kind).rays(points.tolist()))
            for camera, points in zip(self._cameras, matches, strict=True)
        )
        camera = self._cameras[0].as_kind("rectified")
        offsets = (left_rays - right_rays) * camera.focal * self._settings.width / camera.width
        return np.asarray(offsets)

    def _is_majority(self, votes: int, total: int) -> bool:
        return bool(votes >= max(self._settings.min_votes, self._settings.min_majority * total))


def match_features(views: Views, settings: KindCheckSettings = DEFAULTS) -> tuple[Array, Array]:
    """Return the same points in the left and the right view, each of shape (N, 2), in pixels."""
    height, width = views[0].shape[:2]
    scaled_height = max(round(height * settings.width / width), 1)
    size = settings.width, min(scaled_height, 2 * settings.width)
    left, right = (
        cv2.equalizeHist(cv2.cvtColor(cv2.resize(view, size), cv2.COLOR_BGR2GRAY)) for view in views
    )
    orb = cv2.ORB.create(settings.features, nlevels=1)
    left_keypoints, left_descriptors = orb.detectAndCompute(left, np.ones_like(left))
    right_keypoints, right_descriptors = orb.detectAndCompute(right, np.ones_like(right))
    if not (left_keypoints and right_keypoints):
        return np.zeros((0, 2)), np.zeros((0, 2))
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    matches = matcher.match(left_descriptors, right_descriptors)
    left_points = np.array([left_keypoints[match.queryIdx].pt for match in matches], np.float32)
    right_points = np.array([right_keypoints[match.trainIdx].pt for match in matches], np.float32)
    # ORB's points are whole pixels, so Lucas-Kanade refines them.
    refined, status, _ = cv2.calcOpticalFlowPyrLK(
        left, right, left_points, right_points, maxLevel=0, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    is_refined = status.ravel() > 0
    scale = np.divide((width, height), size)
    return (left_points[is_refined] + 0.5) * scale, (refined[is_refined] + 0.5) * scale
