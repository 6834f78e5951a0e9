"""Signs that act by themselves, such as stop.

They are timed apart from the decoder's paths, so that no doubt about a message can delay one.
"""

from dataclasses import dataclass

from dare_ros.caddian.decoder.beam import TOLERANCE
from dare_ros.caddian.decoder.decisions import Decoder
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.language import Language

RELEASE = 0.45  # seconds out of sight that end a showing


@dataclass
class Showing:
    sign: str
    began: float
    last_seen: float
    seconds_seen: float = 0.0
    accepted_frames: int = 0
    accepted_scores: float = 0.0
    has_acted: bool = False

    @property
    def confidence(self) -> float:
        return self.accepted_scores / self.accepted_frames


class ImmediateSigns:
    def __init__(self, language: Language) -> None:
        self._rules = language.immediate
        self._showings: dict[str, Showing] = {}

    def update(self, frame: FrameLabels, seconds: float, decoder: Decoder) -> Showing | None:
        """Returns a showing once, on the frame at which it has lasted long enough."""
        rule, now = self._rules.get(frame.label), decoder.evidence.totals.time
        if rule is None:
            return None
        showing = self._showings.get(frame.label)
        if not showing or now - seconds - showing.last_seen > RELEASE:
            showing = self._showings[frame.label] = Showing(frame.label, now - seconds, now)
        showing.last_seen = now
        showing.seconds_seen += seconds
        if frame.accepted and 0 < frame.score <= 1:
            showing.accepted_frames += 1
            showing.accepted_scores += frame.score
        length = now - showing.began + TOLERANCE
        is_held = length >= rule.hold and 2 * showing.seconds_seen >= length
        if showing.has_acted or not is_held or showing.accepted_frames < 2:
            return None
        if length < rule.hold_as_digit and decoder.may_be_digit(frame.label):
            return None
        showing.has_acted = True
        return showing
