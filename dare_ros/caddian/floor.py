"""A message belongs to one diver: whose frames the decoder is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.language import Language
from dare_ros.signs.tree import NONE

PAUSE = 2.0  # seconds without an accepted sign after which a diver between messages gives way
GONE = 3.0  # seconds out of view after which a diver's track, and so their turn, has ended
UNHEARD = 0.25  # seconds of ignored signing that may have been the start of a message
_REST = FrameLabels(NONE, 1.0, False)


@dataclass(frozen=True)
class Company:
    """Who is in view, by track id. A model that knows no divers leaves it empty."""

    speaker: int = 0  # whose the frame's own label is; 0 if that is unknown
    divers: Mapping[int, FrameLabels] = field(default_factory=dict)

    @staticmethod
    def of(action: Any) -> "Company":
        """From a DiverAction."""
        divers = {
            each.diver_id: FrameLabels(each.label, each.score, each.accepted)
            for each in action.divers
        }
        return Company(action.diver_id, divers)


class Floor:
    def __init__(self, language: Language, quiet_time: float) -> None:
        self._rests, self._quiet_time = {"", NONE, *language.rests}, quiet_time
        self.holder = 0
        self.unseen = 0.0  # seconds for which the holder has been out of view
        self._now, self._holds_until = 0.0, 0.0
        self._ignored: dict[int, tuple[float, float]] = {}  # each diver's seconds, and until when

    def update(
        self, frame: FrameLabels, company: Company, seconds: float, is_busy: bool
    ) -> tuple[FrameLabels, bool]:
        """The holder's frame, and whether the floor has just gone to a diver who had begun unheard.

        While `is_busy` with a message or its confirmation, the floor stays with its diver,
        unless they are gone.
        """
        divers = dict(company.divers) | ({company.speaker: frame} if company.speaker else {})
        signing = [diver for diver, labels in divers.items() if labels.label not in self._rests]
        self._now += seconds
        is_late, is_busy = False, is_busy and self.unseen < GONE
        if signing and not (self.holder and (is_busy or self._now < self._holds_until)):
            self.holder = max(
                signing, key=lambda each: (divers[each].accepted, each == self.holder)
            )
            is_late = self._ignored.pop(self.holder, (0, 0))[0] >= UNHEARD
        for diver in signing:
            if diver != self.holder:
                self._ignored[diver] = self._ignored.get(diver, (0, 0))[0] + seconds, self._now
            elif divers[diver].accepted:
                self._holds_until = self._now + PAUSE
        self._ignored = {
            diver: (length, until)
            for diver, (length, until) in self._ignored.items()
            if self._now - until < self._quiet_time
        }
        self.unseen = self.unseen + seconds if self.holder and self.holder not in divers else 0.0
        if company.speaker == self.holder or frame.label in self._rests:
            return divers[self.holder] if self.holder in signing else frame, is_late
        if company.speaker or self.holder in signing:
            return divers.get(self.holder, _REST), is_late
        # Nobody's hand is a reason to doubt, and never a reason to believe.
        return replace(frame, accepted=False), is_late
