"""All that is done with one stereo pair. The node and the command both call `DiverObserver`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dare_ros.divers.findings import Diver, Position, RaisedHand
from dare_ros.divers.tracker import DiverTracker
from dare_ros.signs.action import UNKNOWN_DIVER, Action
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.tree import POSES
from dare_ros.signs.views import check_pair
from dare_ros.stereo.ranging import Calibrations, RangeEstimator
from onboard_common.arrays import Box
from onboard_common.images.frames import Frame
from onboard_common.problems import Problem


@dataclass(frozen=True)
class DiverObservation:
    """Everything that one stereo pair shows."""

    action: Action
    position: Position
    """The position of the signing hand."""
    divers: Sequence[Diver] | None = None
    """The divers with the highest score first, or None if the model has no detector."""
    hands: Sequence[tuple[Box, float]] = ()
    """The box and the score of every hand."""
    raised: Sequence[RaisedHand] = ()
    nearest_range: float | None = None
    """Metres to the nearest thing ahead, diver or not."""

    def is_signing(self, diver: Diver) -> bool:
        """Return whether this diver shows an accepted sign."""
        guess = self.action.by_diver.get(diver.track_id or UNKNOWN_DIVER)
        return bool(guess and guess.accepted and guess.label not in POSES)


class DiverObserver:
    """Processes the frames of one camera or one stereo rig, in their order."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._ranges = RangeEstimator()
        self._tracker = DiverTracker()

    @property
    def problems(self) -> list[Problem]:
        """What was wrong with the rig in the latest frame."""
        return self._ranges.problems

    def observe(
        self,
        left: Frame,
        right: Frame | None,
        cameras: Calibrations = (None, None),
        stamp: int | None = None,
        threshold: float | None = None,
        diver_threshold: float | None = None,
    ) -> DiverObservation:
        """Detect the divers, track them, read their signs and locate the signing hand.

        `stamp` is in nanoseconds, or None for a still picture, which is not tracked. `threshold` is
        the lowest score of an accepted sign, and `diver_threshold` that of a listed diver or hand.
        None uses the model's own. Raises BadFrameError if the frames cannot be a stereo pair.
        """
        check_pair(left, right)
        left, right = _as_bgr(left), right and _as_bgr(right)
        self._ranges.begin(left, right, cameras)
        min_diver_score, min_hand_score = self._min_scores(diver_threshold)

        view = self._classifier.find(left, min(min_diver_score, min_hand_score))
        divers = self._track(view.divers, left, stamp, min_diver_score)
        action = self._classifier.read(left, right, replace(view, divers=divers), threshold)
        return DiverObservation(
            action,
            position=self._locate_hand(action),
            divers=divers if self._classifier.manifest.detector else None,
            hands=[(box, score) for box, score in view.hands if score >= min_hand_score],
            raised=view.raised,
            nearest_range=self._ranges.nearest_range(),
        )

    def _min_scores(self, diver_threshold: float | None) -> tuple[float, float]:
        """Return the lowest scores of a listed diver and of a listed hand."""
        if diver_threshold is None:
            return self._classifier.diver_threshold, self._classifier.hand_threshold
        return diver_threshold, diver_threshold

    def _track(
        self, detected: Sequence[Diver], left: Frame, stamp: int | None, min_score: float
    ) -> list[Diver]:
        """Return the divers to list, with their positions and ids."""
        # Positions come first, because range helps the tracker to tell two divers apart.
        divers = self._ranges.place_divers(detected, min_score)
        if stamp is not None:
            divers = self._tracker.update(divers, left.bgr(), stamp, min_score)
        listed = (diver for diver in divers if diver.score >= min_score)
        return sorted(listed, key=lambda diver: -diver.score)

    def _locate_hand(self, action: Action) -> Position:
        hand = action.hand
        return self._ranges.place_hand(hand.box, hand.disparity) if hand else Position()


def _as_bgr(frame: Frame) -> Frame:
    """Convert a frame to BGR once for all the steps. A grey frame stays marked as grey."""
    return frame if frame.encoding == "mono8" else Frame(frame.bgr())
