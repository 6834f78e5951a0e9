"""Load a diver model of any kind, and run its detector and its sign reader."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

from dare_ros.divers.assembly import assemble, min_scores
from dare_ros.divers.detector import DiverDetector
from dare_ros.divers.findings import InView
from dare_ros.divers.upright import with_upright_signer
from dare_ros.divers.zoom import with_far_hands
from dare_ros.signs.action import Action, Guess, Reading
from dare_ros.signs.diver_reader import DiverReader
from dare_ros.signs.frame_reader import FrameReader
from dare_ros.signs.models import DEFAULT_MODEL, load_model
from dare_ros.signs.tree import NONE
from dare_ros.signs.views import check_pair
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame


class Reader(Protocol):
    """Reads signs and poses from a stereo pair."""

    def read(self, left: Frame, right: Frame | None, view: InView) -> list[Reading]:
        """Return at least one reading. The one that the vehicle should heed comes first."""


class Classifier:
    """A loaded model folder. It runs on the calling thread, and its detector on `threads`.

    `classify` handles a still picture in one call. For a camera, `DiverObserver` calls `find`,
    tracks the divers, and then calls `read`.
    """

    def __init__(self, folder: Path = DEFAULT_MODEL, threads: int = 1) -> None:
        model = load_model(folder)
        self.manifest = model.manifest
        record = model.manifest.detector
        self._detector = record and DiverDetector(model.detector_file, record, threads)
        self.diver_threshold = record.threshold if record else 1.0
        self.hand_threshold = record.hand_threshold if record else 1.0
        self._reader: Reader = (DiverReader if record else FrameReader)(folder, model.manifest)

    def classify(self, left: Frame, right: Frame | None, threshold: float | None = None) -> Action:
        """Find the divers in a still picture or pair, and return what they show.

        Raises BadFrameError if the two frames cannot be a stereo pair.
        """
        check_pair(left, right)
        return self.read(left, right, self.find(left), threshold)

    def find(self, left: Frame, min_score: float = 1, any_hand: bool = False) -> InView:
        """Return the divers and hands in a frame. A model with no detector finds nothing.

        Faint boxes are included, since the tracker uses them. So is every box that scores
        `min_score`, however low that is. With `any_hand`, every hand counts as raised.
        """
        if not (detector := self._detector):
            return InView()
        any_hand |= bool(self.manifest.hands and self.manifest.hands.any_hand)

        def detect_once(picture: Array) -> InView:
            return assemble(detector.detect(picture, min_scores(min_score)), any_hand)

        def detect(picture: Array) -> InView:
            return with_far_hands(picture, detect_once(picture), detect_once, self.diver_threshold)

        return with_upright_signer(left.bgr(), detect(left.bgr()), detect)

    def read(
        self, left: Frame, right: Frame | None, view: InView, threshold: float | None = None
    ) -> Action:
        """Return what the divers in `view` show. A `threshold` of None uses the model's own."""
        confident = [diver for diver in view.divers if diver.score >= self.diver_threshold]
        readings = self._reader.read(left, right, replace(view, divers=confident))
        main, *others = readings
        # The main hand may be accepted with no diver's id. As an ownerless one, it can only stop.
        judges_hands = self.manifest.hands and self.manifest.hands.judges_hands
        listed = readings if judges_hands or view.divers else others
        ownerless = (replace(e, may_accept=False) for e in listed if e.hand and not e.diver_id)
        return Action(
            *self._guess(main, threshold),
            hand=main.hand,
            probabilities=dict.fromkeys(self.manifest.labels, 0.0) | main.prediction.probabilities,
            diver_id=main.diver_id,
            by_diver={e.diver_id: self._guess(e, threshold) for e in readings if e.diver_id},
            ownerless=tuple(self._guess(each, threshold) for each in ownerless),
        )

    def _guess(self, reading: Reading, threshold: float | None) -> Guess:
        label, score = reading.prediction.label, reading.prediction.score
        min_score = self.manifest.threshold_of(label) if threshold is None else threshold
        return Guess(label, score, reading.may_accept and label != NONE and score >= min_score)
